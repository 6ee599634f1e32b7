/* Faults: what a probe has seen goes into the log, for the checker to judge and put in words. */
#include "probes.h"

struct global_id {
  const struct launch *launch;
  uint64_t item;
};

static void put_global_id(struct record *record, const void *given) {
  const struct launch *launch = ((const struct global_id *)given)->launch;
  uint64_t number = ((const struct global_id *)given)->item;
  uint64_t shape[3], span = 1;
  for (unsigned axis = 0; axis < 3; axis++)
    span *= shape[axis] = size_along(launch->group_shape, axis);
  uint64_t group = number / span, index = number % span;
  put_array(record, launch->dimensions);
  for (unsigned axis = 0; axis < launch->dimensions; axis++) {
    uint64_t groups = (launch->sizes[axis] + shape[axis] - 1) / shape[axis];
    put_unsigned(record,
                 launch->offsets[axis] + group % groups * shape[axis] + index % shape[axis]);
    group /= groups, index /= shape[axis];
  }
}

struct bytes line_encoded(const struct lines *lines, unsigned line) {
  if (line >= lines->count)
    return (struct bytes){0};
  uint32_t start = line ? lines->ends[line - 1] : 0;
  return (struct bytes){(const char *)(lines->ends + lines->count) + start,
                        lines->ends[line] - start};
}

void put_line(struct record *record, const void *given) {
  const struct bytes *encoded = given;
  encoded->size ? put_encoded(record, encoded->data, encoded->size) : put_array(record, 0);
}

/* The fields of an access, and what two of them point to. */
struct logged_access {
  struct global_id id;
  struct bytes line;
  struct probed_access_fields fields;
};

static const struct probed_access_fields *
describe(struct logged_access *logged, const struct launch *launch, struct access access) {
  *logged = (struct logged_access){{launch, access.item},
                                   line_encoded(launch->lines, line_of(access.site)),
                                   {.item = {put_global_id, &logged->id},
                                    .lines = {put_line, &logged->line},
                                    .address = access.address,
                                    .size = size_of(access.site),
                                    .writes = access.site & SITE_WRITES,
                                    .is_atomic = access.site & SITE_ATOMIC}};
  return &logged->fields;
}

static bool is_known(const struct launch *launch, struct fault_key key) {
  size_t count = __atomic_load_n(&launch->fault_count, __ATOMIC_ACQUIRE);
  for (size_t i = 0; i < count; i++)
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
    __atomic_add_fetch(&launch->fault_count, 1, __ATOMIC_RELEASE);
  }
  if (is_new && is_full)
    launch_mark_partial(launch);
  return is_new && !is_full;
}

void fault_report(struct group *group, enum fault_kind fault, const struct space *space,
                  struct access access, const struct access *other) {
  struct launch *launch = group->launch;
  space = space ?: &(struct space){.argument = NO_ARGUMENT};
  uint64_t one = line_of(access.site), two = fault == FAULT_RACE ? line_of(other->site) : 0;
  uint64_t lines = one < two ? one * MAX_LINES + two : two * MAX_LINES + one;
  /* Each thread has its local and private memory elsewhere. */
  uintptr_t where = space->kind >= SPACE_LOCAL ? (uintptr_t)space->argument : space->start;
  if (!is_new(launch, (struct fault_key){lines << 8 | fault, where}))
    return;
  struct logged_access first, second;
  LOG(faulted, .thread = launch->thread, .entered = launch->entered, .kind = fault,
      .space = {.kind = space->kind,
                .argument = space->argument,
                .start = space->start,
                .size = space->size},
      .access = *describe(&first, launch, access),
      .other = other ? describe(&second, launch, *other) : NULL);
}
