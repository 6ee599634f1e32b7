/* Usage: source HOW FILE OPTIONS. Builds the file in one of several ways, runs its kernel `k` as
   one group on a buffer with 64 zeros for each work-item, and prints the buffer. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 64, WORDS = ITEMS * 64 };
#define TRY(call) ((call) == CL_SUCCESS ?: (fprintf(stderr, "line %d\n", __LINE__), exit(1), 0))

static cl_context context;

static cl_program program_of(const char *text) {
  return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static void run(cl_kernel kernel, cl_device_id device) {
  static unsigned zeros[WORDS], words[WORDS];
  size_t items = ITEMS;
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
  TRY(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
  TRY(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
  for (size_t i = 0; i < WORDS; i++)
    if (words[i])
      printf("%zu: %x\n", i, words[i]);
  TRY(clReleaseMemObject(buffer));
  TRY(clReleaseCommandQueue(queue));
}

static void count_call(cl_program program, void *count) {
  ++*(int *)count;
}

int main(int count, char **words) {
  static char text[1 << 16];
  const char *how = words[1], *options = words[3];
  FILE *file = fopen(words[2], "r");
  size_t size = fread(text, 1, sizeof text - 1, file);
  fclose(file);

  cl_platform_id platform;
  cl_device_id devices[2];
  cl_uint device_count = 1;
  TRY(clGetPlatformIDs(1, &platform, NULL));
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, devices, NULL));
  if (strcmp(how, "per-device") == 0) {
    cl_device_partition_property two[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    TRY(clCreateSubDevices(devices[0], two, device_count = 2, devices, NULL));
  }
  context = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL);

  cl_program program = strcmp(how, "spirv") ? program_of(text)
                                            : clCreateProgramWithIL(context, text, size, NULL);
  if (strcmp(how, "callback") == 0) {
    static int calls;
    cl_int status = clBuildProgram(program, 1, devices, options, count_call, &calls);
    printf("status %d, %d call\n", status, calls);
    return clReleaseProgram(program) || clReleaseContext(context);
  }
  if (strcmp(how, "embedded") == 0) {
    const char *name = "step.h";
    cl_program header = program_of("#define STEP 3\n"), object = program;
    TRY(clCompileProgram(object, 1, devices, options, 1, &header, &name, NULL, NULL));
    program = clLinkProgram(context, 1, devices, "", 1, &object, NULL, NULL, NULL);
    TRY(clReleaseProgram(header) || clReleaseProgram(object));
  } else {
    TRY(clBuildProgram(program, 1, devices, options, NULL, NULL));
  }
  if (device_count == 2)
    TRY(clBuildProgram(program, 1, devices + 1, "-DSTEP=2", NULL, NULL));
  if (strcmp(how, "replaced") == 0)
    TRY(rename("later.h", "step.h"));
  cl_kernel kernel = clCreateKernel(program, "k", NULL);
  if (strcmp(how, "refused") == 0) /* since the program has a kernel */
    TRY(clBuildProgram(program, 1, devices, "-DSTEP=999", NULL, NULL) != CL_INVALID_OPERATION);

  for (cl_uint i = 0; i < device_count; i++)
    run(kernel, devices[i]);
  TRY(clReleaseKernel(kernel) || clReleaseProgram(program) || clReleaseContext(context));
  if (device_count == 2)
    TRY(clReleaseDevice(devices[0]) || clReleaseDevice(devices[1]));
}
