/* The blocks of glibc's heap, found by reading its memory. This allocates nothing there, and reads
   by system calls, since other threads may unmap anything meanwhile. */
#pragma once

#include "base.h"

struct heaps;

/* Null if there is no memory for it. */
struct heaps *heaps_open(size_t cached_pages);
/* A walk needs a small cache, and a search that follows pointers is far faster with a large one. */
enum { SMALL_CACHE = 1 << 6, LARGE_CACHE = 1 << 14 };
void heaps_close(struct heaps *);
/* The end of the memory at this address that may be some allocator's heap, or 0. */
uintptr_t heaps_end_at(struct heaps *, uintptr_t address);
/* Whether that memory is one of glibc's arenas. */
bool heaps_is_arena_at(struct heaps *, uintptr_t address);
/* The end of glibc's block in use that begins at this address, or 0. */
uintptr_t heaps_end_of_block(struct heaps *, uintptr_t address);
/* Whether a block may have been missed, for lack of memory. */
bool heaps_have_failed(struct heaps *);
/* The aligned word at any address, or 0 if it cannot be read. */
uintptr_t heaps_word(struct heaps *, uintptr_t address);

/* A quick guess at the size of the block that begins here, from its apparent header, or 0. */
size_t heaps_seeming_room(uintptr_t address);
bool heaps_is_surely_block(struct heaps *, uintptr_t address);

struct range {
  uint64_t start, end, value;
};
/* The one of these sorted ranges that holds the address, or null. */
struct range *range_at(struct range *ranges, size_t count, uintptr_t address);

/* ---- allocators.c ---- */

/* Whether malloc is glibc's, and whether malloc_usable_size comes from the same library. */
extern bool allocator_is_glibc, allocator_tells_sizes;

/* Runs work that may call `allocator_size_at`. It may run in a child process, so its results must
   go to shared memory. False if it could not be run to its end. */
bool allocator_examine(void (*work)(void *), void *argument);
/* The size of the block at any address, according to an allocator that is not glibc's, or 0. */
size_t allocator_size_at(uintptr_t address);
