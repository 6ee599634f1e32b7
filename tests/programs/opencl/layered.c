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
