/* What only the deep profile sees. */
#include "harness.h"

CASE(download_is_read_too_soon) {
  static _Alignas(4096) int result[COUNT];
  TRY(clEnqueueReadBuffer(queue, new_buffer(), !bug, 0, SIZE, result, NO_DEPS, NULL));
  EXPECT(result[COUNT / 2] == 3); // host-race
  TRY(clFinish(queue));
}

CASE(storage_is_read_with_no_map) {
  static _Alignas(4096) int storage[COUNT];
  cl_mem buffer = buffer_with(CL_MEM_USE_HOST_PTR, storage);
  TRY(clEnqueueFillBuffer(queue, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  TRY(clFinish(queue));
  int *view = bug ? storage : map(buffer, CL_MAP_READ);
  EXPECT(view[7] == 3); // host-race
  if (!bug)
    TRY(clEnqueueUnmapMemObject(queue, buffer, view, NO_DEPS, NULL));
}

CASE(svm_is_touched_with_no_map) {
  int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
  TRY(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, data, 64, NO_DEPS, NULL));
  data[0] = 1;
  if (bug)
    TRY(clEnqueueSVMUnmap(queue, data, NO_DEPS, NULL));
  TRY(clFinish(queue));
  data[1] = 2; // unmapped-access
  clSVMFree(context, data);
}

CASE(pointer_is_kept_after_its_unmap) {
  cl_mem buffer = new_buffer();
  int *view = map(buffer, CL_MAP_READ);
  TRY(clEnqueueUnmapMemObject(queue, buffer, view, NO_DEPS, NULL));
  TRY(clEnqueueFillBuffer(queue, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  TRY(clFinish(queue));
  if (!bug)
    view = map(buffer, CL_MAP_WRITE_INVALIDATE_REGION);
  view[COUNT / 2] = 4; // unmapped-access
  if (!bug)
    TRY(clEnqueueUnmapMemObject(queue, buffer, view, NO_DEPS, NULL));
}

CASE(index_from_data_is_past_the_end) {
  const char *source =
      "kernel void gather(global int *to, global int *at, int shift) {\n" // its first line
      "  size_t i = get_global_id(0);\n"
      "  to[i] = at[at[i] + shift];\n" // the gather
      "}";
  cl_kernel kernel = kernel_of(source, "gather");
  cl_mem to = new_buffer(), at = new_buffer();
  int shift = COUNT - 4 + bug;
  SET(kernel, 0, to);
  SET(kernel, 1, at);
  SET(kernel, 2, shift);
  RUN(queue, kernel, NO_DEPS, NULL); // kernel-out-of-bounds
  TRY(clFinish(queue));
}

CASE(local_memory_with_no_barrier) {
  const char *source = "kernel void turn(global int *data, local int *tile) {\n"
                       "  size_t i = get_local_id(0);\n"
                       "  tile[i] = data[get_global_id(0)];\n"
                       "  WAIT;\n"
                       "  data[get_global_id(0)] = tile[i ^ 32];\n"
                       "}";
  cl_program program = program_of(source, bug ? "-DWAIT=" : "-DWAIT=barrier(CLK_LOCAL_MEM_FENCE)");
  cl_kernel kernel = KEEP(clReleaseKernel, clCreateKernel(program, "turn", NULL));
  cl_mem data = new_buffer();
  size_t group = 64;
  SET(kernel, 0, data);
  TRY(clSetKernelArg(kernel, 1, group * sizeof(int), NULL));
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &whole, &group, 0, 0, 0)); // work-item-race
  expect_in(data, 3);
}

CASE(sum_starts_from_nothing) {
  cl_mem sum = bug ? buffer_with(0, NULL) : new_buffer();
  RUN(queue, adder(sum, new_buffer()), NO_DEPS, NULL); // unwritten-value
  expect_in(sum, 6);
}
