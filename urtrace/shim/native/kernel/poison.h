/* Writing the poison, by which unwritten.c recognises memory that nothing has written. */
#pragma once

#include "probes.h"

static inline void poison_fill(uintptr_t start, size_t size) {
  uintptr_t at = start, end = at + size;
  for (; at < end && at % WORD; at++)
    *(uint8_t *)at = poison_at(at);
  for (; at + WORD <= end; at += WORD)
    *(uint32_t *)at = POISON;
  for (; at < end; at++)
    *(uint8_t *)at = poison_at(at);
}
