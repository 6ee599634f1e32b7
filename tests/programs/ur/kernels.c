/* $KERNEL names the SPIR-V of: kernel void k(global int *out, int value) { out[id] = value; } */
#include "harness.h"

static ur_program_handle_t new_program(const char *variable) {
  static char code[N];
  FILE *file = fopen(getenv(variable), "rb");
  size_t size = fread(code, 1, sizeof code, file);
  fclose(file);
  ur_program_handle_t program = NULL;
  TRY(urProgramCreateWithIL(ctx, code, size, NULL, &program));
  return program;
}

static ur_kernel_handle_t new_kernel(void) {
  ur_program_handle_t compiled = new_program("KERNEL"), linked = NULL;
  ur_kernel_handle_t kernel = NULL;
  TRY(urProgramCompile(ctx, compiled, NULL));
  TRY(urProgramLink(ctx, 1, &compiled, NULL, &linked));
  TRY(urKernelCreate(linked, "k", &kernel));
  TRY(urProgramRelease(compiled));
  TRY(urProgramRelease(linked));
  return kernel;
}

static const long seven = 7;
typedef ur_exp_kernel_arg_properties_t argument;
#define ARGUMENT(kind, ...)                                                                        \
  {UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES, NULL, UR_EXP_KERNEL_ARG_TYPE_##kind, __VA_ARGS__}
#define OUT(p) ARGUMENT(POINTER, 0, sizeof(void *), {.pointer = (p)})
#define VALUE(size) ARGUMENT(VALUE, 1, size, {.value = &seven})
#define LAUNCH(q, k, items, group, count, arguments)                                               \
  TRY(urEnqueueKernelLaunchWithArgsExp(q, k, 1, NULL, &(size_t){items}, group, count, arguments,   \
                                       NULL, NO_DEPS, NULL))
#define SET_UP                                                                                     \
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);                                              \
  ur_kernel_handle_t k = new_kernel();                                                             \
  char *p = new_usm()
#define TEAR_DOWN end_queue(q), TRY(urKernelRelease(k)), TRY(urUSMFree(ctx, p))

CASE(linked_kernel_races) {
  SET_UP;
  argument arguments[] = {OUT(p), VALUE(sizeof(int))};
  LAUNCH(q, k, HALF / 4 + bug, NULL, 2, arguments);
  TRY(urEnqueueUSMMemcpy(q, true, out, p + HALF, HALF, NO_DEPS, NULL)); // data-race
  TEAR_DOWN;
}

CASE(value_of_another_size) {
  SET_UP;
  argument arguments[] = {OUT(p), VALUE(bug ? sizeof(long) : sizeof(int))};
  LAUNCH(q, k, N / 4, NULL, 2, arguments); // kernel-argument-mismatch
  TEAR_DOWN;
}

CASE(argument_never_set) {
  SET_UP;
  argument arguments[] = {OUT(p), VALUE(sizeof(int))};
  LAUNCH(q, k, N / 4, NULL, 2 - bug, arguments); // kernel-argument-mismatch
  TEAR_DOWN;
}

CASE(group_too_large) {
  SET_UP;
  size_t limit = 0, group;
  TRY(urDeviceGetInfo(dev, UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE, sizeof limit, &limit, NULL));
  argument arguments[] = {OUT(p), VALUE(sizeof(int))};
  group = bug ? 2 * limit : 16;
  LAUNCH(q, k, group, &group, 2, arguments); // invalid-work-size
  TEAR_DOWN;
}

CASE(kernel_writes_a_read_only_buffer) {
  SET_UP;
  ur_mem_handle_t m = NULL;
  TRY(urMemBufferCreate(ctx, bug ? UR_MEM_FLAG_READ_ONLY : UR_MEM_FLAG_READ_WRITE, N, NULL, &m));
  argument arguments[] = {ARGUMENT(MEM_OBJ, 0, 8, {.memObjTuple = {m}}), VALUE(sizeof(int))};
  LAUNCH(q, k, N / 4, NULL, 2, arguments); // write-to-read-only
  TEAR_DOWN;
  TRY(urMemRelease(m));
}

CASE(unresolved_function) {
  ur_program_handle_t program = new_program(bug ? "UNRESOLVED_KERNEL" : "KERNEL");
  TRY(urProgramBuild(ctx, program, NULL)); // failed-call
  TRY(urProgramRelease(program));
}

/* Run with --redzone. */
CASE(one_element_too_many) {
  SET_UP;
  size_t size = 0;
  TRY(urUSMGetMemAllocInfo(ctx, p, UR_USM_ALLOC_INFO_SIZE, sizeof size, &size, NULL));
  failed |= size != N;
  argument arguments[] = {OUT(p), VALUE(sizeof(int))};
  LAUNCH(q, k, N / 4 + bug, NULL, 2, arguments); // redzone-overwritten
  TEAR_DOWN;
}

CASE(host_overruns_aligned_memory_that_leaks) {
  ur_usm_desc_t aligned = {UR_STRUCTURE_TYPE_USM_DESC, NULL, 0, 128};
  char *p = NULL;
  TRY(urUSMHostAlloc(ctx, &aligned, NULL, 100, (void **)&p)); // redzone-overwritten
  failed |= (size_t)p % 128;
  memset(p, 0, 100 + bug);
  if (!bug)
    TRY(urUSMFree(ctx, p));
}

static ur_kernel_handle_t kernel_from_binary(void) {
  ur_program_handle_t built = new_program("KERNEL"), loaded = NULL;
  ur_kernel_handle_t kernel = NULL;
  size_t size = 0;
  TRY(urProgramBuild(ctx, built, ""));
  TRY(urProgramGetInfo(built, UR_PROGRAM_INFO_BINARY_SIZES, sizeof size, &size, NULL));
  const uint8_t *binary = malloc(size);
  TRY(urProgramGetInfo(built, UR_PROGRAM_INFO_BINARIES, sizeof binary, &binary, NULL));
  TRY(urProgramCreateWithBinary(ctx, 1, &dev, &size, &binary, NULL, &loaded));
  TRY(urProgramBuild(ctx, loaded, ""));
  TRY(urKernelCreate(loaded, "k", &kernel));
  TRY(urProgramRelease(built));
  TRY(urProgramRelease(loaded));
  free((void *)binary);
  return kernel;
}

CASE(binary_kernel_gets_host_memory) {
  static int plain[1];
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_kernel_handle_t k = kernel_from_binary();
  char *p = new_usm();
  argument arguments[] = {OUT(bug ? (char *)plain : p), VALUE(sizeof(int))};
  LAUNCH(q, k, 1, NULL, 2, arguments); // unreachable-memory
  TEAR_DOWN;
}

/* Only the deep profile finds the overrun of its "bug" variant. */
CASE(recorded_launch_grows) {
  SET_UP;
  ur_exp_command_buffer_desc_t description = {UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, NULL,
                                              true};
  ur_exp_command_buffer_handle_t commands;
  ur_exp_command_buffer_command_handle_t command;
  argument arguments[] = {OUT(p), VALUE(sizeof(int))};
  size_t items = 64, group = 64;
  TRY(urCommandBufferCreateExp(ctx, dev, &description, &commands));
  TRY(urCommandBufferAppendKernelLaunchWithArgsExp(commands, k, 1, &(size_t){0}, &items, &group, 2,
                                                   arguments, 0, NULL, NO_DEPS, NO_DEPS, NULL, NULL,
                                                   &command));
  TRY(urCommandBufferFinalizeExp(commands));
  TRY(urEnqueueCommandBufferExp(q, commands, NO_DEPS, NULL));
  TRY(urQueueFinish(q));
  items = N / sizeof(int) + group * bug;
  ur_exp_command_buffer_update_value_arg_desc_t value = {
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC, NULL, 1, sizeof(int), NULL, twos};
  ur_exp_command_buffer_update_kernel_launch_desc_t update = {
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC,
      NULL,
      command,
      k,
      .numNewValueArgs = 1,
      .newWorkDim = 1,
      .pNewValueArgList = &value,
      .pNewGlobalWorkSize = &items,
      .pNewLocalWorkSize = &group};
  TRY(urCommandBufferUpdateKernelLaunchExp(commands, 1, &update));
  TRY(urEnqueueCommandBufferExp(q, commands, NO_DEPS, NULL));
  TRY(urQueueFinish(q));
  copy_now(q, out, p);
  expect(out, twos, N);
  TRY(urCommandBufferReleaseExp(commands));
  TEAR_DOWN;
}
