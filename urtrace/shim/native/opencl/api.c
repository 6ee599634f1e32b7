/* The shim's own calls, in OpenCL. */
#include "opencl.h"
#include "opencl_calls.h"

enum { MAX_PROPERTIES = 64, QUERY_IL_VERSION = 0x105b, MAX_IL_VERSIONS = 1024 };

cl_ulong property_in(const void *list, cl_ulong name) {
  const cl_ulong *pair = list;
  for (size_t i = 0; pair && i < MAX_PROPERTIES && pair[0]; i++, pair += 2)
    if (pair[0] == name)
      return pair[1];
  return 0;
}

static bool retain(enum noun noun, void *handle) {
  return noun == CONTEXT   ? OWN(clRetainContext, handle)
         : noun == PROGRAM ? OWN(clRetainProgram, handle)
                           : noun == EVENT && OWN(clRetainEvent, handle);
}

static bool release(enum noun noun, void *handle) {
  return noun == CONTEXT   ? OWN(clReleaseContext, handle)
         : noun == QUEUE   ? OWN(clReleaseCommandQueue, handle)
         : noun == EVENT   ? OWN(clReleaseEvent, handle)
         : noun == PROGRAM ? OWN(clReleaseProgram, handle)
                           : OWN(clReleaseKernel, handle);
}

static bool query(enum query query, void *handle, size_t size, void *answer, size_t *size_answer) {
  switch (query) {
    ASK(DEVICE_PLATFORM, clGetDeviceInfo, CL_DEVICE_PLATFORM);
    ASK(PLATFORM_NAME, clGetPlatformInfo, CL_PLATFORM_NAME);
    ASK(CONTEXT_DEVICES, clGetContextInfo, CL_CONTEXT_DEVICES);
    ASK(QUEUE_CONTEXT, clGetCommandQueueInfo, CL_QUEUE_CONTEXT);
    ASK(QUEUE_DEVICE, clGetCommandQueueInfo, CL_QUEUE_DEVICE);
    ASK(EVENT_STATUS, clGetEventInfo, CL_EVENT_COMMAND_EXECUTION_STATUS);
    ASK(MEMORY_SIZE, clGetMemObjectInfo, CL_MEM_SIZE);
    ASK(PROGRAM_DEVICES, clGetProgramInfo, CL_PROGRAM_DEVICES);
    ASK(PROGRAM_BINARY_SIZES, clGetProgramInfo, CL_PROGRAM_BINARY_SIZES);
    ASK(PROGRAM_BINARIES, clGetProgramInfo, CL_PROGRAM_BINARIES);
    ASK(PROGRAM_REFERENCES, clGetProgramInfo, CL_PROGRAM_REFERENCE_COUNT);
    ASK(KERNEL_PROGRAM, clGetKernelInfo, CL_KERNEL_PROGRAM);
    ASK(KERNEL_NAME, clGetKernelInfo, CL_KERNEL_FUNCTION_NAME);
  }
  return false;
}

static bool build_log(void *program, void *device, size_t size, char *text, size_t *size_answer) {
  return OWN(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG, size, text, size_answer);
}

static void *new_queue(void *context, void *device) {
  cl_command_queue queue;
  return OWN(clCreateCommandQueue, context, device, 0, &queue) ? queue : NULL;
}

/* Intel's clEnqueueMemcpyINTEL copies both SVM and USM. Arm's driver may have only its own. */
static bool copy(void *queue, void *to, const void *from, size_t size) {
  void *device = api_ask_handle(&opencl_api, QUEUE_DEVICE, queue);
  void *vendors = opencl_extension(device, "clEnqueueMemcpyINTEL")
                      ?: opencl_extension(device, "clEnqueueSVMMemcpyARM");
  /* They all have the same signature. */
  return own_clEnqueueSVMMemcpy(vendors, queue, CL_TRUE, to, from, size, 0, NULL, NULL) ||
         OWN(clEnqueueSVMMemcpy, queue, CL_TRUE, to, from, size, 0, NULL, NULL);
}

static bool is_cpu(void *device) {
  cl_device_type type;
  return OWN(clGetDeviceInfo, device, CL_DEVICE_TYPE, sizeof type, &type, NULL) &&
         (type & ~(cl_device_type)CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;
}

static bool wait_for(void *event) { return OWN(clWaitForEvents, 1, &(cl_event){event}); }
static bool finish(void *queue) { return OWN(clFinish, queue); }
static bool flush(void *queue) { return OWN(clFlush, queue); }

static bool fill(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size) {
  return OWN(clEnqueueFillBuffer, queue, buffer, pattern, pattern_size, 0, size, 0, NULL, NULL);
}

/* A driver that takes no SPIR-V may be so old that its table lacks the newer functions. */
static bool takes_spirv(void *device) {
  char versions[MAX_IL_VERSIONS];
  return OWN(clGetDeviceInfo, device, QUERY_IL_VERSION, sizeof versions, versions, NULL) &&
         strstr(versions, "SPIR-V");
}

static void *from_code(void *context, const void *code, size_t size) {
  cl_program program;
  bool is_taken = takes_spirv(api_first_device(&opencl_api, context));
  return is_taken && OWN(clCreateProgramWithIL, context, code, size, &program) ? program : NULL;
}

static void *from_binary(void *context, void *device, const void *binary, size_t size) {
  cl_program program;
  bool is_made = OWN(clCreateProgramWithBinary, context, 1, &(cl_device_id){device}, &size,
                     &(const unsigned char *){binary}, NULL, &program);
  return is_made ? program : NULL;
}

static bool build_program(void *context, void *program, const char *options) {
  (void)context;
  return OWN(clBuildProgram, program, 0, NULL, options, NULL, NULL);
}

static void *new_kernel(void *program, const char *name) {
  cl_kernel kernel;
  return OWN(clCreateKernel, program, name, &kernel) ? kernel : NULL;
}

/* No header declares Intel's function for this. It only looks in a table. */
static void *variable(void *program, void *device, const char *name, size_t *size) {
  cl_int (*look_up)(cl_device_id, cl_program, const char *, size_t *, void **) =
      opencl_extension(device, "clGetDeviceGlobalVariablePointerINTEL");
  void *address;
  return look_up && look_up(device, program, name, size, &address) == CL_SUCCESS ? address : NULL;
}

static size_t subgroup_size(void *kernel, void *device, unsigned dimensions, const size_t *group) {
  static const size_t any = 64;
  size_t size = 0;
  if (!readable(group, dimensions * sizeof *group))
    group = &any, dimensions = 1;
  if (takes_spirv(device))
    OWN(clGetKernelSubGroupInfo, kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
        dimensions * sizeof *group, group, sizeof size, &size, NULL);
  return size;
}

static bool sampler_flags(void *sampler, unsigned *flags) {
  cl_bool is_normalized;
  cl_addressing_mode mode;
  cl_filter_mode filter;
  if (!OWN(clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS, sizeof is_normalized,
           &is_normalized, NULL) ||
      !OWN(clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof mode, &mode, NULL) ||
      !OWN(clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE, sizeof filter, &filter, NULL))
    return false;
  *flags = !!is_normalized * PIXEL_NORMALIZED | (filter == CL_FILTER_LINEAR) * PIXEL_LINEAR |
           (mode == CL_ADDRESS_CLAMP_TO_EDGE) * PIXEL_CLAMP_TO_EDGE |
           (mode == CL_ADDRESS_CLAMP) * PIXEL_CLAMP | (mode == CL_ADDRESS_REPEAT) * PIXEL_REPEAT |
           (mode == CL_ADDRESS_MIRRORED_REPEAT) * PIXEL_MIRRORED_REPEAT;
  return true;
}

/* Intel's function for a USM pointer has the signature of the one for SVM. */
static bool set_argument(void *kernel, size_t index, struct argument given) {
  return given.kind == POINTER_ARGUMENT
             ? own_clSetKernelArgSVMPointer(given.setter, kernel, index, given.value)
             : own_clSetKernelArg(given.setter, kernel, index, given.size, given.value);
}

static bool set_last(void *kernel, size_t index, struct bytes value) {
  return OWN(clSetKernelArg, kernel, index, value.size, value.data);
}

const struct api opencl_api = {
    .retain = retain,
    .release = release,
    .query = query,
    .build_log = build_log,
    .new_queue = new_queue,
    .copy = copy,
    .is_cpu = is_cpu,
    .known_platforms = {INTEL_PLATFORM, POCL_PLATFORM},
    .wait = wait_for,
    .finish = finish,
    .flush = flush,
    .fill = fill,
    .from_code = from_code,
    .from_binary = from_binary,
    .build = build_program,
    .new_kernel = new_kernel,
    .variable = variable,
    .subgroup_size = subgroup_size,
    .sampler_flags = sampler_flags,
    .set_argument = set_argument,
    .set_last = set_last,
    .takes_spirv = takes_spirv,
    .reaches_host = gpus_reach_host,
    .largest_group = gpus_largest_group,
    .share_memory = gpus_share_memory,
    .free_shared = gpus_free_shared,
    .let_reach = gpus_let_reach,
    .show_ptx = gpus_show_ptx,
};
