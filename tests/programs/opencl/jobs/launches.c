/* Launches the kernel that each argument names. A few other words ask for what they say. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

/* The kernel is called NAME, and what it does depends on how that begins. */
static const char *const BODIES[][2] = {
    {"racy", "a[0] = i;"},
    {"assembly", "__asm__ volatile(\"nop\"); a[i] = 1;"},
    {"", "a[i] = 1;"},
};

static cl_kernel kernel_called(const char *name, cl_context context) {
  const char *const(*body)[2] = BODIES;
  while (strncmp(name, (*body)[0], strlen((*body)[0])))
    body++;
  const char *parts[] = {"kernel void ", name, "(global int *a) { int i = get_global_id(0); ",
                         (*body)[1], "}"};
  cl_program program = clCreateProgramWithSource(context, 5, parts, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  clReleaseProgram(program);
  return kernel;
}

int main(int argc, char **argv) {
  static int zeros[16];
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
  int status = 0;
  for (char **word = argv + 1; word < argv + argc; word++) {
    if (!strcmp(*word, "fail")) {
      status = 7;
      continue;
    }
    int is_empty = !strcmp(*word, "empty"), is_refused = !strcmp(*word, "refused");
    size_t size = is_empty ? 0 : 8, too_large = 1 << 30;
    cl_kernel kernel = kernel_called(*word, context);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    cl_int result = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size,
                                           is_refused ? &too_large : NULL, 0, NULL, NULL);
    if ((result != CL_SUCCESS) != is_refused) {
      fprintf(stderr, "the launch of %s returned %d\n", *word, result);
      status = 1;
    }
    clFinish(queue);
    clReleaseKernel(kernel);
  }
  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return status;
}
