/* Cases that call OpenCL. Usage: PROGRAM CASE bug|ok. The correct variant fails on any error. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_ENABLE_BETA_EXTENSIONS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/opencl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 2048, SIZE = COUNT * sizeof(int) };
enum { IN_ORDER, OUT_OF_ORDER = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };

static const char *const KERNELS =
    "kernel void set(global int *to, int value) { to[get_global_id(0)] = value; }\n"
    "kernel void add(global int *sum, global int *more) {\n"
    "  sum[get_global_id(0)] += more[get_global_id(0)];\n"
    "}\n";

bool bug, failed;
cl_int status;
cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;
int threes[COUNT], got[COUNT];
const size_t whole = COUNT;

/* What the harness makes is released at the end. */
static struct kept {
  cl_int (*release)();
  void *handle;
} kept[64];
static size_t kept_count;

void check(cl_int result, int line) {
  if (result != CL_SUCCESS) {
    fprintf(stderr, "case: line %d returned %d\n", line, result);
    failed = true;
  }
}
#define TRY(call) check(call, __LINE__)
#define EXPECT(condition) check(!(condition), __LINE__)
#define KEEP(release, made) keep(release, made, __LINE__)
#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))

/* Wait lists. ONLY_IF_OK is the dependency that the bug variant forgets. */
#define NO_DEPS 0, NULL
#define AFTER(event) 1, &(event)
#define ONLY_IF_OK(event) (bug ? 0 : 1), (bug ? NULL : &(event))
#define SET(kernel, index, value) TRY(clSetKernelArg(kernel, index, sizeof value, &value))
#define RUN(on, kernel, ...)                                                                       \
  TRY(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &whole, NULL, __VA_ARGS__))

void *keep(cl_int (*release)(), void *handle, int line) {
  check(!handle, line);
  if (handle)
    kept[kept_count++] = (struct kept){release, handle};
  return handle;
}

/* Room for an event. */
cl_event *new_event(void) {
  kept[kept_count].release = clReleaseEvent;
  return (cl_event *)&kept[kept_count++].handle;
}

static cl_int end_queue(cl_command_queue each) {
  return clFinish(each) ?: clReleaseCommandQueue(each);
}

cl_command_queue new_queue(cl_queue_properties order) {
  cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, order, 0};
  return KEEP(end_queue, clCreateCommandQueueWithProperties(context, device, properties, NULL));
}

cl_mem buffer_with(cl_mem_flags flags, void *host) {
  return KEEP(clReleaseMemObject, clCreateBuffer(context, flags, SIZE, host, NULL));
}

cl_mem new_buffer(void) { return buffer_with(CL_MEM_COPY_HOST_PTR, threes); }

cl_mem new_image(void) {
  cl_image_format format = {CL_RGBA, CL_SIGNED_INT8};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 64, COUNT / 64};
  return KEEP(clReleaseMemObject,
              clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, threes, NULL));
}

cl_program program_of(const char *source, const char *options) {
  cl_program program =
      KEEP(clReleaseProgram, clCreateProgramWithSource(context, 1, &source, NULL, NULL));
  TRY(clBuildProgram(program, 0, NULL, options, NULL, NULL));
  return program;
}

cl_kernel kernel_of(const char *source, const char *name) {
  return KEEP(clReleaseKernel, clCreateKernel(program_of(source, NULL), name, NULL));
}

cl_kernel setter(cl_mem to, int value) {
  cl_kernel kernel = kernel_of(KERNELS, "set");
  SET(kernel, 0, to);
  SET(kernel, 1, value);
  return kernel;
}

cl_kernel adder(cl_mem sum, cl_mem more) {
  cl_kernel kernel = kernel_of(KERNELS, "add");
  SET(kernel, 0, sum);
  SET(kernel, 1, more);
  return kernel;
}

void expect_in(cl_mem buffer, int value) {
  TRY(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SIZE, got, NO_DEPS, NULL));
  EXPECT(got[0] == value && got[COUNT - 1] == value);
}

int *map(cl_mem buffer, cl_map_flags access) {
  return clEnqueueMapBuffer(queue, buffer, CL_TRUE, access, 0, SIZE, NO_DEPS, NULL, NULL);
}

static struct {
  const char *name;
  void (*run)(void);
} cases[64];
static size_t case_count;

#define CASE(title)                                                                                \
  static void title(void);                                                                         \
  __attribute__((constructor)) static void register_##title(void) {                                \
    cases[case_count].name = #title;                                                               \
    cases[case_count++].run = title;                                                               \
  }                                                                                                \
  static void title(void)

int main(int count, char **words) {
  size_t chosen = 0;
  while (count == 3 && chosen < case_count && strcmp(cases[chosen].name, words[1]) != 0)
    chosen++;
  if (count != 3 || chosen == case_count)
    return 2;
  bug = strcmp(words[2], "bug") == 0;
  for (size_t i = 0; i < COUNT; i++)
    threes[i] = 3;
  TRY(clGetPlatformIDs(1, &platform, NULL));
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU, 1, &device, NULL));
  context = KEEP(clReleaseContext, clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
  queue = new_queue(IN_ORDER);
  cases[chosen].run();
  while (kept_count--)
    if (kept[kept_count].handle)
      TRY(kept[kept_count].release(kept[kept_count].handle));
  return failed && !bug;
}
