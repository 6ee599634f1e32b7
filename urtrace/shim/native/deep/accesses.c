/* The probes for loads and stores. Each access is judged by the space of its pointer's origin. One
   that is certainly bad is left out, so that the program lives to show its other bugs. */
#include "deep.h"

#include <stdlib.h>

struct target {
  struct space *space; /* null if there is nothing more to check */
  bool is_left_out;
};

static struct target faulty(struct item *item, enum fault fault, const struct space *space,
                            struct access access, bool is_left_out) {
  if (!(item->group->checks & BOUNDS))
    return (struct target){0};
  fault_report(item->group, fault, space, access, NULL);
  return (struct target){NULL, is_left_out};
}

/* A pointer may lie outside the memory that it is used for, as in arrays that count from one. So
   an origin rules out other memory only where it is the very start of a space. */
static bool may_lead_to(const struct space *landed, const struct space *meant, uintptr_t origin) {
  return !meant || origin != meant->start || origin - landed->start <= landed->size;
}

static struct target judge(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin) {
  struct group *group = item->group;
  struct access access = {item->number, site, address};
  size_t size = size_of(site), hint = hint_of(origin);
  uintptr_t page = address / SMALLEST_PAGE + 1,
            last_page = (address + size - 1) / SMALLEST_PAGE + 1;
  if (!size || is_private(group, origin) ||
      (group->foreign[hint].origin == origin && group->foreign[hint].page == page &&
       page == last_page))
    return (struct target){0};

  struct space *meant = is_taint(origin) ? NULL : space_at(group, origin);
  struct space *entered = meant && holds(meant, address, size) ? meant : space_at(group, address);
  struct space *landed = entered && holds(entered, address, size) ? entered : NULL;
  if (is_taint(origin)) {
    probe_use(item, site, origin);
    return (struct target){NULL, !landed};
  }
  if (landed && may_lead_to(landed, meant, origin)) {
    if (landed->kind == FREED_USM)
      return faulty(item, FREED, landed, access, false);
    return (struct target){group->hints[hint] = landed, false};
  }
  if (meant || entered) {
    struct space *blamed = meant ?: entered;
    return faulty(item, blamed->kind == FREED_USM ? FREED : OUTSIDE, blamed, access, !landed);
  }
  if (is_near_private(group, origin))
    return (struct target){0};

  bool is_there = readable((const void *)address, size);
  struct space *ended = space_at(group, origin - 1);
  if (ended && ended->kind != FREED_USM)
    return faulty(item, OUTSIDE, ended, access, !is_there);
  if (!is_there)
    return faulty(item, WILD, NULL, access, true);
  launch_is_partial(group->launch);
  group->foreign[hint].origin = origin, group->foreign[hint].page = page;
  return faulty(item, FOREIGN, NULL, access, false);
}

static inline struct target target_of(struct item *item, uint64_t site, uintptr_t address,
                                      uintptr_t origin) {
  struct space *space = item->group->hints[hint_of(origin)];
  if (space && holds(space, origin, 1) && holds(space, address, size_of(site)))
    return (struct target){space, false};
  return origin == PRIVATE ? (struct target){0} : judge(item, site, address, origin);
}

static inline uint64_t check_read(struct item *item, uint64_t site, uintptr_t address,
                                  struct space *space) {
  if (space && item->group->checks & RACES)
    races_read(item, site, address, space);
  return space && item->group->checks & UNWRITTEN ? unwritten_read(item, site, address, space) : 0;
}

/* Returns the value's taint. */
uint64_t probe_load(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                    void *value) {
  struct target source = target_of(item, site, address, origin);
  if (source.is_left_out)
    return memset(value, 0, size_of(site)), 0;
  uint64_t taint = check_read(item, site, address, source.space);
  move_value(value, (const void *)address, size_of(site));
  return taint;
}

void probe_store(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                 const void *value, uint64_t taint) {
  struct target target = target_of(item, site, address, origin);
  if (target.space)
    note_advance();
  if (target.space && item->group->checks & UNWRITTEN)
    unwritten_write(item, site, address, target.space, value, taint);
  if (target.space && item->group->checks & RACES)
    races_write(item, site, address, target.space, value);
  else if (!target.is_left_out)
    move_value((void *)address, value, size_of(site));
}

void probe_copy(struct item *item, uint64_t site, uintptr_t target, uintptr_t target_origin,
                uintptr_t source, uintptr_t source_origin) {
  struct target from = target_of(item, site, source, source_origin);
  if (size_of(site) && !from.is_left_out)
    probe_store(item, site | WRITES, target, target_origin, (const void *)source,
                check_read(item, site, source, from.space));
}

static uintptr_t address_for(struct group *group, struct target target, uint64_t site,
                             uintptr_t address) {
  if (!target.is_left_out || size_of(site) > SCRATCH)
    return address;
  char *scratch = group->scratch + -(uintptr_t)group->scratch % SCRATCH_ALIGNMENT;
  return (uintptr_t)memset(scratch, 0, size_of(site));
}

/* For an access that the kernel makes itself, at the address that this returns. */
uintptr_t probe_touch(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                      uint64_t semantics) {
  struct group *group = item->group;
  struct target target = target_of(item, site, address, origin);
  struct space *space = target.space;
  group->has_communicated |= !!(site & ATOMIC);
  races_acquire(group, semantics);
  if (space && group->checks & UNWRITTEN && site & COMPUTES)
    probe_use(item, site, unwritten_read(item, site & ~(uint64_t)WRITES, address, space));
  if (space && group->checks & UNWRITTEN && site & WRITES)
    unwritten_write(item, site, address, space, NULL, 0);
  if (space && group->checks & RACES)
    site &WRITES ? races_write(item, site, address, space, NULL)
                 : races_read(item, site, address, space);
  races_release(group, semantics);
  return address_for(group, target, site, address);
}

/* Likewise, for an index into a private or a constant variable. */
uintptr_t probe_confine(struct item *item, uint64_t site, uintptr_t address, uintptr_t start,
                        size_t size) {
  if (address - start < size && size_of(site) <= size - (address - start))
    return address;
  struct space variable = {start, size, VARIABLE, NO_ARGUMENT, .next = NULL};
  struct access access = {item->number, site, address};
  return address_for(item->group, faulty(item, OUTSIDE, &variable, access, true), site, address);
}

/* The pointer goes to code that has no probes. */
void probe_lose(struct item *item, uintptr_t address, uintptr_t origin) {
  struct group *group = item->group;
  if (is_private(group, origin) || !address)
    return;
  struct space *space = space_at(group, address);
  if (space)
    space->taints = NULL;
  launch_is_partial(group->launch);
}
