/* What the `shim` entries of the overlay may call. */
#pragma once

#include "shim.h"

/* These numbers are the same in every release. */
enum { COMPLETE = 0, QUEUED = 3, OPENCL_BACKEND = 2 };

/* ---- callback.c, code.c ---- */

void *callback_wrap(void *function, const void *event, int status);
void code_record(const void *program, const void *code, size_t size);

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
#define HANDLE_AT(output) ((output) && readable(output, sizeof(void *)) ? (void *)*(output) : NULL)

/* ---- redzone.c ---- */

void redzone_new_context(const void *output);
void redzone_context_goes(const void *context);
void redzone_adapter_goes(void);
size_t redzone_padded(const void *context, size_t size);
void redzone_allocated(const void *context, void *device, void *start, size_t size, bool is_padded);
void redzone_freeing(const void *start);
void redzone_hide(const void *address, size_t *size_answer);

#define PAD_ALLOCATION                                                                             \
  size_t asked = size;                                                                             \
  size = redzone_padded(hContext, size)
#define MAKE_ROOM (quarantine_drain(NULL) | (size != asked && (size = asked)))
#define ALLOCATED(device)                                                                          \
  quarantine_allocated(hContext, HANDLE_AT(ppMem), asked, !(device));                              \
  redzone_allocated(hContext, device, HANDLE_AT(ppMem), asked, size != asked)

/* ---- host.c ---- */

void host_watch(const struct call *, const void *source, size_t size);
void host_watch_frame(const struct call *, const void *address);
void host_look(void);

/* ---- downstream.c ---- */

char *injection_hide(void);
void injection_restore(char *entry);

/* ---- pending.c ---- */

void pending_new_queue(const void *queue, bool in_order);
void pending_submitted(const struct call *, const void *queue, bool blocking, size_t wait_count,
                       const void *wait_list, const void *event);
void pending_waited(size_t count, const void *events);
void pending_finished(const struct call *, const void *queue);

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

#define IS_IN_ORDER(properties)                                                                    \
  (!(properties) || (readable(properties, sizeof *(properties)) &&                                 \
                     !((properties)->flags & UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE)))
#define IS_FREE_MEMORY_QUERY(name) ((name) == UR_DEVICE_INFO_GLOBAL_MEM_FREE)
#define SAYS_COMPLETE(name, answer)                                                                \
  ((name) == UR_EVENT_INFO_COMMAND_EXECUTION_STATUS && readable(answer, sizeof(uint32_t)) &&       \
   *(const uint32_t *)(answer) == UR_EVENT_STATUS_COMPLETE)
#define SAYS_EMPTY(name, answer)                                                                   \
  ((name) == UR_QUEUE_INFO_EMPTY && readable(answer, 1) && *(const char *)(answer))
#define FIRST_ROW(base, origin, region, row, slice)                                                \
  ((const char *)(base) + (origin).x + (origin).y * ((row) ?: (region).width) +                    \
   (origin).z * ((slice) ?: ((row) ?: (region).width) * (region).height))
