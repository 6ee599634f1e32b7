/* The blocks of glibc's heap, found from outside. This takes no memory from that heap, and reads
   through the kernel, since other threads may unmap anything meanwhile. */
#pragma once

#include "record/shim.h"

struct heaps;

/* Null if there is no room. */
struct heaps *heaps_open(void);
void heaps_close(struct heaps *);
/* Whether a block could begin here. */
bool heaps_hold(struct heaps *, uintptr_t address);
/* The end of the block in use that begins at this address. It is 0 if there is none, and also
   when the same block is asked for again. */
uintptr_t heaps_take(struct heaps *, uintptr_t address);
/* The aligned word at any address, or 0 if it cannot be read. */
uintptr_t heaps_word(struct heaps *, uintptr_t address);

/* The bytes of the block that begins here, if what stands before it is a header. It is quick. */
size_t heaps_seeming_room(uintptr_t address);
bool heaps_is_surely_block(struct heaps *, uintptr_t address);

struct range {
  uint64_t start, end, value;
};
/* Among ranges that are in order. */
struct range *range_at(struct range *ranges, size_t count, uintptr_t address);
