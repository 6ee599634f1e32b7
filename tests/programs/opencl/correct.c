/* Correct programs that look wrong. */
#include "harness.h"

#include <semaphore.h>

CASE(cleaning_up_releases_null) {
  cl_mem never = clCreateBuffer(context, 0, (size_t)1 << 60, NULL, &status);
  EXPECT(!never && status != CL_SUCCESS);
  EXPECT(clReleaseMemObject(never) == CL_INVALID_MEM_OBJECT);
}

CASE(host_fills_the_source_behind_a_user_event) {
  static int source[COUNT];
  cl_mem buffer = new_buffer();
  cl_event go = KEEP(clReleaseEvent, clCreateUserEvent(context, NULL));
  TRY(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, SIZE, source, AFTER(go), NULL));
  source[0] = source[COUNT - 1] = 8;
  TRY(clSetUserEventStatus(go, CL_COMPLETE));
  expect_in(buffer, 8);
}

CASE(profiling_tells_of_the_end) {
  cl_command_queue timed = new_queue(CL_QUEUE_PROFILING_ENABLE);
  cl_mem buffer = new_buffer();
  cl_event *done = new_event();
  cl_ulong end;
  TRY(clEnqueueWriteBuffer(timed, buffer, CL_FALSE, 0, SIZE, threes, NO_DEPS, done));
  TRY(clFlush(timed));
  while (clGetEventProfilingInfo(*done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)) {
  }
  expect_in(buffer, 3);
}

static sem_t gone;

static void free_storage(cl_mem buffer, void *storage) {
  free(storage);
  sem_post(&gone);
}

CASE(destructor_frees_the_storage) {
  int *storage = aligned_alloc(4096, SIZE);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SIZE, storage, NULL);
  sem_init(&gone, 0, 0);
  TRY(clSetMemObjectDestructorCallback(buffer, free_storage, storage));
  TRY(clEnqueueFillBuffer(queue, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  TRY(clReleaseMemObject(buffer));
  TRY(clFinish(queue));
  sem_wait(&gone);
}

static void free_svm(cl_command_queue on, cl_uint count, void **blocks, void *data) {
  clSVMFree(context, blocks[0]);
}

CASE(svm_is_freed_by_the_programs_own_function) {
  void *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  TRY(clEnqueueSVMMemcpy(queue, CL_FALSE, data, threes, SIZE, NO_DEPS, NULL));
  TRY(clEnqueueSVMFree(queue, 1, &data, free_svm, NULL, NO_DEPS, NULL));
  TRY(clFinish(queue));
}

CASE(arguments_of_every_kind) {
  cl_kernel kernel = kernel_of("typedef struct { char c; float f; long n; } Mixed;\n"
                               "inline int twice(int n) { return 2 * n; }\n"
                               "kernel void mix_all(global int *to, global int *none, local int *pad,\n"
                               "                constant int *table, read_only image2d_t image,\n"
                               "                sampler_t sampler, Mixed mixed, float3 three) {\n"
                               "  pad[get_local_id(0)] = read_imagei(image, sampler, (int2)0).x;\n"
                               "  if (none) *none = 0;\n"
                               "  to[get_global_id(0)] = twice(table[1]) + pad[get_local_id(0)]\n"
                               "                         + mixed.n + three.z;\n"
                               "}",
                               "mix_all");
  cl_mem to = new_buffer(), table = new_buffer(), image = new_image();
  cl_sampler sampler = KEEP(clReleaseSampler, clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP,
                                                              CL_FILTER_NEAREST, NULL));
  struct {
    char c;
    float f;
    long n;
  } mixed = {1, 2, 10};
  cl_float3 three = {{0, 0, 20}};
  SET(kernel, 0, to);
  TRY(clSetKernelArg(kernel, 1, sizeof(cl_mem), NULL));
  TRY(clSetKernelArg(kernel, 2, SIZE, NULL));
  SET(kernel, 3, table);
  SET(kernel, 4, image);
  SET(kernel, 5, sampler);
  SET(kernel, 6, mixed);
  SET(kernel, 7, three);
  RUN(queue, kernel, NO_DEPS, NULL);
  expect_in(to, 39);
}

CASE(source_asks_about_its_device) {
  cl_kernel kernel = kernel_of("#if defined(cl_khr_fp64) && !defined(cl_amd_media_ops)\n"
                               "#if __OPENCL_VERSION__ >= 300 && __IMAGE_SUPPORT__\n"
                               "kernel void wide(global double *to, double value) { *to = value; }\n"
                               "#endif\n"
                               "#else\n"
                               "kernel void wide(global float *to, float value) { *to = value; }\n"
                               "#endif\n",
                               "wide");
  cl_mem to = new_buffer();
  double value = 1;
  SET(kernel, 0, to);
  SET(kernel, 1, value);
  TRY(clEnqueueTask(queue, kernel, NO_DEPS, NULL));
}

CASE(svm_goes_back_and_forth) {
  cl_kernel kernel = adder(NULL, new_buffer());
  int *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  TRY(clSetKernelArgSVMPointer(kernel, 0, data));
  for (int round = 0; round < 3; round++) {
    TRY(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, data, SIZE, NO_DEPS, NULL));
    EXPECT(round == 0 || data[COUNT - 1] == round + 2);
    for (int i = 0; i < COUNT; i++)
      data[i] = round;
    TRY(clEnqueueSVMUnmap(queue, data, NO_DEPS, NULL));
    RUN(queue, kernel, NO_DEPS, NULL);
  }
  TRY(clEnqueueSVMFree(queue, 1, (void **)&data, NULL, NULL, NO_DEPS, NULL));
}

CASE(host_memory_is_changed_and_then_written) {
  static _Alignas(4096) int storage[COUNT];
  cl_mem buffer = buffer_with(CL_MEM_USE_HOST_PTR, storage);
  TRY(clEnqueueFillBuffer(queue, buffer, threes, sizeof(int), 0, SIZE, NO_DEPS, NULL));
  TRY(clFinish(queue));
  for (int i = 0; i < COUNT; i++)
    storage[i] = 5;
  TRY(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, SIZE, storage, NO_DEPS, NULL));
  expect_in(buffer, 5);
}

CASE(many_readers_of_one_array) {
  for (int i = 0; i < 18; i++)
    expect_in(buffer_with(CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, threes), 3);
}

static void query_program(cl_program program, void *is_done) {
  cl_uint devices;
  TRY(clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof devices, &devices, NULL));
  __atomic_store_n((bool *)is_done, true, __ATOMIC_RELEASE);
}

CASE(callback_of_a_link_uses_the_new_program) {
  static bool is_done;
  const char *source = KERNELS;
  cl_program object = KEEP(clReleaseProgram, clCreateProgramWithSource(context, 1, &source, 0, 0));
  TRY(clCompileProgram(object, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
  KEEP(clReleaseProgram, clLinkProgram(context, 0, 0, "", 1, &object, query_program, &is_done, 0));
  while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
    sched_yield();
}

CASE(launch_with_no_range) {
  cl_kernel kernel = kernel_of("kernel void far(global int *to) { to[99999] = 1; }", "far");
  cl_mem to = new_buffer();
  SET(kernel, 0, to);
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, NULL, NULL, NO_DEPS, NULL));
  expect_in(to, 3);
}

CASE(buffer_over_svm_is_mapped_as_a_buffer) {
  void *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SIZE, svm, NULL);
  int *view = map(buffer, CL_MAP_WRITE);
  for (size_t i = 0; i < COUNT; i++)
    view[i] = 4;
  TRY(clEnqueueUnmapMemObject(queue, buffer, view, NO_DEPS, NULL));
  expect_in(buffer, 4);
  TRY(clReleaseMemObject(buffer));
  clSVMFree(context, svm);
}
