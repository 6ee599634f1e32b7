/* Kernels that are recorded in a command buffer. */
#include "../harness.h"

static const char *const SCATTER = "kernel void scatter(global int *to, global int *index) {\n"
                                   "  to[get_global_id(0) + index[get_global_id(0)] - 3] += 1;\n"
                                   "}\n";

static cl_kernel scatter(cl_mem to, cl_mem index) {
  cl_kernel kernel = kernel_of(SCATTER, "scatter");
  SET(kernel, 0, to);
  SET(kernel, 1, index);
  return kernel;
}

static cl_command_buffer_khr new_commands(cl_command_queue on, cl_command_buffer_flags_khr flags) {
  cl_command_buffer_properties_khr properties[] = {CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0};
  return EXTENSION(clCreateCommandBufferKHR)(1, &on, properties, NULL);
}

#define RECORD(commands, kernel, ...)                                                              \
  TRY(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &whole,          \
                                           &(size_t){64}, __VA_ARGS__))

static void replay(cl_command_buffer_khr commands, cl_command_queue on) {
  TRY(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, NO_DEPS, NULL));
  TRY(clFinish(on));
}

CASE(overrun_in_the_third_run) {
  cl_mem to = new_buffer(), index = new_buffer();
  cl_command_buffer_khr commands =
      KEEP(EXTENSION(clReleaseCommandBufferKHR), new_commands(queue, 0));
  RECORD(commands, scatter(to, index), NO_DEPS, NULL, NULL); // kernel-out-of-bounds
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  for (int run = 0; run < 3; run++) {
    int last = 3 + (bug && run == 2);
    TRY(clEnqueueWriteBuffer(queue, index, CL_TRUE, SIZE - 4, 4, &last, NO_DEPS, NULL));
    replay(commands, queue);
  }
  expect_in(to, 6);
}

CASE(recorded_launches_race_by_their_data) {
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_mem to = new_buffer(), index = new_buffer();
  cl_kernel kernel = scatter(to, index);
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR), new_commands(any, 0));
  cl_sync_point_khr first;
  RECORD(commands, kernel, NO_DEPS, &first, NULL);
  RECORD(commands, kernel, ONLY_IF_OK(first), NULL, NULL); // data-race
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  replay(commands, any);
  expect_in(to, 5);
}

CASE(commands_are_released_before_they_run) {
  cl_mem to = new_buffer();
  cl_command_buffer_khr commands = new_commands(queue, 0);
  cl_event start = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  RECORD(commands, scatter(to, new_buffer()), NO_DEPS, NULL, NULL);
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  TRY(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, AFTER(start), NULL));
  TRY(EXTENSION(clReleaseCommandBufferKHR)(commands));
  TRY(clSetUserEventStatus(start, CL_COMPLETE));
  expect_in(to, 4);
}

/* PoCL 7.1 cannot update an argument. */
CASE(recorded_launch_is_updated) {
  cl_mem to = new_buffer();
  cl_mem half = KEEP(clReleaseMemObject,
                     clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE / 2, threes, NULL));
  cl_command_buffer_khr commands = KEEP(EXTENSION(clReleaseCommandBufferKHR),
                                        new_commands(queue, CL_COMMAND_BUFFER_MUTABLE_KHR));
  cl_kernel kernel = scatter(to, new_buffer()), told = NULL;
  cl_mutable_command_khr command;
  RECORD(commands, kernel, NO_DEPS, NULL, &command); // kernel-out-of-bounds
  TRY(EXTENSION(clFinalizeCommandBufferKHR)(commands));
  replay(commands, queue);
  size_t size = COUNT / 2 + 64 * bug;
  cl_mutable_dispatch_arg_khr argument = {0, sizeof half, &half};
  cl_mutable_dispatch_config_khr changes[] = {{command, .num_args = 1, .arg_list = &argument},
                                              {command, .work_dim = 1, .global_work_size = &size}};
  cl_command_buffer_update_type_khr type = CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
  for (size_t i = 0; i < 2; i++)
    TRY(EXTENSION(clUpdateMutableCommandsKHR)(commands, 1, &type, &(const void *){&changes[i]}));
  replay(commands, queue);
  replay(commands, queue);
  TRY(EXTENSION(clGetMutableCommandInfoKHR)(command, CL_MUTABLE_DISPATCH_KERNEL_KHR, sizeof told,
                                            &told, NULL));
  expect_in(to, 4);
  TRY(clEnqueueReadBuffer(queue, half, CL_TRUE, 0, SIZE / 2, got, NO_DEPS, NULL));
  EXPECT(got[0] == 5 && got[COUNT / 2 - 1] == 5 && told == kernel);
}
