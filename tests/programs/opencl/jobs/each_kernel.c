/* Runs each kernel of a file on two groups of 8, and prints a checksum of its `out`.
   Usage: PROGRAM FILE OPTIONS. A parameter's type and name say what it is given. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/opencl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 64, EDGE = 8, LAYERS = 2 };

static cl_int status;
static cl_context context;
static cl_command_queue queue;
static cl_mem made[32], kept;
static size_t made_count;
static int counting[EDGE * EDGE * EDGE * 4];

static void check(cl_int result, int line) {
  if (result)
    fprintf(stderr, "line %d returned %d\n", line, result), exit(1);
}
#define TRY(call) check(call, __LINE__)

static cl_mem own(cl_mem memory) { return TRY(status), made[made_count++] = memory; }

/* It counts from 0, unless it is `fresh`. */
static cl_mem buffer_for(const char *name) {
  bool is_fresh = strstr(name, "fresh");
  return own(clCreateBuffer(context, is_fresh ? 0 : CL_MEM_COPY_HOST_PTR, COUNT * sizeof(int),
                            is_fresh ? NULL : counting, &status));
}

/* A `filled` one is made with host data. The other words say what writes its left half. */
static cl_mem image_for(const char *type, const char *name) {
  bool is_array = strstr(type, "array"), is_filled = strstr(name, "filled");
  int axes = type[strlen("image")] - '0';
  cl_image_format format = {CL_RGBA, strstr(name, "ints") ? CL_SIGNED_INT32 : CL_UNORM_INT8};
  cl_image_desc shape = {axes == 3   ? CL_MEM_OBJECT_IMAGE3D
                         : axes == 2 ? CL_MEM_OBJECT_IMAGE2D + 2 * is_array
                                     : CL_MEM_OBJECT_IMAGE1D + is_array,
                         EDGE, axes > 1 ? EDGE : 0, axes > 2 ? EDGE : 0, is_array ? LAYERS : 0};
  if (strstr(type, "buffer"))
    shape.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, shape.buffer = buffer_for("");
  if (strstr(name, "kept") && kept)
    return kept;
  cl_mem image = clCreateImage(context, is_filled ? CL_MEM_COPY_HOST_PTR : 0, &format, &shape,
                               is_filled ? counting : NULL, &status);
  if (strstr(name, "kept"))
    return TRY(status), kept = image;
  own(image);
  size_t origin[3] = {0}, half[4] = {EDGE / 2, axes > 1 ? EDGE : 1, 1}, pitch, slice;
  half[axes] = is_array ? LAYERS : 1;
  half[2] = axes == 3 ? EDGE : half[2];
  if (strstr(name, "uploaded"))
    TRY(clEnqueueWriteImage(queue, image, CL_TRUE, origin, half, 0, 0, counting, 0, NULL, NULL));
  if (strstr(name, "cleared"))
    TRY(clEnqueueFillImage(queue, image, (float[4]){1, 1, 1, 1}, origin, half, 0, NULL, NULL));
  if (strstr(name, "copied"))
    TRY(clEnqueueCopyImage(queue, image_for(type, "filled"), image, origin, origin, half, 0, NULL,
                           NULL));
  if (strstr(name, "unpacked"))
    TRY(clEnqueueCopyBufferToImage(queue, buffer_for(""), image, 0, origin, half, 0, NULL, NULL));
  if (strstr(name, "mapped")) {
    char *rows = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_WRITE, origin, half, &pitch,
                                   &slice, 0, NULL, NULL, &status);
    TRY(status);
    for (size_t y = 0; y < half[1]; y++)
      memset(rows + y * pitch, 9, half[0] * 4);
    TRY(clEnqueueUnmapMemObject(queue, image, rows, 0, NULL, NULL));
  }
  return image;
}

static void run(cl_program program, const char *kernel_name) {
  cl_kernel kernel = clCreateKernel(program, kernel_name, &status);
  cl_uint count, sampler_count = 0;
  cl_sampler samplers[8];
  cl_mem out = NULL;
  TRY(status ?: clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
  for (cl_uint i = 0; i < count; i++) {
    char type[64], name[64];
    TRY(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL));
    TRY(clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
    if (strstr(type, "sampler")) {
      samplers[sampler_count] =
          clCreateSampler(context, !!strstr(name, "normalized"),
                          strstr(name, "unbounded") ? CL_ADDRESS_NONE : CL_ADDRESS_CLAMP_TO_EDGE,
                          strstr(name, "linear") ? CL_FILTER_LINEAR : CL_FILTER_NEAREST, &status);
      TRY(status ?: clSetKernelArg(kernel, i, sizeof *samplers, &samplers[sampler_count++]));
      continue;
    }
    cl_mem memory =
        strstr(type, "image") ? image_for(strstr(type, "image"), name) : buffer_for(name);
    out = strstr(name, "out") ? memory : out;
    TRY(clSetKernelArg(kernel, i, sizeof memory, &memory));
  }
  unsigned got[COUNT] = {0}, sum = 0;
  TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){16}, &(size_t){8}, 0, NULL, NULL));
  if (out)
    TRY(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, got, 0, NULL, NULL));
  TRY(clFinish(queue));
  for (size_t i = 0; i < COUNT; i++)
    sum = 31 * sum + got[i];
  printf("%s %u\n", kernel_name, sum);
  TRY(clReleaseKernel(kernel));
  while (made_count)
    TRY(clReleaseMemObject(made[--made_count]));
  while (sampler_count)
    TRY(clReleaseSampler(samplers[--sampler_count]));
}

int main(int count, char **words) {
  static char text[1 << 16];
  FILE *file = count == 3 ? fopen(words[1], "r") : NULL;
  if (!file || !fread(text, 1, sizeof text - 1, file))
    return 2;
  fclose(file);
  for (size_t i = 0; i < sizeof counting / sizeof *counting; i++)
    counting[i] = (int)i;
  cl_platform_id platform;
  cl_device_id device;
  TRY(clGetPlatformIDs(1, &platform, NULL));
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  queue = clCreateCommandQueue(context, device, 0, &status);
  cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, &status);
  char options[256], name[64];
  snprintf(options, sizeof options, "-cl-kernel-arg-info %s", words[2]);
  TRY(status ?: clBuildProgram(program, 0, NULL, options, NULL, NULL));
  for (const char *at = text; (at = strstr(at + 1, "\nkernel void "));)
    if (sscanf(at, " kernel void %63[a-z_0-9]", name) == 1)
      run(program, name);
  TRY(kept ? clReleaseMemObject(kept) : CL_SUCCESS);
  TRY(clReleaseProgram(program) ?: clReleaseCommandQueue(queue) ?: clReleaseContext(context));
}
