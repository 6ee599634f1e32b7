/* Queues, events, threads and command buffers. */
#include "harness.h"

CASE(marker_is_no_barrier) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem one = new_buffer(), other = new_buffer();
  TRY(clEnqueueFillBuffer(any, one, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  TRY((bug ? clEnqueueMarkerWithWaitList : clEnqueueBarrierWithWaitList)(any, NO_DEPS, NULL));
  TRY(clEnqueueCopyBuffer(any, one, other, 0, 0, SIZE, NO_DEPS, NULL)); // data-race
}

CASE(old_wait_for_events) {
  cl_command_queue any = KEEP(clReleaseCommandQueue, clCreateCommandQueue(context, device, 1, 0));
  cl_mem buffer = new_buffer();
  cl_event *filled = new_event();
  TRY(clEnqueueFillBuffer(any, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, filled));
  if (!bug && clEnqueueWaitForEvents(any, 1, filled) != CL_SUCCESS) /* PoCL has dropped it */
    TRY(clEnqueueBarrier(any));
  TRY(clEnqueueReadBuffer(any, buffer, CL_TRUE, 0, SIZE, got, NO_DEPS, NULL)); // data-race
  TRY(clFinish(any));
}

CASE(user_event_is_set_too_soon) {
  cl_mem buffer = new_buffer();
  cl_command_queue other = new_queue(IN_ORDER);
  cl_event go = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  TRY(clEnqueueReadBuffer(other, buffer, CL_FALSE, 0, SIZE, got, AFTER(go), NULL)); // data-race
  TRY(clEnqueueFillBuffer(queue, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  if (!bug)
    TRY(clFinish(queue));
  TRY(clSetUserEventStatus(go, CL_COMPLETE));
}

CASE(clone_races_with_its_original) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_kernel kernel = setter(new_buffer(), 1);
  cl_kernel clone = KEEP(clReleaseKernel, clCloneKernel(kernel, NULL));
  cl_event *first = new_event();
  RUN(any, kernel, NO_DEPS, first);
  RUN(any, clone, ONLY_IF_OK(*first), NULL); // data-race
}

CASE(command_buffer_with_no_sync_point) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem one = new_buffer(), other = new_buffer();
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR),
                                        EXTENSION(clCreateCommandBufferKHR)(1, &any, NULL, NULL));
  cl_sync_point_khr filled;
  TRY(EXTENSION(clCommandFillBufferKHR)(commands, NULL, NULL, one, threes, sizeof(int), 0, SIZE,
                                        NO_DEPS, &filled, NULL));
  clCommandCopyBufferKHR_fn copy = EXTENSION(clCommandCopyBufferKHR);
  TRY(copy(commands, NULL, NULL, one, other, 0, 0, SIZE, ONLY_IF_OK(filled), 0, 0)); // data-race
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  TRY(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, NO_DEPS, NULL));
  TRY(clFinish(any));
  expect_in(other, 3);
}

CASE(finish_behind_an_unflushed_queue) {
  cl_command_queue first = new_queue(IN_ORDER);
  cl_event *filled = new_event();
  TRY(clEnqueueFillBuffer(first, new_buffer(), threes, sizeof(int), 0, SIZE, NO_DEPS, filled));
  TRY(clEnqueueMarkerWithWaitList(queue, 1, filled, NULL));
  if (!bug)
    TRY(clFlush(first));
  TRY(clFinish(queue)); // unflushed-queue
}

CASE(read_through_the_other_buffer) {
  cl_mem one = buffer_with(CL_MEM_USE_HOST_PTR, got), sum = new_buffer();
  cl_mem other = buffer_with(CL_MEM_USE_HOST_PTR, got);
  TRY(clEnqueueFillBuffer(queue, one, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  RUN(queue, adder(sum, bug ? other : one), NO_DEPS, NULL); // aliased-buffers
  TRY(clFinish(queue));
}

static cl_kernel shared;

static void *set_and_launch(void *to) {
  SET(shared, 0, to);
  RUN(queue, shared, NO_DEPS, NULL);
  return NULL;
}

CASE(another_thread_comes_between) {
  cl_mem mine = new_buffer();
  pthread_t thread;
  shared = setter(mine, 1);
  pthread_create(&thread, NULL, set_and_launch, new_buffer());
  pthread_join(thread, NULL);
  if (!bug)
    SET(shared, 0, mine);
  RUN(queue, shared, NO_DEPS, NULL); // interleaved-arguments
  expect_in(mine, 1);
}

CASE(rectangle_source_changes) {
  size_t origin[3] = {0}, region[] = {SIZE / 4, 4, 1};
  TRY(clEnqueueWriteBufferRect(queue, new_buffer(), !bug, origin, origin, // host-memory-changed
                               region, 0, 0, 0, 0, got, NO_DEPS, NULL));
  got[0] = 1;
  TRY(clFinish(queue));
}

CASE(usm_free_does_not_wait) {
  void *data = EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, SIZE, 0, NULL);
  TRY(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_FALSE, data, threes, SIZE, NO_DEPS, NULL));
  clMemFreeINTEL_fn release = bug ? EXTENSION(clMemFreeINTEL) : EXTENSION(clMemBlockingFreeINTEL);
  TRY(release(context, data)); // free-while-in-use
}

CASE(image_over_a_buffer_races_with_it) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem buffer = new_buffer();
  cl_image_format format = {CL_R, CL_SIGNED_INT32};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE1D_BUFFER, COUNT, .buffer = buffer};
  cl_mem image = KEEP(clReleaseMemObject, clCreateImage(context, 0, &format, &shape, NULL, NULL));
  size_t at[] = {COUNT / 2 - bug, 0, 0}, pixels[] = {8, 1, 1};
  TRY(clEnqueueFillBuffer(any, buffer, threes, sizeof(int), 0, SIZE / 2, NO_DEPS, NULL));
  TRY(clEnqueueReadImage(any, image, CL_TRUE, at, pixels, 0, 0, got, NO_DEPS, NULL)); // data-race
}
