/* The hooks that make calls of their own, in whichever API the program has called. */
#pragma once

#include "hooks/hooks.h"

/* ---- What each API gives them: ur/api.c and opencl/api.c ---- */

enum noun { CONTEXT, QUEUE, EVENT, PROGRAM_OBJECT, KERNEL };

enum query {
  DEVICE_TYPE,
  DEVICE_PLATFORM,
  PLATFORM_NAME,
  CONTEXT_DEVICES,
  QUEUE_CONTEXT,
  QUEUE_DEVICE,
  EVENT_STATUS,
  MEMORY_SIZE,
  PROGRAM_DEVICES,
  PROGRAM_BINARY_SIZES,
  PROGRAM_BINARIES,
  KERNEL_NAME,
  QUERIES,
};

enum argument_kind {
  UNKNOWN_ARGUMENT,
  VALUE_ARGUMENT,
  POINTER_ARGUMENT,
  MEMORY_ARGUMENT,
  LOCAL_ARGUMENT,
  SAMPLER_ARGUMENT,
  UNTYPED_ARGUMENT, /* bytes, which only the kernel's signature gives a meaning */
};

struct argument {
  enum argument_kind kind;
  size_t size;
  void *value;  /* its bytes, or else the pointer or handle itself */
  void *setter; /* the function that has set it on the kernel. Null if a launch passes it. */
};

/* Each function is true, or not null, if it has succeeded. */
struct api {
  const char *retain[KERNEL + 1], *release[KERNEL + 1]; /* the names of those functions */
  const char *query_functions[QUERIES], *build_log, *wait, *finish;
  const char *flush; /* null if commands start without one */
  const struct numbers *numbers;
  uint64_t default_device; /* a bit that a device's type may have as well */
  void *(*new_queue)(void *context, void *device);
  bool (*copy)(void *queue, void *to, const void *from, size_t size);
  bool (*fill)(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size);
  void *(*from_code)(void *context, const void *code, size_t size);
  void *(*from_binary)(void *context, void *device, const void *binary, size_t size);
  bool (*build)(void *context, void *program, const char *options);
  void *(*new_kernel)(void *program, const char *name);
  size_t (*subgroup_size)(void *kernel, void *device, unsigned dimensions, const size_t *group);
  bool (*set_argument)(void *kernel, size_t index, struct argument);
  bool (*set_launch)(void *kernel, size_t index, const void *launch); /* a twin's last argument */
  bool (*has_no_unseen_commands)(void);
};

/* Enumerators. `cpu` is 0 for a release that is too old for the deep profile. */
struct numbers {
  uint32_t cpu, build_log, queries[QUERIES];
};

/* ---- api.c ---- */

/* The driver's or the adapter's own. Null if it has none. */
void *real_function(const char *name);
/* Calls one that takes only a handle, unless that is null. True if it succeeded. */
bool real_call(const char *name, void *handle);
/* Calls one whose parameters are all integers or pointers, on a stack that has room for it. */
enum { MAX_REAL_ARGUMENTS = 9 };
uintptr_t real_invoke(void *function, const uintptr_t arguments[static MAX_REAL_ARGUMENTS]);
#define AS_WORDS(a, b, c, d, e, f, g, h, i, ...)                                                   \
  (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f),  \
      (uintptr_t)(g), (uintptr_t)(h), (uintptr_t)(i)
#define REAL_INVOKE(function, ...)                                                                 \
  real_invoke(function, (const uintptr_t[]){AS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0)})
/* The same, by its name. True if it succeeded. */
#define REAL_CALL(name, ...)                                                                       \
  ({                                                                                               \
    void *callee = real_function(name);                                                            \
    callee && (int)REAL_INVOKE(callee, __VA_ARGS__) == 0;                                          \
  })
/* For an answer of just this size. */
bool api_ask(const struct api *, enum query, void *handle, void *answer, size_t size);
/* Returns the size of the answer, or 0 if there is none that fits. */
size_t api_ask_list(const struct api *, enum query, void *handle, void *answer, size_t room);
void *api_first_device(const struct api *, void *context);
bool api_is_cpu(const struct api *, void *device);

/* ---- binaries.c ---- */

/* Null if the driver refuses it. With an empty path, no binary is kept. */
void *binaries_build(const struct api *, void *context, const void *code, size_t size,
                     const char *options, const char *path);

/* ---- contexts.c ---- */

/* Returns how many references the program has left. */
long contexts_count(const void *context, int change);
void contexts_shared(const void *context, const void *native);
bool contexts_is_shared(const void *context);
bool contexts_is_native(const void *context);

/* ---- failure.c ---- */

/* With no adapter, the text is a build log. */
void failure_explain(const void *adapter, int32_t code, const char *text);
void failure_ask_build_log(const struct api *, void *program);

/* ---- redzone.c ---- */

bool redzone_is_on(void);
void redzone_new_context(const struct api *, void *context);
void redzone_context_goes(const void *context);
void redzone_api_goes(const struct api *);
size_t redzone_padded(const void *context, size_t size);
/* A null device stands for the context's first. */
void redzone_allocated(const void *context, bool is_host, void *device, void *start, size_t size,
                       bool is_padded);
void redzone_freeing(const void *start);

/* ---- quarantine.c ---- */

typedef int (*free_function)(void *context, void *address);

void quarantine_allocated(const struct api *, void *context, void *address, size_t size,
                          bool is_host);
/* Says that it was made larger, to whole pages if it may be protected. */
void quarantine_padded(void *address, size_t room, bool has_pages, bool is_device);
/* Says that the driver's block begins before it, so that it begins on a page. */
void quarantine_shifted(void *address, void *base);
/* The pointer by which the driver knows the allocation that starts here. */
void *quarantine_base(void *address);
/* Memory that the host may touch only through a mapping gains or loses one. */
void quarantine_count_mapping(const void *address, int change);
/* A buffer takes this memory for its own, and the host may then use it through that buffer. */
void quarantine_lend(const void *address);
/* Its memory may go unseen from now on: with the context, or through its native handle. */
void quarantine_unprotect(const void *context, bool is_going);
void quarantine_hide_padding(const void *address, size_t *size_answer);
/* True if the free is put off, and so must not be forwarded. */
bool quarantine_hold(free_function, void *context, void *address);
void quarantine_evict(const void *address);
/* Frees what is held for a context, or for all if null. True if there was anything. */
bool quarantine_drain(const void *context);

/* ---- poison.c ---- */

/* A null device stands for the context's first. */
void poison_usm(const struct api *, void *context, void *device, void *start, size_t size);
void poison_buffer(const struct api *, void *context, void *buffer, size_t size);

/* ---- settle.c ---- */

struct settling {
  const struct api *api;
  bool is_begun, is_blocking;
  uint64_t patience; /* 0 if it is not to be waited for */
  void *own_event;   /* where the program wants none */
};

/* Whether USM in this context gets pages of its own. */
bool settle_wants_pages(const struct api *, void *context);
struct settling settle_begin(const struct api *, void *queue, bool is_blocking, size_t wait_count,
                             const void *wait_list);
void settle_end(const struct call *, struct settling *, bool has_succeeded, void *queue,
                size_t wait_count, const void *wait_list, void *event);
/* Waits for a command that has been flushed. False if it has run out of patience. */
bool settle_await(const struct api *, const struct call *, void *event, uint64_t nanoseconds);
/* Those whose commands have ended. None may outlive the adapter. */
void settle_end_helpers(void);

/* ---- twins.c ---- */

struct work {
  unsigned dimensions;
  const size_t *sizes, *offsets, *group;
};

struct twin_launch {
  const struct call *call;
  struct twin *twin; /* null if the program's own kernel is to run */
  void *kernel;
  struct launch *launch; /* the twin's last argument */
  uint32_t index;        /* of that */
};

bool twins_are_wanted(void);
void twins_new_kernel(const struct api *, const void *kernel, const char *name);
void twins_clone(const void *kernel, const void *original);
void twins_count(const void *kernel, int change);
/* Native code may set its arguments unseen, so it gets no twin. */
void twins_shared(const void *kernel);
/* Likewise for every kernel, from now on. */
void twins_stop(void);
void twins_set_argument(const void *kernel, size_t index, struct argument);
struct twin_launch twins_launch(const struct call *, void *queue, void *kernel, struct work);
void twins_launched(struct twin_launch *);
/* True if it was the twin that failed, and the program's own kernel is yet to be tried. */
bool twins_refused(struct twin_launch *);
