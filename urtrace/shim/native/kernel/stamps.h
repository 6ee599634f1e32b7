/* Stamps, and the order among them. Each has its group's time, which moves on at each barrier and
   release. */
#pragma once

#include "probes.h"

enum { ITEM_SHIFT = 34, SCOPE_SHIFT = 61 };
#define ALLOWS_READS (1ull << 63) /* by other work-items, with no order */

INLINE uint32_t item_of(stamp made) { return (made >> ITEM_SHIFT & MAX_ITEMS) - 1; }
INLINE uint32_t time_of(stamp made) { return made >> LINE_BITS & MAX_TIME; }
INLINE enum scope scope_of(stamp made) { return made >> SCOPE_SHIFT & 3; } /* 0 unless atomic */
INLINE uint32_t group_of(const struct group *any, stamp made) { return item_of(made) / any->span; }
INLINE bool is_in_group(const struct group *group, stamp made) {
  return item_of(made) - group->first < group->span;
}

/* The narrowest scope that has both work-items. */
INLINE enum scope scope_between(stamp made, const struct item *item) {
  const struct group *group = item->group;
  if (!is_in_group(group, made))
    return SCOPE_DEVICE;
  bool is_near = group->items[item_of(made) - group->first].subgroup == item->subgroup;
  return is_near ? SCOPE_SUBGROUP : SCOPE_GROUP;
}

/* Whether the work-item has made it itself, or has met the one that did since then. */
INLINE bool is_synchronized(stamp earlier, const struct item *item, bool is_local) {
  if (!earlier || item_of(earlier) == item->number)
    return true;
  const struct group *group = item->group;
  uint32_t time = time_of(earlier);
  return is_in_group(group, earlier) &&
         (time < group->synced[is_local] || (time < group->subgroups[item->subgroup].synced &&
                                             scope_between(earlier, item) == SCOPE_SUBGROUP));
}

INLINE struct access access_of(stamp made, bool wrote, uintptr_t address) {
  uint64_t site = line_of(made) | wrote * SITE_WRITES | (scope_of(made) ? SITE_ATOMIC : 0);
  return (struct access){item_of(made), site, address};
}

/* A time that is later than each of the group's stamps so far. */
static inline uint32_t tick(struct group *group) {
  if (group->has_stamped && group->time == MAX_TIME) {
    races_give_up(group);
    return MAX_TIME + 1;
  }
  group->time += group->has_stamped;
  group->has_stamped = false;
  return group->time;
}

/* For a space that is only read. */
INLINE void note_use(struct chunk *chunk, size_t at, enum use use, uint64_t site) {
  if (chunk->uses[at] < use)
    chunk->lines[at] = (uint16_t)line_of(site), chunk->uses[at] = (uint8_t)use;
}

/* Checks the plain read of a word if that needs no stamp, and otherwise returns false. A local word
   needs none once a barrier has followed its write, and two work-items have read it since. */
INLINE bool read_without_stamp(const struct group *group, uint64_t site, const struct space *space,
                               size_t word) {
  struct chunk **shadow = LOAD(space->shadows[false]);
  struct chunk *chunk = shadow ? LOAD(shadow[word / CHUNK_CELLS]) : NULL;
  if (!chunk || group->pending)
    return false;
  if (space->is_only_read)
    return note_use(chunk, word % CHUNK_CELLS, PLAIN_READ, site), true;
  const struct cell *cell = &chunk->cells[word % CHUNK_CELLS];
  return space->kind == SPACE_LOCAL && time_of(cell->write) < group->synced[true] &&
         time_of(cell->reads[0]) == group->time && time_of(cell->reads[1]) == group->time;
}
