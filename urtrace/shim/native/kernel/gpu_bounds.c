/* The last argument of a launch on a GPU: its mailbox, its table, and the limits of its pointers.
 */
#include "gpu.h"

struct bounded_on_gpu {
  struct gpu_launch launch;
  struct pointer_limits limits[];
};

static uintptr_t pointer_of(const struct launching *given, const struct pointer_slot *slot) {
  return argument_word(given->kernel->arguments[slot->argument], slot->offset);
}

/* Without SPACE_IS_CERTAIN they are still to be found in the table. */
static struct pointer_limits certain_limits(const struct launching *given,
                                            const struct pointer_slot *slot) {
  bool is_global = given->kernel->variants->on_gpu.is_global[slot->argument];
  struct argument argument = given->kernel->arguments[slot->argument];
  struct space space = space_of_argument(given->api, slot->argument, argument, is_global);
  if (argument.kind == MEMORY_ARGUMENT && argument.value && !space.size) {
    log_skipped(UNCHECKED_LAUNCHES_PARTLY_BOUNDED); /* the driver does not tell its size */
    return (struct pointer_limits){1, NO_LIMIT, SPACE_IS_CERTAIN};
  }
  if (space.kind)
    return (struct pointer_limits){0, space.size,
                                   space_word(space.kind, space.argument) | SPACE_IS_CERTAIN};
  const char *pointer = (const char *)pointer_of(given, slot);
  struct allocation usm = allocations_find(pointer);
  if (!usm.start || usm.is_quarantined)
    return (struct pointer_limits){0};
  bool is_certain = pointer == usm.start && !usm.pieces && !usm.is_virtual &&
                    !allocations_find_any(pointer - 1).start;
  return (struct pointer_limits){(uintptr_t)usm.start, usm.size,
                                 SPACE_USM |
                                     (is_certain ? SPACE_IS_CERTAIN | SPACE_IS_AT_START : 0)};
}

/* The checker reports an argument that points to host memory, so that needs no limits here if the
   device can reach it. A pointer into a piece is meant for that piece. */
static struct pointer_limits limits_in(const struct address_table *table, uintptr_t pointer) {
  struct address_row row = address_table_find(table, pointer);
  if (row.space & SPACE_IS_HOST && row.space & SPACE_MAY_BE_REACHED)
    return (struct pointer_limits){1, NO_LIMIT, 0};
  bool is_start = row.size && (pointer == row.start || row.space & SPACE_IS_PIECE);
  return (struct pointer_limits){row.start, row.size, row.space | is_start * SPACE_IS_AT_START};
}

struct bytes gpu_bounds_plan(struct launching *given) {
  const struct variant *variant = &given->kernel->variants->on_gpu;
  struct mailbox *mailbox = given->mailbox;
  size_t size = sizeof(struct bounded_on_gpu) + variant->slot_count * sizeof(struct pointer_limits);
  struct bounded_on_gpu *last = given->limits = allocate_or_exit(1, size);
  bool needs_table = variant->traits & KERNEL_TRAIT_LOOKS_UP, needs_mappings = needs_table;
  for (size_t i = 0; i < variant->slot_count; i++) {
    last->limits[i] = certain_limits(given, &variant->slots[i]);
    needs_table |= !(last->limits[i].space & SPACE_IS_CERTAIN);
    needs_mappings |= !last->limits[i].space;
  }
  unsigned detail = 0;
  if (needs_mappings && !(variant->traits & KERNEL_TRAIT_HAS_OWN_ADDRESSES))
    detail = TABLE_HAS_MAPPINGS | mailbox->reaches_host * TABLE_REACHES_HOST |
             contexts_find(given->context).is_shared * TABLE_HAS_NATIVE_CODE;
  if (variant->traits & KERNEL_TRAIT_PARTLY_BOUNDED)
    log_skipped(UNCHECKED_LAUNCHES_PARTLY_BOUNDED);
  LOCKED(MAILBOXES_LOCK);
  last->launch = mailbox_begin_launch(mailbox, needs_table, detail);
  gpu_faults_expect(last->launch.serial, given, variant);
  for (size_t i = 0; i < variant->slot_count; i++)
    if (!(last->limits[i].space & SPACE_IS_CERTAIN))
      last->limits[i] = limits_in(&mailbox->table, pointer_of(given, &variant->slots[i]));
  return (struct bytes){last, size};
}
