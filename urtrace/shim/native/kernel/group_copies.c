/* Group copies. Once the whole group has reached one, the first work-item makes all of it, as its
   own accesses. */
#include "probes.h"

enum { MAX_ELEMENTS = 1 << 24 };
static const uint64_t FIRST_EVENT = UINT64_C(0x5e7c0b1e) << 32;

/* The local side has no gaps, so its size limits even a count that is absurd. */
static uint64_t count_of(struct group *group, const struct group_copy *copy, size_t size) {
  uint64_t count = smaller(copy->elements, MAX_ELEMENTS);
  for (const struct space *local = group->locals; local; local = local->next)
    if (holds(local, copy->target, 1) || holds(local, copy->source, 1))
      count = smaller(count, local->size / size + 1);
  return count;
}

static void make(struct item *item, uint64_t site, struct group_copy copy) {
  copy.elements = count_of(item->group, &copy, size_of(site));
  for (uint64_t i = 0; i < copy.elements; i++)
    copy_element(item, site, copy.target + i * copy.target_step, copy.target_origin,
                 copy.source + i * copy.source_step, copy.source_origin);
  if (!(item->group->checks & DEEP_CHECK_RACES))
    return;
  /* Within the group, the pending copy stands for its stamps. */
  probe_collective(item, SCOPE_GROUP);
  if (!pending_add(item, site, &copy))
    races_give_up(item->group);
}

/* All work-items reach the same copies in the same order, so each can number them by itself. */
uint64_t probe_group_copy(struct item *item, uint64_t site, const struct group_copy *given) {
  struct group_copy copy = *given;
  if (copy.event - FIRST_EVENT >= item->copies) /* it shares no earlier copy's event */
    copy.event = FIRST_EVENT + item->copies;
  if (item->copies++ == item->group->copies)
    item->group->copies++, make(item, site, copy);
  return copy.event;
}

void probe_wait(struct item *item, uint64_t count, const uint64_t *events) {
  for (uint32_t i = 0; i < (uint32_t)count && item->group->pending; i++)
    pending_wait(item, events[i]);
  probe_collective(item, SCOPE_GROUP);
}
