/* Releases and acquires, by atomics and by fences. Each counts only in its scope, and a fence only
   for the memory that it names and together with an atomic. The shim does not track which release
   an acquire reads from, and assumes that it may be any. */
#include "stamps.h"

static uint64_t flag_for(bool is_local) { return is_local ? FENCES_LOCAL : FENCES_GLOBAL; }
static unsigned bit_for(enum scope scope, bool is_local) { return 1u << (2 * scope + is_local); }

void releases_acquire(struct item *item, enum scope widest, uint64_t semantics) {
  item->has_acquired = true;
  for (enum scope scope = widest; scope <= SCOPE_SUBGROUP; scope++)
    for (int is_local = 0; is_local < 2; is_local++)
      if (semantics & flag_for(is_local))
        item->group->ordering.acquired |= bit_for(scope, is_local);
}

static void allocate_releases(struct launch *launch) {
  LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
  if (launch->releases)
    return;
  launch->release_times = allocate_or_exit(launch->numbered, sizeof *launch->release_times);
  STORE(launch->releases, allocate_or_exit(launch->groups, sizeof *launch->releases));
}

/* A group that has given up on races still releases what it had stamped. */
void releases_release(struct item *item, enum scope widest, uint64_t semantics) {
  struct group *group = item->group;
  struct launch *launch = group->launch;
  if (group->number >= launch->groups || item->number >= launch->numbered)
    return;
  if (!LOAD(launch->releases))
    allocate_releases(launch);
  struct release release = {tick(group), group->met};
  STORE(launch->release_times[item->number], release.time);
  group->ordering.has_unpublished = true;
  for (enum scope scope = widest; scope <= SCOPE_SUBGROUP; scope++)
    for (int is_local = 0; is_local < 2; is_local++)
      if (semantics & flag_for(is_local))
        group->ordering.releases.to[scope - 1][is_local] = release;
}

void releases_publish(struct group *group) {
  struct releases *published = &group->launch->releases[group->number];
  group->ordering.has_unpublished = false;
  for (size_t scope = 0; scope < SCOPE_SUBGROUP; scope++)
    for (int is_local = 0; is_local < 2; is_local++) {
      struct release release = group->ordering.releases.to[scope][is_local];
      STORE(published->to[scope][is_local].time, release.time);
      STORE(published->to[scope][is_local].shared, release.shared);
    }
}

/* What one work-item has acquired passes to another by a barrier, or by any acquire of its own. */
bool releases_order(stamp earlier, const struct item *item, bool is_local, enum scope scope) {
  const struct ordering *own = &item->group->ordering;
  const struct launch *launch = item->group->launch;
  unsigned acquired = item->has_acquired ? own->acquired : own->shared;
  if (!own->has_communicated || !(acquired & bit_for(scope, is_local)))
    return false;
  const struct releases *all = LOAD(launch->releases);
  if (scope_of(earlier) || !all)
    return scope_of(earlier);
  const struct release *release = &all[group_of(item->group, earlier)].to[scope - 1][is_local];
  uint32_t time = time_of(earlier);
  return time < LOAD(release->shared) ||
         (time < LOAD(release->time) && time < LOAD(launch->release_times[item_of(earlier)]));
}

void probe_fence(struct item *item, uint64_t scope, uint64_t semantics, uint64_t may_communicate) {
  struct ordering *ordering = &item->group->ordering;
  if (scope > SCOPE_SUBGROUP)
    return;
  if (scope <= SCOPE_GROUP)
    ordering->fenced |= semantics & FENCES_ALL;
  ordering->has_communicated |= may_communicate;
  if (semantics & ACQUIRES)
    releases_acquire(item, scope_from(scope), semantics);
  if (semantics & RELEASES)
    releases_release(item, scope_from(scope), semantics);
  if (may_communicate && ordering->has_unpublished)
    releases_publish(item->group);
}
