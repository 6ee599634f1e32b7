/* Program-scope variables, which all the kernels of a program share. */
#include "../harness.h"

static const char *const SOURCE =
    "typedef struct { char mark; float3 place; long counts[2]; } state;\n"
    "global int total = 40, table[4] = {1, 2, 3, 4};\n"
    "global state saved = {'x', (float3)(1, 2, 3), {5, 1L << 40}};\n"
    "kernel void add(int more) { total += more; }\n"
    "kernel void count(void) { atomic_inc(&total); }\n"
    "kernel void put(int at) { table[at] = 9; }\n"
    "kernel void tell(global int *to) { to[get_global_id(0)] = total + table[3]; }\n"
    "kernel void tell_saved(global int *to) {\n"
    "  to[get_global_id(0)] = (saved.mark == 'x') + saved.place.z + (saved.counts[1] >> 38);\n"
    "}\n"
    "kernel void next(global int *to) { static global char calls; to[0] = to[2047] = ++calls; }\n"
    "kernel void point(global ulong *to) { *to = (ulong)table; }\n"
    "kernel void follow(global ulong *from, int at) { ((global int *)*from)[at] = 2; }\n";
static const char *const OPTIONS = "-cl-std=CL3.0";

static cl_kernel named(cl_program program, const char *name) {
  return KEEP(clReleaseKernel, clCreateKernel(program, name, NULL));
}

#define RUN_ONE(on, kernel, ...)                                                                   \
  TRY(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){1}, NULL, __VA_ARGS__))

static void expect_of(cl_program program, const char *name, const size_t *range, int value) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  cl_mem result = new_buffer();
  SET(kernel, 0, result);
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, range, NULL, NO_DEPS, NULL));
  TRY(clReleaseKernel(kernel));
  expect_in(result, value);
}

CASE(variables_start_with_their_values) {
  cl_program program = program_of(SOURCE, OPTIONS);
  expect_of(program, "tell", &whole, 44);
  expect_of(program, "tell_saved", &whole, 8);
}

CASE(static_variable_outlives_its_kernels) {
  cl_program program = program_of(SOURCE, OPTIONS), other = program_of(SOURCE, OPTIONS);
  expect_of(program, "next", &(size_t){1}, 1);
  expect_of(program, "next", &(size_t){1}, 2);
  expect_of(other, "next", &(size_t){1}, 1);
}

CASE(variable_outlives_the_handle_of_its_program) {
  cl_program program = clCreateProgramWithSource(context, 1, (const char **)&SOURCE, NULL, NULL);
  TRY(clBuildProgram(program, 0, NULL, OPTIONS, NULL, NULL));
  cl_kernel count = clCreateKernel(program, "count", NULL), tell = named(program, "tell");
  TRY(clReleaseProgram(program));
  RUN(queue, count, NO_DEPS, NULL);
  TRY(clReleaseKernel(count));
  cl_mem result = new_buffer();
  SET(tell, 0, result);
  RUN(queue, tell, NO_DEPS, NULL);
  expect_in(result, 44 + COUNT);
}

CASE(two_launches_write_a_variable) {
  cl_program program = program_of(SOURCE, OPTIONS);
  cl_command_queue any = new_queue(OUT_OF_ORDER);
  cl_kernel add = named(program, "add");
  cl_event *first = new_event();
  SET(add, 0, threes[0]);
  RUN_ONE(any, add, NO_DEPS, first);
  RUN_ONE(any, add, ONLY_IF_OK(*first), NULL); // data-race
  TRY(clFinish(any));
  expect_of(program, "tell", &whole, 50);
}

CASE(work_items_write_a_variable) {
  cl_program program = program_of(SOURCE, OPTIONS);
  cl_kernel kernel = named(program, bug ? "add" : "count");
  if (bug)
    SET(kernel, 0, threes[0]);
  RUN(queue, kernel, NO_DEPS, NULL); // work-item-race
  expect_of(program, "tell", &whole, 44 + COUNT);
}

CASE(index_past_a_variable) {
  cl_program program = program_of(SOURCE, OPTIONS);
  cl_kernel put = named(program, "put");
  int at = 3 + bug;
  SET(put, 0, at);
  RUN_ONE(queue, put, NO_DEPS, NULL); // kernel-out-of-bounds
  expect_of(program, "tell", &whole, 49);
}

CASE(address_of_a_variable_is_passed_on) {
  cl_program program = program_of(SOURCE, OPTIONS);
  cl_kernel point = named(program, "point"), follow = named(program, "follow");
  cl_mem address = new_buffer();
  int at = 3 + bug;
  SET(point, 0, address);
  SET(follow, 0, address);
  SET(follow, 1, at);
  RUN_ONE(queue, point, NO_DEPS, NULL);
  RUN_ONE(queue, follow, NO_DEPS, NULL); // kernel-out-of-bounds
  expect_of(program, "tell", &whole, 42);
}

/* The second kernel cannot be instrumented, since `word` points to a constant. */
CASE(variable_is_shared_with_an_unchecked_kernel) {
  cl_program program = program_of(
      "global int total; constant char letters[] = {1, 2}; constant char *global word = letters;\n"
      "kernel void first(global int *to) { to[0] = to[2047] = total += 5; }\n"
      "kernel void second(global int *to) { to[0] = to[2047] = total += *++word; }\n",
      OPTIONS);
  expect_of(program, "first", &(size_t){1}, 5);
  expect_of(program, "second", &(size_t){1}, 7);
  expect_of(program, "first", &(size_t){1}, 12);
}
