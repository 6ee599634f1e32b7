/* An adapter that gives the CPU device what it lacks: virtual, pitched and stream-ordered memory.
   It is linked to UR's adapter for OpenCL, which has all the other functions. */
#define _GNU_SOURCE
#include <stdbool.h>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>
#include <ur_api.h>

enum { GRANULE = 1 << 12, PITCH = 256, POOL_SIZE = 1 << 20, MAX_BLOCKS = 64 };

static __typeof__(&urDeviceGetInfo) real_describe;
static __typeof__(&urUSMDeviceAlloc) real_allocate;
static __typeof__(&urEnqueueEventsWait) real_marker;

static ur_result_t result(bool has_failed) {
  return has_failed ? UR_RESULT_ERROR_INVALID_VALUE : UR_RESULT_SUCCESS;
}

static ur_result_t describe(ur_device_handle_t handle, ur_device_info_t query, size_t room,
                            void *answer, size_t *size) {
  if (query != UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT &&
      query != UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP)
    return real_describe(handle, query, room, answer, size);
  return *(ur_bool_t *)answer = true, UR_RESULT_SUCCESS;
}

static ur_result_t granule(void *context, void *device, size_t size, int query, size_t room,
                           size_t *answer) {
  return *answer = GRANULE, UR_RESULT_SUCCESS;
}

/* Each range follows the last, and so needs no hint to be next to it. */
static ur_result_t reserve(void *context, void *hint, size_t size, void **start) {
  static char *next;
  next = next ?: mmap(NULL, POOL_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return *start = next, next += size, UR_RESULT_SUCCESS;
}

static int protection(ur_virtual_mem_access_flags_t flags) {
  return flags & UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE  ? PROT_READ | PROT_WRITE
         : flags & UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY ? PROT_READ
                                                        : PROT_NONE;
}

static ur_result_t set_access(void *context, void *start, size_t size, uint32_t flags) {
  return result(mprotect(start, size, protection(flags)));
}

static ur_result_t unmap(void *context, void *start, size_t size) {
  return set_access(context, start, size, 0);
}

/* A handle of physical memory is a file descriptor. */
static ur_result_t map(void *context, void *start, size_t size, intptr_t physical, size_t offset,
                       uint32_t flags) {
  return result(mmap(start, size, protection(flags), MAP_SHARED | MAP_FIXED, (int)physical,
                     (off_t)offset) != start);
}

static ur_result_t create(void *context, void *device, size_t size, void *given, intptr_t *made) {
  return result(ftruncate((int)(*made = memfd_create("physical", 0)), (off_t)size));
}

static ur_result_t release(intptr_t physical) { return result(close((int)physical)); }

static ur_result_t allocate_rows(void *context, void *device, void *description, void *pool,
                                 size_t width, size_t height, size_t element, void **made,
                                 size_t *pitch) {
  *pitch = (width + PITCH - 1) / PITCH * PITCH;
  return real_allocate(context, device, NULL, NULL, *pitch * height, made);
}

/* As in a real pool, a block is handed out again as soon as its free is enqueued. */
static struct block {
  _Alignas(GRANULE) char bytes[POOL_SIZE / MAX_BLOCKS];
} blocks[MAX_BLOCKS];
static bool is_taken[MAX_BLOCKS];

static ur_result_t allocate_in_order(void *queue, void *pool, size_t size, void *given,
                                     uint32_t count, void *events, void **made, void *event) {
  size_t at = 0;
  while (is_taken[at])
    at++;
  is_taken[at] = true, *made = &blocks[at];
  return real_marker(queue, count, events, event);
}

static ur_result_t free_in_order(void *queue, void *pool, struct block *block, uint32_t count,
                                 void *events, void *event) {
  is_taken[block - blocks] = false;
  return real_marker(queue, count, events, event);
}

/* Release 2025.3 has no header with its tables, so their slots are given by number. */
#define TABLE(Name, ...)                                                                           \
  ur_result_t urGet##Name##ProcAddrTable(ur_api_version_t version, void **slots) {                 \
    __typeof__(&urGet##Name##ProcAddrTable) real = dlsym(RTLD_NEXT, __func__);                     \
    ur_result_t filled = real(version, slots);                                                     \
    __VA_ARGS__;                                                                                   \
    return filled;                                                                                 \
  }

TABLE(Device, real_describe = slots[1], slots[1] = describe)
TABLE(USM, real_allocate = slots[1])
TABLE(Enqueue, real_marker = slots[1])
TABLE(USMExp, slots[8] = allocate_rows)
TABLE(EnqueueExp, slots[0] = allocate_in_order, slots[3] = free_in_order)
TABLE(PhysicalMem, slots[0] = create, slots[2] = release)
TABLE(VirtualMem, slots[0] = granule, slots[1] = reserve, slots[2] = slots[4] = unmap,
      slots[3] = map, slots[5] = set_access)
