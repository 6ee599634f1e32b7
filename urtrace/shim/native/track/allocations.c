/* The table of allocations, by address. It stays empty where calls are only recorded. */
#include "track.h"

#include <search.h>

struct allocation_list allocations;
_Atomic uint64_t allocations_changes;
static void *tree;
static _Atomic size_t count;

/* Some of the live allocations. A call's pointers are looked up here first, with no system call. */
enum { HINTS = 32 };
static struct {
  _Atomic uintptr_t start, end; /* the end is 0 while the entry is empty, or is being changed */
  _Atomic bool is_host;
} hints[HINTS];

static void hint_at(const struct allocation *allocation) {
  static size_t next;
  if (allocation->freed || allocations_hint(allocation->start))
    return;
  size_t at = next++ % HINTS;
  hints[at].end = 0;
  hints[at].start = (uintptr_t)allocation->start;
  hints[at].is_host = allocation->is_host;
  hints[at].end = (uintptr_t)allocation->start + allocation->size;
}

enum hint allocations_hint(const void *pointer) {
  uintptr_t address = (uintptr_t)pointer;
  for (size_t at = 0; at < HINTS; at++) {
    uintptr_t end = hints[at].end;
    if (address < end && hints[at].start <= address) {
      enum hint hint = hints[at].is_host ? HINT_HOST : HINT_DEVICE;
      return hints[at].end == end ? hint : NO_HINT;
    }
  }
  return NO_HINT;
}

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
  for (size_t at = 0; at < HINTS; at++)
    if (hints[at].start == (uintptr_t)allocation->start)
      hints[at].end = 0;
  tdelete(allocation, &tree, compare);
  LIST_REMOVE(allocation, link);
  count--;
  allocations_changes++;
  free(allocation);
}

/* If an older allocation overlaps the new one, a command or native code must have freed it. */
static void add(struct allocation given) {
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
  allocations_changes++;
  hint_at(allocation);
}

void allocations_add(struct allocation given) {
  add(given);
  ANNOUNCE(memory_added);
}

static void (*visitor)(const struct allocation *);

static void visit_node(const void *node, VISIT visit, int depth) {
  if ((void)depth, visit == postorder || visit == leaf)
    visitor(*(struct allocation *const *)node);
}

void allocations_in_order(void (*visit)(const struct allocation *)) {
  visitor = visit;
  twalk(tree, visit_node);
}

struct allocation allocations_find_any(const void *address) {
  if (!count)
    return (struct allocation){0};
  LOCKED(ALLOCATIONS_LOCK);
  const struct allocation *allocation = overlapping(address, 1);
  if (!allocation)
    return (struct allocation){0};
  hint_at(allocation);
  return *allocation;
}

struct allocation allocations_find(const void *address) {
  struct allocation found = allocations_find_any(address);
  return found.freed ? (struct allocation){0} : found;
}

bool allocations_is_device(const void *address) {
  enum hint hint = allocations_hint(address);
  if (hint)
    return hint == HINT_DEVICE;
  struct allocation allocation = allocations_find(address);
  return allocation.start && !allocation.is_host;
}

static bool has_memory(const void *address) {
  return allocations_hint(address) || readable(address, 1) || allocations_find(address).start;
}
ON(address_has_memory, has_memory);

/* Another thread may have been changing them, and they are the parent's to free. */
IN_CHILD() {
  tree = NULL, count = 0;
  for (size_t at = 0; at < HINTS; at++)
    hints[at].end = 0;
  LIST_INIT(&allocations);
}
