/* Loops that wait for another work-item. A CPU seldom has to spin in one, so the work-item that it
   depends on is taken to be the one that has last written its memory. */
#include "stamps.h"

static stamp last_write(const struct space *space, uintptr_t address) {
  size_t offset = address - space->start, cell = offset / WORD;
  struct chunk **shadow = offset % WORD ? NULL : LOAD(space->shadows[false]);
  struct chunk *chunk = shadow ? LOAD(shadow[cell / CHUNK_CELLS]) : NULL;
  return chunk ? LOAD(chunk->cells[cell % CHUNK_CELLS].write) : 0;
}

/* The lanes of a sub-group may run in lockstep, and a group may not begin until others have ended.
   One that has begun does go on, as do its sub-groups, and tickets and locks rely on that. */
void probe_spin(struct item *item, uint64_t site, uintptr_t address, uint64_t takes_tickets) {
  struct space *space =
      item->group->checks & DEEP_CHECK_RACES ? space_at(item->group, address) : NULL;
  stamp write = space ? last_write(space, address) : 0;
  if (!scope_of(write) || item_of(write) == item->number ||
      (is_in_group(item->group, write) && time_of(write) < item->group->met))
    return;
  enum scope scope = scope_between(write, item);
  struct access other = access_of(write, true, address);
  if (scope == SCOPE_SUBGROUP || (scope == SCOPE_DEVICE && !takes_tickets))
    fault_report_with(item->group, FAULT_SPIN_WAIT, space,
                      (struct access){item->number, site, address}, &other, DETAILS(scope));
}
