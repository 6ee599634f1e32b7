/* Races between work-items. Each access leaves a stamp in the shadow. Two threads may miss each
   other's stamps, which can only hide a race. */
#include "stamps.h"

enum { CHUNK_WORK = 256 }; /* a new chunk of shadow takes as long as this many accesses */

INLINE bool comes_before(stamp earlier, const struct item *item, bool is_local) {
  return is_synchronized(earlier, item, is_local) ||
         (item->group->ordering.acquired &&
          releases_order(earlier, item, is_local, scope_between(earlier, item)));
}

INLINE bool are_atomic(stamp one, stamp other) { return scope_of(one) && scope_of(other); }
INLINE enum scope narrower(stamp one, stamp other) {
  return larger(scope_of(one), scope_of(other));
}

/* Two atomics do not race if the scope of each includes the other's work-item. */
INLINE bool is_race(stamp earlier, stamp own, const struct item *item, bool is_local) {
  return !(are_atomic(earlier, own) && narrower(earlier, own) <= scope_between(earlier, item)) &&
         !comes_before(earlier, item, is_local);
}

INLINE enum scope scope_at(uint64_t site) { return site >> SITE_SCOPE_SHIFT & 3; }

INLINE stamp stamp_of(struct item *item, uint64_t site) {
  item->group->has_stamped = true;
  /* A plain read ahead of a compare-and-swap, or of an atomic minimum, is only an optimisation. */
  stamp flags = (stamp)scope_at(site) << SCOPE_SHIFT | (site & SITE_COMPARES ? ALLOWS_READS : 0);
  return flags | (item->number + 1ull) << ITEM_SHIFT | (stamp)item->group->time << LINE_BITS |
         line_of(site);
}

/* The values of two stores that differ: of the whole access, or of a word of a larger one. */
struct values {
  const char *own, *earlier;
  size_t size;
};

/* Whether an atomic that the group has read may have been meant to announce the earlier access. */
static bool is_behind_atomic(const struct item *item, uint64_t site, stamp earlier) {
  const struct group *group = item->group;
  stamp signal = group->ordering.signal;
  if (!signal || scope_at(site) || scope_of(earlier))
    return false;
  return is_in_group(group, earlier) ? item_of(signal) == item_of(earlier)
                                     : group_of(group, signal) == group_of(group, earlier);
}

__attribute__((cold)) static void report(struct item *item, uint64_t site, uintptr_t address,
                                         const struct space *space, stamp earlier, bool wrote,
                                         struct values values) {
  if (meetings_is_ahead(item)) /* that is reported, and is why the barrier has ordered nothing */
    return;
  struct access own = {item->number, site, address}, other = access_of(earlier, wrote, address);
  if ((scope_at(site) && scope_of(earlier)) ||
      releases_order(earlier, item, space->kind == SPACE_LOCAL, SCOPE_SUBGROUP))
    return fault_report_with(
        item->group, FAULT_NARROW_SCOPE, space, own, &other,
        DETAILS(scope_between(earlier, item), scope_at(site), scope_of(earlier)));
  uint64_t details[] = {is_in_group(item->group, earlier) * RACE_TRAIT_IN_ONE_GROUP |
                            !!(site & SITE_FLOATS) * RACE_TRAIT_FLOATS |
                            is_behind_atomic(item, site, earlier) * RACE_TRAIT_BEHIND_ATOMIC,
                        values.size, 0, 0};
  if (values.size)
    memcpy(&details[2], values.own, values.size), memcpy(&details[3], values.earlier, values.size);
  fault_report_with(item->group, FAULT_RACE, space, own, &other,
                    (struct numbers){details, values.size ? COUNT(details) : 1});
}

INLINE struct values values_of(uint64_t site, const char *place, const char *value, size_t at,
                               size_t unit) {
  if (!value)
    return (struct values){0};
  return size_of(site) <= sizeof(uint64_t) ? (struct values){value, place, size_of(site)}
                                           : (struct values){value + at, place + at, unit};
}

INLINE void note_signal(struct item *item, stamp own, stamp write) {
  if (are_atomic(own, write) && item_of(write) != item->number)
    item->group->ordering.signal = write;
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

INLINE struct chunk *chunk_of(struct group *group, struct cells cells, size_t number) {
  size_t index = (cells.first + number) / CHUNK_CELLS;
  struct chunk **shadow = LOAD(cells.space->shadows[cells.of_bytes]);
  struct chunk *chunk = shadow ? LOAD(shadow[index]) : NULL;
  if (chunk)
    return chunk;
  group->work += CHUNK_WORK;
  if (!(chunk = shadow_grow(cells.space, cells.of_bytes, index)))
    races_give_up(group);
  return chunk;
}

INLINE struct cell *use_cell(struct group *group, struct cells cells, size_t number) {
  struct chunk *chunk = chunk_of(group, cells, number);
  size_t at = (cells.first + number) % CHUNK_CELLS;
  if (chunk && chunk->uses[at] < cells.use)
    chunk->uses[at] = (uint8_t)cells.use;
  return chunk ? &chunk->cells[at] : NULL;
}

/* No work-item can race with these reads, but another command may. */
INLINE void note_only_read(struct group *group, uint64_t site, struct cells cells) {
  struct chunk *chunk;
  for (size_t i = 0; i < cells.count && (chunk = chunk_of(group, cells, i)); i++)
    note_use(chunk, (cells.first + i) % CHUNK_CELLS, cells.use, site);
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
  if (cells.space->is_only_read)
    return note_only_read(item->group, site, cells);
  stamp own = stamp_of(item, site);
  bool is_local = cells.space->kind == SPACE_LOCAL;
  struct cell *cell;
  for (size_t i = 0; i < cells.count && (cell = use_cell(item->group, cells, i)); i++) {
    stamp write = LOAD(cell->write);
    if (!(write & ALLOWS_READS) && is_race(write, own, item, is_local))
      report(item, site, address, cells.space, write, true, (struct values){0});
    note_signal(item, own, write);
    note_reader(cell, item, own, is_local);
  }
}

/* If several work-items store the same value, each may read it back. */
INLINE void note_writer(struct cell *cell, struct item *item, stamp own, bool is_local) {
  stamp last = LOAD(cell->write), next;
  if (are_atomic(last, own) && scope_of(last) >= scope_of(own) && !is_in_group(item->group, last))
    return; /* that stamp is as good, and threads would contend for the cell */
  do
    next = scope_of(own) || comes_before(last, item, is_local) ? own : own | ALLOWS_READS;
  while (!is_local && !__atomic_compare_exchange_n(&cell->write, &last, next, false,
                                                   __ATOMIC_RELEASE, __ATOMIC_RELAXED));
  if (is_local) /* only this thread uses that memory */
    cell->write = next;
}

INLINE void check_write(struct item *item, uint64_t site, uintptr_t address, struct cells cells,
                        char *place, const char *value) {
  stamp own = stamp_of(item, site);
  bool is_local = cells.space->kind == SPACE_LOCAL;
  struct cell *cell;
  for (size_t i = 0; i < cells.count && (cell = use_cell(item->group, cells, i)); i++) {
    /* In this order, a reader's own write is never missed. */
    stamp reads[] = {LOAD(cell->reads[0]), LOAD(cell->reads[1])}, write = LOAD(cell->write);
    size_t at = i * cells.unit;
    if (is_race(write, own, item, is_local)) {
      if (scope_of(own) || (value && memcmp(place + at, value + at, cells.unit)))
        report(item, site, address, cells.space, write, true,
               values_of(site, place, value, at, cells.unit));
      continue;
    }
    note_signal(item, own, write);
    for (size_t r = 0; r < 2 && !(own & ALLOWS_READS); r++)
      if (is_race(reads[r], own, item, is_local))
        report(item, site, address, cells.space, reads[r], false, (struct values){0});
  }
  /* The value is stored before the stamp, so a thread that sees the stamp can compare values. */
  if (value)
    move_value(place, value, cells.count * cells.unit);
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
                 void *place, const void *value) {
  struct cells cells = cells_of(space, site, address);
  if (item->group->pending)
    pending_check(item, site, address, space);
  if (space->is_only_read) { /* its pointer has left the memory that it was given */
    races_give_up(item->group);
    return value ? move_value(place, value, size_of(site)) : (void)0;
  }
  if (is_one_word(cells))
    return check_write(item, site, address, one_word(cells), place, value);
  check_write(item, site, address, cells, place, value);
}
