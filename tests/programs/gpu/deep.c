/* Overruns in OpenCL C that data decide. Each variant prints whether its results are those of a
   kernel whose wrong access was skipped. */
#include "../opencl/harness.h"

#include <unistd.h>

enum { GROUP = 64, VICTIM = 77 };

/* `statement` sets `value`, by the index `at`. That is 0, but `wrong` for the victim. */
static cl_kernel kernel_with(const char *statement, int wrong, cl_mem out) {
  char source[1024];
  snprintf(source, sizeof source,
           "constant int steps[4] = {3, 4, 5, 6};\n"
           "__attribute__((noinline)) int element(global int *p, int i) { return p[i]; }\n"
           "kernel void k(global int *out, global int *in, local int *tile, int wrong) {\n"
           "  local int own[64];\n"
           "  int i = get_global_id(0), at = i == 77 ? wrong * (in[i] - 2) : 0, value;\n"
           "  tile[get_local_id(0)] = own[get_local_id(0)] = in[i];\n"
           "  barrier(CLK_LOCAL_MEM_FENCE);\n"
           "  %s;\n"
           "  out[i] = value;\n"
           "}",
           statement);
  cl_kernel kernel = kernel_of(source, "k");
  cl_mem in = new_buffer();
  wrong *= bug;
  SET(kernel, 0, out);
  SET(kernel, 1, in);
  TRY(clSetKernelArg(kernel, 2, GROUP * sizeof(int), NULL));
  SET(kernel, 3, wrong);
  return kernel;
}

static void conclude(cl_mem out) {
  expect_in(out, 3);
  EXPECT(got[VICTIM] == (bug ? 0 : 3));
  puts(failed ? "wrong" : "right");
}

#define LAUNCH(statement, wrong, event)                                                            \
  cl_mem out = new_buffer();                                                                       \
  cl_kernel kernel = kernel_with(statement, wrong, out);                                           \
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){GROUP}, &(size_t){COUNT - GROUP},         \
                             &(size_t){GROUP}, NO_DEPS, event))

CASE(past_a_buffer) {
  LAUNCH("value = in[at]", COUNT, NULL); // kernel-out-of-bounds
  conclude(out);
}

CASE(in_a_function) {
  LAUNCH("value = element(in, at)", 4 * COUNT, NULL); // kernel-out-of-bounds
  conclude(out);
}

CASE(past_a_local_argument) {
  LAUNCH("value = tile[at]", GROUP, NULL); // kernel-out-of-bounds
  conclude(out);
}

CASE(past_a_local_array) {
  LAUNCH("value = own[at]", GROUP, NULL); // kernel-out-of-bounds
  conclude(out);
}

CASE(past_a_constant_array) {
  LAUNCH("value = steps[at]", 4, NULL); // kernel-out-of-bounds
  conclude(out);
}

static void leave(cl_event event, cl_int state, void *data) { _exit(0); }

/* It makes no call once the launch has ended. */
CASE(told_by_a_callback) {
  cl_event event;
  LAUNCH("value = in[at]", COUNT, &event); // kernel-out-of-bounds
  puts("right"), fflush(stdout);
  TRY(clSetEventCallback(event, CL_COMPLETE, leave, NULL));
  TRY(clFlush(queue));
  for (;;)
    pause();
}

CASE(memory_is_declared) {
  cl_mem out = new_buffer();
  cl_kernel kernel = setter(out, 3);
  void *more = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  TRY(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof more, &more));
  RUN(queue, adder(new_buffer(), new_buffer()), NO_DEPS, NULL);
  RUN(queue, kernel, NO_DEPS, NULL);
  conclude(out);
  clSVMFree(context, more);
}
