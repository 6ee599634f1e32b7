/* The faults that kernels on a GPU have left in a mailbox become records like those of a probe. */
#include "gpu.h"

#include <sys/mman.h>

enum { REMEMBERED = 1 << 16 };

/* The latest launches, by their serials. */
static struct expected {
  uint64_t serial, entered, offsets[3]; /* those that its work-items do not add themselves */
  uint32_t thread, dimensions;
  const struct history *history;
} *launches;

void gpu_faults_expect(uint64_t serial, const struct launching *given,
                       const struct variant *variant) {
  launches = launches ?: allocate_or_exit(REMEMBERED, sizeof *launches);
  struct expected *launch = &launches[serial % REMEMBERED];
  *launch = (struct expected){serial, given->call->started, .thread = given->call->thread,
                              given->dimensions, variant->history};
  if (given->offsets && variant->traits & KERNEL_TRAIT_PTX)
    memcpy(launch->offsets, given->offsets, given->dimensions * sizeof *given->offsets);
}

/* The kernel's table may have lacked the allocation that the pointer is meant for. */
static bool may_be_right(const struct gpu_fault *fault) {
  bool has_no_table = fault->landed_start == 1 && fault->landed_space == SPACE_MAY_BE_REACHED;
  if (!fault->is_out_of_date && !has_no_table)
    return false;
  struct allocation landed = allocations_find_any((const void *)fault->address);
  uintptr_t end = (uintptr_t)landed.start + landed.size;
  return landed.start && !landed.is_quarantined && fault->address + size_of(fault->site) <= end &&
         (!(fault->space & SPACE_IS_AT_START) || end == fault->start);
}

static struct space space_of(uintptr_t start, size_t size, uint64_t word) {
  return (struct space){start, size,
                        .kind = word & SPACE_IS_PIECE ? SPACE_PIECE : word % SPACE_IS_CERTAIN,
                        .argument = (uint16_t)(word >> SPACE_ARGUMENT_SHIFT) - 1,
                        .name = (uint16_t)(word >> SPACE_NAME_SHIFT)};
}

static bool is_mapped(uintptr_t address) {
  return msync((void *)page_start(address), SMALLEST_PAGE, MS_ASYNC) == 0;
}

void gpu_faults_log(const struct gpu_fault *fault) {
  const struct expected *launch = &launches[fault->serial % REMEMBERED];
  struct space blamed = space_of(fault->start, fault->size, fault->space);
  enum fault_kind kind = FAULT_OUTSIDE;
  bool is_unsure = launch->serial != fault->serial || may_be_right(fault);
  if (fault->landed_space % SPACE_IS_CERTAIN == SPACE_FREED_USM &&
      !(fault->space & SPACE_IS_AT_START)) {
    kind = FAULT_FREED, blamed = space_of(fault->landed_start, 0, fault->landed_space);
  } else if (fault->space % SPACE_IS_CERTAIN == SPACE_FREED_USM) {
    kind = FAULT_FREED;
  } else if (!blamed.kind) {
    bool is_host = fault->landed_space & SPACE_IS_HOST || readable((void *)fault->address, 1);
    kind = is_host ? FAULT_FOREIGN : FAULT_WILD, blamed = (struct space){.argument = NO_ARGUMENT};
    /* Native code may have allocated it since the launch. */
    is_unsure |=
        !is_host && fault->landed_space & SPACE_MAY_BE_REACHED && is_mapped(fault->address);
  }
  if (is_unsure)
    return log_skipped(UNCHECKED_LAUNCHES_PARTLY_BOUNDED);
  const uint64_t *offsets = launch->offsets;
  uint64_t id[] = {fault->x + offsets[0], fault->y + offsets[1], fault->z + offsets[2]};
  LOG(faulted, .thread = launch->thread, .entered = launch->entered, .kind = kind,
      .space = space_fields(launch->history, &blamed),
      .access = access_fields(launch->history, fault->site, fault->address,
                              (struct numbers){id, launch->dimensions}));
}
