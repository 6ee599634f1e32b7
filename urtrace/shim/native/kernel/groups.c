/* The probes for the start and the end of a work-item, and so of its work-group. */
#include "probes.h"

static __thread struct group *own_group;
static pthread_key_t group_key; /* its destructor frees a thread's group */

static void free_group(void *data) {
  struct group *group = data;
  spaces_end_group(group);
  private_free(group);
  pending_forget(group);
  free(group->opaques);
  free(group->items);
  free(group->subgroups);
  address_set_free(&group->private_addresses);
  free(group);
  own_group = NULL;
}

static void make_key(void) {
  if (pthread_key_create(&group_key, free_group))
    exit_out_of_memory();
}

static void begin_group(struct group *group, struct launch *launch, uint64_t number, uint64_t count,
                        uint64_t shape) {
  uint64_t span = 1, groups = 1;
  spaces_end_group(group);
  pending_forget(group);
  group->opaque_count = 0;
  if (group->serial != launch->serial)
    spaces_forget(group);
  for (unsigned axis = 0; axis < 3; axis++) {
    uint64_t size = size_along(shape, axis);
    span *= size;
    groups *= (launch->sizes[axis] + size - 1) / size;
  }
  if (span > group->item_room) {
    free(group->items), free(group->subgroups);
    group->subgroups = allocate_or_exit(span, sizeof *group->subgroups);
    group->items = allocate_or_exit(group->item_room = span, sizeof *group->items);
  }
  if (group->serial != launch->serial) {
    LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
    launch->group_shape = launch->group_shape ?: shape;
    if (launch->checks & DEEP_CHECK_RACES && span * groups <= MAX_ITEMS && !launch->groups)
      launch->groups = groups, launch->numbered = span * groups;
  }
  group->launch = launch, group->serial = launch->serial, group->number = number;
  group->checks = launch->checks & (launch->is_over ? DEEP_CHECK_BOUNDS : ~0u);
  if (group->checks & DEEP_CHECK_RACES && (!launch->groups || shape != launch->group_shape))
    races_give_up(group); /* its work-items cannot be numbered */
  group->first = (uint32_t)(number * span), group->span = (uint32_t)span;
  group->count = (uint32_t)count, group->entered = 0;
  group->left = group->time = group->synced[0] = group->synced[1] = group->met = 0;
  group->has_stamped = false, group->subgroup_count = 0;
  group->team = (struct team){.size = group->count};
  group->ordering = (struct ordering){0};
  samples_begin_group(group, groups);
}

static void join_subgroup(struct group *group, uint64_t number) {
  while (group->subgroup_count <= number)
    group->subgroups[group->subgroup_count++] = (struct team){0};
  group->subgroups[number].size++;
}

/* `shape` has the size of a whole group along each axis. The last groups may be smaller. */
struct item *probe_enter(struct launch *launch, uint64_t number, uint64_t index, uint64_t count,
                         uint64_t shape, uint64_t subgroup) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  struct group *group = own_group;
  if (!group) {
    pthread_once(&once, make_key);
    pthread_setspecific(group_key, own_group = group = allocate_or_exit(1, sizeof *group));
  }
  if (launch->is_pattern)
    launch = group->entered < group->count ? group->launch : graphs_run_of(launch, count);
  bool is_first = group->serial != launch->serial || group->number != number ||
                  (launch->recording && group->entered == group->count);
  if (is_first)
    begin_group(group, launch, number, count, shape);
  group->entered++;
  group->items[index] =
      (struct item){group, group->first + (uint32_t)index, .subgroup = (uint32_t)subgroup};
  join_subgroup(group, subgroup);
  bool is_skipped = samples_skip(group, index);
  group->skipped += is_skipped;
  uintptr_t flags = is_first * ENTRY_FIRST | is_skipped * ENTRY_SKIPPED;
  return (struct item *)((uintptr_t)&group->items[index] | flags);
}

void probe_leave(struct item *item) {
  struct group *group = item->group;
  struct launch *launch = group->launch;
  private_leave(item);
  pending_leave(item);
  meetings_leave(item);
  group->left++;
  /* After a divergent barrier a work-item may leave twice or never, so the launch is kept. */
  if (group->left != group->count || launch->is_over)
    return;
  note_progress();
  launch->sample.items += group->count - group->skipped;
  launch->sample.work += group->work;
  /* Another thread may free the launch after the addition. */
  uint64_t groups = launch->sample.groups, all = groups ?: launch->items;
  if ((launch->finished += groups ? 1 : group->count) == all) {
    struct recording *recording = launch->recording;
    launch_end(launch);
    launch_free(launch);
    recording_drop(recording);
  }
}
