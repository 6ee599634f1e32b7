/* Bugs for the traces in tests/released. Usage: released calls|kernel. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

enum { COUNT = 2048, SIZE = COUNT * sizeof(int) };

static const char *source = "kernel void count(global int *data) {\n"
                            "  data[0] += get_global_id(0);\n"
                            "  data[1] += get_global_id(0);\n"
                            "}\n"
                            "kernel void shift(global int *data) {\n"
                            "  data[get_global_id(0)] = data[get_global_id(0) + STEP];\n"
                            "}\n";
static _Alignas(4096) int data[COUNT];

int main(int count, char **words) {
  int is_in_kernel = strcmp(words[1], "kernel") == 0;
  size_t items = is_in_kernel ? 4 : COUNT;
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue_properties order = is_in_kernel ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  cl_command_queue queue = clCreateCommandQueue(context, device, order, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, data, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, "-DSTEP=1", NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, is_in_kernel ? "count" : "shift", NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);

  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL);
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, SIZE, data, 0, NULL, NULL);
  int early = is_in_kernel && data[COUNT / 2];
  clFinish(queue);

  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseMemObject(buffer);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return early;
}
