/* Kernels of the played device: what they answer, and the work-groups that are chosen for them. */
#include "opencl.h"

enum { DIMENSIONS = 3, CHOSEN_GROUP_SIZE = 256 };

static cl_int work_group_info(cl_kernel kernel, cl_device_id device,
                              cl_kernel_work_group_info query, size_t room, void *answer,
                              size_t *size_answer) {
  cl_int error =
      below_played.clGetKernelWorkGroupInfo(kernel, device, query, room, answer, size_answer);
  size_t *size = error ? NULL : answer;
  if (size && query == CL_KERNEL_WORK_GROUP_SIZE)
    *size = smaller(*size, played->work_group_size);
  if (size && query == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
    *size = played->sub_group_size;
  return error;
}

/* PoCL runs a kernel at the size that it requires, but answers as if it required none. */
static cl_int sub_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_sub_group_info query,
                             size_t input_size, const void *input, size_t room, void *answer,
                             size_t *size_answer) {
  cl_int error = below_played.clGetKernelSubGroupInfo(kernel, device, query, input_size, input,
                                                      room, answer, size_answer);
  size_t *number = error || !played || !is_played_by_pocl ? NULL : answer, items = 1;
  if (number && query == CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE)
    *number = played->sub_group_size;
  if (number && query == CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE) {
    for (size_t axis = 0; axis < input_size / sizeof items; axis++)
      items *= ((const size_t *)input)[axis];
    *number = (items + played->sub_group_size - 1) / played->sub_group_size;
  }
  return error;
}

/* The largest size up to the limit that divides the range. Whole sub-groups are preferred. */
static size_t divisor_of(size_t range, size_t limit) {
  size_t step = played->sub_group_size;
  step = range % step || limit < step ? 1 : step;
  size_t size = smaller(range, limit) / step * step;
  while (size > step && range % size)
    size -= step;
  return size ?: 1;
}

/* Left to itself, the CPU's driver may choose a larger work-group than the GPU has. */
static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *origin, const size_t *range, const size_t *group,
                     cl_uint wait_count, const cl_event *waits, cl_event *event) {
  size_t chosen[DIMENSIONS] = {0};
  if (!group && range && dimensions <= DIMENSIONS &&
      !below_played.clGetKernelWorkGroupInfo(kernel, playing_device(),
                                             CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof chosen,
                                             chosen, NULL) &&
      !chosen[0]) {
    const uint64_t *limits = played_at(played->work_item_sizes);
    size_t room = smaller(played->work_group_size, CHOSEN_GROUP_SIZE);
    for (cl_uint axis = 0; axis < dimensions; axis++)
      room /= chosen[axis] = divisor_of(range[axis], smaller(room, limits[axis]));
    group = chosen;
  }
  return below_played.clEnqueueNDRangeKernel(queue, kernel, dimensions, origin, range, group,
                                             wait_count, waits, event);
}

/* Intel's GPU driver takes the low bytes of a value that is too long, and oneMKL relies on that. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  cl_int error = below_played.clSetKernelArg(kernel, index, size, value);
  if (error == CL_INVALID_ARG_SIZE && value && size == sizeof(int64_t) && played->is_intel)
    return below_played.clSetKernelArg(kernel, index, sizeof(int32_t), value);
  return error;
}

void play_kernels(cl_icd_dispatch *table) {
  if (table->clGetKernelSubGroupInfo)
    table->clGetKernelSubGroupInfo = sub_group_info;
  if (plays_gpu()) {
    table->clGetKernelWorkGroupInfo = work_group_info;
    table->clEnqueueNDRangeKernel = launch;
    table->clSetKernelArg = set_argument;
  }
}
