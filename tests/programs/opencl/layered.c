/* Cases that need layer.c. */
#include "harness.h"

CASE(gl_objects_take_their_place) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem buffer = new_buffer();
  cl_event *filled = new_event(), *released = new_event(), *acquired = new_event();
  TRY(clEnqueueFillBuffer(any, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, filled));
  TRY(clEnqueueReleaseGLObjects(any, 1, &buffer, ONLY_IF_OK(*filled), released));
  TRY(clEnqueueAcquireGLObjects(any, 1, &buffer, 1, released, acquired));
  TRY(clEnqueueReadBuffer(any, buffer, CL_TRUE, 0, SIZE, got, 1, acquired, NULL)); // data-race
}

CASE(unknown_command_gives_the_order) {
  cl_int (*secret)(cl_command_queue, cl_uint, const cl_event *, cl_event *) =
      clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueSecretTEST");
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem buffer = new_buffer();
  cl_event *filled = new_event(), *unseen = new_event();
  TRY(clEnqueueFillBuffer(any, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, filled));
  TRY(secret(any, 1, filled, unseen));
  TRY(clEnqueueReadBuffer(any, buffer, CL_TRUE, 0, SIZE, got, 1, unseen, NULL));
}

CASE(early_command_buffers_have_no_properties) {
  cl_int (*copy)(cl_command_buffer_khr, void *, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint,
                 void *, cl_uint *, void *) = (void *)EXTENSION(clCommandCopyBufferKHR);
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR),
                                        EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, NULL));
  cl_mem from = new_buffer(), to = new_buffer();
  cl_uint point = 0;
  TRY(copy(commands, NULL, from, to, 0, bug, SIZE, 0, NULL, &point, NULL)); // buffer-out-of-bounds
  EXPECT(point == SIZE);
}

CASE(misaligned_part_that_the_driver_takes) {
  cl_uint bits;
  TRY(clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof bits, &bits, NULL));
  cl_buffer_region region = {bits / (bug ? 16 : 8), sizeof(int)};
  cl_buffer_create_type type = CL_BUFFER_CREATE_TYPE_REGION;
  cl_mem part = clCreateSubBuffer(new_buffer(), 0, type, &region, NULL); // invalid-argument
  KEEP(clReleaseMemObject, part);
}

CASE(unknown_function_sets_the_arguments) {
  cl_int (*set)(cl_kernel, cl_uint, cl_mem) =
      clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgSecretTEST");
  cl_mem sum = new_buffer(), tiny = KEEP(clReleaseMemObject, clCreateBuffer(context, 0, 4, 0, 0));
  cl_kernel kernel = kernel_of(KERNELS, "add");
  SET(kernel, 0, tiny);
  TRY(set(kernel, 0, sum));
  TRY(set(kernel, 1, new_buffer()));
  RUN(queue, kernel, NO_DEPS, NULL);
  expect_in(sum, 6);
}

CASE(mutable_command_gets_its_arguments_later) {
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR),
                                        EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, NULL));
  TRY(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel_of(KERNELS, "add"), 1, NULL,
                                           &whole, NULL, NO_DEPS, NULL, NULL));
}

CASE(device_comes_from_gl) {
  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
  for (cl_gl_context_info query = CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
       query <= CL_DEVICES_FOR_GL_CONTEXT_KHR; query++) {
    cl_device_id found;
    cl_uint units;
    TRY(EXTENSION(clGetGLContextInfoKHR)(properties, query, sizeof found, &found, NULL));
    TRY(clGetDeviceInfo(found, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
  }
}
