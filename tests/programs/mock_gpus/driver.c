/* An OpenCL driver whose GPUs only answer queries, and the part of libcuda that does the same.

   The answers are files in the folder MOCK_GPUS: `1/4139` has the answer of GPU 1 to query 4139,
   and `1/cuda5` has its CUDA attribute 5. MOCK_FAULT is `crash`, `exit` or `crash-at-exit`. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GPUS = 4, MAX_ANSWER = 4096 };

static cl_icd_dispatch table;
static struct _cl_platform_id {
  cl_icd_dispatch *table;
} platform = {&table};
static struct _cl_device_id {
  cl_icd_dispatch *table;
} gpus[MAX_GPUS];

static int has_fault(const char *name) { return !strcmp(getenv("MOCK_FAULT") ?: "", name); }

/* Returns the size of the answer, which is 0 if there is none. */
static size_t read_answer(int gpu, const char *prefix, int query, void *answer, size_t room) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%d/%s%d", getenv("MOCK_GPUS"), gpu, prefix, query);
  FILE *file = fopen(path, "rb");
  if (!file)
    return 0;
  size_t size = fread(answer, 1, room, file);
  fclose(file);
  return size;
}

static int gpu_count(void) {
  char letter;
  int count = 0;
  while (count < MAX_GPUS && read_answer(count, "", CL_DEVICE_NAME, &letter, 1))
    count++;
  return count;
}

static cl_int give(const void *given, size_t size, size_t room, void *answer, size_t *size_answer) {
  if (!size || (answer && room < size))
    return CL_INVALID_VALUE;
  if (answer)
    memcpy(answer, given, size);
  if (size_answer)
    *size_answer = size;
  return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id unused, cl_platform_info query, size_t room,
                            void *answer, size_t *size) {
  const char *text = query == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd" : "OpenCL 3.0 mock";
  return give(text, strlen(text) + 1, room, answer, size);
}

static cl_int device_ids(cl_platform_id unused, cl_device_type type, cl_uint room,
                         cl_device_id *devices, cl_uint *count) {
  puts("the mock is talking"), fflush(stdout);
  if (has_fault("crash"))
    raise(SIGSEGV);
  if (has_fault("exit"))
    exit(3);
  if (!(type & CL_DEVICE_TYPE_GPU) || !gpu_count())
    return CL_DEVICE_NOT_FOUND;
  for (cl_uint i = 0; i < room; i++)
    gpus[i].table = &table, devices[i] = &gpus[i];
  if (count)
    *count = gpu_count();
  return CL_SUCCESS;
}

static cl_int device_info(cl_device_id device, cl_device_info query, size_t room, void *answer,
                          size_t *size) {
  char given[MAX_ANSWER];
  return give(given, read_answer(device - gpus, "", query, given, MAX_ANSWER), room, answer, size);
}

static cl_int platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
  table.clGetPlatformInfo = platform_info;
  table.clGetDeviceIDs = device_ids;
  table.clGetDeviceInfo = device_info;
  if (room)
    *platforms = &platform;
  if (count)
    *count = 1;
  return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (!strcmp(name, "clGetPlatformInfo"))
    return platform_info;
  return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids;
}

__attribute__((destructor)) static void unload(void) {
  if (has_fault("crash-at-exit"))
    raise(SIGSEGV);
}

int cuInit(unsigned flags) { return 0; }

int cuDeviceGetCount(int *count) { return *count = gpu_count(), 0; }

/* CUDA need not list the devices in OpenCL's order. */
int cuDeviceGet(int *device, int number) { return *device = gpu_count() - 1 - number, 0; }

int cuDeviceGetName(char *name, int room, int device) {
  return !read_answer(device, "", CL_DEVICE_NAME, name, room);
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  return !read_answer(device, "cuda", attribute, value, sizeof *value);
}
