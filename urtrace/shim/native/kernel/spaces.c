/* Spaces: which piece of memory an address is in, as far as a running kernel can tell. */
#include "probes.h"

#include <search.h>

static int compare(const void *left, const void *right) {
  const struct space *a = left, *b = right;
  return compare_ranges(a->start, a->size, b->start, b->size);
}

struct space space_look_up(uint64_t entered, uintptr_t address) {
  struct allocation found = usm_for(entered, address);
  if (found.start)
    return (struct space){(uintptr_t)found.start, found.size,
                          found.is_quarantined ? SPACE_FREED_USM : SPACE_USM,
                          .poison_unit = found.kernel.poison_unit, .is_virtual = found.is_virtual};
  struct bytes variable = variables_find(address);
  return (struct space){(uintptr_t)variable.data, variable.size, .kind = SPACE_PROGRAM_VARIABLE};
}

static struct space *find_in(void *const *tree, uintptr_t address) {
  struct space **known = tfind(&(struct space){.start = address, .size = 1}, tree, compare);
  return known ? *known : NULL;
}

static struct space *add_to(void **tree, struct space **list, struct space new) {
  new.argument = NO_ARGUMENT, new.next = *list;
  *(*list = allocate_or_exit(1, sizeof new)) = new;
  tsearch(*list, tree, compare);
  return *list;
}

/* By the first access, the launch knows where its buffers are. */
static bool only_reads(const struct launch *launch, const struct space *space) {
  for (size_t i = 0; launch->written && i < launch->written->count; i++) {
    struct written_pointer each = launch->written->all[i];
    const struct space *given = &launch->arguments[each.argument];
    uintptr_t start = given->kind ? given->start : each.address;
    if (given->kind != SPACE_LOCAL && start <= space->start + space->size &&
        space->start <= start + given->size)
      return false;
  }
  return launch->written && (space->kind == SPACE_USM || space->kind == SPACE_BUFFER);
}

static struct space *usm_at(struct launch *launch, uintptr_t address) {
  LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
  struct space *space = find_in(&launch->usm_tree, address), found;
  if (!space && (found = space_look_up(launch->entered, address)).start) {
    found.is_only_read = only_reads(launch, &found);
    space = add_to(&launch->usm_tree, &launch->usm, found);
  }
  return space;
}

struct space *space_of_page(struct launch *launch, uintptr_t address, bool writes) {
  LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
  struct space *page = find_in(&launch->foreign_tree, address);
  struct space new = {.start = page_start(address), .size = SMALLEST_PAGE};
  return page || !writes ? page : add_to(&launch->foreign_tree, &launch->foreign, new);
}

struct space *space_at(struct group *group, uintptr_t address) {
  struct launch *launch = group->launch;
  for (struct space *local = group->locals; local; local = local->next)
    if (holds(local, address, 1))
      return local;
  for (struct space *given = launch->arguments; given < launch->arguments + launch->argument_count;
       given++)
    if (given->kind == SPACE_BUFFER && given->start && holds(given, address, 1)) {
      if (!given->is_only_read && only_reads(launch, given))
        given->is_only_read = true;
      return given;
    }
  for (size_t i = 0; i < RECENT_SPACES && group->recent[i]; i++)
    if (holds(group->recent[i], address, 1))
      return group->recent[i];
  struct space *usm = usm_at(launch, address);
  if (usm)
    group->recent[group->recent_count++ % RECENT_SPACES] = usm;
  return usm;
}

/* The first work-item of each group tells where its pointer arguments and local arrays are. */
void probe_declare(struct item *item, int64_t argument, uintptr_t address, size_t size,
                   uint64_t name) {
  struct group *group = item->group;
  if (argument != NO_ARGUMENT) {
    struct space *given = &group->launch->arguments[argument];
    if (given->kind == SPACE_BUFFER && given->start != address)
      given->start = address;
    no_init_discard(group->launch, given, address);
    if (given->kind != SPACE_LOCAL)
      return;
    size = given->size;
  }
  size_t taints = group->checks & DEEP_CHECK_UNWRITTEN ? size : 0;
  struct space *local = allocate_or_exit(1, sizeof *local + taints * sizeof *local->taints);
  *local = (struct space){address,
                          size,
                          SPACE_LOCAL,
                          (int)argument,
                          .name = (uint16_t)name,
                          .next = group->locals,
                          .taints = taints ? (uint32_t *)(local + 1) : NULL};
  group->locals = local;
}

static void free_list(struct space *first) {
  for (struct space *space = first, *next; space; space = next) {
    next = space->next;
    shadow_free(space);
    free(space->overlay);
    free(space);
  }
}

void spaces_end_group(struct group *group) {
  if (group->locals)
    memset(group->cache, 0, sizeof group->cache);
  free_list(group->locals);
  group->locals = NULL;
}

void spaces_forget(struct group *group) {
  memset(group->cache, 0, sizeof group->cache);
  memset(group->recent, 0, sizeof group->recent);
  memset(group->foreign, 0, sizeof group->foreign);
  memset(group->unwritten_reads, 0, sizeof group->unwritten_reads);
  memset(group->unset_reads, 0, sizeof group->unset_reads);
  address_set_free(&group->private_addresses);
  group->private_addresses = (struct address_set){0};
  group->recent_count = 0;
}

static void keep(void *node) { (void)node; }

void spaces_end_launch(struct launch *launch) {
  tdestroy(launch->usm_tree, keep);
  tdestroy(launch->foreign_tree, keep);
  free_list(launch->usm), free_list(launch->foreign);
  for (struct space *each = launch->arguments; each < launch->arguments + launch->argument_count;
       each++)
    shadow_free(each), free(each->former), free(each->overlay);
}

/* ---- Private memory. The driver keeps it on the stack or on the heap, so no address shows it.
   So a pointer to it is noted when it is stored, and recognised when it is loaded again. ---- */

static uintptr_t page_key(uintptr_t address) { return ~(address / SMALLEST_PAGE); }

static void add_private(struct group *group, uintptr_t key) {
  address_set_add(&group->private_addresses, key);
  if (group->private_addresses.has_failed)
    exit_out_of_memory();
}

bool is_private(const struct group *group, uintptr_t address) {
  return address == PRIVATE_ORIGIN || address_set_has(&group->private_addresses, address);
}

/* For a pointer that the kernel has cast to an integer, changed, and cast back. */
bool is_near_private(const struct group *group, uintptr_t address) {
  for (int page = -1; page <= 1; page++)
    if (is_private(group, page_key(address + (uintptr_t)(page * SMALLEST_PAGE))))
      return true;
  return false;
}

void probe_expose(struct item *item, uintptr_t address, uintptr_t origin, size_t size) {
  struct group *group = item->group;
  if (!is_private(group, origin) || is_private(group, address))
    return;
  add_private(group, address);
  for (size_t at = 0; at <= size; at += SMALLEST_PAGE)
    add_private(group, page_key(address + at));
}
