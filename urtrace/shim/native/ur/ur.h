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

/* ---- contexts.c ---- */

/* Returns how many references the program has left. */
long contexts_count(const void *context, int change);
void contexts_shared(const void *context, const void *native);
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
void redzone_hide(const void *address, size_t *size_answer);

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
/* True if the free is put off, and so must not be forwarded. */
bool quarantine_hold(free_function, void *context, void *address);
void quarantine_evict(const void *address);
void quarantine_forget(const void *address);
/* Frees what is held for a context, or for all if null. True if there was anything. */
bool quarantine_drain(const void *context);
