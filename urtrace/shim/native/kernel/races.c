/* Races between work-items. Each access leaves a stamp in the shadow, with its group's time, which
   moves on at each barrier and release. Two threads may miss each other's stamps, which can only
   hide a race. */
#include "probes.h"

/* SPIR-V's memory semantics. */
enum { ACQUIRES = 0x2 | 0x8 | 0x10, RELEASES = 0x4 | 0x8 | 0x10 };
enum { FENCES_LOCAL = 0x100, FENCES_GLOBAL = 0x200 };

enum { ITEM_SHIFT = 34 };
#define IS_ATOMIC (1ull << 62)
#define ALLOWS_READS (1ull << 63) /* by other work-items, with no order */

void races_give_up(struct group *group) {
  launch_mark_partial(group->launch);
  group->checks &= ~(unsigned)DEEP_CHECK_RACES;
}

INLINE uint32_t item_of(stamp made) { return (made >> ITEM_SHIFT & MAX_ITEMS) - 1; }
INLINE uint32_t time_of(stamp made) { return made >> LINE_BITS & MAX_TIME; }
INLINE uint32_t group_of(const struct group *any, stamp made) { return item_of(made) / any->span; }
INLINE bool is_in_group(const struct group *group, stamp made) {
  return item_of(made) - group->first < group->span;
}

/* The shim does not track which release an acquire reads from, and assumes it may be any. A fence
   orders nothing unless the group has also used an atomic. */
INLINE bool comes_before(stamp earlier, const struct item *item, bool is_local) {
  if (!earlier || item_of(earlier) == item->number)
    return true;
  const struct group *group = item->group;
  uint32_t time = time_of(earlier);
  if (is_in_group(group, earlier) &&
      (time < group->synced[is_local] ||
       (time < group->items[item->subgroup].subgroup_synced &&
        group->items[item_of(earlier) - group->first].subgroup == item->subgroup)))
    return true;
  return group->has_acquired && group->has_communicated &&
         (earlier & IS_ATOMIC || time < LOAD(group->launch->releases[group_of(group, earlier)]));
}

INLINE bool is_race(stamp earlier, stamp own, const struct item *item, bool is_local) {
  return !(earlier & own & IS_ATOMIC) && !comes_before(earlier, item, is_local);
}

INLINE stamp stamp_of(struct item *item, uint64_t site) {
  item->group->has_stamped = true;
  /* A plain read ahead of a compare-and-swap, or of an atomic minimum, is only an optimisation. */
  stamp flags = (site & SITE_ATOMIC ? IS_ATOMIC : 0) | (site & SITE_COMPARES ? ALLOWS_READS : 0);
  return flags | (item->number + 1ull) << ITEM_SHIFT | (stamp)item->group->time << LINE_BITS |
         line_of(site);
}

__attribute__((cold)) static void report(struct item *item, uint64_t site, uintptr_t address,
                                         const struct space *space, stamp earlier, bool wrote) {
  uint64_t other = line_of(earlier) | wrote * SITE_WRITES | (earlier & IS_ATOMIC ? SITE_ATOMIC : 0);
  fault_report(item->group, FAULT_RACE, space, (struct access){item->number, site, address},
               &(struct access){item_of(earlier), other, address});
}

/* The cells of one access. */
struct cells {
  struct space *space;
  bool of_bytes;
  size_t first, count, unit;
  enum use use;
};

INLINE struct cells cells_of(struct space *space, uint64_t site, uintptr_t address) {
  size_t offset = address - space->start, size = size_of(site);
  enum use use = (site & SITE_WRITES ? PLAIN_WRITE : PLAIN_READ) - !!(site & SITE_ATOMIC);
  if ((offset | size) % WORD)
    return (struct cells){space, true, offset, size, 1, use};
  return (struct cells){space, false, offset / WORD, size / WORD, WORD, use};
}

INLINE struct cell *use_cell(struct group *group, struct cells cells, size_t number) {
  size_t index = (cells.first + number) / CHUNK_CELLS, at = (cells.first + number) % CHUNK_CELLS;
  struct chunk **shadow = LOAD(cells.space->shadows[cells.of_bytes]);
  struct chunk *chunk = shadow ? LOAD(shadow[index]) : NULL;
  if (!chunk && !(chunk = shadow_grow(cells.space, cells.of_bytes, index)))
    return races_give_up(group), NULL;
  if (chunk->uses[at] < cells.use)
    chunk->uses[at] = (uint8_t)cells.use;
  return &chunk->cells[at];
}

/* Two readers are kept, so that any writer differs from one. If possible they are of two groups. */
INLINE void note_reader(struct cell *cell, struct item *item, stamp own, bool is_local) {
  stamp first = LOAD(cell->reads[0]), second = LOAD(cell->reads[1]);
  const struct group *group = item->group;
  if (comes_before(first, item, is_local))
    STORE(cell->reads[0], own);
  else if (comes_before(second, item, is_local) ||
           (!is_in_group(group, first) && group_of(group, first) == group_of(group, second)))
    STORE(cell->reads[1], own);
}

INLINE void check_read(struct item *item, uint64_t site, uintptr_t address, struct cells cells) {
  stamp own = stamp_of(item, site);
  bool is_local = cells.space->kind == SPACE_LOCAL;
  struct cell *cell;
  for (size_t i = 0; i < cells.count && (cell = use_cell(item->group, cells, i)); i++) {
    stamp write = LOAD(cell->write);
    if (!(write & ALLOWS_READS) && is_race(write, own, item, is_local))
      report(item, site, address, cells.space, write, true);
    note_reader(cell, item, own, is_local);
  }
}

/* If several work-items store the same value, each may read it back. */
INLINE void note_writer(struct cell *cell, struct item *item, stamp own, bool is_local) {
  stamp last = LOAD(cell->write), next;
  if (last & own & IS_ATOMIC && !is_in_group(item->group, last))
    return; /* that stamp is as good, and threads would contend for the cell */
  do
    next = own & IS_ATOMIC || comes_before(last, item, is_local) ? own : own | ALLOWS_READS;
  while (!is_local && !__atomic_compare_exchange_n(&cell->write, &last, next, false,
                                                   __ATOMIC_RELEASE, __ATOMIC_RELAXED));
  if (is_local) /* only this thread uses that memory */
    cell->write = next;
}

INLINE void check_write(struct item *item, uint64_t site, uintptr_t address, struct cells cells,
                        const char *value) {
  stamp own = stamp_of(item, site);
  bool is_local = cells.space->kind == SPACE_LOCAL;
  struct cell *cell;
  for (size_t i = 0; i < cells.count && (cell = use_cell(item->group, cells, i)); i++) {
    /* In this order, a reader's own write is never missed. */
    stamp reads[] = {LOAD(cell->reads[0]), LOAD(cell->reads[1])}, write = LOAD(cell->write);
    size_t at = i * cells.unit;
    if (is_race(write, own, item, is_local)) {
      if (own & IS_ATOMIC || (value && memcmp((const char *)address + at, value + at, cells.unit)))
        report(item, site, address, cells.space, write, true);
      continue;
    }
    for (size_t r = 0; r < 2 && !(own & ALLOWS_READS); r++)
      if (is_race(reads[r], own, item, is_local))
        report(item, site, address, cells.space, reads[r], false);
  }
  /* The value is stored before the stamp, so a thread that sees the stamp can compare values. */
  if (value)
    move_value((void *)address, value, cells.count * cells.unit);
  for (size_t i = 0; i < cells.count && (cell = use_cell(item->group, cells, i)); i++)
    note_writer(cell, item, own, is_local);
}

/* Most accesses are of one word, and the compiler makes far less code for just those. */
INLINE bool is_one_word(struct cells cells) { return !cells.of_bytes && cells.count == 1; }
INLINE struct cells one_word(struct cells cells) {
  return (struct cells){cells.space, false, cells.first, 1, WORD, cells.use};
}

void races_read(struct item *item, uint64_t site, uintptr_t address, struct space *space) {
  struct cells cells = cells_of(space, site, address);
  if (item->group->pending)
    pending_check(item, site, address, space);
  if (is_one_word(cells))
    return check_read(item, site, address, one_word(cells));
  check_read(item, site, address, cells);
}

void races_write(struct item *item, uint64_t site, uintptr_t address, struct space *space,
                 const void *value) {
  struct cells cells = cells_of(space, site, address);
  if (item->group->pending)
    pending_check(item, site, address, space);
  if (is_one_word(cells))
    return check_write(item, site, address, one_word(cells), value);
  check_write(item, site, address, cells, value);
}

/* ---- Barriers, fences and atomics ---- */

/* A time that is later than each of the group's stamps so far. */
static uint32_t tick(struct group *group) {
  if (group->has_stamped && group->time == MAX_TIME) {
    races_give_up(group);
    return MAX_TIME + 1;
  }
  group->time += group->has_stamped;
  group->has_stamped = false;
  return group->time;
}

void races_acquire(struct group *group, uint64_t semantics) {
  group->has_acquired |= !!(semantics & ACQUIRES);
}

/* A group that has given up on races still releases what it had stamped. */
void races_release(struct group *group, uint64_t semantics) {
  if (semantics & RELEASES && group->launch->releases)
    STORE(group->launch->releases[group->number], tick(group));
}

void probe_fence(struct item *item, uint64_t semantics, uint64_t may_communicate) {
  item->group->has_fenced = true;
  item->group->has_communicated |= may_communicate;
  races_acquire(item->group, semantics);
  races_release(item->group, semantics);
}

/* All that is assumed is that the last work-item to call it comes after the others. */
void probe_collective(struct item *item, uint64_t scope) {
  struct group *group = item->group;
  if (scope == SCOPE_SUBGROUP)
    group->items[item->subgroup].subgroup_synced = tick(group);
  else
    group->synced[0] = group->synced[1] = tick(group);
}

/* The item misses the barrier at which others wait. It has ended, or is at barrier `instead`. */
static void diverge(struct item *item, const struct access *instead) {
  struct group *group = item->group;
  if (group->launch->checks & DEEP_CHECK_RACES)
    fault_report(group, FAULT_DIVERGENCE, NULL, (struct access){item->number, group->barrier, 0},
                 instead);
  group->has_diverged = true;
  launch_end(group->launch);
  launch_mark_partial(group->launch);
  group->checks &= DEEP_CHECK_BOUNDS; /* the driver may now resume a work-item anywhere */
}

void probe_barrier(struct item *item, uint64_t site, uint64_t scope, uint64_t memory_scope,
                   uint64_t semantics) {
  struct group *group = item->group;
  if (memory_scope <= SCOPE_DEVICE)
    probe_fence(item, ACQUIRES | RELEASES, false);
  if (scope != SCOPE_GROUP)
    return probe_collective(item, scope);
  if (group->has_diverged)
    return;
  if (group->waiting && group->barrier != line_of(site))
    return diverge(item, &(struct access){item->number, line_of(site), 0});
  group->barrier = line_of(site);
  if (group->left)
    return diverge(&group->items[group->leaver], NULL);
  if (++group->waiting < group->count)
    return;
  group->waiting = 0;
  if (group->has_fenced) /* the fence may cover what the barrier's own flags do not */
    semantics |= FENCES_GLOBAL | FENCES_LOCAL;
  uint32_t now = tick(group);
  group->synced[0] = semantics & FENCES_GLOBAL ? now : group->synced[0];
  group->synced[1] = semantics & FENCES_LOCAL ? now : group->synced[1];
}

void races_leave(struct item *item) {
  struct group *group = item->group;
  group->left++, group->leaver = item->number - group->first;
  if (group->waiting && !group->has_diverged)
    diverge(item, NULL);
}
