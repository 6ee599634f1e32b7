/* The limits that a launch with inline checks is given, one for each pointer among its arguments.

   If no data decide a kernel's addresses, the launch's shape does: its range, some of its
   arguments, and the room that each pointer has. So each shape is checked once, and then the
   program's own kernel runs by itself. */
#include "probes.h"

static _Alignas(SPARE_BYTES) char spare[SPARE_BYTES];

struct bounded {
  struct bounded_launch launch;
  struct pointer_limits limits[];
};

/* What one pointer leads to. */
struct target {
  struct pointer_limits limits;
  uintptr_t pointer, memory; /* the second is the same for pointers into the same memory */
};

static struct target target_of(const struct launching *given, const struct pointer_slot *slot) {
  struct argument argument = given->kernel->arguments[slot->argument];
  bool is_global = given->kernel->variants->bounded.is_global[slot->argument];
  struct space space = space_of_argument(given->api, slot->argument, argument, is_global);
  uintptr_t word = argument_word(argument, slot->offset);
  if (space.kind)
    return (struct target){
        {0, space.size, space_word(space.kind, space.argument) | SPACE_IS_CERTAIN}, 0, word};
  space = limits_at(given->call->started, word);
  /* The checker reports an argument that has been freed, so any access passes here. */
  if (space.kind == SPACE_FREED_USM)
    space = (struct space){.start = 1, .size = SIZE_MAX};
  /* A pointer to USM may lie outside the memory that it is used for, as in arrays that count from
     one. At the start of an allocation, it may also be the end of the one before. */
  bool is_start = space.kind && word == space.start;
  bool may_divert = given->kernel->variants->bounded.traits & KERNEL_TRAIT_DEPENDS_ON_DATA;
  uint64_t is_certain = is_start && may_divert && !limits_at(given->call->started, word - 1).kind
                            ? SPACE_IS_CERTAIN
                            : 0;
  is_certain |= is_start ? SPACE_IS_AT_START : 0;
  struct pointer_limits limits = {space.start, space.size,
                                  space_word(space.kind, NO_ARGUMENT) | is_certain};
  return (struct target){limits, space.kind ? word : space.start, space.start};
}

static uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

/* A kernel may test how a pointer is aligned, and whether two are the same. */
static uint64_t shape_of(const struct launching *given, const struct target *targets) {
  enum { ALIGNMENT = 64 };
  const struct variant *variant = &given->kernel->variants->bounded;
  bool has_group = given->group && readable(given->group, given->dimensions * sizeof *given->group);
  uint64_t hash = given->dimensions;
  for (unsigned axis = 0; axis < given->dimensions; axis++) {
    hash = mixed(mixed(hash, given->sizes[axis]), given->offsets ? given->offsets[axis] : 0);
    hash = mixed(hash, has_group ? given->group[axis] : 0);
  }
  for (const struct target *each = targets; each < targets + variant->slot_count; each++) {
    const struct target *same = targets;
    while (same->memory != each->memory)
      same++;
    hash = mixed(mixed(hash, each->pointer - each->limits.start), each->limits.size);
    hash = mixed(hash, (uint64_t)(same - targets) * ALIGNMENT + each->pointer % ALIGNMENT);
  }
  for (size_t i = 0; i < variant->deciding_count; i++) {
    struct argument_bytes part = variant->deciding[i];
    struct argument argument = given->kernel->arguments[part.argument];
    bool has_bytes = argument.kind == VALUE_ARGUMENT || argument.kind == UNTYPED_ARGUMENT;
    for (size_t at = part.start;
         has_bytes && argument.value && at < smaller(part.end, argument.size); at++)
      hash = mixed(hash, ((const uint8_t *)argument.value)[at]);
  }
  return hash ?: 1;
}

static bool reads_back_a_write(const struct variant *variant, const struct target *targets) {
  for (size_t read = 0; read < variant->slot_count; read++)
    for (size_t i = 0; variant->slots[read].is_read_back && i < variant->slot_count; i++)
      if (variant->slots[i].is_written && targets[i].memory == targets[read].memory)
        return true;
  return false;
}

enum reason bounds_plan(struct launching *given, struct bytes *last) {
  struct variants *variants = given->kernel->variants;
  const struct variant *variant = &variants->bounded;
  struct target targets[variant->slot_count + 1];
  signals_defer(); /* once, and not for each allocation that is looked up */
  for (size_t i = 0; i < variant->slot_count; i++)
    targets[i] = target_of(given, &variant->slots[i]);
  signals_resume();
  if (reads_back_a_write(variant, targets))
    return REASON_INEXACT;
  if (!(variant->traits & KERNEL_TRAIT_DEPENDS_ON_DATA) && !variant->history->has_overrun) {
    uint64_t shape = shape_of(given, targets);
    uint64_t *checked = &variants->checked_shapes[shape % CHECKED_SHAPES];
    if (*checked == shape)
      return REASON_NONE;
    *checked = shape;
  }
  last->size = sizeof(struct bounded) + variant->slot_count * sizeof(struct pointer_limits);
  struct bounded *bounded = given->limits = allocate_or_exit(1, last->size);
  bounded->launch = (struct bounded_launch){(uintptr_t)variant->history,
                                            given->call->thread * 4ull + given->dimensions,
                                            given->call->started, (uintptr_t)spare};
  for (size_t i = 0; i < variant->slot_count; i++)
    bounded->limits[i] = targets[i].limits;
  last->data = bounded;
  return REASON_NONE;
}
