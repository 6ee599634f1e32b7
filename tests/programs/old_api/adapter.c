/* An adapter that does nothing, and never looks at what it is given. */
#include "functions.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#ifndef DEVICE_NAME
#define DEVICE_NAME "old device"
#endif

static char platform, device;

static ur_result_t one(void *handle, uint32_t room, void *array, uint32_t *count) {
  if (array && room)
    memcpy(array, &handle, sizeof handle);
  if (count)
    *count = 1;
  return UR_RESULT_SUCCESS;
}

static ur_result_t fresh(void *output) {
  static uintptr_t handles;
  return one((void *)__atomic_add_fetch(&handles, 64, __ATOMIC_RELAXED), 1, output, NULL);
}

static ur_result_t name_device(size_t room, void *answer) {
  strncpy(answer, DEVICE_NAME, room);
  return UR_RESULT_SUCCESS;
}

static ur_result_t finish(void) {
  const char *fatal = getenv("DIE_IN_FINISH");
  return fatal ? raise(atoi(fatal)) : UR_RESULT_SUCCESS;
}

#define Init_does 0
#define TearDown_does 0
#define EnqueueKernelLaunch_does 0
#define PlatformGet_does one(&platform, a, b, c)
#define PlatformGetLastError_does (*b = "all is well", *c = -7, 0)
#define DeviceGet_does one(&device, c, d, e)
#define DeviceGetInfo_does name_device(c, d)
#define ContextCreate_does fresh(c)
#define ContextRelease_does 0
#define QueueCreate_does fresh(d)
#define QueueFinish_does finish()
#define QueueRelease_does 0
#define USMHostAlloc_does ((*c = malloc(b)) ? 0 : UR_RESULT_ERROR_INVALID_VALUE)
#define USMFree_does (free(b), 0)
#define KernelCreate_does fresh(b)
#define KernelRelease_does 0
#define KernelSetArgPointer_does 0

#define DEFINE(name, parameters, arguments)                                                        \
  static ur_result_t do_##name parameters { return name##_does; }
#define OWN(name, parameters, arguments) do_##name,
GLOBAL(DEFINE)
PLATFORM(DEFINE)

int urGetGlobalProcAddrTable(int version, struct global_table *table) {
  *table = (struct global_table){GLOBAL(OWN)};
  return version != UR_API_VERSION_CURRENT;
}

int urGetPlatformProcAddrTable(int version, struct platform_table *table) {
  *table = (struct platform_table){PLATFORM(OWN)};
  return version != UR_API_VERSION_CURRENT;
}
