/* Barriers and group functions. The driver lets no work-item past one until the rest of its team
   has come, so a team has at most one meeting under way. */
#include "stamps.h"

static struct team *team_of(const struct item *item, enum scope scope) {
  return scope == SCOPE_SUBGROUP ? &item->group->subgroups[item->subgroup] : &item->group->team;
}

static bool is_waiting(const struct item *item, enum scope scope) {
  return item->meetings[scope == SCOPE_SUBGROUP] != team_of(item, scope)->meetings;
}

/* A work-item of the same team that has not come to the meeting. */
static const struct item *absent(const struct item *item, enum scope scope) {
  const struct group *group = item->group;
  for (const struct item *each = group->items; each < group->items + group->entered; each++)
    if (each->group == group && team_of(each, scope) == team_of(item, scope) &&
        !is_waiting(each, scope))
      return each;
  return item;
}

void probe_bypass(struct item *item, uint64_t site) {
  if (site)
    item->bypasses++, item->bypass_line = line_of(site);
}

/* The item misses the meeting at which others wait. It may be at another one `instead`. If it has
   taken just one bypass that the others have not, that is the cause. */
static void diverge(const struct item *item, enum scope scope, const struct access *instead) {
  struct group *group = item->group;
  struct team *team = team_of(item, scope);
  struct access bypass = {item->number, item->bypass_line, 0};
  bool has_bypassed = !instead && item->bypasses == team->bypasses + 1;
  if (group->launch->checks & DEEP_CHECK_RACES && !group->team.has_diverged)
    fault_report_with(group, team->is_at_barrier ? FAULT_DIVERGENCE : FAULT_SKIPPED_FUNCTION, NULL,
                      (struct access){item->number, team->line, 0},
                      has_bypassed ? &bypass : instead, DETAILS(scope, has_bypassed));
  team->has_diverged = true;
  launch_mark_partial(group->launch);
  if (scope == SCOPE_SUBGROUP)
    return;
  launch_end(group->launch);
  group->checks &= DEEP_CHECK_BOUNDS; /* the driver may now resume a work-item anywhere */
}

/* The finding is at the later of two lines, whichever of them the driver runs first. */
static void part_ways(const struct item *item, enum scope scope, unsigned line, bool is_barrier) {
  struct team *team = team_of(item, scope);
  unsigned earlier = smaller(line, team->line);
  if (line > team->line)
    item = team->first, team->line = line, team->is_at_barrier = is_barrier;
  diverge(item, scope, &(struct access){item->number, earlier, 0});
}

/* A sub-group's size counts its work-items as they enter, since PoCL gives a wrong one for a last
   sub-group that is not full. So a meeting is known to be over only once a work-item goes on. */
static void go_on(const struct item *item, enum scope scope) {
  struct team *team = team_of(item, scope);
  if (team->waiting == team->size && is_waiting(item, scope))
    team->waiting = 0, team->meetings++;
}

/* True if the team's other work-items have all come before this one. */
static bool meet(struct item *item, uint64_t site, enum scope scope, uint64_t uniform,
                 bool is_barrier) {
  struct team *team = team_of(item, scope);
  struct access here = {item->number, line_of(site), 0};
  if (team->has_diverged)
    return false;
  go_on(item, scope);
  if (!team->waiting) {
    team->line = line_of(site), team->is_at_barrier = is_barrier;
    team->first = item, team->uniform = uniform, team->bypasses = item->bypasses;
  }
  if (team->leaver || is_waiting(item, scope))
    return diverge(team->leaver ?: absent(item, scope), scope, NULL), false;
  if (team->line != line_of(site) || team->is_at_barrier != is_barrier)
    return part_ways(item, scope, line_of(site), is_barrier), false;
  if (team->uniform != uniform && item->group->checks & DEEP_CHECK_RACES)
    fault_report_with(item->group, FAULT_NOT_UNIFORM, NULL, here,
                      &(struct access){team->first->number, team->line, 0},
                      is_barrier ? DETAILS(scope) : DETAILS(scope, uniform, team->uniform));
  item->meetings[scope == SCOPE_SUBGROUP]++;
  item->bypasses = 0;
  return ++team->waiting == team->size;
}

static uint32_t share(struct group *group) {
  group->ordering.shared = group->ordering.acquired;
  return group->met = tick(group);
}

/* All that is assumed is that the last work-item to call it comes after the others. */
void probe_collective(struct item *item, uint64_t scope) {
  struct group *group = item->group;
  if (scope == SCOPE_SUBGROUP)
    group->subgroups[item->subgroup].synced = share(group);
  else
    group->synced[0] = group->synced[1] = share(group);
}

void probe_group_function(struct item *item, uint64_t site, uint64_t scope, uint64_t uniform) {
  if (scope == SCOPE_GROUP || scope == SCOPE_SUBGROUP)
    meet(item, site, scope, uniform, false);
  probe_collective(item, scope);
}

void probe_barrier(struct item *item, uint64_t site, uint64_t scope, uint64_t uniform,
                   uint64_t memory_scope, uint64_t semantics) {
  struct group *group = item->group;
  if (memory_scope < scope || memory_scope <= SCOPE_DEVICE)
    probe_fence(item, memory_scope, semantics | ACQUIRES | RELEASES, scope <= SCOPE_DEVICE);
  bool is_last =
      (scope == SCOPE_GROUP || scope == SCOPE_SUBGROUP) && meet(item, site, scope, uniform, true);
  if (scope != SCOPE_GROUP)
    return probe_collective(item, scope);
  if (!is_last)
    return;
  uint32_t now = share(group);
  if (memory_scope > SCOPE_GROUP) {
    for (uint32_t i = 0; i < group->subgroup_count; i++)
      group->subgroups[i].synced = now;
    semantics = 0;
  }
  semantics |= group->ordering.fenced; /* a fence may cover what the barrier's own flags do not */
  group->synced[0] = semantics & FENCES_GLOBAL ? now : group->synced[0];
  group->synced[1] = semantics & FENCES_LOCAL ? now : group->synced[1];
}

static void leave(struct item *item, enum scope scope) {
  struct team *team = team_of(item, scope);
  go_on(item, scope);
  team->leaver = item;
  if (team->waiting && !team->has_diverged)
    diverge(is_waiting(item, scope) ? absent(item, scope) : item, scope, NULL);
}

bool meetings_is_ahead(const struct item *item) {
  const struct team *team = &item->group->team;
  return is_waiting(item, SCOPE_GROUP) && team->waiting < team->size;
}

void meetings_leave(struct item *item) {
  leave(item, SCOPE_GROUP);
  leave(item, SCOPE_SUBGROUP);
}
