/* A user's layer, which also mocks what CPU drivers lack: GL sharing, extensions that no header
   has, mutable commands, the command buffers of before 0.9.5, NVIDIA's sub-buffers at any
   origin, and with CL_CONFIG_CRASHES a compiler that crashes on any SPIR-V. With
   LAYER_POSES_AS_GPU, the device is a GPU. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch below, own;

static cl_int share(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                    const cl_event *list, cl_event *event) {
  return below.clEnqueueMarkerWithWaitList(queue, waits, list, event);
}

static cl_mem any_part(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                       const void *region, cl_int *status) {
  cl_buffer_region first = {0, ((const cl_buffer_region *)region)->size};
  return below.clCreateSubBuffer(buffer, flags, type, &first, status);
}

static cl_int enqueue_secret(cl_command_queue queue, cl_uint waits, const cl_event *list,
                             cl_event *event) {
  return below.clEnqueueMarkerWithWaitList(queue, waits, list, event);
}

static cl_int set_secretly(cl_kernel kernel, cl_uint index, cl_mem buffer) {
  return below.clSetKernelArg(kernel, index, sizeof buffer, &buffer);
}

static cl_int accept(void) { return CL_SUCCESS; }

/* It answers with a device that no other call has named. */
static cl_int gl_info(const cl_context_properties *properties, cl_gl_context_info query,
                      size_t room, void *answer, size_t *size) {
  cl_device_partition_property one[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
  cl_device_id whole;
  if (size)
    *size = sizeof whole;
  return below.clGetDeviceIDs((cl_platform_id)properties[1], CL_DEVICE_TYPE_CPU, 1, &whole, NULL)
             ?: below.clCreateSubDevices(whole, one, 1, answer, NULL);
}

static cl_int early_copy(void *commands, void *queue, cl_mem from, cl_mem to, size_t from_offset,
                         size_t to_offset, size_t size, cl_uint waits, const cl_uint *list,
                         cl_uint *point, void *handle) {
  return *point = (cl_uint)size, CL_SUCCESS;
}

static void *function_named(cl_platform_id platform, const char *name) {
  if (strcmp(name, "clEnqueueSecretTEST") == 0)
    return enqueue_secret;
  if (strcmp(name, "clSetKernelArgSecretTEST") == 0)
    return set_secretly;
  if (strcmp(name, "clCommandNDRangeKernelKHR") == 0)
    return accept;
  if (strcmp(name, "clGetGLContextInfoKHR") == 0)
    return gl_info;
  if (strcmp(name, "clCommandCopyBufferKHR") == 0)
    return early_copy;
  return below.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static cl_int device_info(cl_device_id device, cl_device_info query, size_t room, void *answer,
                          size_t *size) {
  static const cl_name_version early = {CL_MAKE_VERSION(0, 9, 4), "cl_khr_command_buffer"};
  if (query == CL_DEVICE_TYPE && answer && getenv("LAYER_POSES_AS_GPU"))
    return *(cl_device_type *)answer = CL_DEVICE_TYPE_GPU, CL_SUCCESS;
  if (query != CL_DEVICE_EXTENSIONS_WITH_VERSION)
    return below.clGetDeviceInfo(device, query, room, answer, size);
  memcpy(answer, &early, *size = sizeof early);
  return CL_SUCCESS;
}

static cl_program crash(cl_context context, const void *code, size_t size, cl_int *status) {
  abort();
}

cl_int clGetLayerInfo(cl_uint query, size_t room, cl_uint *answer, size_t *size) {
  enum { API_VERSION = 0x4240 };
  return query == API_VERSION ? *answer = 100, CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *filled,
                   const cl_icd_dispatch **table) {
  *filled = count < sizeof own / sizeof(void *) ? count : sizeof own / sizeof(void *);
  memcpy(&below, target, *filled * sizeof(void *));
  own = below;
  own.clEnqueueAcquireGLObjects = own.clEnqueueReleaseGLObjects = share;
  own.clGetExtensionFunctionAddressForPlatform = function_named;
  own.clGetGLContextInfoKHR = gl_info;
  own.clCreateSubBuffer = any_part;
  own.clGetDeviceInfo = device_info;
  if (getenv("CL_CONFIG_CRASHES"))
    own.clCreateProgramWithIL = crash;
  *table = &own;
  return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target, cl_uint *filled,
                                 const cl_icd_dispatch **table, const void *properties) {
  return clInitLayer(count, target, filled, table);
}

cl_int clDeinitLayer(void) { return CL_SUCCESS; }
