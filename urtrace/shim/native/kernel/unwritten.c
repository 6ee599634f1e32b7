/* Unwritten memory. New memory is filled with poison, which any write replaces and any copy keeps,
   even if the shim does not see it. Only probes write local memory and the variables of private.c,
   so those have a taint per byte.

   A read of unwritten bytes is no fault. It taints the value, whose use is the fault. */
#include "probes.h"

enum { NEIGHBOURHOOD = 64, SURE_UNIT = 8 };

static const uint32_t FLAGS = (TAINT_RESULT | TAINT_PRIVATE) >> 32;

static uint32_t state_of(uint64_t taint) {
  return is_taint(taint) ? (uint32_t)(taint >> 32 & FLAGS) | (uint16_t)taint : WRITTEN;
}

static uint64_t taint_in(uint64_t state) { return (state & FLAGS) << 32 | (uint16_t)state; }

bool looks_poisoned(const void *value, uintptr_t address, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (((const uint8_t *)value)[i] != poison_at(address + i))
      return false;
  return true;
}

static bool has_poison_word(const struct space *space, uintptr_t word) {
  return holds(space, word, WORD) && (!space->is_virtual || virtual_allows(word, WORD, false)) &&
         *(const uint32_t *)value_at(space, word, WORD) == POISON;
}

/* A short value may equal the poison by chance, so the bytes around it must agree. */
static bool is_poisoned(const struct space *space, uintptr_t address, size_t size) {
  if (!space->poison_unit || size < space->poison_unit ||
      !looks_poisoned(value_at(space, address, size), address, size))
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

/* The kernel has stored a value that looks like poison. So later launches, too, must not take a
   read of that size for unwritten. */
static void distrust_poison(struct space *space, uintptr_t address, size_t size) {
  space->poison_unit = size < WORD ? WORD : SURE_UNIT;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *allocation = allocation_at((const void *)address);
  if (allocation && allocation->kernel.poison_unit < space->poison_unit)
    allocation->kernel.poison_unit = space->poison_unit;
}

uint64_t unwritten_note(struct item *item, uint64_t site, uintptr_t address,
                        const struct space *space) {
  item->group->unwritten_reads[line_of(site) % CACHE_SIZE] =
      (struct unwritten_read){{item->number, site, address}, *space};
  return TAINTED | line_of(site);
}

uint64_t unwritten_read(struct item *item, uint64_t site, uintptr_t address,
                        const struct space *space) {
  if (space->taints) {
    const uint32_t *taints = space->taints + (address - space->start);
    for (size_t i = 0; i < size_of(site); i++)
      if (taints[i] == WRITTEN)
        return 0;
    if (*taints != NEVER_WRITTEN)
      return taint_in(*taints);
    if (space->kind == SPACE_VARIABLE) {
      item->group->unset_reads[line_of(site) % CACHE_SIZE] =
          (struct unset_read){(uint16_t)line_of(site), space->name};
      return TAINTED | TAINT_PRIVATE | line_of(site);
    }
  } else if (*(const uint8_t *)value_at(space, address, 1) != poison_at(address) ||
             !is_poisoned(space, address, size_of(site)))
    return 0;
  return unwritten_note(item, site, address, space);
}

const void *unwritten_value(struct group *group, const struct space *space, uintptr_t address,
                            const void *value, size_t size) {
  if (!space->poison_unit || size > SCRATCH)
    return value;
  for (size_t i = 0; i < size; i++)
    group->scratch[i] = (char)poison_at(address + i);
  return group->scratch;
}

void unwritten_write(struct item *item, uint64_t site, uintptr_t address, struct space *space,
                     const void *value, uint64_t taint) {
  size_t size = size_of(site);
  if (space->taints) {
    uint32_t state = state_of(taint);
    for (size_t i = 0; i < size; i++)
      space->taints[address - space->start + i] = state;
  } else if (is_taint(taint)) {
    if (taint & TAINT_COMPUTED && space->kind != SPACE_LOCAL)
      probe_use(item, site, taint);
  } else if (value && space->poison_unit && size >= space->poison_unit && size < SURE_UNIT &&
             looks_poisoned(value, address, size)) {
    distrust_poison(space, address, size);
  }
}

void probe_use(struct item *item, uint64_t site, uint64_t taint) {
  if (!is_taint(taint) || !(item->group->checks & DEEP_CHECK_UNWRITTEN) ||
      (site & SITE_HOISTED && taint & TAINT_UNDEFINED))
    return;
  if (cause_of(taint) != TAINT_CAUSE_UNWRITTEN)
    return undefined_use(item, site, taint);
  struct unwritten_read read = item->group->unwritten_reads[line_of(taint) % CACHE_SIZE];
  if (taint & TAINT_PRIVATE || line_of(read.access.site) != line_of(taint))
    read = (struct unwritten_read){
        .access = {item->number, line_of(taint), 0},
        .space = {.kind = taint & TAINT_PRIVATE ? SPACE_VARIABLE : SPACE_NONE,
                  .argument = NO_ARGUMENT}};
  struct unset_read unset = item->group->unset_reads[line_of(taint) % CACHE_SIZE];
  if (taint & TAINT_PRIVATE && unset.line && unset.line == line_of(taint))
    read.space.name = unset.name;
  fault_report(item->group, FAULT_UNWRITTEN, &read.space, read.access,
               &(struct access){item->number, site, 0});
}
