/* What all the probes need: memory, and ways to report progress and a partial check. */
#include "probes.h"

bool has_made_progress;

static bool take_progress(void) {
  return __atomic_exchange_n(&has_made_progress, false, __ATOMIC_RELAXED);
}
ON(kernels_made_progress, take_progress);

void exit_out_of_memory(void) {
  refuse("out of memory while checking a kernel. Lower limits.shadow_mebibytes.");
}

void *allocate_or_exit(size_t count, size_t size) {
  void *memory = calloc(count ?: 1, size);
  if (!memory)
    exit_out_of_memory();
  return memory;
}

void launch_mark_partial(struct launch *launch) {
  if (!launch->is_partial && !atomic_exchange(&launch->is_partial, true))
    log_skipped(UNCHECKED_LAUNCHES_PARTLY_CHECKED);
}

void races_give_up(struct group *group) {
  launch_mark_partial(group->launch);
  group->checks &= ~(unsigned)DEEP_CHECK_RACES;
}
