/* The hooks that serve any API. urtrace/shim/hooks.py generates the calls of them. */
#pragma once

#include "protect/protect.h"

enum { COMPLETE, RUNNING, SUBMITTED, QUEUED }; /* the statuses of an event, in each API */

#define HANDLE_AT(output) (readable(output, sizeof(void *)) ? (void *)*(output) : NULL)
#define STRUCT_AT(pointer)                                                                         \
  (readable(pointer, sizeof *pointer) ? *pointer : (__typeof__(*pointer)){0})
#define FIRST_ROW(base, origin, width, height, row, slice)                                         \
  ((const char *)(base) + (origin).x + (origin).y * ((row) ?: (width)) +                           \
   (origin).z * ((slice) ?: ((row) ?: (width)) * (height)))

/* ---- block.c, callback.c, code.c, digest.c ---- */

enum { MAX_CODE = 128 << 20 }; /* of one program. A larger one is not read. */

void block_check(const struct call *, const void *start, size_t size);
void *callback_wrap(void *function, const void *event, int status);
void code_record(const void *program, const void *code, size_t size);
/* SYCL passes specialization constants in a buffer, to code that was built ahead of time. */
void code_record_constants(const void *buffer, const void *bytes, size_t size);
void code_name_kernel(const void *kernel, const char *name);
void digest_source(const struct call *, const void *source, size_t size);

/* ---- deep/unwritten.c ---- */

/* Tells the checker if a copy's source is in an allocation that is all poison. */
void unwritten_copying(const void *source);

/* ---- host.c ---- */

void host_watch(const struct call *, const void *source, size_t size);
void host_watch_frame(const struct call *, const void *address);
void host_look(void);
/* Only at whether their functions have returned. */
void host_look_at_frames(void);

/* ---- pending.c ---- */

void pending_new_queue(const void *queue, bool in_order);
void pending_submitted(const struct call *, const void *queue, bool blocking, size_t wait_count,
                       const void *wait_list, const void *event);
void pending_waited(size_t count, const void *events);
void pending_finished(const struct call *, const void *queue);
bool pending_has_queue(const void *queue);
