/* What the probes check of USM and SVM, beyond their bounds. */
#include "probes.h"

/* Only the checker knows what the kernel was told it may use. */
void usm_note_use(struct group *group, struct space *space, struct access access) {
  if (space->kind == SPACE_USM && !space->is_used && !atomic_exchange(&space->is_used, true))
    fault_report(group, FAULT_FIRST_USE, space, access, NULL);
}

static struct allocation virtual_at(const char *address) {
  struct allocation found = allocations_find(address);
  return found.is_virtual ? found : (struct allocation){0};
}

/* Virtual ranges that follow each other without a gap may be one array. */
static struct allocation joined(struct allocation range) {
  for (struct allocation before; (before = virtual_at(range.start - 1)).start;)
    range.start = before.start, range.size += before.size;
  for (struct allocation after; (after = virtual_at(range.start + range.size)).start;)
    range.size += after.size;
  /* One physical byte may be at two addresses, so the poison is trusted no more than a buffer's. */
  range.kernel.poison_unit = larger(range.kernel.poison_unit, WORD);
  return range;
}

/* The table follows the calls, and a launch may run long after its own. So it is compared with the
   times at which an allocation and a free were enqueued. */
struct allocation usm_for(uint64_t entered, uintptr_t address) {
  struct allocation found = allocations_find_any((const void *)address);
  if (found.enqueued > entered) /* the launch has an earlier allocation at this address */
    return (struct allocation){0};
  if (!found.freed || found.freed > entered)
    return found.is_virtual ? joined(found) : found;
  /* Device memory goes back to its pool, where no host allocation can take it. */
  found.is_quarantined = true;
  return found.is_pooled && readable(found.start, found.size) ? found : (struct allocation){0};
}
