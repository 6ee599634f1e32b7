/* The checks inside kernels, as the wrappers see them. All do nothing unless those checks are on.
   instrument.c and probes.h say how they work. */
#pragma once

#include "images.h"
#include "track/track.h"

/* The bits of `enum deep_check` for the checks inside kernels that are on. */
static inline unsigned kernel_checks(void) {
  return log_is_checked() ? settings.deep & DEEP_CHECK_IN_KERNELS : 0;
}

/* A discard is poisoned where the program will see it, which only the deep profile may do. */
static inline bool poisons_discards(void) {
  return kernel_checks() & DEEP_CHECK_UNWRITTEN && !settings.sample;
}

/* ---- variants.c ---- */

/* The program is new, built again or released, so its instrumented kernels may be out of date. What
   is known of its variables is kept, unless it `is_new`. */
void variants_forget(const void *program, bool is_new);
/* The host may write some of the program's variables, which PTX does not tell from constants. */
void variants_note_device_globals(const void *program);

/* ---- mailboxes.c ---- */

/* Logs the faults that kernels on a GPU have reported so far. */
void mailboxes_collect_if(bool may_have_learnt);

/* ---- kernels.c ---- */

void kernels_add(const struct api *, const void *kernel, const char *name);
void kernels_clone(const void *kernel, const void *original);
void kernels_count(const void *kernel, int change);
/* Native code gets the kernel and may set its arguments, so it is no longer instrumented. */
void kernels_share(const void *kernel);
/* Memory is declared to it, which its instrumented copy could not reach on a GPU. */
void kernels_declare(bool is_memory, const void *kernel);
void kernels_set_argument(const void *kernel, size_t index, struct argument);

/* ---- instrument.c ---- */

/* One kernel that a call launches: the program's own, or an instrumented one. */
struct run {
  void *kernel;
  struct bytes last;     /* an instrumented kernel's last argument */
  uint32_t index;        /* of that argument */
  struct launch *launch; /* if it has probes */
};

/* A call that launches a kernel. The wrapper gives the fields up to `group`. */
struct launching {
  const struct call *call;
  const struct api *api;
  void *queue, *graph, *original; /* with a graph, the launch is only recorded there */
  bool has_unseen_updates; /* the program may change it later, in a way that the shim cannot read */
  unsigned dimensions;
  const size_t *sizes, *offsets, *group;
  void *context, *device;
  struct mailbox *mailbox; /* if the device is a GPU */
  struct kernel *kernel;   /* while it is locked */
  struct run dry_runs[2], final;
  unsigned dry_count, dry_begun;
  struct run run;           /* the one that the wrapper is to launch now */
  void *event, *next_event; /* of the last dry run, which the next run waits for */
  bool is_probed, is_whole; /* the second: the probes see every work-item */
  uint64_t launch_word;
  void *limits, *arguments; /* the second is for an API that passes them all with the launch */
};

/* No kernel is instrumented from now on, since the program may set any arguments unseen. */
void instrument_stop(void);
void instrument_launch(struct launching *);
/* Sets `run` to the next dry run. If there is none, it returns false, and sets the final run. */
bool instrument_next_run(struct launching *);
void instrument_ran_dry(struct launching *, int result);
/* A run waits for the last dry run, which has waited for the program's own list. */
static inline uint32_t instrument_wait_count(const struct launching *given, uint32_t count) {
  return given->event ? 1 : count;
}
static inline const void *instrument_wait_list(const struct launching *given, const void *list) {
  return given->event ? &given->event : list;
}
/* If the driver has refused the instrumented kernel, the call is retried with the program's. */
void instrument_retry(struct call *, struct launching *);
void instrument_end(struct launching *);

/* ---- programs.c ---- */

void programs_releasing(const struct api *, const void *program);
/* Gives up those that only the shim still holds. One that is built again gets new variables. */
void programs_release_unused(const void *rebuilt);

/* ---- graphs.c ---- */

/* It runs on the queue's device, or else on the given one. */
void graphs_add(const struct api *, const void *graph, void *queue, void *context, void *device);
void graphs_count(const void *graph, int change);
void graphs_record(const struct launching *, const void *command);
/* Whether it has an instrumented launch that the program can update. */
bool graphs_expect_updates(const void *graph);
/* Its recorded launches are kept until each has run this much more often. */
void graphs_expect_runs(const void *graph, long runs);
#define RUNS_UNSEEN (1L << 32)

/* ---- updates.c ---- */

/* An update of one recorded launch. It is all zeros if that is not instrumented. */
struct update {
  struct recorded *recorded;
  struct launch *pattern; /* the new value of the instrumented kernel's last argument */
  uint32_t index;         /* of that argument */
};

/* The kernel that the program has recorded, or null if its launch is not instrumented. */
void *updates_own_kernel(const void *command);
struct update update_begin(const void *command, const size_t *sizes, const size_t *offsets);
void update_argument(const struct update *, size_t index, struct argument);
/* A call that updates launches, with the longer arguments that the shim passes in its place. */
struct updating {
  size_t count;
  struct update *updates;
  void *longer;
};

/* Returns the room for those arguments, which the end of the call frees. */
void *updating_begin(struct updating *, size_t count, size_t room);
void updating_end(struct updating *, bool has_succeeded);

/* ---- poison.c ---- */

void poison_buffer(const struct call *, const struct api *, bool has_contents, void *context,
                   void *buffer, size_t size);
/* Tells the checker if a copy's source is in an allocation that is still all poison. */
void poison_check_source(const void *source);
