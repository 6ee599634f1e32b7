/* A set of addresses. It maps pages of its own, since the search for leaks reads the heap. */
#pragma once

#include "base.h"

#include <sys/mman.h>

struct address_set {
  uintptr_t *entries;
  size_t count, room;
  bool has_failed; /* it could not grow, and so lacks some addresses */
};

static inline uintptr_t *address_set_entry(const struct address_set *set, uintptr_t address) {
  for (size_t at = address * 0x9e3779b97f4a7c15 >> 32;; at++) {
    uintptr_t *entry = &set->entries[at & (set->room - 1)];
    if (*entry == address || !*entry)
      return entry;
  }
}

static inline bool address_set_has(const struct address_set *set, uintptr_t address) {
  return set->room && *address_set_entry(set, address);
}

static inline void address_set_free(struct address_set *set) {
  if (set->entries)
    munmap(set->entries, set->room * sizeof *set->entries);
}

/* True if the address was not there, and is now. */
static inline bool address_set_add(struct address_set *set, uintptr_t address) {
  if (2 * set->count >= set->room) {
    size_t room = 4 * set->room ?: SMALLEST_PAGE;
    struct address_set grown = {map_pages(room * sizeof address), set->count, room, false};
    if (!grown.entries)
      return set->has_failed = true, false;
    for (size_t i = 0; i < set->room; i++)
      if (set->entries[i])
        *address_set_entry(&grown, set->entries[i]) = set->entries[i];
    address_set_free(set);
    *set = grown;
  }
  uintptr_t *entry = address_set_entry(set, address);
  return !*entry && (*entry = address, ++set->count);
}

/* Makes room for one more item in an array that has pages of its own. False if there is none. */
static inline bool make_room(void *array, size_t count, size_t *room, size_t size) {
  if (count < *room)
    return true;
  void *old = *(void **)array;
  size_t more = 2 * *room ?: SMALLEST_PAGE;
  void *new = old ? mremap(old, *room * size, more * size, MREMAP_MAYMOVE) : map_pages(more * size);
  if (!new || new == MAP_FAILED)
    return false;
  *(void **)array = new, *room = more;
  return true;
}
