/* Group copies. Once the whole group has reached one, the first work-item makes all of it, as its
   own accesses. Its bytes are then off limits to each work-item until that one has waited for it.
 */
#include "probes.h"

enum { MAX_PENDING = 1024, MAX_ELEMENTS = 1 << 24 };
static const uint64_t FIRST_EVENT = UINT64_C(0x5e7c0b1e) << 32;

struct elements_at {
  uintptr_t start;
  size_t step;
};

/* A copy that some work-items of the group have yet to wait for. */
struct pending_copy {
  struct pending_copy *next;
  struct access made;
  struct elements_at target, source;
  uint64_t count, event;
  uint32_t waiters;
  bool has_waited[];
};

static uint32_t index_of(const struct item *item) { return item->number - item->group->first; }

static bool is_own_event(const struct item *item, uint64_t event) {
  return event - FIRST_EVENT < item->copies;
}

static bool overlaps(const struct pending_copy *copy, struct elements_at side,
                     const struct space *space, uintptr_t address, size_t size) {
  size_t width = size_of(copy->made.site);
  if (address + size <= side.start || !copy->count || !holds(space, side.start, 1))
    return false;
  /* Of the elements that begin before the end of the access, the last reaches furthest. */
  uint64_t last = side.step ? (address + size - 1 - side.start) / side.step : 0;
  return side.start + smaller(last, copy->count - 1) * side.step + width > address;
}

void group_copies_check(struct item *item, uint64_t site, uintptr_t address,
                        const struct space *space) {
  for (const struct pending_copy *each = item->group->pending; each; each = each->next) {
    if (each->has_waited[index_of(item)])
      continue;
    bool is_target = overlaps(each, each->target, space, address, size_of(site));
    if (!is_target &&
        !(site & SITE_WRITES && overlaps(each, each->source, space, address, size_of(site))))
      continue;
    struct access copy = {each->made.item, each->made.site | is_target * SITE_WRITES, address};
    fault_report(item->group, FAULT_UNWAITED, space, (struct access){item->number, site, address},
                 &copy);
  }
}

/* The local side has no gaps, so its size limits even a count that is absurd. */
static uint64_t count_of(struct group *group, const struct group_copy *copy, size_t size) {
  uint64_t count = smaller(copy->elements, MAX_ELEMENTS);
  for (const struct space *local = group->locals; local; local = local->next)
    if (holds(local, copy->target, 1) || holds(local, copy->source, 1))
      count = smaller(count, local->size / size + 1);
  return count;
}

static void make(struct item *item, uint64_t site, const struct group_copy *copy, uint64_t event) {
  struct group *group = item->group;
  uint64_t count = count_of(group, copy, size_of(site));
  for (uint64_t i = 0; i < count; i++)
    copy_element(item, site, copy->target + i * copy->target_step, copy->target_origin,
                 copy->source + i * copy->source_step, copy->source_origin);
  if (!(group->checks & DEEP_CHECK_RACES))
    return;
  probe_collective(item,
                   SCOPE_GROUP); /* within the group, the pending copy stands for its stamps */
  if (group->pending_count == MAX_PENDING)
    return races_give_up(group);
  struct pending_copy *pending = allocate_or_exit(1, sizeof *pending + group->span);
  *pending = (struct pending_copy){group->pending,
                                   {item->number, site, copy->target},
                                   {copy->target, copy->target_step},
                                   {copy->source, copy->source_step},
                                   count,
                                   event,
                                   .waiters = 0};
  group->pending = pending, group->pending_count++;
}

/* All work-items reach the same copies in the same order, so each can number them by itself. */
uint64_t probe_group_copy(struct item *item, uint64_t site, const struct group_copy *copy) {
  uint64_t event = is_own_event(item, copy->event) ? copy->event : FIRST_EVENT + item->copies;
  if (item->copies == item->group->copies)
    item->group->copies++, make(item, site, copy, event);
  item->copies++;
  return event;
}

static bool is_named(const struct pending_copy *copy, uint32_t count, const uint64_t *events) {
  for (uint32_t i = 0; i < count; i++)
    if (events[i] == copy->event)
      return true;
  return false;
}

void probe_wait(struct item *item, uint64_t count, const uint64_t *events) {
  struct group *group = item->group;
  for (struct pending_copy **link = &group->pending, *each; (each = *link);) {
    bool *has_waited = &each->has_waited[index_of(item)];
    if (!*has_waited && is_named(each, (uint32_t)count, events))
      *has_waited = true, each->waiters++;
    if (each->waiters < group->count)
      link = &each->next;
    else
      *link = each->next, group->pending_count--, free(each);
  }
  probe_collective(item, SCOPE_GROUP);
}

void group_copies_leave(struct item *item) {
  struct group *group = item->group;
  for (struct pending_copy *each = group->pending; each; each = each->next)
    if (group->checks & DEEP_CHECK_RACES && !each->has_waited[index_of(item)])
      fault_report(group, FAULT_UNWAITED, NULL, (struct access){item->number, each->made.site, 0},
                   NULL);
}

void group_copies_forget(struct group *group) {
  for (struct pending_copy *each = group->pending, *next; each; each = next)
    next = each->next, free(each);
  group->pending = NULL, group->pending_count = group->copies = 0;
}
