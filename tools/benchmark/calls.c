/* Usage: calls retain|copies|flood|kernels|waits COUNT [CROWD]. Prints the seconds that the loop
   took. CROWD more allocations are live meanwhile. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ur_api.h>

#define MUST(call) ((call) == UR_RESULT_SUCCESS ? (void)0 : exit(1))

enum { SIZE = 64, BATCH = 256 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void retain(ur_queue_handle_t queue, long calls) {
  for (long i = 0; i < calls / 2; i++) {
    MUST(urQueueRetain(queue));
    MUST(urQueueRelease(queue));
  }
}

static void copy(ur_queue_handle_t queue, char *to, char *from, long count, bool waits) {
  for (long i = 1; i <= count; i++) {
    ur_event_handle_t event;
    size_t at = i % BATCH * SIZE;
    MUST(urEnqueueUSMMemcpy(queue, false, to + at, from + at, SIZE, 0, NULL, &event));
    MUST(urEventRelease(event));
    if (waits && i % BATCH == 0)
      MUST(urQueueFinish(queue));
  }
  MUST(urQueueFinish(queue));
}

static void copy_and_wait(ur_queue_handle_t queue, char *to, char *from, long count) {
  for (long i = 0; i < count; i++)
    copy(queue, to, from, 1, true);
}

/* kernel void k(global int *unused) {}, in SPIR-V. Each instruction starts a line. */
static const uint32_t EMPTY_KERNEL[] = {
    0x07230203, 0x10000, 0, 8, 0,
    2 << 16 | 17, 4,          /* Capability Addresses */
    2 << 16 | 17, 6,          /* Capability Kernel */
    3 << 16 | 14, 2, 2,       /* MemoryModel Physical64 OpenCL */
    4 << 16 | 15, 6, 1, 'k',  /* EntryPoint */
    2 << 16 | 19, 2,          /* TypeVoid */
    4 << 16 | 21, 3, 32, 0,   /* TypeInt */
    4 << 16 | 32, 4, 5, 3,    /* TypePointer CrossWorkgroup */
    4 << 16 | 33, 5, 2, 4,    /* TypeFunction */
    5 << 16 | 54, 2, 1, 0, 5, /* Function */
    3 << 16 | 55, 4, 6,       /* FunctionParameter */
    2 << 16 | 248, 7,         /* Label */
    1 << 16 | 253,            /* Return */
    1 << 16 | 56,             /* FunctionEnd */
};

static void launch(ur_context_handle_t context, ur_queue_handle_t queue, void *memory, long count) {
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  size_t items = 1;
  ur_exp_kernel_arg_properties_t argument = {.stype = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES,
                                             .type = UR_EXP_KERNEL_ARG_TYPE_POINTER,
                                             .size = sizeof memory,
                                             .value.pointer = memory};
  MUST(urProgramCreateWithIL(context, EMPTY_KERNEL, sizeof EMPTY_KERNEL, NULL, &program));
  MUST(urProgramBuild(context, program, NULL));
  MUST(urKernelCreate(program, "k", &kernel));
  for (long i = 1; i <= count; i++) {
    ur_event_handle_t event;
    MUST(urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &items, NULL, 1, &argument, NULL,
                                          0, NULL, &event));
    MUST(urEventRelease(event));
    if (i % BATCH == 0)
      MUST(urQueueFinish(queue));
  }
  MUST(urQueueFinish(queue));
  MUST(urKernelRelease(kernel));
  MUST(urProgramRelease(program));
}

int main(int argc, char **argv) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  void *to, *from;
  if (argc < 3)
    return 2;
  MUST(urLoaderInit(0, NULL));
  MUST(urAdapterGet(1, &adapter, NULL));
  MUST(urPlatformGet(adapter, 1, &platform, NULL));
  MUST(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
  MUST(urContextCreate(1, &device, NULL, &context));
  MUST(urQueueCreate(context, device, NULL, &queue));
  MUST(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE * BATCH, &to));
  MUST(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE * BATCH, &from));
  long crowd = argc > 3 ? atol(argv[3]) : 0;
  void **others = calloc(crowd, sizeof *others);
  for (long i = 0; i < crowd; i++)
    MUST(urUSMDeviceAlloc(context, device, NULL, NULL, SIZE, &others[i]));

  double start = now();
  if (strcmp(argv[1], "retain") == 0)
    retain(queue, atol(argv[2]));
  else if (strcmp(argv[1], "kernels") == 0)
    launch(context, queue, to, atol(argv[2]));
  else if (strcmp(argv[1], "waits") == 0)
    copy_and_wait(queue, to, from, atol(argv[2]));
  else
    copy(queue, to, from, atol(argv[2]), strcmp(argv[1], "copies") == 0);
  printf("%f\n", now() - start);

  for (long i = 0; i < crowd; i++)
    MUST(urUSMFree(context, others[i]));
  MUST(urUSMFree(context, to));
  MUST(urUSMFree(context, from));
  MUST(urQueueRelease(queue));
  MUST(urContextRelease(context));
  MUST(urAdapterRelease(adapter));
  MUST(urLoaderTearDown());
}
