/* What the checks on a GPU need of OpenCL: host memory that kernels can reach, and NVIDIA's PTX. */
#include "opencl.h"
#include "opencl_calls.h"

#define PATIENCE_NANOSECONDS UINT64_C(20000000000)
/* From cl_intel_unified_shared_memory and cl_nv_create_buffer, which older headers lack. */
enum {
  SYSTEM_CAPABILITIES_INTEL = 0x4194,
  INDIRECT_HOST_INTEL = 0x4200,
  INDIRECT_SHARED_INTEL = 0x4202
};
enum { LOCATION_HOST_NV = 1 };

static const char WHERE[] = "kernel void where(global ulong *word) { *word = (ulong)word; }";

static cl_bitfield capabilities(void *device, cl_device_info query) {
  cl_bitfield bits = 0;
  OWN(clGetDeviceInfo, device, query, sizeof bits, &bits, NULL);
  return bits;
}

size_t gpus_largest_group(void *kernel, void *device) {
  size_t size = 0;
  OWN(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size,
      NULL);
  return size;
}

bool gpus_reach_host(void *device) {
  return capabilities(device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM ||
         capabilities(device, SYSTEM_CAPABILITIES_INTEL);
}

/* Only a kernel knows a buffer's address. That it arrives also proves that the host sees a kernel's
   stores while the buffer is mapped, which no specification promises. */
static struct shared_memory mapped(const struct api *api, const struct call *call, void *context,
                                   void *device, cl_mem buffer, size_t size) {
  const size_t one = 1;
  cl_program program = NULL;
  cl_event event = NULL;
  void *host = NULL, *queue = api->new_queue(context, device);
  bool is_built =
      OWN(clCreateProgramWithSource, context, 1, &(const char *){WHERE}, NULL, &program) &&
      OWN(clBuildProgram, program, 1, &(cl_device_id){device}, "", NULL, NULL);
  void *kernel = is_built && queue ? api->new_kernel(program, "where") : NULL;
  bool is_begun = kernel && OWN(clEnqueueMapBuffer, queue, buffer, CL_TRUE,
                                CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &host);
  if (is_begun)
    *(uint64_t *)host = 0;
  is_begun = is_begun && OWN(clSetKernelArg, kernel, 0, sizeof buffer, &buffer) &&
             OWN(clEnqueueNDRangeKernel, queue, kernel, 1, NULL, &one, &one, 0, NULL, &event);
  if (is_begun && !(api->flush(queue) && await_event(api, call, event, PATIENCE_NANOSECONDS)))
    return (struct shared_memory){0}; /* it may yet run, and a release may wait for it */
  await_join_waiters(true);
  struct shared_memory memory = {host, is_begun ? *(uint64_t *)host : 0, buffer};
  api_release(api, EVENT, event), api_release(api, KERNEL, kernel);
  api_release(api, PROGRAM, program), api_release(api, QUEUE, queue);
  if (!memory.on_device)
    OWN(clReleaseMemObject, buffer);
  return memory.on_device ? memory : (struct shared_memory){0};
}

struct shared_memory gpus_share_memory(const struct api *api, const struct call *call,
                                       void *context, void *device, size_t size) {
  void *(*of_intel)(cl_context, const void *, size_t, cl_uint, cl_int *) =
      opencl_extension(device, "clHostMemAllocINTEL");
  cl_mem (*of_nvidia)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *) =
      opencl_extension(device, "clCreateBufferNV");
  void *host = of_intel ? of_intel(context, NULL, size, 0, NULL) : NULL;
  if (!of_intel &&
      capabilities(device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)
    OWN(clSVMAlloc, context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0, &host);
  cl_mem buffer = !host && of_nvidia
                      ? of_nvidia(context, CL_MEM_READ_WRITE, LOCATION_HOST_NV, size, NULL, NULL)
                      : NULL;
  return buffer ? mapped(api, call, context, device, buffer, size)
                : (struct shared_memory){host, (uintptr_t)host, NULL};
}

void gpus_free_shared(void *context, void *device, struct shared_memory memory) {
  cl_int (*of_intel)(cl_context, void *) = opencl_extension(device, "clMemFreeINTEL");
  if (memory.buffer)
    OWN(clReleaseMemObject, memory.buffer);
  else if (of_intel)
    of_intel(context, memory.host);
  else
    OWN(clSVMFree, context, memory.host);
}

/* Each driver refuses what is another's. */
void gpus_let_reach(void *kernel, struct shared_memory memory) {
  if (memory.buffer)
    return;
  for (cl_uint each = INDIRECT_HOST_INTEL; each <= INDIRECT_SHARED_INTEL; each++)
    OWN(clSetKernelExecInfo, kernel, each, sizeof(cl_bool), &(cl_bool){CL_TRUE});
  OWN(clSetKernelExecInfo, kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof memory.host, &memory.host);
}

static bool show(const struct api *api, const char *topic, void *program, void *device) {
  struct {
    void *devices[MAX_DEVICES], *binaries[MAX_DEVICES];
    size_t sizes[MAX_DEVICES];
  } *all = calloc(1, sizeof *all);
  size_t bytes =
      all ? api_ask_list(api, PROGRAM_DEVICES, program, all->devices, sizeof all->devices) : 0;
  size_t at = 0, count = bytes / sizeof *all->devices;
  bool has_reply = false;
  while (at < count && all->devices[at] != device)
    at++;
  if (at < count && api_ask(api, PROGRAM_BINARY_SIZES, program, all->sizes, bytes) &&
      all->sizes[at] <= MAX_CODE && (all->binaries[at] = malloc(all->sizes[at]))) {
    has_reply = api_ask(api, PROGRAM_BINARIES, program, all->binaries, bytes) &&
                origins_show_ptx(topic, all->binaries[at], all->sizes[at]);
    free(all->binaries[at]);
  }
  free(all);
  return has_reply;
}

/* Null if it has no source. The program's own build has printed any warnings. */
static cl_program built_with_lines(cl_program own, cl_device_id device) {
  static const char ADDED[] = " -w -nv-line-info";
  size_t source_size = 0, options_size = 0;
  cl_context context;
  cl_program program = NULL;
  if (!OWN(clGetProgramInfo, own, CL_PROGRAM_CONTEXT, sizeof context, &context, NULL) ||
      !OWN(clGetProgramInfo, own, CL_PROGRAM_SOURCE, 0, NULL, &source_size) || source_size <= 1 ||
      !OWN(clGetProgramBuildInfo, own, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &options_size))
    return NULL;
  char *source = calloc(source_size + 1, 1), *options = calloc(options_size + sizeof ADDED, 1);
  if (source && options &&
      OWN(clGetProgramInfo, own, CL_PROGRAM_SOURCE, source_size, source, NULL) &&
      OWN(clGetProgramBuildInfo, own, device, CL_PROGRAM_BUILD_OPTIONS, options_size, options,
          NULL) &&
      OWN(clCreateProgramWithSource, context, 1, &(const char *){source}, NULL, &program) &&
      !OWN(clBuildProgram, program, 1, &device, strcat(options, ADDED), NULL, NULL))
    OWN(clReleaseProgram, program), program = NULL;
  free(source), free(options);
  return program;
}

void gpus_show_ptx(const struct api *api, void *program, void *device) {
  void *copy = show(api, TOPIC_PTX, program, device) ? built_with_lines(program, device) : NULL;
  if (copy)
    show(api, TOPIC_PTX_WITH_LINES, copy, device);
  api_release(api, PROGRAM, copy);
}
