/* Plain host memory that a copy overruns, where glibc's heap can tell how large it is. */
#include "heap.h"
#include "hooks.h"

enum { SMALLEST_ROOM = 24, REMEMBERED = 64, MAX_WALKS = 64 };

/* The walk that makes it certain is slow, so data that only looks like a header is tried once. */
void block_check(const struct call *call, const void *start, size_t size) {
  static _Atomic uintptr_t mistaken[REMEMBERED], walks;
  uintptr_t address = (uintptr_t)start;
  _Atomic uintptr_t *known = &mistaken[address / SMALLEST_ROOM % REMEMBERED];
  if (size <= SMALLEST_ROOM || *known == address || !log_is_checked())
    return;
  size_t room = heaps_seeming_room(address);
  if (!room || size <= room || quarantine_knows(start))
    return;
  struct heaps *heaps = ++walks <= MAX_WALKS ? heaps_open(SMALL_CACHE) : NULL;
  if (!heaps)
    return log_skipped("copies_not_measured");
  bool is_certain = heaps_is_surely_block(heaps, address);
  heaps_close(heaps);
  if (!is_certain) {
    *known = address;
    return;
  }
  struct record record;
  record_begin(&record, R_OUTGROWN, 4);
  put_unsigned(&record, call->thread);
  put_unsigned(&record, call->started);
  put_unsigned(&record, address);
  put_unsigned(&record, room);
  log_publish(&record);
}
