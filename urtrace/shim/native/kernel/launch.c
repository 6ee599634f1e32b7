/* A checked launch, from its call until its last work-item has left. */
#include "probes.h"

static _Atomic uint64_t launches;

static size_t size_with(size_t argument_count) {
  return sizeof(struct launch) + argument_count * sizeof(struct space);
}

static struct launch *begin(struct launch *launch) {
  struct program *program = launch->program;
  launch->serial = ++launches, launch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  launch->lines->references++;
  if (program)
    programs_hold(program->api, program->row.handle);
  return launch;
}

struct launch *launch_new(const struct launching *given) {
  const struct kernel *kernel = given->kernel;
  unsigned dimensions = given->dimensions;
  const size_t *sizes = given->sizes, *offsets = given->offsets;
  struct launch *launch = calloc(1, size_with(kernel->parameters));
  if (!launch)
    return NULL;
  *launch = (struct launch){.entered = given->call->started,
                            .thread = given->call->thread,
                            .checks = kernel_checks(),
                            .dimensions = dimensions,
                            .items = 1,
                            .lines = kernel->lines,
                            .program = kernel->program,
                            .argument_count = kernel->parameters};
  for (unsigned axis = 0; axis < 3; axis++) {
    launch->items *= launch->sizes[axis] = axis < dimensions ? sizes[axis] : 1;
    launch->offsets[axis] = axis < dimensions && offsets ? offsets[axis] : 0;
  }
  return begin(launch);
}

struct launch *launch_copy(const struct launch *pattern) {
  size_t size = size_with(pattern->argument_count);
  struct launch *launch = memcpy(allocate_or_exit(1, size), pattern, size);
  launch->is_pattern = false;
  return begin(launch);
}

void launch_free(struct launch *launch) {
  spaces_end_launch(launch);
  lines_release(launch->lines);
  programs_drop(launch->program);
  free(launch->releases);
  free(launch);
}

void launch_log_unchecked(const struct call *call, enum reason reason) {
  log_skipped(UNCHECKED_LAUNCHES_NOT_REWRITTEN);
  LOG(touched, .thread = call->thread, .entered = call->started, .reason = reason);
}

void launch_end(struct launch *launch) {
  if (atomic_exchange(&launch->is_over, true))
    return;
  if (launch->checks & DEEP_CHECK_RACES && launch->finished == launch->items)
    shadow_log(launch);
  else
    LOG(touched, .thread = launch->thread, .entered = launch->entered);
}
