/* Faults: what a probe has seen goes into the log, for the checker to judge and put in words. */
#include "probes.h"

struct bytes line_encoded(const struct history *history, unsigned line) {
  const uint32_t *ends = history->line_ends;
  if (line >= history->line_count)
    return bytes_of("\x90"); /* an empty list */
  uint32_t start = line ? ends[line - 1] : 0;
  return (struct bytes){(const char *)(ends + history->line_count) + start, ends[line] - start};
}

struct probed_space_fields space_fields(const struct history *history, const struct space *space) {
  struct bytes name = space->name ? line_encoded(history, space->name) : bytes_of("\xa0");
  return (struct probed_space_fields){space->kind, space->argument, space->start, space->size, name};
}

struct probed_access_fields access_fields(const struct history *history, uint64_t site,
                                          uintptr_t address, struct numbers id) {
  return (struct probed_access_fields){.item = id,
                                       .lines = line_encoded(history, line_of(site)),
                                       .address = address,
                                       .size = size_of(site),
                                       .writes = site & SITE_WRITES,
                                       .is_atomic = site & SITE_ATOMIC};
}

/* The result points to `id`, which is set to the work-item's global id. */
static struct probed_access_fields describe(const struct launch *launch, struct access access,
                                            uint64_t id[3]) {
  uint64_t shape[3], span = 1;
  for (unsigned axis = 0; axis < 3; axis++)
    span *= shape[axis] = size_along(launch->group_shape, axis);
  uint64_t group = access.item / span, index = access.item % span;
  for (unsigned axis = 0; axis < 3; axis++) {
    uint64_t groups = (launch->sizes[axis] + shape[axis] - 1) / shape[axis];
    id[axis] = launch->offsets[axis] + group % groups * shape[axis] + index % shape[axis];
    group /= groups, index /= shape[axis];
  }
  return access_fields(launch->history, access.site, access.address,
                       (struct numbers){id, launch->dimensions});
}

static bool is_known(const struct launch *launch, struct fault_key key) {
  for (size_t i = 0, count = launch->fault_count; i < count; i++)
    if (launch->faults[i].what == key.what && launch->faults[i].where == key.where)
      return true;
  return false;
}

static bool is_new(struct launch *launch, struct fault_key key) {
  if (is_known(launch, key))
    return false;
  LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
  bool is_full = launch->fault_count == MAX_FAULTS, is_new = !is_known(launch, key);
  if (is_new && !is_full) {
    launch->faults[launch->fault_count] = key;
    launch->fault_count++;
  }
  if (is_new && is_full)
    launch_mark_partial(launch);
  return is_new && !is_full;
}

static void report(struct group *group, enum fault_kind fault, const struct space *space,
                   struct access access, const struct access *other,
                   const struct probed_pixel_fields *pixel, struct numbers details) {
  struct launch *launch = group->launch;
  space = space ?: &(struct space){.argument = NO_ARGUMENT};
  uint64_t one = line_of(access.site),
           two = fault == FAULT_RACE || fault == FAULT_NARROW_SCOPE ? line_of(other->site) : 0;
  uint64_t lines = smaller(one, two) * MAX_LINES + larger(one, two);
  /* Local and private memory has another address on each thread, so its address is no key. */
  bool is_per_thread = space->kind == SPACE_LOCAL || space->kind == SPACE_VARIABLE;
  uintptr_t where = is_per_thread ? (uintptr_t)space->argument : space->start;
  if (fault != FAULT_FIRST_USE && !is_new(launch, (struct fault_key){lines << 8 | fault, where}))
    return;
  uint64_t ids[2][3];
  struct probed_access_fields second = describe(launch, other ? *other : access, ids[1]);
  LOG(faulted, .thread = launch->thread, .entered = launch->entered, .kind = fault,
      .space = space_fields(launch->history, space),
      .access = describe(launch, access, ids[0]), .other = other ? &second : NULL, .pixel = pixel,
      .details = details);
}

void fault_report(struct group *group, enum fault_kind fault, const struct space *space,
                  struct access access, const struct access *other) {
  report(group, fault, space, access, other, NULL, (struct numbers){0});
}

void fault_report_with(struct group *group, enum fault_kind fault, const struct space *space,
                       struct access access, const struct access *other, struct numbers details) {
  report(group, fault, space, access, other, NULL, details);
}

void fault_report_pixel(struct group *group, enum fault_kind fault, const struct space *space,
                        struct access access, const struct probed_pixel_fields *pixel) {
  report(group, fault, space, access, NULL, pixel, (struct numbers){0});
}
