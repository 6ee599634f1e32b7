/* The hooks that only UR needs, and the way to its adapters. */
#pragma once

#include "functions.h"
#include "host/host.h"
#include "kernel/kernel.h"
#include "ur_declarations.h"

/* Only the API of 2023 is older. It lacks what the deep profile and device times need. */
#define IS_RECENT (UR_VERSION >= 10)
#define REAL(function) ((__typeof__(&function))real_functions[ID_##function])
#if !IS_RECENT
/* This OWN is false for a function that the header lacks. For any other, HAS_<name> is a comma. */
#undef OWN
#define OWN(function, ...)                                                                         \
  SECOND(HAS_##function own_##function(real_functions[ID_##function], __VA_ARGS__), false, )
#define SECOND(...) SECOND_OF(__VA_ARGS__)
#define SECOND_OF(first, second, ...) second
#endif

/* ---- downstream.c, runtime.c ---- */

struct slot {
  size_t position, function;
  void *wrapper;
};

/* Where a loader that is built into libsycl has its functions. The list ends with a null name, and
   is empty for a loader that exports them. */
extern const struct unexported {
  const char *name;
  uintptr_t offset;
} unexported[];

/* Does the work of the `getter` of one dispatch table, whose wrapped functions are `known`. */
int downstream_fill(const char *getter, const struct slot *known, size_t count, uint32_t version,
                    void **slots, const void *caller);
void runtime_verify(uint32_t version, const void *caller);
/* Hides UR_ADAPTERS_FORCE_LOAD for a call. With it, both Level Zero adapters may take one GPU. */
char *injection_hide(void);
void injection_restore(char *entry);

/* ---- adapters.c ---- */

void adapters_got(const void *handles, size_t room, const uint32_t *count);
void adapters_retain(void *adapter);
void adapters_release(void *adapter);
/* Releases the memory, queues and events that the shim itself holds. */
void adapters_stop(void);
/* Asks each for its last error. It does nothing if another thread has ADAPTERS_LOCK. */
void adapters_explain_failure(bool is_adapter_specific);
/* True once, after the program has released its last adapter. */
bool adapters_have_gone(void);
/* If the adapter has called a lower API to make this context, the checker is told so. */
void adapters_note_context(unsigned calls_before, const void *context);

/* ---- native_code.c, native_queues.c ---- */

void native_code_record(void *program);
void native_code_name(void *kernel, void *program);
void native_queues_add(void *queue);
/* Call it at each release, since the shim cannot tell which is the queue's last. */
void native_queues_forget(const void *queue);
void native_queues_forget_all(void);

/* ---- played.c ---- */

/* Call it before the adapters are loaded. With bare injection, it adds the layer that plays. */
void played_prepare(void);
#if IS_RECENT
/* Skips the call that lists a platform's devices, unless that platform has the played GPU. */
void played_hide_devices(struct call *, ur_platform_handle_t, uint32_t *count);
/* Mends those answers that the adapter makes up itself, from the device's type. */
void played_answer(ur_device_info_t, void *answer);
/* The CPU cannot run code that was compiled for a GPU, so SPIR-V is selected in its place. */
void played_select_binary(struct call *, const ur_device_binary_t *, uint32_t count,
                          uint32_t *selected);
#endif

/* ---- api.c ---- */

extern const struct api ur_api;

#if IS_RECENT
/* SYCL lists a binary's device globals in its metadata. */
void programs_note_metadata(void *program, const ur_program_properties_t *);
/* The description to forward. If the allocation is to have whole pages, that is `*aligned`. */
const ur_usm_desc_t *usm_description(const struct allocating *, const ur_usm_desc_t *given,
                                     ur_usm_desc_t *aligned);
#include "device_times.h"
#endif

#ifdef HAS_urEnqueueKernelLaunchWithArgsExp
/* For a launch that has its arguments in an array. The instrumented kernel's has one more. */
typedef ur_exp_kernel_arg_properties_t launch_argument;
void launch_note_arguments(void *kernel, uint32_t count, const launch_argument *);
const launch_argument *launch_arguments(struct launching *, uint32_t *count, uint32_t given_count,
                                        const launch_argument *given);
#endif

/* ---- updates.c ---- */

#ifdef HAS_urEnqueueCommandBufferExp
typedef ur_exp_command_buffer_update_kernel_launch_desc_t launch_update;
/* Returns the updates to pass on. */
const launch_update *ur_updates(struct updating *, uint32_t count, const launch_update *);
#endif
