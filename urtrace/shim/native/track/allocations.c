/* The table of allocations, by address. It stays empty where calls are only recorded. */
#include "track.h"

#include <search.h>

struct allocation_list allocations;
static void *tree;
static _Atomic size_t count;

static int compare(const void *left, const void *right) {
  const struct allocation *a = left, *b = right;
  return compare_ranges((uintptr_t)a->start, a->size, (uintptr_t)b->start, b->size);
}

static struct allocation *overlapping(const void *start, size_t size) {
  struct allocation key, **found;
  key.start = (char *)start, key.size = size;
  return (found = tfind(&key, &tree, compare)) ? *found : NULL;
}

struct allocation *allocation_at(const void *address) {
  struct allocation *allocation = overlapping(address, 1);
  return allocation && !allocation->freed ? allocation : NULL;
}

struct allocation *allocation_starting_at(const void *address) {
  struct allocation *allocation = allocation_at(address);
  return allocation && allocation->start == address ? allocation : NULL;
}

void allocations_remove(struct allocation *allocation) {
  ANNOUNCE(allocation_removed, allocation);
  tdelete(allocation, &tree, compare);
  LIST_REMOVE(allocation, link);
  count--;
  free(allocation);
}

/* If an older allocation overlaps the new one, a command or native code must have freed it. */
void allocations_add(struct allocation given) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *stale, *allocation = NULL;
  while ((stale = overlapping(given.start, given.size)) && !stale->is_quarantined)
    allocations_remove(stale);
  if (stale || !(allocation = malloc(sizeof *allocation)))
    return;
  given.mark = &tree, *allocation = given;
  if (!tsearch(allocation, &tree, compare))
    return free(allocation);
  LIST_INSERT_HEAD(&allocations, allocation, link);
  count++;
}

struct allocation allocations_find_any(const void *address) {
  if (!count)
    return (struct allocation){0};
  LOCKED(ALLOCATIONS_LOCK);
  const struct allocation *allocation = overlapping(address, 1);
  return allocation ? *allocation : (struct allocation){0};
}

struct allocation allocations_find(const void *address) {
  struct allocation found = allocations_find_any(address);
  return found.freed ? (struct allocation){0} : found;
}

bool allocations_is_device(const void *address) {
  struct allocation allocation = allocations_find(address);
  return allocation.start && !allocation.is_host;
}

static bool is_allocated(const void *address) { return allocations_find(address).start; }
ON(address_is_allocated, is_allocated);

/* Another thread may have been changing them, and they are the parent's to free. */
IN_CHILD() {
  tree = NULL, count = 0;
  LIST_INIT(&allocations);
}
