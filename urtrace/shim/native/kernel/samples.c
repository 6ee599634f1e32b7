/* Samples: which launches have probes by default, and which of their work-items run.

   Work is counted in accesses, each of which takes the probes about 25 ns. A sample of a large
   launch has its last two groups, and the first two of each stride. */
#include "probes.h"

/* The work of a kernel's first sample, and of others. The first launch from each place may take the
   larger one too, if it is then checked whole. */
enum { FIRST_WORK = 1 << 19, LATER_WORK = 1 << 16 };
enum { ITEM_WORK = 4, LAUNCH_WORK = 1 << 14 };     /* beside the accesses */
enum { GUESSED_WORK = 8, GUESSED_LOOP_WORK = 64 }; /* of a work-item, until a sample has shown it */
enum { LEAST_GROUPS = 4, LEAST_KEPT = 32, MAX_SPACING = 64, MAX_STRIDE = (1 << 16) - 1 };
/* Until a kernel has done this much, probes check its bounds sooner than a variant is built. */
enum { SPARE_WORK = 1 << 20 };

uint64_t items_of(const struct launching *given) {
  uint64_t items = 1;
  for (unsigned axis = 0; axis < given->dimensions; axis++)
    items *= given->sizes[axis];
  return items;
}

bool samples_take(const struct launching *given, uint64_t *quota) {
  struct variants *variants = given->kernel->variants;
  const struct variant *probed = &variants->probed;
  uint64_t guess = probed->traits & KERNEL_TRAIT_LOOPS ? GUESSED_LOOP_WORK : GUESSED_WORK;
  uint64_t each = probed->history->item_work ?: guess, items = items_of(given);
  /* The samples of a large launch become rare sooner, the more so if its groups are large too. */
  uint64_t spacing =
      smaller(COSTLY_SPACING * probed->history->least_work / LATER_WORK, MAX_SPACING);
  spacing = larger(spacing, items > LATER_WORK / each ? COSTLY_SPACING : SAMPLE_SPACING);
  uint64_t number = budget_take(given->call, variants->name, 1, spacing);
  bool fits = items <= FIRST_WORK / each;
  bool is_spare = fits && kernel_checks() & DEEP_CHECK_BOUNDS && !variants->bounded.is_tried &&
                  variants->spent < SPARE_WORK;
  bool is_larger = is_spare || (number == 1 && (fits || !probed->history->item_work));
  *quota = (is_larger ? FIRST_WORK : LATER_WORK) / each ?: 1;
  if (!number && is_spare)
    variants->spent += LAUNCH_WORK + items * each;
  return (number || is_spare) && (probed->traits & KERNEL_TRAIT_DRY || items <= *quota);
}

void samples_begin_launch(struct launch *launch, enum kernel_trait traits, uint64_t quota) {
  struct sample *sample = &launch->sample;
  sample->is_dry = traits & KERNEL_TRAIT_DRY, sample->is_lone = traits & KERNEL_TRAIT_LONE;
  sample->quota = quota, sample->stride = 1;
  if (launch->items <= quota)
    return;
  /* An odd stride does not keep to one column of a range whose width is a power of two. */
  sample->stride = smaller(2 * (launch->items / quota), MAX_STRIDE) | 1;
  launch->is_partial = true;
}

/* urtrace/kernels/rewrite/entry.py chooses the groups that this counts. */
void samples_begin_group(struct group *group, uint64_t groups) {
  struct sample *sample = &group->launch->sample;
  group->is_dry = sample->is_dry;
  group->work = group->skipped = 0, group->kept = group->span;
  if (sample->stride == 1)
    return;
  uint64_t last = smaller(groups, 2), others = groups - last;
  sample->groups = last + others / sample->stride * 2 + smaller(others % sample->stride, 2);
  if (sample->is_lone)
    group->kept = smaller(larger(sample->quota / sample->groups / 2, LEAST_KEPT), group->span);
}

/* The work is rounded, so that it hardly depends on the order in which the groups have run. */
void samples_end_launch(const struct launch *launch) {
  const struct sample *sample = &launch->sample;
  uint64_t each = 1, span = 1;
  while (sample->items && each < sample->work / sample->items + ITEM_WORK)
    each *= 2;
  for (unsigned axis = 0; axis < 3; axis++)
    span *= size_along(launch->group_shape, axis);
  launch->history->item_work = each;
  launch->history->least_work =
      each * smaller(LEAST_GROUPS * (sample->is_lone ? 2 * LEAST_KEPT : span), launch->items);
}
