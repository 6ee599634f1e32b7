/* What the checker needs to read a program that is not given as SPIR-V, and the arguments do not
 * say.
 */
#include "opencl.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_DEVICES = 64, MAX_ANSWER = 1 << 15, QUERY_C_FEATURES = 0x106f };

/* The driver has just read them all. */
void programs_record_source(cl_program program, cl_uint count, const char **strings,
                            const size_t *lengths) {
  for (cl_uint i = 0; i < count; i++)
    code_record(program, strings[i], lengths && lengths[i] ? lengths[i] : strlen(strings[i]));
}

/* In the order of `TargetDevice`, in urtrace/kernels/source.py. */
static void put_device(struct record *record, cl_device_id device, void *answer) {
  static const cl_device_info queries[] = {CL_DEVICE_VERSION, CL_DEVICE_EXTENSIONS,
                                           QUERY_C_FEATURES, CL_DEVICE_IMAGE_SUPPORT,
                                           CL_DEVICE_ADDRESS_BITS};
  put_array(record, sizeof queries / sizeof *queries);
  for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
    size_t size = 0;
    bool is_told =
        REAL_CALL("clGetDeviceInfo", device, queries[i], (size_t)MAX_ANSWER, answer, &size);
    put_bytes(record, answer, is_told ? size : 0);
  }
}

void programs_record_build(cl_program program, const char *options, cl_uint count,
                           const cl_device_id *devices) {
  cl_device_id all[MAX_DEVICES];
  char folder[PATH_MAX], *answer = malloc(MAX_ANSWER);
  if (!devices)
    count = api_ask_list(&opencl_api, PROGRAM_DEVICES, program, all, sizeof all) / sizeof *all,
    devices = all;
  count = answer && count <= MAX_DEVICES && readable(devices, count * sizeof *all) ? count : 0;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  struct record record;
  record_begin(&record, R_COMPILING, 5);
  put_unsigned(&record, (uintptr_t)program);
  put_text(&record, options && readable(options, 1) ? options : "");
  put_unsigned(&record, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
  put_text(&record, getcwd(folder, sizeof folder) ?: "/");
  put_array(&record, count);
  for (cl_uint i = 0; i < count; i++)
    put_device(&record, devices[i], answer);
  log_publish(&record);
  free(answer);
}

void programs_name_kernels(cl_uint count, const cl_kernel *kernels) {
  char *name = kernels ? malloc(MAX_ANSWER) : NULL;
  for (cl_uint i = 0; name && i < count; i++)
    if (REAL_CALL("clGetKernelInfo", kernels[i], CL_KERNEL_FUNCTION_NAME, (size_t)MAX_ANSWER, name,
                  NULL)) {
      code_name_kernel(kernels[i], name);
      twins_new_kernel(&opencl_api, kernels[i], name);
    }
  free(name);
}
