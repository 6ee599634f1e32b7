/* OpenCL programs that work on the CPU device, and not on the GPU that is named. */
#include "../opencl/harness.h"

#define ASK(type, query)                                                                           \
  ({                                                                                               \
    type answer = 0;                                                                               \
    TRY(clGetDeviceInfo(device, query, sizeof answer, &answer, NULL));                             \
    answer;                                                                                        \
  })
#define IN_GROUPS(kernel, range, group)                                                            \
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){range}, &(size_t){group}, NO_DEPS,  \
                             NULL))

/* The kernel `run`, in whose source BUG is 0 or 1. Its first argument is set. */
static cl_kernel run_on(cl_mem to, const char *source) {
  cl_program program = program_of(source, bug ? "-DBUG=1" : "-DBUG=0");
  cl_kernel kernel = KEEP(clReleaseKernel, clCreateKernel(program, "run", NULL));
  SET(kernel, 0, to);
  return kernel;
}

static cl_mem bytes(size_t size) {
  return KEEP(clReleaseMemObject, clCreateBuffer(context, 0, size, NULL, NULL));
}

CASE(group_of_512) { // on uhd-620
  cl_mem to = new_buffer();
  cl_kernel kernel = setter(to, 1);
  size_t group = 512;
  if (!bug)
    TRY(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, 8, &group, NULL));
  IN_GROUPS(kernel, COUNT, group); // launch-over-limit
  expect_in(to, 1);
}

CASE(many_in_the_third_dimension) { // on h100
  cl_kernel kernel = run_on(new_buffer(), "kernel void run(global int *to) {}");
  const size_t range[] = {1, 1, 128}, group[] = {1, 1, bug ? 128 : 64};
  TRY(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, range, group, 0, 0, 0)); // launch-over-limit
}

CASE(any_number_of_groups) { // on h100
  cl_kernel kernel = run_on(new_buffer(), "kernel void run(global int *to) {}");
  const size_t range[] = {1, 70000}, group[] = {1, 1};
  TRY(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, range, group, NO_DEPS, NULL));
}

CASE(local_array_and_argument) { // on mi250x
  cl_mem to = new_buffer();
  cl_kernel kernel = run_on(to, "kernel void run(global int *to, local int *given) {\n"
                                "  local int own[8192];\n"
                                "  size_t me = get_local_id(0);\n"
                                "  own[me] = given[me] = to[get_global_id(0)];\n"
                                "  barrier(CLK_LOCAL_MEM_FENCE);\n"
                                "  to[get_global_id(0)] = own[63 - me] + given[63 - me];\n"
                                "}");
  for (size_t pass = 0; pass < 2; pass++) {
    TRY(clSetKernelArg(kernel, 1, pass ? 32768 + 4 * bug : 256, NULL));
    IN_GROUPS(kernel, COUNT, 64); // launch-over-limit
  }
  expect_in(to, 12);
}

CASE(constant_table) { // on h100
  cl_kernel kernel = run_on(new_buffer(), "kernel void run(global int *to, constant int *table) {"
                                          "  to[get_global_id(0)] = table[get_global_id(0)]; }");
  cl_mem tables[] = {new_buffer(), bytes(ASK(cl_ulong, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) + bug)};
  for (size_t i = 0; i < 2; i++) {
    SET(kernel, 1, tables[i]);
    RUN(queue, kernel, NO_DEPS, NULL); // launch-over-limit
  }
}

CASE(constant_variable) { // on h100
  cl_kernel kernel = run_on(new_buffer(), "constant int table[16384 + BUG] = {1, 2, 3, 4};\n"
                                          "kernel void run(global int *to) { *to = table[*to]; }");
  IN_GROUPS(kernel, 1, 1); // launch-over-limit
}

CASE(sub_buffer_at_256) { // on h100
  cl_buffer_region part = {bug ? 256 : ASK(cl_uint, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 64};
  cl_mem whole = new_buffer();
  cl_buffer_create_type type = CL_BUFFER_CREATE_TYPE_REGION;
  KEEP(clReleaseMemObject, clCreateSubBuffer(whole, 0, type, &part, NULL)); // memory-over-limit
}

CASE(large_buffer) { // on arc-a770
  size_t size = bug ? 1ul << 32 : SIZE;
  KEEP(clReleaseMemObject, clCreateBuffer(context, 0, size, NULL, NULL)); // memory-over-limit
}

CASE(wide_image) { // on iris-xe
  cl_image_format format = {CL_RGBA, CL_SIGNED_INT8};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, ASK(size_t, CL_DEVICE_IMAGE2D_MAX_WIDTH), 2};
  shape.image_width = bug ? 20000 : shape.image_width;
  KEEP(clReleaseMemObject, clCreateImage(context, 0, &format, &shape, 0, 0)); // memory-over-limit
}

CASE(doubles_unless_the_macro_says_no) { // on arc-a770
  cl_mem to = new_buffer();
  cl_kernel kernel = run_on(to, "#if BUG || defined(cl_khr_fp64)\n"
                                "typedef double real;\n"
                                "#else\n"
                                "typedef float real;\n"
                                "#endif\n"
                                "kernel void run(global int *to) {\n"
                                "  size_t me = get_global_id(0);\n"
                                "  to[me] = sqrt((real)to[me]) * 3.1 + 0.25;\n"
                                "  if (to[me] < 0) printf(\"%f\", (float)to[me]);\n"
                                "}");
  RUN(queue, kernel, NO_DEPS, NULL); // missing-feature
  expect_in(to, 5);
}

CASE(sub_groups_of_16) { // on mi250x
  cl_kernel kernel =
      run_on(new_buffer(), "__attribute__((intel_reqd_sub_group_size(BUG ? 16 : 64)))"
                           "kernel void run(global int *to) {}");
  IN_GROUPS(kernel, 64, 64); // missing-feature
}

CASE(saturating_conversion) { // on h100
  cl_mem to = new_buffer();
  cl_kernel kernel =
      run_on(to, "kernel void run(global int *to) {"
                 "  to[get_global_id(0)] = convert_uchar_sat(100 * to[get_global_id(0)]);"
                 "}");
  RUN(queue, kernel, NO_DEPS, NULL);
  expect_in(to, 255);
}

/* The next three are also run with no GPU, and with GPUs of the tests' own. */

CASE(group_of_2048) {
  size_t group = bug ? COUNT : 256;
  IN_GROUPS(setter(new_buffer(), 1), COUNT, group);
}

CASE(largest_group_of_the_device) {
  size_t most = ASK(size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  IN_GROUPS(setter(new_buffer(), 1), COUNT, most < COUNT ? most : COUNT);
}

CASE(every_feature) {
  if (!bug)
    ASK(cl_device_fp_config, CL_DEVICE_DOUBLE_FP_CONFIG);
  cl_mem to = new_buffer();
  cl_kernel kernel = run_on(to, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                                "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
                                "kernel void run(global int *to) {\n"
                                "  to[2] = sqrt((double)to[2]);\n"
                                "  to[3] = sqrt((half)to[3]);\n"
                                "  atom_add((global long *)to, 1);\n"
                                "}");
  IN_GROUPS(kernel, 1, 1);
}

/* Prints what the GPU is, the size of a kernel's sub-groups, and that of a group which is not
 * given. */
CASE(describe) { // on arc-a770
  cl_uint platforms = 0, cpus = 0;
  char name[256] = "";
  TRY(clGetPlatformIDs(0, NULL, &platforms));
  EXPECT(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 0, NULL, &cpus) == CL_DEVICE_NOT_FOUND);
  EXPECT(platforms == 1 && ASK(cl_device_type, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU);
  TRY(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  cl_mem to = new_buffer();
  cl_program program = program_of("kernel void run(global int *to) {\n"
                                  "  if (!get_global_id(0))\n"
                                  "    to[0] = get_sub_group_size(), to[1] = get_local_size(0);\n"
                                  "}",
                                  "-cl-std=CL3.0 -cl-nv-verbose");
  cl_kernel kernel = KEEP(clReleaseKernel, clCreateKernel(program, "run", NULL));
  SET(kernel, 0, to);
  RUN(queue, kernel, NO_DEPS, NULL);
  TRY(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, SIZE, got, NO_DEPS, NULL));
  printf("%s|%zu|%d|%d|%d\n", name, ASK(size_t, CL_DEVICE_MAX_WORK_GROUP_SIZE),
         !!ASK(cl_device_fp_config, CL_DEVICE_DOUBLE_FP_CONFIG), got[0], got[1]);
}
