/* Tracking: what the shim must know for itself, because it cannot wait for the checker. There is
   one table each of contexts, allocations and pending commands. The wrappers call what is here
   under every profile, and the checks of loads and stores subscribe to its events. */
#pragma once

#include "api.h"
#include "base/table.h"

/* The wrappers read the program's arguments with these, which give 0 for a bad pointer. */
#define READ(pointer, value) (readable(pointer, sizeof *(pointer)) ? (value) : 0)
#define readable_list(first, count) (!(count) || readable(first, (count) * sizeof *(first)))
#define HANDLE_AT(output) (readable(output, sizeof(void *)) ? (void *)*(output) : NULL)
#define STRUCT_AT(pointer)                                                                         \
  (readable(pointer, sizeof *pointer) ? *pointer : (__typeof__(*pointer)){0})
#define FIRST_ROW(base, origin, width, height, row, slice)                                         \
  ((const char *)(base) + (origin).x + (origin).y * ((row) ?: (width)) +                           \
   (origin).z * ((slice) ?: ((row) ?: (width)) * (height)))

/* ---- budget.c ---- */

/* For what costs little: commands that the shim waits for, and allocations that it prepares. */
enum { FIRST_SAMPLES = 16, SAMPLE_SPACING = 2 };
enum { COSTLY_SPACING = 8 };

/* 0 if this call is not to be sampled, or else its number among the calls from its place for this
   subject. The first calls are sampled, and then each that is `spacing` times as late as the last.
   The deep profile checks them all. */
uint64_t budget_take(const struct call *, const char *subject, uint64_t at_first, uint64_t spacing);
/* This call's sample was not worth its cost, so the next ones from its place are to be rare. */
void budget_note_costly(const struct call *);
static inline bool budget_allows(const struct call *call) {
  return settings.deep && budget_take(call, "", FIRST_SAMPLES, SAMPLE_SPACING);
}

/* ---- contexts.c. The shim may use a context only while the program holds it. ---- */

struct context {
  struct row row;
  long references; /* 0 if the program does not hold it */
  bool is_created; /* by a call that the shim has seen, and not only imported */
  bool is_shared;  /* with native code */
  bool is_native;  /* the handle is the native object, whose count native code changes unseen */
};

EVENT(void, context_shared, (const void *context));
struct context contexts_find(const void *handle);
void contexts_add(const void *handle, bool is_created);
void contexts_retain(const void *handle);
/* True if that was the program's last reference. */
bool contexts_release(const void *handle);
void contexts_share(const void *handle, const void *native);

/* ---- commands.c ---- */

/* What is pending on one handle: an event's command, or a queue's commands. Commands are numbered
   from 1 as they are submitted. */
struct pending {
  struct row row;
  const void *queue; /* of an event's command, if that is known. A queue has itself here. */
  uint64_t running;  /* the latest command that may still be running, or 0 */
  LIST_ENTRY(pending) link;
  bool is_in_order;
  /* For the checks of the host's accesses: the latest command that the program does not know to be
     complete, or 0, and whether the shim has waited for it. */
  uint64_t unconfirmed;
  bool is_synchronized;
};

struct submission {
  const struct api *api;
  void *queue;
  bool is_blocking;
  size_t wait_count;
  const void *wait_list;
  uint64_t commands_before;
};

uint64_t commands_so_far(void);
void commands_new_queue(const void *queue, bool is_in_order);
/* `event` is the call's output, and may be null. A marker with no wait list waits for its queue. */
void commands_submitted(const struct submission *, const void *event, bool is_marker);
/* For work that native code has submitted. Either may be null. */
void commands_add_unseen(const void *queue, const void *event);
void commands_waited(size_t count, const void *events);
void commands_finished(const void *queue, uint64_t commands_before);
/* The program has polled an event, or a queue if the event is null. */
void commands_polled(bool is_over, const void *event, const void *queue, uint64_t commands_before);
bool commands_run_on(const void *queue);
/* Whether every command with a higher number than this is known to be complete. */
bool commands_none_since(uint64_t commands);

void commands_set_unconfirmed(const void *handle, bool is_synchronized);
void commands_confirm(const void *handle);
/* It is all zeros if the handle has no unconfirmed command. */
struct pending commands_unconfirmed(const void *handle);
bool commands_any_synchronized(void);

/* ---- allocations.c ---- */

/* The real function that frees an allocation. `call` is generated, and calls it with its type. */
struct free_function {
  void (*call)(void *real, void *context, void *address);
  void *real;
};

/* USM, SVM or a virtual range, live or quarantined. */
struct allocation {
  const void *mark; /* an address in the shim, so the search for leaks skips this struct */
  char *start;
  size_t size, room; /* the second includes any padding */
  void *base;        /* the driver's pointer for it */
  const struct api *api;
  void *context, *device; /* the device may be null */
  uint64_t commands_before;
  bool is_host, has_red_zone;
  bool is_sampled; /* it is poisoned and protected, as far as those checks are on */
  bool is_quarantined, keeps_context;
  bool is_virtual, is_pooled; /* the second is device memory that a command has allocated */
  uint64_t enqueued, freed;   /* when commands were enqueued to allocate and to free it, or 0 */
  struct free_function free;
  void *pieces; /* a tree of `struct piece` */
  LIST_ENTRY(allocation) link;
  TAILQ_ENTRY(allocation) in_quarantine;
  /* What the checks of loads and stores keep for it. host/usm.c and kernel/probes.h explain it. */
  struct {
    uint8_t owner;
    bool needs_map;
    long mappings;
  } host;
  struct {
    unsigned poison_unit;
    bool was_copied;
  } kernel;
};

/* Use these under ALLOCATIONS_LOCK, which is also held for the event. */
extern LIST_HEAD(allocation_list, allocation) allocations; /* the newest is first */
EVENT(void, allocation_removed, (struct allocation *));
struct allocation *allocation_at(const void *address);
struct allocation *allocation_starting_at(const void *address);
void allocations_remove(struct allocation *);
void allocations_in_order(void (*visit)(const struct allocation *));
/* It grows whenever an allocation or a piece comes or goes. */
extern _Atomic uint64_t allocations_changes;

/* These take that lock. */
EVENT(void, memory_added, (void)); /* an allocation or a piece. The lock is free again. */
void allocations_add(struct allocation);
/* A copy of the allocation that holds this address. Its start is null if there is none. */
struct allocation allocations_find(const void *address);
/* This alone also finds those with an enqueued free, which earlier commands may still use. */
struct allocation allocations_find_any(const void *address);
/* Whether it is in device or shared memory, which the shim should leave alone. */
bool allocations_is_device(const void *address);
/* The kind of allocation at this address, if that can be told at once. It takes no lock. */
enum hint { NO_HINT, HINT_HOST, HINT_DEVICE };
enum hint allocations_hint(const void *address);

/* ---- pieces.c ---- */

struct piece {
  const void *mark; /* as in an allocation */
  uintptr_t start;
  size_t size;
  bool is_freed;
};

static inline bool checks_bounds_on_gpus(void) {
  return log_is_checked() && settings.deep & DEEP_CHECK_BOUNDS && !settings.sample;
}

void pieces_add(const void *start, size_t size);
void pieces_free(const void *start);

/* ---- quarantine.c ---- */

/* This is announced under ALLOCATIONS_LOCK. */
EVENT(void, allocation_quarantined, (struct allocation *));
/* Whether native code may have commands running that a free in this API would wait for. */
EVENT(bool, native_commands_may_run, (const struct api *));
/* True if the block is quarantined now, and so must not be freed. */
bool quarantine_add(struct free_function, void *context, void *address);
/* Really frees the block that holds this address, if it is quarantined. */
void quarantine_evict(const void *address);
/* Really frees all the blocks of a context, or of all if that is null. True if there were any. */
bool quarantine_flush(const void *context);
void quarantine_flush_if(bool is_needed);
/* Makes the wrapper retry a call that has lacked memory, if a flush frees some. */
void quarantine_retry(struct call *, bool lacks_memory);

/* ---- red_zones.c ---- */

/* How many bytes to add to a new allocation. */
size_t red_zone_size(const void *context, size_t size);
void red_zone_fill(const void *start, bool is_padded);
void red_zone_check(const void *start);
/* Checks all red zones of this API and this context. Null matches any. */
void red_zones_check(const struct api *, const void *context);

/* ---- memory.c: what happens around an allocation, a free, and a context's release ---- */

struct allocating {
  struct allocation wanted; /* `room` is the size that the driver is asked for */
  bool needs_map;           /* the host may touch it only through a mapping, or never */
  bool lacks_alignment;     /* the driver cannot align it to a page, so it gets an extra page */
  bool is_untouchable;      /* an earlier command may still use its bytes, or they are read-only */
  bool has_red_zone, has_pages;
};

/* Whether kernels' probes look memory up. */
static inline bool memory_is_probed(void) {
  return log_is_checked() && settings.deep & DEEP_CHECK_IN_KERNELS;
}

/* Whether allocations in this context are to have whole pages to themselves. */
EVENT(bool, context_wants_pages, (const struct api *, void *context));
/* A subscriber to the first may write the memory. One to the second may protect it. */
EVENT(void, memory_is_new, (const struct allocating *));
EVENT(void, memory_handed_over, (const struct allocating *));
EVENT(void, free_begins, (const void *address));
EVENT(void, context_ends, (const void *context));

void memory_allocating(const struct call *, struct allocating *);
uint32_t memory_alignment(const struct allocating *, uint32_t given);
/* Makes the wrapper retry a failed allocation with no padding. */
void memory_retry(struct call *, struct allocating *);
void memory_allocated(struct allocating *, void **output);
/* Returns the pointer to give the driver. If the block is quarantined, the call is skipped. */
void *memory_freeing(struct call *, struct free_function, void *context, void *address);
/* Likewise, for an enqueued free, which cannot be quarantined. */
void *memory_freeing_now(void *address);
/* For pitched, virtual and stream-ordered memory, which the shim neither pads nor protects. `queue`
   is null unless a command allocates it. */
void memory_allocated_as_is(const struct call *, struct allocation, void *queue);
/* Drops the allocation that starts here from the table. Returns the driver's pointer for it. */
void *memory_forget(void *address);
void memory_describing(const void *address, bool asks_device);
void memory_hide_padding(bool asks_size, const void *address, size_t *answer);
void memory_release_context(const struct api *, const void *context);

/* ---- virtual.c ---- */

enum virtual_access { VIRTUAL_NO_ACCESS, VIRTUAL_READ_ONLY, VIRTUAL_READ_WRITE };

/* Physical memory has been made for this process alone, or else is no longer to be tracked. */
void virtual_note_physical(const void *physical, bool is_new);
void virtual_map(const void *start, size_t size, enum virtual_access, const void *physical,
                 size_t offset);
/* To a kernel, bytes that are unmapped are like those with no access. */
void virtual_set_access(const void *start, size_t size, enum virtual_access);
bool virtual_allows(uintptr_t address, size_t size, bool writes);

/* ---- await.c ---- */

/* Whether any kernel has got further since this was last asked. */
EVENT(bool, kernels_made_progress, (void));
/* The timeout for a wait at this call stack. It halves each time that it has run out there. */
uint64_t patience_at(uint32_t stack, uint64_t at_first);
void patience_ran_out(uint32_t stack);
/* From now on, a command may be waiting for the program, as it does for a user event. */
void await_expect_blocked(void);
bool commands_may_be_blocked(void);
/* Sleeps for a fraction of this time, which is how long the wait has lasted so far. */
void nap_after(uint64_t nanoseconds);
bool event_is_over(const struct api *, void *event);
/* Waits for a command that has been flushed. False if that times out. */
bool await_event(const struct api *, const struct call *, void *event, uint64_t nanoseconds);
/* Joins the waiting threads whose commands are complete. None may outlive the adapter. */
void await_join_waiters(bool may_block);

/* ---- copies.c, heap_overruns.c, digest.c ---- */

/* These watch host memory that a pending copy uses. The first notices any change. The second only
   notices if the memory is a local variable of a function that returns. */
void copies_watch(const struct call *, bool is_pending, const void *source, size_t size);
void copies_watch_frame(const struct call *, bool is_pending, const void *address);
void copies_check(void);
void copies_check_frames(void);
void heap_overrun_check(const struct call *, const void *start, size_t size);
void digest_source(const struct call *, const void *source, size_t size);

/* ---- callbacks.c, code.c, failure.c, origins.c ---- */

enum { MAX_CODE = 128 << 20 }; /* of one program. A larger one is not read. */

/* A callback is about to tell the program that a command has ended. */
EVENT(void, completion_reported, (void));
void *callback_wrap(void *function, const void *event, int status);
void code_record(const void *program, const void *code, size_t size);
/* SYCL passes specialization constants in a buffer, to code that was built ahead of time. */
void code_record_constants(bool is_copy, const void *buffer, const void *bytes, size_t size);
void code_name_kernel(const void *kernel, const char *name);
/* A program has been made of a binary for each device. `driver` is its library, or is empty. */
void origins_load(const void *program, const char *driver, size_t count, const void *devices,
                  const uint8_t *const *binaries, const size_t *sizes);
/* The PTX of the kernel that this thread is about to ask for. True if the checker replies. */
bool origins_show_ptx(const char *topic, const void *ptx, size_t size);
/* A query of a program has succeeded. Its answer has `room` bytes. */
void origins_save(const struct api *, bool asks_for_binaries, void *program,
                  const uint8_t *const *binaries, size_t room);
/* With no adapter, the text is a build log. */
void failure_explain(const void *adapter, int32_t code, const char *text);
/* `leftover` is what a link's output held before the call, and so is no program of that link. */
void failure_log_build(const struct api *, bool has_log, void *program, void *leftover);

/* ---- played.c ---- */

/* Null until a device is played: as a GPU, or only with another size of sub-group. */
extern const struct played_device *played;

static inline bool plays_gpu(void) { return settings.gpu && *settings.gpu; }
static inline const void *played_at(struct reply_part part) {
  return (const char *)played + part.offset;
}
/* Adds an entry to the environment. Unlike setenv, it frees nothing that another thread may read.
 */
void put_variable(char *entry);
/* Sends a `play_request`, and sets `played`. If the device cannot be played, it ends the program.
 */
void played_learn(const struct record *);
