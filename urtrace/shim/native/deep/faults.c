/* Faults: what a probe has seen goes into the log, for the checker to judge and put in words. */
#include "deep.h"

static void put_item(struct record *record, const struct launch *launch, uint64_t number) {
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

void put_place(struct record *record, const struct places *places, unsigned place) {
  if (place >= places->count)
    return put_array(record, 0);
  uint32_t start = place ? places->ends[place - 1] : 0;
  put_encoded(record, (const char *)(places->ends + places->count) + start,
              places->ends[place] - start);
}

static void put_access(struct record *record, const struct launch *launch, struct access access) {
  put_array(record, 6);
  put_item(record, launch, access.item);
  put_place(record, launch->places, place_of(access.site));
  put_unsigned(record, access.address);
  put_unsigned(record, size_of(access.site));
  put_bool(record, access.site & WRITES);
  put_bool(record, access.site & ATOMIC);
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
  pthread_mutex_lock(&launch->lock);
  bool is_full = launch->fault_count == MAX_FAULTS, is_new = !is_known(launch, key);
  if (is_new && !is_full) {
    launch->faults[launch->fault_count] = key;
    __atomic_add_fetch(&launch->fault_count, 1, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&launch->lock);
  if (is_new && is_full)
    launch_is_partial(launch);
  return is_new && !is_full;
}

void fault_report(struct group *group, enum fault fault, const struct space *space,
                  struct access access, const struct access *other) {
  struct launch *launch = group->launch;
  space = space ?: &(struct space){.argument = NO_ARGUMENT};
  uint64_t one = place_of(access.site), two = fault == RACE ? place_of(other->site) : 0;
  uint64_t places = one < two ? one * PLACES + two : two * PLACES + one;
  /* Each thread has its local and private memory elsewhere. */
  uintptr_t where = space->kind >= LOCAL ? (uintptr_t)space->argument : space->start;
  if (!is_new(launch, (struct fault_key){places << 8 | fault, where}))
    return;
  struct record record;
  record_begin(&record, R_FAULTED, 6);
  put_unsigned(&record, launch->thread);
  put_unsigned(&record, launch->entered);
  put_unsigned(&record, fault);
  put_array(&record, 4);
  put_unsigned(&record, space->kind);
  put_signed(&record, space->argument);
  put_unsigned(&record, space->start);
  put_unsigned(&record, space->size);
  put_access(&record, launch, access);
  other ? put_access(&record, launch, *other) : put_nil(&record);
  log_publish(&record);
}
