/* Usage: calls retain|copies|flood COUNT. Prints the seconds that the loop took. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ur_api.h>

#define MUST(call) ((call) == UR_RESULT_SUCCESS ? (void)0 : exit(1))

enum { SIZE = 64, BATCH = 256 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void retain(ur_queue_handle_t queue, long calls) {
  for (long i = 0; i < calls / 2; i++) {
    MUST(urQueueRetain(queue));
    MUST(urQueueRelease(queue));
  }
}

static void copy(ur_queue_handle_t queue, char *to, char *from, long count, bool waits) {
  for (long i = 1; i <= count; i++) {
    ur_event_handle_t event;
    size_t at = i % BATCH * SIZE;
    MUST(urEnqueueUSMMemcpy(queue, false, to + at, from + at, SIZE, 0, NULL, &event));
    MUST(urEventRelease(event));
    if (waits && i % BATCH == 0)
      MUST(urQueueFinish(queue));
  }
  MUST(urQueueFinish(queue));
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  void *to, *from;
  if (argc != 3)
    return 2;
  MUST(urLoaderInit(0, NULL));
  MUST(urAdapterGet(1, &adapter, NULL));
  MUST(urPlatformGet(adapter, 1, &platform, NULL));
  MUST(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
  MUST(urContextCreate(1, &device, NULL, &context));
  MUST(urQueueCreate(context, device, NULL, &queue));
  MUST(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE * BATCH, &to));
  MUST(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE * BATCH, &from));

  double start = now();
  if (strcmp(argv[1], "retain") == 0)
    retain(queue, atol(argv[2]));
  else
    copy(queue, to, from, atol(argv[2]), strcmp(argv[1], "copies") == 0);
  printf("%f\n", now() - start);

  MUST(urUSMFree(context, to));
  MUST(urUSMFree(context, from));
  MUST(urQueueRelease(queue));
  MUST(urContextRelease(context));
  MUST(urAdapterRelease(adapter));
  MUST(urLoaderTearDown());
}
