/* The hooks that make calls of UR themselves, and the way to UR's adapters. */
#pragma once

#include "hooks/hooks.h"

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
/* The adapter's own, for calls that the shim makes itself. Null if it has none. */
void *real_function(const char *name);
/* Calls one that takes only a handle, unless that is null. True if it succeeded. */
bool real_call(const char *name, void *handle);
/* Calls one whose parameters are all integers or pointers. True if it succeeded. */
#define REAL_CALL(name, ...)                                                                       \
  ({                                                                                               \
    int (*function)(uintptr_t, ...) = real_function(name);                                         \
    function &&function((uintptr_t)__VA_ARGS__) == 0;                                              \
  })
void runtime_verify(uint32_t version, const void *caller);
char *injection_hide(void);
void injection_restore(char *entry);

/* ---- adapters.c ---- */

/* Returns how many references the program has left. */
long adapters_count(void *adapter, int change);
void adapters_got(const void *handles, size_t room, const uint32_t *count);
/* None can go meanwhile. It does nothing if another thread is at work on them. */
void adapters_visit(void (*visit)(void *adapter));
/* True once, after the program has released its last. */
bool adapters_have_gone(void);

/* ---- binaries.c ---- */

/* Null if the driver refuses it. With an empty path, no binary is kept. */
void *binaries_build(void *context, const void *code, size_t size, const char *options,
                     const char *path);

/* ---- contexts.c ---- */

/* Returns how many references the program has left. */
long contexts_count(const void *context, int change);
void contexts_shared(const void *context, const void *native);
bool contexts_is_shared(const void *context);
bool contexts_is_native(const void *context);

/* ---- failure.c ---- */

void failure_ask_adapters(void);
void failure_ask_build_log(void *program, int devices_query, int log_query);

#define EXPLAIN_BUILD(program)                                                                     \
  if (outcome == UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE ||                                          \
      outcome == UR_RESULT_ERROR_PROGRAM_LINK_FAILURE)                                             \
  failure_ask_build_log(program, UR_PROGRAM_INFO_DEVICES, UR_PROGRAM_BUILD_INFO_LOG)

/* ---- redzone.c ---- */

void redzone_new_context(const void *output);
void redzone_context_goes(const void *context);
void redzone_adapter_goes(void);
size_t redzone_padded(const void *context, size_t size);
void redzone_allocated(const void *context, void *device, void *start, size_t size, bool is_padded);
void redzone_freeing(const void *start);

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

/* ---- quarantine.c ---- */

typedef int (*free_function)(void *context, void *address);

void quarantine_allocated(void *context, void *address, size_t size, bool is_host);
/* Says that it was made larger, to whole pages if it may be protected. */
void quarantine_padded(void *address, size_t room, bool has_pages, bool is_device);
/* Its memory may go unseen from now on: with the context, or through its native handle. */
void quarantine_unprotect(const void *context, bool is_going);
void quarantine_hide_padding(const void *address, size_t *size_answer);
/* True if the free is put off, and so must not be forwarded. */
bool quarantine_hold(free_function, void *context, void *address);
void quarantine_evict(const void *address);
/* Frees what is held for a context, or for all if null. True if there was anything. */
bool quarantine_drain(const void *context);

/* ---- poison.c ---- */

bool device_is_cpu(void *device);
void poison_usm(void *device, void *start, size_t size);
void poison_buffer(void *context, void *buffer, size_t size);

/* ---- settle.c ---- */

struct settling {
  bool is_begun, is_blocking;
  uint64_t patience; /* 0 if it is not to be waited for */
  void *own_event;   /* where the program wants none */
};

/* Whether USM in this context gets pages of its own. */
bool settle_wants_pages(void *context);
struct settling settle_begin(void *queue, bool is_blocking, size_t wait_count,
                             const void *wait_list);
void settle_end(const struct call *, struct settling *, bool has_succeeded, void *queue,
                size_t wait_count, const void *wait_list, void *event);

/* Those whose commands have ended. None may outlive the adapter. */
void settle_end_helpers(void);

/* It names the parameters of an allocation, and leaves a wrong alignment as it is. */
#define ASK_FOR_PAGES(context)                                                                     \
  ur_usm_desc_t aligned = {.stype = UR_STRUCTURE_TYPE_USM_DESC};                                   \
  has_pages = size && size + SMALLEST_PAGE > size && settle_wants_pages(context) &&                \
              (!pUSMDesc || readable(pUSMDesc, sizeof aligned));                                   \
  if (has_pages) {                                                                                 \
    aligned = pUSMDesc ? *pUSMDesc : aligned;                                                      \
    if (aligned.align < SMALLEST_PAGE && !(aligned.align & (aligned.align - 1)))                   \
      aligned.align = SMALLEST_PAGE;                                                               \
    pUSMDesc = &aligned, size = page_start(size + SMALLEST_PAGE - 1);                              \
  }

/* ---- twins.c ---- */

/* The enumerators that the deep profile needs. They are all 0 for a release that has no twins. */
extern const struct ur_numbers {
  uint32_t cpu, device_type, queue_context, queue_device, memory_size, subgroup_size,
      indirect_access, context_devices, device_platform, platform_name, event_status, binary_sizes,
      binaries;
} ur_numbers;
#define UR_NUMBERS                                                                                 \
  {UR_DEVICE_TYPE_CPU,                                                                             \
   UR_DEVICE_INFO_TYPE,                                                                            \
   UR_QUEUE_INFO_CONTEXT,                                                                          \
   UR_QUEUE_INFO_DEVICE,                                                                           \
   UR_MEM_INFO_SIZE,                                                                               \
   UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,                                                    \
   UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS,                                                        \
   UR_CONTEXT_INFO_DEVICES,                                                                        \
   UR_DEVICE_INFO_PLATFORM,                                                                        \
   UR_PLATFORM_INFO_NAME,                                                                          \
   UR_EVENT_INFO_COMMAND_EXECUTION_STATUS,                                                         \
   UR_PROGRAM_INFO_BINARY_SIZES,                                                                   \
   UR_PROGRAM_INFO_BINARIES}

enum argument_kind {
  UNKNOWN_ARGUMENT,
  VALUE_ARGUMENT,
  POINTER_ARGUMENT,
  MEMORY_ARGUMENT,
  LOCAL_ARGUMENT,
  SAMPLER_ARGUMENT,
};

struct twin_launch {
  const struct call *call;
  struct twin *twin; /* null if the program's own kernel is to run */
  void *kernel;
  struct launch *launch; /* the twin's last argument */
  uint32_t index;        /* of that */
};

bool twins_are_wanted(void);
void twins_new_kernel(const void *kernel, const char *name);
void twins_count(const void *kernel, int change);
/* Native code may set its arguments unseen, so it gets no twin. */
void twins_shared(const void *kernel);
void twins_set_argument(const void *kernel, size_t index, enum argument_kind, size_t size,
                        const void *value, bool is_set);
struct twin_launch twins_launch(const struct call *, void *queue, void *kernel, unsigned dimensions,
                                const size_t *sizes, const size_t *offsets);
void twins_launched(struct twin_launch *);
/* True if it was the twin that failed, and the program's own kernel is yet to be tried. */
bool twins_refused(struct twin_launch *);

/* For a launch that has its arguments in an array, which then gets one more. */
#define NOTE_ARGUMENTS(kernel, count, given)                                                       \
  bool has_arguments = twins_are_wanted() && readable(given, count * sizeof *given);               \
  for (size_t i = 0; has_arguments && i < count; i++)                                              \
  twins_set_argument(kernel, given[i].index,                                                       \
                     given[i].type == UR_EXP_KERNEL_ARG_TYPE_LOCAL     ? LOCAL_ARGUMENT            \
                     : given[i].type == UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ ? MEMORY_ARGUMENT           \
                                                                       : VALUE_ARGUMENT,           \
                     given[i].size, given[i].value.memObjTuple.hMem, false)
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
