/* The probes for loads and stores. Each access is checked against the memory at its pointer's
   origin. One that is certainly bad is skipped, so the program can go on to its other bugs. */
#include "stamps.h"

struct target {
  struct space *space; /* null if there is nothing more to check */
  bool is_skipped;
  bool is_foreign; /* it has no space, and is not private either */
};

static const struct target FOREIGN = {.is_foreign = true};

static struct target faulty(struct item *item, enum fault_kind fault, const struct space *space,
                            struct access access, bool is_skipped) {
  if (!(item->group->checks & DEEP_CHECK_BOUNDS))
    return FOREIGN;
  fault_report(item->group, fault, space, access, NULL);
  return is_skipped ? (struct target){.is_skipped = true} : FOREIGN;
}

/* A pointer may lie outside the memory that it is used for, as in arrays that count from one. So
   an access to another space is a fault only if the origin is the very start of its own. */
static bool may_lead_to(const struct space *landed, const struct space *meant, uintptr_t origin) {
  return !meant || origin != meant->start || origin - landed->start <= landed->size;
}

static struct target in_variable(struct item *item, uint64_t site, uintptr_t address,
                                 struct space *variable) {
  if (variable && size_of(site) && !holds(variable, address, size_of(site)))
    return faulty(item, FAULT_OUTSIDE, variable, (struct access){item->number, site, address},
                  true);
  return (struct target){.space = variable && variable->taints && size_of(site) ? variable : NULL};
}

static struct target classify(struct item *item, uint64_t site, uintptr_t address,
                              uintptr_t origin) {
  struct group *group = item->group;
  struct access access = {item->number, site, address};
  size_t size = size_of(site), slot = cache_slot(origin);
  uintptr_t page = address / SMALLEST_PAGE + 1,
            last_page = (address + size - 1) / SMALLEST_PAGE + 1;
  if (!size || is_private(group, origin))
    return (struct target){0};
  if (group->foreign[slot].origin == origin && group->foreign[slot].page == page &&
      page == last_page)
    return FOREIGN;

  if (is_taint(origin) && !(group->checks & DEEP_CHECK_UNWRITTEN))
    return (struct target){NULL, !readable((const void *)address, size), true};
  struct space *meant = is_taint(origin) ? NULL : space_at(group, origin);
  struct space *entered = meant && holds(meant, address, size) ? meant : space_at(group, address);
  struct space *landed = entered && holds(entered, address, size) ? entered : NULL;
  if (is_taint(origin)) {
    probe_use(item, site, origin);
    return (struct target){NULL, !landed, true};
  }
  if (landed && may_lead_to(landed, meant, origin)) {
    if (landed->kind == SPACE_FREED_USM)
      return faulty(item, FAULT_FREED, landed, access, false);
    usm_note_use(group, landed, access);
    if (landed->is_virtual) /* it is not cached, so that each access comes here */
      return virtual_allows(address, size, site & SITE_WRITES)
                 ? (struct target){.space = landed}
                 : faulty(item, FAULT_NO_ACCESS, landed, access, true);
    return (struct target){.space = group->cache[slot] = landed};
  }
  if (meant || entered) {
    struct space *blamed = meant ?: entered;
    return faulty(item, blamed->kind == SPACE_FREED_USM ? FAULT_FREED : FAULT_OUTSIDE, blamed,
                  access, !landed);
  }
  if (is_near_private(group, origin))
    return (struct target){0};

  bool is_there = readable((const void *)address, size);
  struct space *ended = space_at(group, origin - 1);
  if (ended && ended->kind != SPACE_FREED_USM)
    return faulty(item, FAULT_OUTSIDE, ended, access, !is_there);
  if (!is_there)
    return faulty(item, FAULT_WILD, NULL, access, true);
  launch_mark_partial(group->launch);
  group->foreign[slot].origin = origin, group->foreign[slot].page = page;
  return faulty(item, FAULT_FOREIGN, NULL, access, false);
}

static inline struct target look_up(struct item *item, uint64_t site, uintptr_t address,
                                    uintptr_t origin) {
  struct space *space = item->group->cache[cache_slot(origin)];
  if (space && holds(space, origin, 1) && holds(space, address, size_of(site)))
    return (struct target){.space = space};
  if (is_variable(origin))
    return in_variable(item, site, address, private_space(item, origin));
  return origin == PRIVATE_ORIGIN ? (struct target){0} : classify(item, site, address, origin);
}

static inline bool is_shared(const struct space *space) {
  return space && space->kind != SPACE_VARIABLE;
}

/* Another device may put the memory at another address, so the offset must be misaligned too. */
__attribute__((cold)) static void check_alignment(struct item *item, uint64_t site,
                                                  uintptr_t address, const struct space *space) {
  if (is_shared(space) && (address - space->start) & alignment_mask(site) &&
      item->group->checks & DEEP_CHECK_BOUNDS)
    fault_report_with(item->group, FAULT_MISALIGNED, space,
                      (struct access){item->number, site, address}, NULL,
                      DETAILS(alignment_mask(site) + 1u));
}

static inline struct target target_of(struct item *item, uint64_t site, uintptr_t address,
                                      uintptr_t origin) {
  struct target target = look_up(item, site, address, origin);
  item->group->work++;
  if (address & alignment_mask(site))
    check_alignment(item, site, address, target.space);
  return target;
}

static void *scratch_for(struct group *group, size_t size) {
  return memset(group->scratch + -(uintptr_t)group->scratch % SCRATCH_ALIGNMENT, 0, size);
}

/* Null for a write that must be left out, since it spans two pages of unknown memory. */
static void *dry_place(struct group *group, struct target target, uint64_t site,
                       uintptr_t address) {
  size_t size = size_of(site);
  bool writes = site & SITE_WRITES;
  struct space *space =
      target.is_foreign ? space_of_page(group->launch, address, writes) : target.space;
  if (!space || space->kind == SPACE_LOCAL || space->kind == SPACE_VARIABLE)
    return (void *)address;
  if (!holds(space, address, size))
    return writes ? NULL : (void *)address;
  return overlay_at(space, address, size, writes);
}

/* Where the bytes of an access really are. Null if it is skipped. */
static inline void *place_of(struct group *group, struct target target, uint64_t site,
                             uintptr_t address) {
  if (target.is_skipped)
    return NULL;
  return group->is_dry ? dry_place(group, target, site, address) : (void *)address;
}

static inline uint64_t check_read(struct item *item, uint64_t site, uintptr_t address,
                                  struct space *space) {
  if (is_shared(space) && item->group->checks & DEEP_CHECK_RACES)
    races_read(item, site, address, space);
  return space && item->group->checks & DEEP_CHECK_UNWRITTEN
             ? unwritten_read(item, site, address, space)
             : 0;
}

__attribute__((noinline)) static uint64_t load(struct item *item, uint64_t site, uintptr_t address,
                                               uintptr_t origin, void *value) {
  struct target source = target_of(item, site, address, origin);
  const char *place = place_of(item->group, source, site, address);
  if (!place)
    return memset(value, 0, size_of(site)), 0;
  uint64_t taint = check_read(item, site, address, source.space);
  /* Arithmetic loses the poison anyway. With the discarded value, the result is a plain run's. */
  if (taint && site & SITE_COMPUTES && source.space->former)
    place = source.space->former + (address - source.space->start);
  move_value(value, place, size_of(site));
  return taint;
}

/* Most loads are of one written word, in the memory of the last load through the same pointer. */
uint64_t probe_load(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                    void *value) {
  struct group *group = item->group;
  const struct space *space = group->cache[cache_slot(origin)];
  if (size_of(site) != WORD || !space || group->is_dry)
    return load(item, site, address, origin, value);
  size_t offset = address - space->start;
  if (!holds(space, origin, 1) || !holds(space, address, WORD) ||
      (address | offset) & (alignment_mask(site) | (WORD - 1)) ||
      !is_surely_written(space, address) || !read_without_stamp(group, site, space, offset / WORD))
    return load(item, site, address, origin, value);
  group->work++;
  return memcpy(value, (const void *)address, WORD), 0;
}

static inline void store(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                         const void *value, uint64_t taint, bool poisons) {
  struct target target = target_of(item, site, address, origin);
  void *place = place_of(item->group, target, site, address);
  if (is_shared(target.space))
    note_progress();
  if (target.space && item->group->checks & DEEP_CHECK_UNWRITTEN) {
    unwritten_write(item, site, address, target.space, value, taint);
    if (is_taint(taint) && (poisons || taint & TAINT_PRIVATE) && !(taint & TAINT_COMPUTED))
      value = unwritten_value(item->group, target.space, address, value, size_of(site));
  }
  if (is_shared(target.space) && item->group->checks & DEEP_CHECK_RACES)
    races_write(item, site, address, target.space, place, value);
  else if (place)
    move_value(place, value, size_of(site));
}

void probe_store(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                 const void *value, uint64_t taint) {
  store(item, site, address, origin, value, taint, false);
}

static void copy(struct item *item, uint64_t site, uintptr_t target, uintptr_t target_origin,
                 uintptr_t source, uintptr_t source_origin, bool poisons) {
  struct target from = target_of(item, site, source, source_origin);
  const void *value = size_of(site) ? place_of(item->group, from, site, source) : NULL;
  if (value)
    store(item, site | SITE_WRITES, target, target_origin, value,
          check_read(item, site, source, from.space), poisons);
}

void probe_copy(struct item *item, uint64_t site, uintptr_t target, uintptr_t target_origin,
                uintptr_t source, uintptr_t source_origin) {
  copy(item, site, target, target_origin, source, source_origin, false);
}

void copy_element(struct item *item, uint64_t site, uintptr_t target, uintptr_t target_origin,
                  uintptr_t source, uintptr_t source_origin) {
  copy(item, site, target, target_origin, source, source_origin, true);
}

static uintptr_t address_for(struct group *group, struct target target, uint64_t site,
                             uintptr_t address) {
  void *place = place_of(group, target, site, address);
  return place                     ? (uintptr_t)place
         : size_of(site) > SCRATCH ? address
                                   : (uintptr_t)scratch_for(group, size_of(site));
}

uintptr_t probe_access(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                       uint64_t scope, uint64_t semantics) {
  struct group *group = item->group;
  struct target target = target_of(item, site, address, origin);
  struct space *space = target.space;
  if (site & SITE_ATOMIC)
    site |= scope_from(scope) << SITE_SCOPE_SHIFT, group->ordering.has_communicated = true;
  if (semantics & ACQUIRES)
    releases_acquire(item, scope_from(scope), FENCES_ALL);
  if (space && group->checks & DEEP_CHECK_UNWRITTEN && site & SITE_COMPUTES)
    probe_use(item, site, unwritten_read(item, site & ~(uint64_t)SITE_WRITES, address, space));
  if (space && group->checks & DEEP_CHECK_UNWRITTEN && site & SITE_WRITES)
    unwritten_write(item, site, address, space, NULL, 0);
  if (is_shared(space) && group->checks & DEEP_CHECK_RACES)
    (site & SITE_WRITES) ? races_write(item, site, address, space, NULL, NULL)
                         : races_read(item, site, address, space);
  if (semantics & RELEASES && site & SITE_WRITES)
    releases_release(item, scope_from(scope), FENCES_ALL);
  if (group->ordering.has_unpublished && site & SITE_ATOMIC && site & SITE_WRITES)
    releases_publish(group);
  return address_for(group, target, site, address);
}

/* Only the first work-item of the sub-group is given the rows, and it stands for all of them. */
void probe_matrix(struct item *item, uint64_t site, uintptr_t address, uintptr_t origin,
                  uint64_t rows, uint64_t pitch) {
  probe_collective(item, SCOPE_SUBGROUP);
  for (uint64_t row = 0; row < rows; row++)
    probe_access(item, site, address + row * pitch, origin, 0, 0);
  probe_collective(item, SCOPE_SUBGROUP);
}

uintptr_t probe_index(struct item *item, uint64_t site, uintptr_t address, uintptr_t start,
                      size_t size, uint64_t name) {
  if (address - start < size && size_of(site) <= size - (address - start))
    return address;
  struct space variable = {start, size, SPACE_VARIABLE, NO_ARGUMENT, .name = (uint16_t)name};
  return address_for(item->group, in_variable(item, site, address, &variable), site, address);
}

void probe_escape(struct item *item, uintptr_t address, uintptr_t origin) {
  struct group *group = item->group;
  if (is_private(group, private_forget(item, origin)) || !address)
    return;
  struct space *space = space_at(group, address);
  if (space)
    space->taints = NULL;
  launch_mark_partial(group->launch);
}
