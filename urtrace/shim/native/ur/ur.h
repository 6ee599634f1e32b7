/* The hooks that only UR needs, and the way to its adapters. */
#pragma once

#include "calls/calls.h"

enum { OPENCL_BACKEND = 2 }; /* in every release */

/* ---- downstream.c, runtime.c ---- */

struct slot {
  size_t position;
  size_t function;
  void *wrapper;
};

struct table {
  const char *getter;
  const struct slot *slots;
  size_t slot_count;
};

int downstream_fill(const struct table *, uint32_t version, void **slots, const void *caller);
void runtime_verify(uint32_t version, const void *caller);
char *injection_hide(void);
void injection_restore(char *entry);

/* ---- adapters.c ---- */

/* Returns how many references the program has left. */
long adapters_count(void *adapter, int change);
void adapters_got(const void *handles, size_t room, const uint32_t *count);
/* Asks each for its last error. It does nothing if another thread is at work on them. */
void adapters_explain_failure(void);
/* True once, after the program has released its last. */
bool adapters_have_gone(void);

/* ---- native_code.c ---- */

void native_code_record(void *program);
void native_code_name(void *kernel, void *program);

/* ---- native_queues.c ---- */

/* The numbers of queries, which differ between releases. */
struct queue_queries {
  int device, platform, backend, status;
};
void native_queues_add(const struct call *, void *queue, struct queue_queries);
/* Any release may be the last. Null forgets them all. */
void native_queues_forget(const void *queue);
bool native_queues_are_idle(void);

#define SHARE_QUEUE(queue)                                                                         \
  native_queues_add(&call, queue,                                                                  \
                    (struct queue_queries){UR_QUEUE_INFO_DEVICE, UR_DEVICE_INFO_PLATFORM,          \
                                           UR_PLATFORM_INFO_BACKEND,                               \
                                           UR_EVENT_INFO_COMMAND_EXECUTION_STATUS})

/* ---- api.c ---- */

extern const struct api ur_api;
extern const struct ur_numbers {
  struct numbers shared;
  uint32_t subgroup_size, indirect_access;
} ur_numbers;
#define UR_BUILD_NUMBERS                                                                           \
  .build_log = UR_PROGRAM_BUILD_INFO_LOG, .queries[PROGRAM_DEVICES] = UR_PROGRAM_INFO_DEVICES
#define UR_NUMBERS                                                                                 \
  {{UR_BUILD_NUMBERS, .cpu = UR_DEVICE_TYPE_CPU, .queries[DEVICE_TYPE] = UR_DEVICE_INFO_TYPE,      \
    .queries[DEVICE_PLATFORM] = UR_DEVICE_INFO_PLATFORM,                                           \
    .queries[PLATFORM_NAME] = UR_PLATFORM_INFO_NAME,                                               \
    .queries[CONTEXT_DEVICES] = UR_CONTEXT_INFO_DEVICES,                                           \
    .queries[QUEUE_CONTEXT] = UR_QUEUE_INFO_CONTEXT,                                               \
    .queries[QUEUE_DEVICE] = UR_QUEUE_INFO_DEVICE,                                                 \
    .queries[EVENT_STATUS] = UR_EVENT_INFO_COMMAND_EXECUTION_STATUS,                               \
    .queries[MEMORY_SIZE] = UR_MEM_INFO_SIZE,                                                      \
    .queries[PROGRAM_BINARY_SIZES] = UR_PROGRAM_INFO_BINARY_SIZES,                                 \
    .queries[PROGRAM_BINARIES] = UR_PROGRAM_INFO_BINARIES,                                         \
    .queries[KERNEL_NAME] = UR_KERNEL_INFO_FUNCTION_NAME},                                         \
   UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,                                                    \
   UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS}

/* ---- What the wrappers expand ---- */

/* It names the parameters of an allocation, and leaves a wrong alignment as it is. */
#define ASK_FOR_PAGES(context)                                                                     \
  ur_usm_desc_t aligned = {.stype = UR_STRUCTURE_TYPE_USM_DESC};                                   \
  has_pages = size && size + SMALLEST_PAGE > size && settle_wants_pages(&ur_api, context) &&       \
              (!pUSMDesc || readable(pUSMDesc, sizeof aligned));                                   \
  if (has_pages) {                                                                                 \
    aligned = pUSMDesc ? *pUSMDesc : aligned;                                                      \
    if (aligned.align < SMALLEST_PAGE && !(aligned.align & (aligned.align - 1)))                   \
      aligned.align = SMALLEST_PAGE;                                                               \
    pUSMDesc = &aligned, size = page_start(size + SMALLEST_PAGE - 1);                              \
  }

/* For a launch that has its arguments in an array, which then gets one more. */
#define NOTE_ARGUMENTS(kernel, count, given)                                                       \
  bool has_arguments = twins_are_wanted() && readable(given, count * sizeof *given);               \
  for (size_t i = 0; has_arguments && i < count; i++)                                              \
  twins_set_argument(                                                                              \
      kernel, given[i].index,                                                                      \
      (struct argument){given[i].type == UR_EXP_KERNEL_ARG_TYPE_LOCAL     ? LOCAL_ARGUMENT         \
                        : given[i].type == UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ ? MEMORY_ARGUMENT        \
                                                                          : VALUE_ARGUMENT,        \
                        given[i].size, given[i].value.memObjTuple.hMem, NULL})
#define ADD_ARGUMENT(begun, count, given)                                                          \
  ur_exp_kernel_arg_properties_t longer[begun.twin && has_arguments ? count + 1 : 1];              \
  if (begun.twin && has_arguments) {                                                               \
    memcpy(longer, given ?: longer, count * sizeof *given);                                        \
    longer[count++] =                                                                              \
        (ur_exp_kernel_arg_properties_t){UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES,              \
                                         NULL,                                                     \
                                         UR_EXP_KERNEL_ARG_TYPE_VALUE,                             \
                                         begun.index,                                              \
                                         sizeof begun.launch,                                      \
                                         {.value = &begun.launch}};                                \
    given = longer;                                                                                \
  }
