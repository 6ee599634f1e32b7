/* The group copies that some work-items have yet to wait for. Until a work-item has, it may not
   touch a copy's target, or write its source. */
#include "probes.h"

enum { MAX_PENDING = 1024 };

struct pending_copy {
  struct pending_copy *next;
  struct group_copy copy;
  uint64_t site;
  uint32_t maker, waiters;
  bool has_waited[];
};

static uint32_t index_of(const struct item *item) { return item->number - item->group->first; }

bool pending_add(struct item *item, uint64_t site, const struct group_copy *copy) {
  struct group *group = item->group;
  if (group->pending_count == MAX_PENDING)
    return false;
  struct pending_copy *pending = allocate_or_exit(1, sizeof *pending + group->span);
  *pending = (struct pending_copy){group->pending, *copy, site, .maker = item->number};
  group->pending = pending, group->pending_count++;
  return true;
}

void pending_wait(struct item *item, uint64_t event) {
  struct group *group = item->group;
  for (struct pending_copy **link = &group->pending, *each; (each = *link);) {
    bool *has_waited = &each->has_waited[index_of(item)];
    if (!*has_waited && each->copy.event == event)
      *has_waited = true, each->waiters++;
    if (each->waiters < group->count)
      link = &each->next;
    else
      *link = each->next, group->pending_count--, free(each);
  }
}

/* Whether the access touches the elements of one side of the copy. */
static bool touches(const struct pending_copy *pending, uintptr_t start, size_t step,
                    const struct space *space, struct access access) {
  uintptr_t end = access.address + size_of(access.site);
  if (end <= start || !pending->copy.elements || !holds(space, start, 1))
    return false;
  /* Of the elements that begin before the end of the access, the last reaches furthest. */
  uint64_t last = smaller(step ? (end - 1 - start) / step : 0, pending->copy.elements - 1);
  return start + last * step + size_of(pending->site) > access.address;
}

void pending_check(struct item *item, uint64_t site, uintptr_t address, const struct space *space) {
  struct access access = {item->number, site, address};
  for (const struct pending_copy *each = item->group->pending; each; each = each->next) {
    const struct group_copy *copy = &each->copy;
    if (each->has_waited[index_of(item)])
      continue;
    bool is_target = touches(each, copy->target, copy->target_step, space, access);
    if (is_target ||
        (site & SITE_WRITES && touches(each, copy->source, copy->source_step, space, access)))
      fault_report(item->group, FAULT_UNWAITED, space, access,
                   &(struct access){each->maker, each->site | is_target * SITE_WRITES, address});
  }
}

void pending_leave(struct item *item) {
  struct group *group = item->group;
  for (struct pending_copy *each = group->pending; each; each = each->next)
    if (group->checks & DEEP_CHECK_RACES && !each->has_waited[index_of(item)])
      fault_report(group, FAULT_UNWAITED, NULL, (struct access){item->number, each->site, 0}, NULL);
}

void pending_forget(struct group *group) {
  for (struct pending_copy *each = group->pending, *next; each; each = next)
    next = each->next, free(each);
  group->pending = NULL, group->pending_count = group->copies = 0;
}
