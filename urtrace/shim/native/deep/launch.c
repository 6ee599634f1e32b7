/* The life of a checked launch, and of its work-groups. */
#include "deep.h"

#include <stdlib.h>

enum { IS_FIRST = 1 };

static unsigned checks;
static size_t limit;
static pthread_key_t group_key;

static void free_group(void *data) {
  struct group *group = data;
  spaces_end_group(group);
  free(group->items);
  address_set_free(&group->private_addresses);
  free(group);
}

static void set_up(void) {
  if (!log_is_checked() || !setting("URTRACE_DEEP") || pthread_key_create(&group_key, free_group))
    return;
  limit = strtoul(setting("URTRACE_SHADOW_MEBIBYTES") ?: "0", NULL, 10) << 20;
  checks = (unsigned)atoi(setting("URTRACE_DEEP")) & ~HOST;
}

unsigned deep_checks(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  return log_is_checked() ? checks : 0;
}

bool deep_advance;

bool deep_has_advanced(void) { return __atomic_exchange_n(&deep_advance, false, __ATOMIC_RELAXED); }

size_t deep_limit(void) { return limit; }

void deep_out_of_memory(void) {
  refuse("out of memory while checking a kernel. Lower limits.shadow_mebibytes.");
}

void *deep_allocate(size_t count, size_t size) {
  void *memory = calloc(count ?: 1, size);
  if (!memory)
    deep_out_of_memory();
  return memory;
}

void places_release(struct places *places) {
  if (places && !__atomic_sub_fetch(&places->references, 1, __ATOMIC_ACQ_REL))
    free(places);
}

struct launch *launch_new(const struct call *call, struct places *places, size_t argument_count,
                          unsigned dimensions, const size_t *sizes, const size_t *offsets) {
  static uint64_t launches;
  size_t bytes = dimensions * sizeof *sizes;
  if (!dimensions || dimensions > 3 || !readable(sizes, bytes) ||
      (offsets && !readable(offsets, bytes)))
    return NULL;
  struct launch *launch = calloc(1, sizeof *launch + argument_count * sizeof(struct space));
  if (!launch)
    return NULL;
  *launch = (struct launch){.serial = __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED),
                            .entered = call->started,
                            .thread = call->thread,
                            .checks = checks,
                            .dimensions = dimensions,
                            .items = 1,
                            .places = places,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .argument_count = argument_count};
  for (unsigned axis = 0; axis < 3; axis++) {
    launch->items *= launch->sizes[axis] = axis < dimensions ? sizes[axis] : 1;
    launch->offsets[axis] = axis < dimensions && offsets ? offsets[axis] : 0;
  }
  __atomic_add_fetch(&places->references, 1, __ATOMIC_RELAXED);
  return launch;
}

void launch_free(struct launch *launch) {
  spaces_end_launch(launch);
  places_release(launch->places);
  free(launch->releases);
  free(launch);
}

static void begin_record(struct record *record, uint32_t thread, uint64_t entered) {
  record_begin(record, R_TOUCHED, 4);
  put_unsigned(record, thread);
  put_unsigned(record, entered);
}

static void publish_nothing(uint32_t thread, uint64_t entered) {
  struct record record;
  begin_record(&record, thread, entered);
  put_array(&record, 0);
  put_bool(&record, false);
  log_publish(&record);
}

void launch_pass_over(const struct call *call) {
  log_skipped("launches_not_rewritten");
  publish_nothing(call->thread, call->started);
}

void launch_is_partial(struct launch *launch) {
  if (!__atomic_load_n(&launch->is_partial, __ATOMIC_RELAXED) &&
      !__atomic_exchange_n(&launch->is_partial, true, __ATOMIC_RELAXED))
    log_skipped("launches_partly_checked");
}

void launch_end(struct launch *launch) {
  if (__atomic_exchange_n(&launch->is_over, true, __ATOMIC_RELAXED))
    return;
  if (!(launch->checks & RACES) ||
      __atomic_load_n(&launch->finished, __ATOMIC_ACQUIRE) != launch->items)
    return publish_nothing(launch->thread, launch->entered);
  struct record record;
  begin_record(&record, launch->thread, launch->entered);
  bool is_whole = shadow_describe(launch, &record);
  put_bool(&record, is_whole && !launch->is_partial);
  log_publish(&record);
}

static void begin_group(struct group *group, struct launch *launch, uint64_t number, uint64_t count,
                        uint64_t shape) {
  uint64_t span = 1, groups = 1;
  spaces_end_group(group);
  if (group->serial != launch->serial)
    spaces_forget(group);
  for (unsigned axis = 0; axis < 3; axis++) {
    uint64_t size = size_along(shape, axis);
    span *= size;
    groups *= (launch->sizes[axis] + size - 1) / size;
  }
  if (span > group->item_room) {
    free(group->items);
    group->items = deep_allocate(group->item_room = span, sizeof *group->items);
  }
  if (group->serial != launch->serial) {
    pthread_mutex_lock(&launch->lock);
    launch->group_shape = launch->group_shape ?: shape;
    if (launch->checks & RACES && span * groups <= MAX_ITEMS && !launch->releases)
      launch->releases = deep_allocate(groups, sizeof *launch->releases);
    pthread_mutex_unlock(&launch->lock);
  }
  group->launch = launch, group->serial = launch->serial, group->number = number;
  group->checks =
      launch->checks & (__atomic_load_n(&launch->is_over, __ATOMIC_RELAXED) ? BOUNDS : ~0u);
  if (group->checks & RACES && (!launch->releases || shape != launch->group_shape))
    races_give_up(group); /* its work-items cannot be numbered */
  group->first = (uint32_t)(number * span), group->span = (uint32_t)span;
  group->count = (uint32_t)count;
  group->left = group->waiting = group->time = group->synced[0] = group->synced[1] = 0;
  group->has_diverged = false;
  group->has_stamped = group->has_fenced = group->has_acquired = group->has_communicated = false;
}

/* `shape` has the size of a whole group along each axis. The last groups may be smaller. */
struct item *probe_enter(struct launch *launch, uint64_t number, uint64_t index, uint64_t count,
                         uint64_t shape, uint64_t subgroup) {
  struct group *group = pthread_getspecific(group_key);
  if (!group)
    pthread_setspecific(group_key, group = deep_allocate(1, sizeof *group));
  bool is_first = group->serial != launch->serial || group->number != number;
  if (is_first)
    begin_group(group, launch, number, count, shape);
  group->items[index] = (struct item){group, group->first + (uint32_t)index, (uint32_t)subgroup, 0};
  return (struct item *)((uintptr_t)&group->items[index] | is_first * IS_FIRST);
}

void probe_leave(struct item *item) {
  struct group *group = item->group;
  struct launch *launch = group->launch;
  races_leave(item);
  /* After a divergent barrier a work-item may leave twice or never, so the launch is kept. */
  if (group->left != group->count || __atomic_load_n(&launch->is_over, __ATOMIC_RELAXED))
    return;
  note_advance();
  uint64_t items = launch->items;
  if (__atomic_add_fetch(&launch->finished, group->count, __ATOMIC_ACQ_REL) == items) {
    launch_end(launch);
    launch_free(launch);
  }
}
