/* Usage: program CASE bug|ok

   The bug variant has one bug, on the line marked with the rule that must report it. The ok variant
   is correct, and exits 1 on an error code or a wrong result. A case without a mark is a correct
   program that could draw a false alarm. */
#pragma once

#include <stdbool.h> /* ur_api.h needs this first */

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

enum { N = 4096, HALF = N / 2, MAX_ADAPTERS = 8, MAX_CASES = 64 };
enum { IN_ORDER = 0, OUT_OF_ORDER = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE };

bool bug, failed;
ur_adapter_handle_t adapters[MAX_ADAPTERS];
uint32_t adapter_count;
ur_device_handle_t dev;
ur_context_handle_t ctx;
/* Oversized, so that only the device side can be out of range. */
char ones[2 * N], twos[2 * N], out[2 * N];

struct {
  const char *name;
  void (*run)(void);
} cases[MAX_CASES];
size_t case_count;

#define CASE(title)                                                                                \
  static void title(void);                                                                         \
  __attribute__((constructor)) static void register_##title(void) {                                \
    cases[case_count].name = #title;                                                               \
    cases[case_count++].run = title;                                                               \
  }                                                                                                \
  static void title(void)

bool note(ur_result_t result, int line) {
  if (result != UR_RESULT_SUCCESS) {
    fprintf(stderr, "case: line %d returned %d\n", line, (int)result);
    failed = true;
  }
  return result == UR_RESULT_SUCCESS;
}
#define TRY(call) note(call, __LINE__)

/* Wait lists. ONLY_IF_OK is the dependency that the bug variant forgets. */
#define NO_DEPS 0, NULL
#define AFTER(event) 1, &(event)
#define ONLY_IF_OK(event) (bug ? 0 : 1), (bug ? NULL : &(event))

void expect(const char *data, const char *wanted, size_t size) {
  if (memcmp(data, wanted, size) != 0)
    failed = true;
}

ur_context_handle_t new_context(void) {
  ur_context_handle_t c = NULL;
  TRY(urContextCreate(1, &dev, NULL, &c));
  return c;
}

ur_queue_handle_t new_queue(ur_context_handle_t c, uint32_t flags) {
  ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
  ur_queue_handle_t q = NULL;
  TRY(urQueueCreate(c, dev, &properties, &q));
  return q;
}

void end_queue(ur_queue_handle_t q) {
  TRY(urQueueFinish(q));
  TRY(urQueueRelease(q));
}

char *new_usm(void) {
  void *p = NULL;
  TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, N, &p));
  return p;
}

/* N bytes of ones. */
ur_mem_handle_t new_buffer(void) {
  ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, ones};
  ur_mem_flags_t flags = UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER;
  ur_mem_handle_t m = NULL;
  TRY(urMemBufferCreate(ctx, flags, N, &properties, &m));
  return m;
}

ur_buffer_region_t region(size_t origin, size_t size) {
  return (ur_buffer_region_t){UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, origin, size};
}

ur_sampler_desc_t sampler_desc(bool normalized, ur_sampler_addressing_mode_t mode) {
  return (ur_sampler_desc_t){UR_STRUCTURE_TYPE_SAMPLER_DESC, NULL, normalized, mode,
                             UR_SAMPLER_FILTER_MODE_NEAREST};
}

ur_event_handle_t start_copy(ur_queue_handle_t q, void *to, const void *from) {
  ur_event_handle_t e = NULL;
  TRY(urEnqueueUSMMemcpy(q, false, to, from, N, NO_DEPS, &e));
  return e;
}

/* Copies N bytes and waits for that copy alone. */
void copy_now(ur_queue_handle_t q, void *to, const void *from) {
  TRY(urEnqueueUSMMemcpy(q, true, to, from, N, NO_DEPS, NULL));
}

#ifdef PLATFORMS_OF_MANY_ADAPTERS /* before 2025.3 */
#define urPlatformGet(adapter, ...) urPlatformGet(&(adapter), 1, __VA_ARGS__)
#endif

ur_device_handle_t first_device(ur_adapter_handle_t adapter) {
  ur_platform_handle_t platform = NULL;
  ur_device_handle_t device = NULL;
  uint32_t platforms = 0;
  urPlatformGet(adapter, 0, NULL, &platforms);
  if (platforms > 0 && TRY(urPlatformGet(adapter, 1, &platform, NULL)))
    urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
  return device;
}

bool set_up(void) {
  memset(ones, 1, sizeof ones);
  memset(twos, 2, sizeof twos);
  if (!TRY(urLoaderInit(0, NULL)) || !TRY(urAdapterGet(0, NULL, &adapter_count)) ||
      !TRY(urAdapterGet(adapter_count, adapters, NULL)))
    return false;
  dev = NULL;
  for (uint32_t i = 0; i < adapter_count && !dev; i++)
    dev = first_device(adapters[i]);
  return dev && (ctx = new_context());
}

void tear_down(void) {
  TRY(urContextRelease(ctx));
  for (uint32_t i = 0; i < adapter_count; i++)
    TRY(urAdapterRelease(adapters[i]));
  TRY(urLoaderTearDown());
}

int main(int argc, char **argv) {
  for (size_t i = 0; argc == 3 && i < case_count; i++)
    if (strcmp(argv[1], cases[i].name) == 0) {
      bug = strcmp(argv[2], "bug") == 0;
      if (!set_up())
        return 3;
      cases[i].run();
      tear_down();
      return failed && !bug;
    }
  return 2;
}
