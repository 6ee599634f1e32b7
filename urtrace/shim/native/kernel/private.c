/* The private variables that a kernel may read before it sets them. Each has a taint for each byte,
   as local memory has, and an origin of its own, which goes with each pointer into it. */
#include "probes.h"

/* Those of one work-item. When it ends, the next one takes them over, with their memory. */
struct privates {
  struct privates *next;
  size_t count, room;
  struct private_variable {
    uintptr_t origin;
    struct space space;
    uint32_t *taints;
    size_t taint_room;
  } *all;
};

static struct private_variable *find(const struct privates *own, uintptr_t origin) {
  for (size_t i = own ? own->count : 0; i--;)
    if (own->all[i].origin == origin)
      return &own->all[i];
  return NULL;
}

static struct private_variable *add(struct item *item) {
  struct group *group = item->group;
  if (!item->privates) {
    item->privates = group->spare_privates ?: allocate_or_exit(1, sizeof *item->privates);
    group->spare_privates = item->privates->next;
  }
  struct privates *own = item->privates;
  if (own->count == own->room) {
    if (!(own->all = realloc(own->all, ++own->room * sizeof *own->all)))
      exit_out_of_memory();
    own->all[own->count] = (struct private_variable){0};
  }
  return &own->all[own->count++];
}

/* The variable starts as zeros, so that a kernel that does use it does the same in each run. */
void probe_private(struct item *item, uintptr_t origin, uintptr_t address, size_t size,
                   uint64_t name) {
  struct private_variable *variable = find(item->privates, origin) ?: add(item);
  variable->origin = origin;
  variable->space =
      (struct space){address, size, SPACE_VARIABLE, NO_ARGUMENT, .name = (uint16_t)name};
  if (!(item->group->checks & DEEP_CHECK_UNWRITTEN))
    return;
  if (size > variable->taint_room) {
    free(variable->taints);
    variable->taints = allocate_or_exit(variable->taint_room = size, sizeof *variable->taints);
  }
  variable->space.taints = memset(variable->taints, 0, size * sizeof *variable->taints);
  memset((void *)address, 0, size);
}

struct space *private_space(const struct item *item, uintptr_t origin) {
  struct private_variable *variable = find(item->privates, origin);
  return variable ? &variable->space : NULL;
}

uintptr_t private_forget(const struct item *item, uintptr_t origin) {
  if (!is_variable(origin))
    return origin;
  struct space *space = private_space(item, origin);
  if (space)
    space->taints = NULL;
  return PRIVATE_ORIGIN;
}

void probe_lose(struct item *item, uintptr_t pointer, uintptr_t origin) {
  probe_expose(item, pointer, private_forget(item, origin), 0);
}

void private_leave(struct item *item) {
  struct privates *own = item->privates;
  if (!own)
    return;
  own->count = 0, own->next = item->group->spare_privates;
  item->group->spare_privates = own, item->privates = NULL;
}

void private_free(struct group *group) {
  for (struct privates *own = group->spare_privates, *next; own; own = next) {
    next = own->next;
    for (size_t i = 0; i < own->room; i++)
      free(own->all[i].taints);
    free(own->all);
    free(own);
  }
}
