/* The shim's own calls, in OpenCL. */
#include "opencl.h"

enum { MAX_PROPERTIES = 64, QUERY_IL_VERSION = 0x105b, MAX_IL_VERSIONS = 1024 };

cl_ulong property_in(const void *list, cl_ulong name) {
  const cl_ulong *pair = list;
  for (size_t i = 0; pair && i < MAX_PROPERTIES && pair[0]; i++, pair += 2)
    if (pair[0] == name)
      return pair[1];
  return 0;
}

static void *new_queue(void *context, void *device) {
  return REAL_RESULT("clCreateCommandQueue", context, device, (cl_ulong)0, NULL);
}

/* Intel's copy takes SVM as well as its own USM. */
static bool copy(void *queue, void *to, const void *from, size_t size) {
  void *device, *platform;
  if (!api_ask(&opencl_api, QUEUE_DEVICE, queue, &device, sizeof device) ||
      !api_ask(&opencl_api, DEVICE_PLATFORM, device, &platform, sizeof platform))
    return false;
  void *enqueue =
      REAL_RESULT("clGetExtensionFunctionAddressForPlatform", platform, "clEnqueueMemcpyINTEL");
  return (enqueue && (cl_int)REAL_INVOKE(enqueue, queue, CL_TRUE, to, from, size) == CL_SUCCESS) ||
         REAL_CALL("clEnqueueSVMMemcpy", queue, CL_TRUE, to, from, size, 0, NULL, NULL);
}

static bool fill(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size) {
  return REAL_CALL("clEnqueueFillBuffer", queue, buffer, pattern, pattern_size, (size_t)0, size,
                   NULL, NULL, NULL);
}

/* The table of a driver from before that has no functions for it, nor for sub-groups. */
static bool takes_spirv(void *device) {
  char versions[MAX_IL_VERSIONS];
  return REAL_CALL("clGetDeviceInfo", device, QUERY_IL_VERSION, sizeof versions, versions, NULL) &&
         strstr(versions, "SPIR-V");
}

static void *from_code(void *context, const void *code, size_t size) {
  bool is_taken = takes_spirv(api_first_device(&opencl_api, context));
  return is_taken ? REAL_RESULT("clCreateProgramWithIL", context, code, size, NULL) : NULL;
}

static void *from_binary(void *context, void *device, const void *binary, size_t size) {
  return REAL_RESULT("clCreateProgramWithBinary", context, 1, &device, &size, &binary, NULL, NULL);
}

static bool build_program(void *context, void *program, const char *options) {
  (void)context;
  return REAL_CALL("clBuildProgram", program, 0, NULL, options, NULL, NULL);
}

static void *new_kernel(void *program, const char *name) {
  return REAL_RESULT("clCreateKernel", program, name, NULL);
}

static size_t subgroup_size(void *kernel, void *device, unsigned dimensions, const size_t *group) {
  static const size_t any = 64;
  size_t size = 0;
  if (!group || dimensions > 3 || !readable(group, dimensions * sizeof *group))
    group = &any, dimensions = 1;
  if (takes_spirv(device))
    (void)REAL_CALL("clGetKernelSubGroupInfo", kernel, device,
                    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, dimensions * sizeof *group, group,
                    sizeof size, &size, NULL);
  return size;
}

static bool set_argument(void *kernel, size_t index, struct argument given) {
  cl_int (*set)(void *, size_t, ...) = given.setter;
  if (given.kind == POINTER_ARGUMENT)
    return set(kernel, index, given.value) == CL_SUCCESS;
  return set(kernel, index, given.size, given.value) == CL_SUCCESS;
}

static bool set_launch(void *kernel, size_t index, const void *launch) {
  return REAL_CALL("clSetKernelArg", kernel, index, sizeof launch, &launch);
}

static const struct numbers numbers = {
    CL_DEVICE_TYPE_CPU,
    CL_PROGRAM_BUILD_LOG,
    {CL_DEVICE_TYPE, CL_DEVICE_PLATFORM, CL_PLATFORM_NAME, CL_CONTEXT_DEVICES, CL_QUEUE_CONTEXT,
     CL_QUEUE_DEVICE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_MEM_SIZE, CL_PROGRAM_DEVICES,
     CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARIES},
};

const struct api opencl_api = {
    .retain = {[CONTEXT] = "clRetainContext", [EVENT] = "clRetainEvent"},
    .release = {"clReleaseContext", "clReleaseCommandQueue", "clReleaseEvent", "clReleaseProgram",
                "clReleaseKernel"},
    .query_functions = {"clGetDeviceInfo", "clGetDeviceInfo", "clGetPlatformInfo",
                        "clGetContextInfo", "clGetCommandQueueInfo", "clGetCommandQueueInfo",
                        "clGetEventInfo", "clGetMemObjectInfo", "clGetProgramInfo",
                        "clGetProgramInfo", "clGetProgramInfo"},
    .build_log = "clGetProgramBuildInfo",
    .wait = "clWaitForEvents",
    .finish = "clFinish",
    .flush = "clFlush",
    .numbers = &numbers,
    .default_device = CL_DEVICE_TYPE_DEFAULT,
    .new_queue = new_queue,
    .copy = copy,
    .fill = fill,
    .from_code = from_code,
    .from_binary = from_binary,
    .build = build_program,
    .new_kernel = new_kernel,
    .subgroup_size = subgroup_size,
    .set_argument = set_argument,
    .set_launch = set_launch,
};
