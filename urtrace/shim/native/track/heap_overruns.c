/* Finds a copy that overruns a block of glibc's heap. */
#include "base/heap.h"
#include "track.h"

enum { SMALLEST_ROOM = 24, REMEMBERED = 64, MAX_WALKS = 64 };

/* Only a walk of the heap proves where a block begins. That is slow, so an address that merely
   looks like a block is remembered. */
void heap_overrun_check(const struct call *call, const void *start, size_t size) {
  static _Atomic uintptr_t mistaken[REMEMBERED], walks;
  uintptr_t address = (uintptr_t)start;
  _Atomic uintptr_t *known = &mistaken[address / SMALLEST_ROOM % REMEMBERED];
  if (size <= SMALLEST_ROOM || *known == address || !log_is_checked() || allocations_hint(start))
    return;
  size_t room = heaps_seeming_room(address);
  if (!room || size <= room || allocations_find(start).start)
    return;
  struct heaps *heaps = ++walks <= MAX_WALKS ? heaps_open(SMALL_CACHE) : NULL;
  if (!heaps)
    return log_skipped(UNCHECKED_COPIES_NOT_MEASURED);
  bool is_certain = heaps_is_surely_block(heaps, address);
  heaps_close(heaps);
  if (is_certain)
    LOG(outgrown, .thread = call->thread, .entered = call->started, .address = address,
        .room = room);
  else
    *known = address;
}
