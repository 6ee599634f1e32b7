/* The shim's own calls, in UR. */
#include "ur.h"

enum { FIRST_WITH_LISTS = 11 }; /* the version from which a program takes a list of binaries */

static void *new_queue(void *context, void *device) {
  void *queue;
  return REAL_CALL("urQueueCreate", context, device, NULL, &queue) ? queue : NULL;
}

static bool copy(void *queue, void *to, const void *from, size_t size) {
  return REAL_CALL("urEnqueueUSMMemcpy", queue, true, to, from, size, 0, NULL, NULL);
}

static bool fill(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size) {
  return REAL_CALL("urEnqueueMemBufferFill", queue, buffer, pattern, pattern_size, (size_t)0, size,
                   NULL, NULL, NULL);
}

static void *from_code(void *context, const void *code, size_t size) {
  void *program;
  return REAL_CALL("urProgramCreateWithIL", context, code, size, NULL, &program) ? program : NULL;
}

static void *from_binary(void *context, void *device, const void *binary, size_t size) {
  void *program;
  bool is_made =
      build.api_version >= FIRST_WITH_LISTS &&
      REAL_CALL("urProgramCreateWithBinary", context, 1, &device, &size, &binary, NULL, &program);
  return is_made ? program : NULL;
}

static bool build_program(void *context, void *program, const char *options) {
  return REAL_CALL("urProgramBuild", context, program, options);
}

static void *new_kernel(void *program, const char *name) {
  void *kernel;
  bool is_on = true;
  if (!REAL_CALL("urKernelCreate", program, name, &kernel))
    return NULL;
  (void)REAL_CALL("urKernelSetExecInfo", kernel, ur_numbers.indirect_access, sizeof is_on, NULL,
                  &is_on);
  return kernel;
}

static size_t subgroup_size(void *kernel, void *device, unsigned dimensions, const size_t *group) {
  (void)dimensions, (void)group;
  uint32_t size = 0;
  (void)REAL_CALL("urKernelGetSubGroupInfo", kernel, device, ur_numbers.subgroup_size, sizeof size,
                  &size, NULL);
  return size;
}

static bool set_argument(void *kernel, size_t index, struct argument given) {
  int (*set)(void *, size_t, ...) = given.setter;
  if (given.kind == VALUE_ARGUMENT || given.kind == LOCAL_ARGUMENT)
    return set(kernel, index, given.size, NULL, given.value) == 0;
  return set(kernel, index, NULL, given.value) == 0;
}

/* Where there is no such function, the wrapper passes it with the launch. */
static bool set_launch(void *kernel, size_t index, const void *launch) {
  struct argument value = {VALUE_ARGUMENT, sizeof launch, &launch,
                           real_function("urKernelSetArgValue")};
  return !value.setter || set_argument(kernel, index, value);
}

/* The adapter for OpenCL turns a flush into a finish, and its CPU driver needs none. */
const struct api ur_api = {
    .retain = {[CONTEXT] = "urContextRetain", [EVENT] = "urEventRetain"},
    .release = {"urContextRelease", "urQueueRelease", "urEventRelease", "urProgramRelease",
                "urKernelRelease"},
    .query_functions = {"urDeviceGetInfo", "urDeviceGetInfo", "urPlatformGetInfo",
                        "urContextGetInfo", "urQueueGetInfo", "urQueueGetInfo", "urEventGetInfo",
                        "urMemGetInfo", "urProgramGetInfo", "urProgramGetInfo", "urProgramGetInfo",
                        "urKernelGetInfo"},
    .build_log = "urProgramGetBuildInfo",
    .wait = "urEventWait",
    .finish = "urQueueFinish",
    .numbers = &ur_numbers.shared,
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
    .has_no_unseen_commands = native_queues_are_idle,
};
