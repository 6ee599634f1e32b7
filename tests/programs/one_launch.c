/* Launches $KERNEL, of ur/kernels.c, with one work-item too many in the bug variant. It sets the
   arguments on the kernel if SETS_ARGUMENTS is defined, and else passes them with the launch. */
#include "ur/harness.h"

CASE(launch) {
  static char code[N];
  size_t size = fread(code, 1, sizeof code, fopen(getenv("KERNEL"), "rb")), items = N / 4 + bug;
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  ur_program_handle_t program = NULL;
  ur_kernel_handle_t k = NULL;
  char *p = new_usm();
  const int value = 7;
  TRY(urProgramCreateWithIL(ctx, code, size, NULL, &program));
  TRY(urProgramBuild(ctx, program, NULL));
  TRY(urKernelCreate(program, "k", &k));
#ifdef SETS_ARGUMENTS
  TRY(urKernelSetArgPointer(k, 0, NULL, p));
  TRY(urKernelSetArgValue(k, 1, sizeof value, NULL, &value));
  /* Releases differ in the parameters after the range, and here all of those are zero. */
  ur_result_t (*launch)(void *, void *, uint32_t, void *, size_t *, ...) =
      (void *)urEnqueueKernelLaunch;
  TRY(launch(q, k, 1, &(size_t){0}, &items, NULL, NULL, NULL, NULL, NULL, NULL));
#else
  const ur_structure_type_t type = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES;
  ur_exp_kernel_arg_properties_t given[] = {
      {type, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER, 0, sizeof p, {.pointer = p}},
      {type, NULL, UR_EXP_KERNEL_ARG_TYPE_VALUE, 1, sizeof value, {.value = &value}}};
  TRY(urEnqueueKernelLaunchWithArgsExp(q, k, 1, NULL, &items, NULL, 2, given, NULL, NO_DEPS, NULL));
#endif
  end_queue(q);
  TRY(urKernelRelease(k));
  TRY(urProgramRelease(program));
  TRY(urUSMFree(ctx, p));
}
