/* Unwritten memory. New memory is filled with poison, which any writer clears and any copy carries,
   whether it is seen or not. Local memory has no unseen writers, and so has a taint for each byte.

   A read of unwritten bytes is no fault. It taints its value, and the use of that is. */
#include "deep.h"
#include "hooks/hooks.h"

enum { NEVER_WRITTEN, WRITTEN, TAINT_SHIFT = 48, NEIGHBOURHOOD = 64, SURE_UNIT = 8 };

static uint8_t poison_at(uintptr_t address) { return (uint8_t)(POISON >> address % WORD * 8); }

static bool looks_poisoned(const void *value, uintptr_t address, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (((const uint8_t *)value)[i] != poison_at(address + i))
      return false;
  return true;
}

static bool has_poison_word(const struct space *space, uintptr_t word) {
  return holds(space, word, WORD) && *(const uint32_t *)word == POISON;
}

/* A short value may equal the poison by chance, so the bytes around it must agree. */
static bool is_poisoned(const struct space *space, uintptr_t address, size_t size) {
  if (!space->poison_unit || size < space->poison_unit ||
      !looks_poisoned((const void *)address, address, size))
    return false;
  uintptr_t word = address - address % WORD;
  if (size < WORD)
    return has_poison_word(space, word - WORD) && has_poison_word(space, word) &&
           (has_poison_word(space, word + WORD) || !holds(space, word + WORD, WORD));
  for (uintptr_t near = word - NEIGHBOURHOOD; near <= word + NEIGHBOURHOOD; near += WORD)
    if (near != word && has_poison_word(space, near))
      return true;
  return size >= SURE_UNIT || address == space->start || !holds(space, address + size, 1);
}

void unwritten_allocated(void *start, size_t size) {
  uintptr_t at = (uintptr_t)start, end = at + size;
  for (; at < end && at % WORD; at++)
    *(uint8_t *)at = poison_at(at);
  for (; at + WORD <= end; at += WORD)
    *(uint32_t *)at = POISON;
  for (; at < end; at++)
    *(uint8_t *)at = poison_at(at);
  quarantine_set_poison(start, 1);
}

void unwritten_copying(const void *source) {
  struct usm usm;
  if (!(deep_checks() & UNWRITTEN) || !quarantine_describe(source, &usm) || !usm.poison_unit ||
      usm.is_freed || usm.size < WORD || !quarantine_first_copy(source))
    return;
  if (readable(usm.start, usm.size) && looks_poisoned(usm.start, (uintptr_t)usm.start, usm.size))
    log_number(R_UNWRITTEN, (uintptr_t)usm.start);
}

uint64_t unwritten_read(struct item *item, uint64_t site, uintptr_t address,
                        const struct space *space) {
  if (space->taints) {
    const uint16_t *taints = space->taints + (address - space->start);
    for (size_t i = 0; i < size_of(site); i++)
      if (taints[i] == WRITTEN)
        return 0;
    if (*taints != NEVER_WRITTEN)
      return ((uint64_t)*taints << TAINT_SHIFT & (TAINTED | COMPUTED)) | place_of(*taints);
  } else if (*(const uint8_t *)address != poison_at(address) ||
             !is_poisoned(space, address, size_of(site)))
    return 0;
  item->group->unwritten_reads[place_of(site) % HINTS] =
      (struct unwritten_read){{item->number, site, address}, *space};
  return TAINTED | place_of(site);
}

void unwritten_write(struct item *item, uint64_t site, uintptr_t address, struct space *space,
                     const void *value, uint64_t taint) {
  size_t size = size_of(site);
  if (space->taints) {
    uint16_t state = is_taint(taint) ? (uint16_t)(taint >> TAINT_SHIFT | taint) : WRITTEN;
    for (size_t i = 0; i < size; i++)
      space->taints[address - space->start + i] = state;
  } else if (is_taint(taint)) {
    if (taint & COMPUTED && space->kind != LOCAL)
      probe_use(item, site, taint);
  } else if (value && space->poison_unit && size >= space->poison_unit && size < SURE_UNIT &&
             looks_poisoned(value, address, size)) {
    space->poison_unit = size < WORD ? WORD : SURE_UNIT;
    quarantine_set_poison((const void *)address, space->poison_unit);
  }
}

/* The value decides a branch or an address, or a result is made of it. */
void probe_use(struct item *item, uint64_t site, uint64_t taint) {
  if (!is_taint(taint) || !(item->group->checks & UNWRITTEN))
    return;
  struct unwritten_read read = item->group->unwritten_reads[place_of(taint) % HINTS];
  if (place_of(read.access.site) != place_of(taint))
    read = (struct unwritten_read){.access = {item->number, place_of(taint), 0}};
  fault_report(item->group, UNWRITTEN_USE, &read.space, read.access,
               &(struct access){item->number, site, 0});
}
