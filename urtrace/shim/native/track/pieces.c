/* The pieces that an allocator has announced, in each allocation. Only the checks on a GPU need
   them here, since the checker judges the others. */
#include "track.h"

#include <search.h>

static int compare(const void *left, const void *right) {
  const struct piece *a = left, *b = right;
  return compare_ranges(a->start, a->size, b->start, b->size);
}

static struct piece *overlapping(const struct allocation *block, const void *start, size_t size) {
  struct piece key = {.start = (uintptr_t)start, .size = size};
  struct piece **found = block ? tfind(&key, &block->pieces, compare) : NULL;
  return found ? *found : NULL;
}

static bool add(const char *start, size_t size) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *block = allocation_at(start);
  if (!block || block->is_quarantined || size > (size_t)(block->start + block->size - start))
    return false;
  struct piece *piece;
  while ((piece = overlapping(block, start, size)))
    tdelete(piece, &block->pieces, compare), free(piece);
  if ((piece = malloc(sizeof *piece))) {
    *piece = (struct piece){&allocations, (uintptr_t)start, size, false};
    tsearch(piece, &block->pieces, compare);
  }
  allocations_changes++;
  return true;
}

void pieces_add(const void *start, size_t size) {
  if (size && checks_bounds_on_gpus() && add(start, size))
    ANNOUNCE(memory_added);
}

void pieces_free(const void *start) {
  if (!checks_bounds_on_gpus())
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct piece *piece = overlapping(allocation_at(start), start, 1);
  if (piece && piece->start == (uintptr_t)start)
    piece->is_freed = true, allocations_changes++;
}

static void forget(struct allocation *block) { tdestroy(block->pieces, free); }
ON(allocation_removed, forget);
