/* Arguments, bounds and flags. */
#include "harness.h"

CASE(rectangle_past_the_end) {
  size_t origin[] = {0, 0, 0}, from[] = {0, bug, 0}, region[] = {SIZE / 4, 4, 1};
  TRY(clEnqueueCopyBufferRect(queue, new_buffer(), new_buffer(), from, // buffer-out-of-bounds
                              origin, region, 0, 0, 0, 0, NO_DEPS, NULL));
}

CASE(image_into_a_small_buffer) {
  size_t origin[3] = {0}, region[] = {64, COUNT / 64, 1};
  TRY(clEnqueueCopyImageToBuffer(queue, new_image(), new_buffer(), origin, // buffer-out-of-bounds
                                 region, 4 * bug, NO_DEPS, NULL));
}

CASE(fill_outside_an_old_image) {
  cl_image_format format = {CL_RGBA, CL_SIGNED_INT8};
  cl_mem image = KEEP(clReleaseMemObject, clCreateImage2D(context, 0, &format, 8, 8, 0, 0, 0));
  size_t at[] = {0, 4 + bug, 0}, size[] = {8, 4, 1};
  TRY(clEnqueueFillImage(queue, image, threes, at, size, NO_DEPS, NULL)); // image-out-of-bounds
}

CASE(range_past_a_buffer) {
  cl_mem small = KEEP(clReleaseMemObject, clCreateBuffer(context, 0, SIZE - 4 * bug, NULL, NULL));
  RUN(queue, setter(small, 1), NO_DEPS, NULL); // kernel-out-of-bounds
}

CASE(svm_overrun_in_a_red_zone) {
  cl_kernel kernel = kernel_of("kernel void put(global int *to) { to[to[0]] = 1; }", "put");
  int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0), index = COUNT - !bug;
  TRY(clEnqueueSVMMemFill(queue, data, &index, sizeof index, SIZE, NO_DEPS, NULL));
  TRY(clSetKernelArgSVMPointer(kernel, 0, data));
  TRY(clEnqueueTask(queue, kernel, NO_DEPS, NULL)); // redzone-overwritten
  TRY(clFinish(queue));
  clSVMFree(context, data);
}

CASE(the_type_comes_from_a_build_option) {
  const char *source = "kernel void take(global NUMBER *to, NUMBER value) { *to = value; }";
  cl_program program = program_of(source, bug ? "-D NUMBER=long" : "-DNUMBER=int -cl-mad-enable");
  cl_kernel kernel = KEEP(clReleaseKernel, clCreateKernel(program, "take", NULL));
  SET(kernel, 1, threes[0]); // kernel-argument-mismatch
}

CASE(the_driver_refuses_an_origin) {
  cl_buffer_region part = {bug ? 4 : 4096, 64};
  cl_mem made = clCreateSubBuffer(new_buffer(), 0, CL_BUFFER_CREATE_TYPE_REGION, // invalid-argument
                                  &part, NULL);
  KEEP(clReleaseMemObject, made);
}

CASE(wait_list_with_no_length) {
  cl_event *event = new_event();
  TRY(clEnqueueMarker(queue, event));
  TRY(clEnqueueBarrierWithWaitList(queue, !bug, event, NULL)); // invalid-argument
}

CASE(groups_do_not_divide_the_range) {
  size_t range = COUNT - bug, group = 16;
  cl_kernel kernel = setter(new_buffer(), 1);
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &range, &group, // invalid-work-size
                             NO_DEPS, NULL));
}

CASE(sampler_properties_that_repeat) {
  cl_sampler_properties list[] = {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_MIRRORED_REPEAT,
                                  bug ? CL_SAMPLER_NORMALIZED_COORDS : 0, CL_FALSE, 0};
  KEEP(clReleaseSampler, clCreateSamplerWithProperties(context, list, NULL)); // invalid-sampler
}

CASE(sub_buffer_inherits_read_only) {
  cl_mem parent = buffer_with(bug ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY, NULL);
  cl_buffer_region all = {0, SIZE};
  cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &all, NULL);
  RUN(queue, setter(KEEP(clReleaseMemObject, part), 1), NO_DEPS, NULL); // write-to-read-only
}

CASE(sum_in_a_write_only_buffer) {
  cl_mem sum = buffer_with(CL_MEM_COPY_HOST_PTR | (bug ? CL_MEM_WRITE_ONLY : 0), threes);
  RUN(queue, adder(sum, new_buffer()), NO_DEPS, NULL); // read-of-write-only
}

CASE(kernel_on_mapped_svm) {
  cl_kernel kernel = setter(NULL, 1);
  int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  TRY(clSetKernelArgSVMPointer(kernel, 0, data));
  TRY(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, data, SIZE, NO_DEPS, NULL));
  if (!bug)
    TRY(clEnqueueSVMUnmap(queue, data, NO_DEPS, NULL));
  RUN(queue, kernel, NO_DEPS, NULL); // used-while-mapped
  TRY(clFinish(queue));
  clSVMFree(context, data);
}

CASE(source_that_does_not_build) {
  const char *source = bug ? "kernel void k(global int *p) { *p = missing; }" : KERNELS;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  TRY(clBuildProgram(KEEP(clReleaseProgram, program), 0, NULL, NULL, NULL, NULL)); // failed-call
}
