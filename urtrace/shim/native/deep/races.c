/* Races between work-items. Each access leaves a stamp in the shadow, with its group's time, which
   moves on at each barrier and release. Two threads may miss each other's stamps, which can only
   hide a race. */
#include "deep.h"

/* SPIR-V's scopes and memory semantics. */
enum { SCOPE_DEVICE = 1, SCOPE_GROUP = 2, SCOPE_SUBGROUP = 3 };
enum { ACQUIRES = 0x2 | 0x8 | 0x10, RELEASES = 0x4 | 0x8 | 0x10 };
enum { FENCES_LOCAL = 0x100, FENCES_GLOBAL = 0x200 };

static inline struct stamp peek(const struct stamp *stamp) {
  struct stamp copy;
  __atomic_load(stamp, &copy, __ATOMIC_ACQUIRE);
  return copy;
}

static inline bool is_in_group(const struct group *group, struct stamp stamp) {
  return stamp.item_after - 1u - group->first < group->span;
}

static inline uint32_t group_of(const struct group *any, struct stamp stamp) {
  return (stamp.item_after - 1u) / any->span;
}

/* Which atomic hands over to which is not followed: any release comes before any acquire. */
static inline bool comes_before(struct stamp earlier, const struct item *item, bool is_local) {
  const struct group *group = item->group;
  uint32_t other = earlier.item_after - 1u;
  if (!earlier.item_after || other == item->number)
    return true;
  if (is_in_group(group, earlier) &&
      (earlier.time < group->synced[is_local] ||
       (group->items[other - group->first].subgroup == item->subgroup &&
        earlier.time < group->items[item->subgroup].subgroup_synced)))
    return true;
  return group->has_acquired &&
         (earlier.is_atomic ||
          earlier.time < __atomic_load_n(&group->launch->releases[group_of(group, earlier)],
                                         __ATOMIC_ACQUIRE));
}

static inline struct stamp stamp_of(struct item *item, uint64_t site) {
  item->group->has_stamped = true;
  /* A plain read ahead of a compare-and-swap, or of a minimum, only spares it work. */
  return (struct stamp){place_of(site), item->group->time, item->number + 1, !!(site & ATOMIC),
                        !!(site & COMPARES)};
}

static void report(struct item *item, uint64_t site, uintptr_t address, const struct space *space,
                   struct stamp earlier, bool wrote) {
  uint64_t other = earlier.place | wrote * WRITES | earlier.is_atomic * ATOMIC;
  fault_report(item->group, RACE, space, (struct access){item->number, site, address},
               &(struct access){earlier.item_after - 1u, other, address});
}

struct cells {
  struct space *space;
  bool of_bytes;
  size_t first, count, unit;
};

static inline struct cells cells_of(struct space *space, uintptr_t address, size_t size) {
  size_t offset = address - space->start;
  if ((offset | size) % WORD)
    return (struct cells){space, true, offset, size, 1};
  return (struct cells){space, false, offset / WORD, size / WORD, WORD};
}

static inline struct cell *cell_at(struct group *group, struct cells cells, size_t number) {
  size_t at = cells.first + number, index = at / CHUNK_CELLS;
  struct chunk **shadow = __atomic_load_n(&cells.space->shadows[cells.of_bytes], __ATOMIC_ACQUIRE);
  struct chunk *chunk = shadow ? __atomic_load_n(&shadow[index], __ATOMIC_ACQUIRE) : NULL;
  if (chunk || (chunk = shadow_grow(cells.space, cells.of_bytes, index)))
    return &chunk->cells[at % CHUNK_CELLS];
  launch_is_partial(group->launch);
  group->checks &= ~(unsigned)RACES;
  return NULL;
}

/* Two readers are kept, so that any writer differs from one. They are of two groups if any are. */
static inline void note_reader(struct cell *cell, struct item *item, struct stamp own,
                               bool is_local) {
  struct stamp first = peek(&cell->reads[0]), second = peek(&cell->reads[1]);
  const struct group *group = item->group;
  if (comes_before(first, item, is_local))
    __atomic_store(&cell->reads[0], &own, __ATOMIC_RELEASE);
  else if (comes_before(second, item, is_local) ||
           (!is_in_group(group, first) && group_of(group, first) == group_of(group, second)))
    __atomic_store(&cell->reads[1], &own, __ATOMIC_RELEASE);
}

void races_read(struct item *item, uint64_t site, uintptr_t address, struct space *space) {
  struct cells cells = cells_of(space, address, size_of(site));
  struct stamp own = stamp_of(item, site);
  bool is_local = space->kind == LOCAL;
  struct cell *cell;
  for (size_t i = 0; i < cells.count && (cell = cell_at(item->group, cells, i)); i++) {
    struct stamp write = peek(&cell->write);
    if (!write.allows_reads && !(write.is_atomic && own.is_atomic) &&
        !comes_before(write, item, is_local))
      report(item, site, address, space, write, true);
    note_reader(cell, item, own, is_local);
  }
}

void races_write(struct item *item, uint64_t site, uintptr_t address, struct space *space,
                 const void *value) {
  struct cells cells = cells_of(space, address, size_of(site));
  struct stamp own = stamp_of(item, site);
  bool is_local = space->kind == LOCAL;
  struct cell *cell;
  for (size_t i = 0, at = 0; i < cells.count && (cell = cell_at(item->group, cells, i));
       i++, at += cells.unit) {
    /* In this order, a reader's own write is never missed. */
    struct stamp reads[] = {peek(&cell->reads[0]), peek(&cell->reads[1])},
                 write = peek(&cell->write);
    if (!comes_before(write, item, is_local) && !(write.is_atomic && own.is_atomic)) {
      bool may_be_same =
          !own.is_atomic &&
          (!value || !memcmp((const char *)address + at, (const char *)value + at, cells.unit));
      if (!may_be_same)
        report(item, site, address, space, write, true);
      continue;
    }
    for (size_t r = 0; r < 2 && !own.allows_reads; r++)
      if (!comes_before(reads[r], item, is_local) && !(reads[r].is_atomic && own.is_atomic))
        report(item, site, address, space, reads[r], false);
  }
  /* The stamp follows the value, so that whoever finds the one can compare with the other. */
  if (value)
    move_value((void *)address, value, size_of(site));
  for (size_t i = 0; i < cells.count && (cell = cell_at(item->group, cells, i)); i++) {
    struct stamp last = peek(&cell->write), next = own;
    if (last.is_atomic && own.is_atomic && !is_local && !is_in_group(item->group, last))
      continue; /* it says as much, and threads would fight over the cell */
    do          /* where several store one value, each may read it back */
      next.allows_reads =
          own.allows_reads || (!own.is_atomic && !comes_before(last, item, is_local));
    while (is_local ? (cell->write = next, false)
                    : !__atomic_compare_exchange(&cell->write, &last, &next, false,
                                                 __ATOMIC_RELEASE, __ATOMIC_RELAXED));
  }
}

/* ---- Order ---- */

/* A time that is later than each of the group's stamps so far. */
static uint32_t tick(struct group *group) {
  if (group->has_stamped && group->time == MAX_TIME) {
    launch_is_partial(group->launch);
    group->checks &= ~(unsigned)RACES;
    return MAX_TIME + 1;
  }
  group->time += group->has_stamped;
  group->has_stamped = false;
  return group->time;
}

void races_acquire(struct group *group, uint64_t semantics) {
  group->has_acquired |= !!(semantics & ACQUIRES);
}

/* A group that has stopped stamping still releases what it had stamped. */
void races_release(struct group *group, uint64_t semantics) {
  if (semantics & RELEASES && group->launch->releases)
    __atomic_store_n(&group->launch->releases[group->number], tick(group), __ATOMIC_RELEASE);
}

void probe_fence(struct item *item, uint64_t semantics) {
  races_acquire(item->group, semantics);
  races_release(item->group, semantics);
}

/* A shuffle, a scan or the like. No more is assumed than that its last caller follows the others.
 */
void probe_collective(struct item *item, uint64_t scope) {
  struct group *group = item->group;
  if (scope == SCOPE_SUBGROUP)
    group->items[item->subgroup].subgroup_synced = tick(group);
  else
    group->synced[0] = group->synced[1] = tick(group);
}

static void diverge(struct item *item) {
  struct group *group = item->group;
  if (group->launch->checks & RACES)
    fault_report(group, DIVERGENCE, NULL, (struct access){item->number, group->barrier, 0}, NULL);
  launch_end(group->launch);
  launch_is_partial(group->launch);
  group->checks = 0; /* the driver may now resume a work-item anywhere */
}

void probe_barrier(struct item *item, uint64_t site, uint64_t scope, uint64_t memory_scope,
                   uint64_t semantics) {
  struct group *group = item->group;
  if (memory_scope <= SCOPE_DEVICE)
    probe_fence(item, ACQUIRES | RELEASES);
  if (scope != SCOPE_GROUP)
    return probe_collective(item, scope);
  group->barrier = place_of(site);
  if (group->left)
    return diverge(&group->items[group->leaver]);
  if (++group->waiting < group->count)
    return;
  group->waiting = 0;
  uint32_t now = tick(group);
  group->synced[0] = semantics & FENCES_GLOBAL ? now : group->synced[0];
  group->synced[1] = semantics & FENCES_LOCAL ? now : group->synced[1];
}

void races_leave(struct item *item) {
  struct group *group = item->group;
  group->left++, group->leaver = item->number - group->first;
  if (group->waiting)
    diverge(item);
}
