/* Kernels that are linked from several programs, or call into the driver. */
#include "../harness.h"

static const char *const LIBRARY =
    "typedef struct node { global struct node *next; long value; } node;\n"
    "constant int steps[4] = {1, 2, 3, 4};\n"
    "global int calls;\n"
    "static int twice(int x) { return 2 * x; }\n"
    "void store(global int *to, int at, int value) { to[at] = twice(value); }\n"
    "long last(node first) { return first.next ? first.next->value : first.value; }\n"
    "int chosen(long key) {\n"
    "  switch (key) { case 1: return calls; case 1L << 32: return 7; case 9: return steps[1]; }\n"
    "  return 0;\n"
    "}\n";
static const char *const USER =
    "typedef struct node { global struct node *next; long value; } node;\n"
    "extern constant int steps[]; extern global int calls;\n"
    "void store(global int *to, int at, int value); long last(node first); int chosen(long key);\n"
    "static int twice(int x) { return x + x + 1; }\n"
    "kernel void run(global int *to, global int *index) {\n"
    "  int i = get_global_id(0), three = index[i];\n"
    "  float2 pair = convert_float2(vload2(0, index + i / 2));\n"
    "  store(to, i + three - 3, twice(steps[three % 4]) + last((node){0, 1}) + pair.x - pair.y);\n"
    "}\n"
    "kernel void note(global int *to) { calls += 5; to[0] = to[2047] = chosen(to[1] - 2); }\n";

static cl_program compiled(const char *source) {
  cl_program part = KEEP(clReleaseProgram, clCreateProgramWithSource(context, 1, &source, 0, 0));
  TRY(clCompileProgram(part, 0, NULL, "-cl-std=CL3.0", 0, NULL, NULL, NULL, NULL));
  return part;
}

static cl_kernel linked(const char *name) {
  cl_program parts[] = {compiled(LIBRARY), compiled(USER)};
  cl_program whole = KEEP(clReleaseProgram, clLinkProgram(context, 0, 0, "", 2, parts, 0, 0, 0));
  return KEEP(clReleaseKernel, clCreateKernel(whole, name, NULL));
}

CASE(overrun_in_a_linked_function) {
  cl_kernel kernel = linked("run");
  cl_mem to = new_buffer();
  threes[COUNT - 1] += bug;
  cl_mem index = new_buffer();
  SET(kernel, 0, to);
  SET(kernel, 1, index);
  RUN(queue, kernel, NO_DEPS, NULL); // kernel-out-of-bounds
  expect_in(to, 20);
}

CASE(linked_modules_share_a_variable) {
  cl_kernel kernel = linked("note");
  cl_mem to = new_buffer();
  SET(kernel, 0, to);
  for (int pass = 0; pass < 2; pass++)
    TRY(clEnqueueTask(queue, kernel, NO_DEPS, NULL));
  expect_in(to, 10);
}

CASE(overrun_in_what_is_printed) {
  cl_kernel kernel = kernel_of("kernel void show(global int *data, int at) { printf(\"%s %d\\n\", "
                               "\"got\", data[data[0] + at]); }",
                               "show");
  cl_mem data = new_buffer();
  int at = COUNT - 4 + bug;
  SET(kernel, 0, data);
  SET(kernel, 1, at);
  TRY(clEnqueueTask(queue, kernel, NO_DEPS, NULL)); // kernel-out-of-bounds
  TRY(clFinish(queue));
}

CASE(sub_groups_follow_each_launch) {
  cl_kernel kernel =
      kernel_of("kernel void sum(global int *to) {\n"
                "  to[get_global_id(0)] = sub_group_reduce_add(2) / get_sub_group_size();\n"
                "}\n",
                "sum");
  cl_mem to = new_buffer();
  SET(kernel, 0, to);
  for (size_t group = 64; group; group /= 8) {
    TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &whole, &group, NO_DEPS, NULL));
    expect_in(to, 2);
  }
}
