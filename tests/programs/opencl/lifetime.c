/* Lifetimes and leaks. With --guard, each bug leaves the program running. */
#include "harness.h"

CASE(sub_buffer_outlives_its_parent) {
  cl_mem parent = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, threes, NULL);
  cl_buffer_region all = {0, SIZE};
  cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &all, NULL);
  TRY(clReleaseMemObject(parent));
  cl_mem used = bug ? parent : part;
  TRY(clEnqueueReadBuffer(queue, used, CL_TRUE, 0, SIZE, got, NO_DEPS, NULL)); // use-after-release
  TRY(clReleaseMemObject(part));
}

CASE(released_buffer_as_an_argument) {
  cl_kernel kernel = kernel_of(KERNELS, "set");
  cl_mem buffer = clCreateBuffer(context, 0, SIZE, NULL, NULL);
  if (bug)
    TRY(clReleaseMemObject(buffer));
  SET(kernel, 0, buffer); // use-after-release
  if (!bug)
    TRY(clReleaseMemObject(buffer));
}

CASE(sampler_released_twice) {
  cl_sampler sampler = clCreateSampler(context, CL_TRUE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL);
  if (!bug)
    TRY(clRetainSampler(sampler));
  TRY(clReleaseSampler(sampler));
  TRY(clReleaseSampler(sampler)); // double-release
}

CASE(event_of_another_context) {
  cl_context other = KEEP(clReleaseContext, clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
  cl_event event = KEEP(clReleaseEvent, clCreateUserEvent(bug ? other : context, NULL));
  TRY(clSetUserEventStatus(event, CL_COMPLETE));
  TRY(clEnqueueMarkerWithWaitList(queue, AFTER(event), NULL)); // context-mismatch
}

CASE(svm_used_after_its_free) {
  int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  if (bug)
    clSVMFree(context, data);
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, data, threes, SIZE, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    clSVMFree(context, data);
}

CASE(svm_freed_by_a_command_and_again) {
  void *blocks[] = {clSVMAlloc(context, 0, SIZE, 0), clSVMAlloc(context, 0, SIZE, 0)};
  TRY(clEnqueueSVMFree(queue, bug ? 2 : 1, blocks, NULL, NULL, NO_DEPS, NULL));
  TRY(clFinish(queue));
  clSVMFree(context, blocks[1]); // usm-double-free
}

CASE(usm_leaks) {
  void *data = EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, SIZE, 0, NULL); // usm-leak
  TRY(EXTENSION(clEnqueueMemFillINTEL)(queue, data, threes, sizeof(int), SIZE, NO_DEPS, NULL));
  TRY(bug ? clFinish(queue) : EXTENSION(clMemBlockingFreeINTEL)(context, data));
}

CASE(one_of_all_kernels_leaks) {
  cl_kernel kernels[8];
  TRY(clCreateKernelsInProgram(program_of(KERNELS, NULL), 8, kernels, NULL)); // handle-leak
  for (int i = bug; i < 2; i++)
    TRY(clReleaseKernel(kernels[i]));
}

CASE(image_is_never_unmapped) {
  cl_mem image = new_image();
  size_t origin[3] = {0}, region[] = {64, 2, 1}, pitch;
  void *view = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin, region, // mapping-leak
                                 &pitch, NULL, NO_DEPS, NULL, NULL);
  if (!bug)
    TRY(clEnqueueUnmapMemObject(queue, image, view, NO_DEPS, NULL));
}

CASE(svm_is_used_after_its_free_and_a_retain_of_its_context) {
  void *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  if (bug)
    clSVMFree(context, svm);
  TRY(clRetainContext(context));
  TRY(clReleaseContext(context));
  TRY(clEnqueueSVMMemcpy(queue, CL_TRUE, got, svm, SIZE, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    clSVMFree(context, svm);
}
