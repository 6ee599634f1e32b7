/* A checked launch, from its call until its last work-item has left. */
#include "probes.h"

struct launch *launch_new(const struct launching *given, struct lines *lines,
                          size_t argument_count) {
  static uint64_t launches;
  unsigned dimensions = given->dimensions;
  const size_t *sizes = given->sizes, *offsets = given->offsets;
  size_t bytes = dimensions * sizeof *sizes;
  if (!dimensions || dimensions > 3 || !readable(sizes, bytes) ||
      (offsets && !readable(offsets, bytes)))
    return NULL;
  struct launch *launch = calloc(1, sizeof *launch + argument_count * sizeof(struct space));
  if (!launch)
    return NULL;
  *launch = (struct launch){.serial = __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED),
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
  __atomic_add_fetch(&lines->references, 1, __ATOMIC_RELAXED);
  return launch;
}

void launch_free(struct launch *launch) {
  spaces_end_launch(launch);
  lines_release(launch->lines);
  free(launch->releases);
  free(launch);
}

static void put_no_regions(struct record *record, const void *unused) {
  (void)unused, put_array(record, 0);
}

static void log_nothing_touched(uint32_t thread, uint64_t entered) {
  LOG(touched, .thread = thread, .entered = entered, .regions = {put_no_regions, NULL});
}

void launch_log_unchecked(const struct call *call) {
  log_skipped(UNCHECKED_LAUNCHES_NOT_REWRITTEN);
  log_nothing_touched(call->thread, call->started);
}

void launch_end(struct launch *launch) {
  if (__atomic_exchange_n(&launch->is_over, true, __ATOMIC_RELAXED))
    return;
  if (launch->checks & DEEP_CHECK_RACES && LOAD(launch->finished) == launch->items)
    shadow_log(launch);
  else
    log_nothing_touched(launch->thread, launch->entered);
}
