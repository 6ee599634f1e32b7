/* Usage: cached HOW FILE OPTIONS. Gets a program from its binaries in the working folder, or else
   builds the file and saves them. Then it runs the kernel `k` on each device, as one group on a
   buffer with 64 zeros for each work-item, and prints the buffer. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 64, WORDS = ITEMS * 64, MAX_FILE = 1 << 20 };
#define TRY(call) ((call) == CL_SUCCESS ?: (fprintf(stderr, "line %d\n", __LINE__), exit(1), 0))

static const char *how, *options, *const names[] = {"0.bin", "1.bin"};
static cl_context context;
static cl_device_id devices[2];
static cl_uint count = 1;
static unsigned char files[2][MAX_FILE], *binaries[] = {files[0], files[1]};
static size_t sizes[2];

static bool is(const char *way) { return strcmp(how, way) == 0; }

static bool read_file(const char *name, int place) {
  FILE *file = fopen(name, "r");
  memset(files[place], 0, MAX_FILE);
  return file && (sizes[place] = fread(files[place], 1, MAX_FILE - 1, file), !fclose(file));
}

static cl_program program_of(const char *text) {
  return clCreateProgramWithSource(context, 1, &text, NULL, NULL);
}

static cl_program linked(cl_program part, const char *options) {
  cl_program program = clLinkProgram(context, 0, NULL, options, 1, &part, NULL, NULL, NULL);
  TRY(clReleaseProgram(part));
  return program;
}

static cl_program build(const char *name) {
  TRY(!read_file(name, 0));
  cl_program program = is("spirv") ? clCreateProgramWithIL(context, files[0], sizes[0], NULL)
                                   : program_of((char *)files[0]);
  if (is("spirv")) {
    TRY(clSetProgramSpecializationConstant(program, 7, sizeof(int), &(int){atoi(options)}));
    TRY(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  } else if (is("object") || is("library")) {
    cl_program header = program_of("#define EMBEDDED 1\n");
    TRY(clCompileProgram(program, 0, NULL, options, 1, &header, &(const char *){"embedded.h"}, NULL,
                         NULL));
    TRY(clReleaseProgram(header));
  } else {
    TRY(clBuildProgram(program, 1, devices + count - 1, options, NULL, NULL));
    if (count == 2)
      TRY(clBuildProgram(program, 1, devices, "-DSTEP=2", NULL, NULL));
  }
  return is("library") ? linked(program, "-create-library") : program;
}

static void save(cl_program program) {
  TRY(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL));
  TRY(sizes[0] > MAX_FILE || sizes[1] > MAX_FILE);
  TRY(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL));
  for (cl_uint i = 0; i < count; i++) {
    FILE *file = fopen(names[i], "w");
    TRY(fwrite(files[i], 1, sizes[i], file) != sizes[i] || fclose(file));
  }
}

static cl_program load(void) {
  for (cl_uint i = 0; i < count; i++)
    if (!read_file(names[i], i))
      return NULL;
  fputs("warm\n", stderr);
  cl_program program = clCreateProgramWithBinary(context, count, devices, sizes,
                                                 (const unsigned char **)binaries, NULL, NULL);
  if (!is("object") && !is("library"))
    TRY(clBuildProgram(program, 0, NULL, "", NULL, NULL));
  return program;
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
  TRY(clReleaseMemObject(buffer) || clReleaseCommandQueue(queue));
}

int main(int word_count, char **words) {
  TRY(word_count != 4);
  how = words[1], options = words[3];
  cl_platform_id platform;
  TRY(clGetPlatformIDs(1, &platform, NULL));
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, devices, NULL));
  if (is("per-device")) {
    cl_device_partition_property two[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 1, 0, 0};
    TRY(clCreateSubDevices(devices[0], two, count = 2, devices, NULL));
  }
  context = clCreateContext(NULL, count, devices, NULL, NULL, NULL);

  cl_program program = load();
  if (!program)
    save(program = build(words[2]));
  if (is("reloaded")) { /* as tinygrad does, which always runs a binary */
    save(program);
    TRY(clReleaseProgram(program));
    program = load();
  }
  if (is("object") || is("library"))
    program = linked(program, "");

  cl_kernel kernel = clCreateKernel(program, "k", NULL);
  for (cl_uint i = 0; i < count; i++)
    run(kernel, devices[i]);
  TRY(clReleaseKernel(kernel) || clReleaseProgram(program) || clReleaseContext(context));
  if (count == 2)
    TRY(clReleaseDevice(devices[0]) || clReleaseDevice(devices[1]));
}
