/* A checked launch, from its call until its last work-item has left. */
#include "probes.h"

struct launch *launch_new(const struct launching *given, struct lines *lines,
                          size_t argument_count) {
  static _Atomic uint64_t launches;
  unsigned dimensions = given->dimensions;
  const size_t *sizes = given->sizes, *offsets = given->offsets;
  struct launch *launch = calloc(1, sizeof *launch + argument_count * sizeof(struct space));
  if (!launch)
    return NULL;
  *launch = (struct launch){.serial = ++launches,
                            .entered = given->call->started,
                            .thread = given->call->thread,
                            .checks = kernel_checks(),
                            .dimensions = dimensions,
                            .items = 1,
                            .lines = lines,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .argument_count = argument_count};
  for (unsigned axis = 0; axis < 3; axis++) {
    launch->items *= launch->sizes[axis] = axis < dimensions ? sizes[axis] : 1;
    launch->offsets[axis] = axis < dimensions && offsets ? offsets[axis] : 0;
  }
  lines->references++;
  return launch;
}

void launch_free(struct launch *launch) {
  spaces_end_launch(launch);
  lines_release(launch->lines);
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
