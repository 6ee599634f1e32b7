/* What the shim keeps for the program's kernels, programs and command buffers between launches. */
#pragma once

#include "kernel.h"

/* ---- variants.c, build.c ---- */

/* An instrumented kernel's source lines, and what its launches have shown. It is never freed, since
   nothing tells when a launch with inline checks ends. Kernels with the same code share one. */
struct history {
  struct row row;
  _Atomic uint64_t item_work, least_work; /* of a work-item, and of the smallest sample */
  _Atomic bool has_overrun;
  size_t line_count;
  uint32_t line_ends[]; /* the lines follow, each already encoded for a record */
};

/* A kernel, as it is instrumented for one purpose. */
struct variant {
  void *kernel;       /* null if it has not been tried yet, or cannot be made */
  enum reason reason; /* why it cannot be made */
  bool is_tried;
  enum kernel_trait traits;
  void *device; /* that it was built for, if the program has other code for other devices */
  struct history *history;
  uint32_t parameters; /* the original's. One more follows them. */
  bool *is_global;     /* for each of those, whether it points to global memory */
  struct pointer_slot *slots;
  struct argument_bytes *deciding;
  size_t slot_count, deciding_count;
};

enum { CHECKED_SHAPES = 256 };

/* Those of one kernel's code. A program may make a new handle for that at each launch. */
struct variants {
  _Atomic long references; /* its handles, and its program's list */
  const struct api *api;
  struct variants *next;
  pthread_mutex_t lock; /* guards the rest, and the arguments of its handles */
  struct variant probed, bounded, on_gpu;
  uint64_t items, spent; /* that have been launched with probes, and the work that they have done */
  uint64_t checked_shapes[CHECKED_SHAPES]; /* bounds.c explains them */
  bool has_device_globals;                 /* its program does */
  char name[];
};

/* Null if there is no memory for them. */
struct variants *variants_hold(const struct api *, const void *program, const char *name);
void variants_drop(struct variants *);
/* It is left as one that has been tried. */
void variant_clear(const struct api *, struct variant *, enum reason);
/* Builds it for this launch, unless it is ready. False if there is none. */
bool variant_prepare(const struct launching *, struct variant *, enum purpose);

/* ---- kernels.c ---- */

/* One of the program's kernels. */
struct kernel {
  struct row row;
  const struct api *api;
  _Atomic long references;
  struct program *program;
  struct variants *variants;
  enum reason obstacle; /* why this handle's launches cannot be instrumented */
  bool has_declared_memory;
  size_t argument_count;
  struct argument *arguments;
  struct accessor *accessors; /* no_init.c keeps these */
};

struct kernel *kernels_find(const void *handle);

/* ---- samples.c, bounds.c ---- */

uint64_t items_of(const struct launching *);
/* Whether the launch is to have probes. If so, this sets the most work-items that may have them. */
bool samples_take(const struct launching *, uint64_t *quota);
void samples_begin_launch(struct launch *, enum kernel_trait, uint64_t quota);
/* The last argument for a launch with inline checks. It stays empty if an earlier launch has shown
   that this one keeps to its bounds. */
enum reason bounds_plan(struct launching *, struct bytes *last);

static inline uint64_t space_word(enum space_kind kind, int argument) {
  return kind | (uint64_t)(argument + 1) << SPACE_ARGUMENT_SHIFT;
}

/* ---- programs.c, variables.c ---- */

struct program {
  struct row row;
  const struct api *api;
  _Atomic long holders; /* kernels and launches */
  LIST_ENTRY(program) link;
  _Atomic bool is_retained;
  _Atomic enum decision { UNDECIDED, VARIABLES_MOVE, VARIABLES_STAY } decision;
};

/* Only the first decision counts. */
static inline void program_decide(struct program *program, enum decision decision) {
  atomic_compare_exchange_strong(&program->decision, &(enum decision){UNDECIDED}, decision);
}

struct program *programs_hold(const struct api *, const void *handle);
void programs_drop(struct program *);
void programs_retain(struct program *);
void variables_forget(const struct program *);
/* Null if the driver does not tell where it is, and it cannot be moved. */
void *variables_locate(struct program *, void *device, struct reply,
                       const struct program_variable *, bool *is_moved);
/* The variable that holds this address, if any does. */
struct bytes variables_find(uintptr_t address);

/* ---- graphs.c, updates.c ---- */

/* A launch in a command buffer. */
struct recorded {
  struct launch *pattern;
  const struct api *api;
  void *original;      /* the program's own kernel */
  const void *command; /* the handle by which the program can update it, or null */
  struct recorded *next;
};

/* A command buffer's launches. They may still run after it is released. */
struct recording {
  _Atomic long holders; /* the command buffer, and each run of a launch that is yet to end */
  long count;
  struct recorded *first;
};

void updates_expect(struct recorded *);
void updates_forget(const struct recorded *);
/* Sets the context and the device of a launch that is recorded. */
void graphs_find_device(struct launching *);
/* The run that a group of this many work-items belongs to. */
struct launch *graphs_run_of(struct launch *pattern, uint64_t items);
void recording_drop(struct recording *);
