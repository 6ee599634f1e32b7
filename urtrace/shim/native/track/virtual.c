/* Virtual memory: which parts of the reserved ranges a kernel may use. The ranges themselves are in
   the table of allocations. Only the checks inside kernels need this. */
#include "track.h"

#include <search.h>

/* Mapped bytes that all have the same access. */
struct part {
  const void *mark; /* an address in the shim, so the search for leaks skips this struct */
  uintptr_t start, end;
  enum virtual_access access;
};

/* Physical memory keeps its contents from one mapping to the next. */
struct physical {
  struct row row;
  size_t used; /* no byte from here on has ever been mapped */
};

/* ALLOCATIONS_LOCK guards these. */
static void *parts;
static struct table physicals;

static int compare(const void *left, const void *right) {
  const struct part *a = left, *b = right;
  return compare_ranges(a->start, a->end - a->start, b->start, b->end - b->start);
}

static struct part *overlapping(uintptr_t start, uintptr_t end) {
  struct part **found = tfind(&(struct part){.start = start, .end = end}, &parts, compare);
  return found ? *found : NULL;
}

static void add(uintptr_t start, uintptr_t end, enum virtual_access access) {
  struct part *part = start < end && access ? malloc(sizeof *part) : NULL;
  if (part && (*part = (struct part){&parts, start, end, access}, !tsearch(part, &parts, compare)))
    free(part);
}

void virtual_set_access(const void *address, size_t size, enum virtual_access access) {
  uintptr_t start = (uintptr_t)address, end = start + size;
  if (!memory_is_probed() || start >= end)
    return;
  LOCKED(ALLOCATIONS_LOCK);
  for (struct part *old; (old = overlapping(start, end)); free(old)) {
    tdelete(old, &parts, compare);
    add(old->start, start, old->access);
    add(end, old->end, old->access);
  }
  add(start, end, access);
}

bool virtual_allows(uintptr_t address, size_t size, bool writes) {
  LOCKED(ALLOCATIONS_LOCK);
  for (uintptr_t at = address; at - address < size;) {
    const struct part *part = overlapping(at, at + 1);
    if (!part || (writes && part->access != VIRTUAL_READ_WRITE))
      return false;
    at = part->end;
  }
  return true;
}

void virtual_note_physical(const void *handle, bool is_new) {
  if (!memory_is_probed())
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct physical *physical = table_get(&physicals, handle, sizeof *physical);
  if (physical)
    is_new ? (void)(physical->used = 0) : table_delete(&physical->row);
}

/* How many of these bytes, from their start, may have been mapped before. */
static size_t use_physical(const void *handle, size_t offset, size_t size) {
  LOCKED(ALLOCATIONS_LOCK);
  struct physical *physical = table_find(&physicals, handle);
  if (!physical)
    return size;
  size_t old = smaller(larger(physical->used, offset) - offset, size);
  physical->used = larger(physical->used, offset + size);
  return old;
}

void virtual_map(const void *start, size_t size, enum virtual_access access, const void *physical,
                 size_t offset) {
  if (!memory_is_probed())
    return;
  virtual_set_access(start, size, access);
  size_t old = use_physical(physical, offset, size);
  struct allocating made = {allocations_find(start),
                            .is_untouchable = access != VIRTUAL_READ_WRITE};
  made.wanted.start = (char *)start + old, made.wanted.size = size - old;
  if (made.wanted.is_virtual && made.wanted.size)
    ANNOUNCE(memory_is_new, &made);
}

IN_CHILD() { parts = NULL, physicals = (struct table){0}; }
