/* A device with room for four allocations, which does what the CPU device never does. It takes no
   lock and no heap memory, so a signal handler may call it. */
#include <stdbool.h>

#include <stdio.h>
#include <ur_ddi.h>

enum { SLOTS = 4, SLOT_BYTES = 1 << 12 };

static char memory[SLOTS][SLOT_BYTES];
static bool is_taken[SLOTS];

static ur_result_t succeed() { return UR_RESULT_SUCCESS; }

static ur_result_t fresh(void *output) {
  static uintptr_t handles;
  if (output)
    *(uintptr_t *)output = __atomic_add_fetch(&handles, 64, __ATOMIC_RELAXED);
  return UR_RESULT_SUCCESS;
}

static ur_result_t get_adapter(uint32_t room, void *array, uint32_t *count) {
  if (count)
    *count = 1;
  return fresh(array);
}

static ur_result_t get_platform(void *adapter, uint32_t room, void *array, uint32_t *count) {
  return get_adapter(room, array, count);
}

static ur_result_t get_device(void *platform, int type, uint32_t room, void *array, void *count) {
  return get_adapter(room, array, count);
}

static ur_result_t create(void *a, void *b, void *c, void *made) { return fresh(made); }

static ur_result_t create_queue(void *a, void *b, const ur_queue_properties_t *given, void *made) {
  printf("queue flags %#x\n", given ? given->flags : 0);
  return fresh(made);
}

static ur_result_t create_buffer(void *a, int b, size_t c, void *d, void *made) {
  return fresh(made);
}

static ur_result_t take(void **pointer) {
  for (int i = 0; i < SLOTS; i++)
    if (!__atomic_exchange_n(&is_taken[i], true, __ATOMIC_ACQUIRE))
      return *pointer = memory[i], UR_RESULT_SUCCESS;
  return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

static ur_result_t give_back(void *context, char (*pointer)[SLOT_BYTES]) {
  __atomic_store_n(&is_taken[pointer - memory], false, __ATOMIC_RELEASE);
  return UR_RESULT_SUCCESS;
}

static ur_result_t allocate(void *a, void *b, void *c, void *d, size_t e, void **pointer) {
  return take(pointer);
}

static ur_result_t allocate_in_order(void *a, void *b, size_t c, void *d, uint32_t e, void *f,
                                     void **pointer) {
  return take(pointer);
}

/* A buffer gets its memory when it is first used. */
static ur_result_t fill_buffer() { return take(&(void *){0}); }

static ur_result_t ignore_hint(void *a, void *b, size_t c, int d, uint32_t e, void *f, void *made) {
  fresh(made);
  return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
}

static ur_result_t last_error(void *adapter, const char **text, int32_t *code) {
  *text = "the hint is ignored", *code = UR_RESULT_SUCCESS;
  return UR_RESULT_SUCCESS;
}

#define TABLE(Name, name, ...)                                                                     \
  ur_result_t urGet##Name##ProcAddrTable(ur_api_version_t version, ur_##name##_dditable_t *to) {   \
    *to = (ur_##name##_dditable_t){__VA_ARGS__};                                                   \
    return UR_RESULT_SUCCESS;                                                                      \
  }
#define IS(slot, function) .pfn##slot = (void *)function

TABLE(Adapter, adapter, IS(Get, get_adapter), IS(Release, succeed), IS(GetLastError, last_error))
TABLE(Platform, platform, IS(Get, get_platform))
TABLE(Device, device, IS(Get, get_device), IS(GetGlobalTimestamps, succeed))
TABLE(Context, context, IS(Create, create), IS(Release, succeed))
TABLE(Queue, queue, IS(Create, create_queue), IS(Finish, succeed), IS(Release, succeed))
TABLE(Event, event, IS(Wait, succeed), IS(Release, succeed), IS(GetProfilingInfo, succeed))
TABLE(Mem, mem, IS(BufferCreate, create_buffer), IS(Release, succeed))
TABLE(USM, usm, IS(DeviceAlloc, allocate), IS(Free, give_back))
TABLE(Enqueue, enqueue, IS(USMMemcpy, succeed), IS(USMPrefetch, ignore_hint),
      IS(MemBufferFill, fill_buffer), IS(EventsWait, create))
TABLE(EnqueueExp, enqueue_exp, IS(USMDeviceAllocExp, allocate_in_order))
