/* Poisons the memory whose contents a map or a migration discards. A fill is enqueued with the
   command's wait list, and the command then waits for that fill. */
#include "opencl.h"
#include "opencl_calls.h"

#include "kernel/probes.h"

/* SYCL discards all of a buffer for a host accessor that has a range, and so says too much. */
static bool is_wanted(const struct discarding *discarding) {
  return discarding->is_asked && poisons_discards() && !modules_have_sycl() &&
         readable(*discarding->wait_list, *discarding->wait_count * sizeof(cl_event)) &&
         api_is_cpu(&opencl_api, api_ask_handle(&opencl_api, QUEUE_DEVICE, discarding->queue));
}

/* Intel's function for USM has the signature of the one for SVM. */
static void *usm_filler(cl_command_queue queue) {
  void *device = api_ask_handle(&opencl_api, QUEUE_DEVICE, queue), *function = NULL;
  void *platform = api_ask_handle(&opencl_api, DEVICE_PLATFORM, device);
  OWN(clGetExtensionFunctionAddressForPlatform, platform, "clEnqueueMemFillINTEL", &function);
  return function;
}

/* `start` is an offset in the buffer, or an address if there is none. */
static void fill(struct discarding *discarding, cl_mem buffer, uintptr_t start, size_t size) {
  uintptr_t first = start + -start % WORD, end = (start + size) / WORD * WORD;
  if (first >= end)
    return;
  cl_command_queue queue = discarding->queue;
  cl_event filled;
#define REST &POISON, WORD, end - first, *discarding->wait_count, *discarding->wait_list, &filled
  bool is_enqueued =
      size <= shadow_limit() &&
      (buffer ? OWN(clEnqueueFillBuffer, queue, buffer, &POISON, WORD, first, end - first,
                    *discarding->wait_count, *discarding->wait_list, &filled)
              : own_clEnqueueSVMMemFill(usm_filler(queue), queue, (void *)first, REST) ||
                    OWN(clEnqueueSVMMemFill, queue, (void *)first, REST));
  if (!is_enqueued)
    return log_skipped(UNCHECKED_ALLOCATIONS_NOT_POISONED);
  discard_end(discarding);
  discarding->filled = filled;
  *discarding->wait_count = 1, *discarding->wait_list = &discarding->filled;
  LOG(discarded, .thread = discarding->call->thread, .memory = buffer ? (uintptr_t)buffer : start,
      .is_buffer = buffer);
}

/* Programs write their own memory first, and then map it this way only to announce that. */
static bool is_plain_buffer(cl_mem buffer) {
  cl_mem_object_type type;
  cl_mem_flags flags;
  return OWN(clGetMemObjectInfo, buffer, CL_MEM_TYPE, sizeof type, &type, NULL) &&
         OWN(clGetMemObjectInfo, buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL) &&
         type == CL_MEM_OBJECT_BUFFER && !(flags & CL_MEM_USE_HOST_PTR);
}

void discard_in_buffer(struct discarding *discarding, cl_mem buffer, size_t offset, size_t size) {
  if (is_wanted(discarding) && is_plain_buffer(buffer))
    fill(discarding, buffer, offset, size);
}

void discard_buffers(struct discarding *discarding, cl_uint count, const cl_mem *buffers) {
  if (!is_wanted(discarding) || !readable(buffers, count * sizeof *buffers))
    return;
  for (size_t i = 0, size; i < count; i++)
    if (is_plain_buffer(buffers[i]) &&
        api_ask(&opencl_api, MEMORY_SIZE, buffers[i], &size, sizeof size))
      fill(discarding, buffers[i], 0, size);
}

void discard_svm(struct discarding *discarding, const void *start, size_t size) {
  if (!size || !is_wanted(discarding))
    return;
  struct allocation svm = allocations_find(start);
  if (svm.start && !svm.is_quarantined && size <= (size_t)(svm.start + svm.size - (char *)start))
    fill(discarding, NULL, (uintptr_t)start, size);
}

void discard_each_svm(struct discarding *discarding, cl_uint count, const void *const *starts,
                      const size_t *sizes) {
  if (!is_wanted(discarding) || !readable(starts, count * sizeof *starts) ||
      (sizes && !readable(sizes, count * sizeof *sizes)))
    return;
  for (size_t i = 0; i < count; i++) {
    struct allocation whole = allocations_find(starts[i]);
    sizes &&sizes[i] ? discard_svm(discarding, starts[i], sizes[i])
                     : discard_svm(discarding, whole.start, whole.size);
  }
}

void discard_end(struct discarding *discarding) {
  api_release(&opencl_api, EVENT, discarding->filled);
}
