/* Updates of recorded launches. Each makes a new pattern, and passes that to the instrumented
   kernel as one more of its new arguments. So a run that was enqueued earlier keeps the old one. */
#include "probes.h"

struct command {
  struct row row;
  struct recorded *recorded;
};

static struct table commands;

void updates_expect(struct recorded *recorded) {
  if (!recorded->command)
    return;
  LOCKED(GRAPHS_LOCK);
  struct command *command = table_get(&commands, recorded->command, sizeof *command);
  if (!command)
    exit_out_of_memory();
  command->recorded = recorded;
}

/* The driver may have given its handle to a command of a later buffer by now. */
void updates_forget(const struct recorded *recorded) {
  LOCKED(GRAPHS_LOCK);
  struct command *command = table_find(&commands, recorded->command);
  if (command && command->recorded == recorded)
    table_delete(&command->row);
}

static struct recorded *find(const void *handle) {
  if (!settings.deep)
    return NULL;
  LOCKED(GRAPHS_LOCK);
  struct command *command = table_find(&commands, handle);
  return command ? command->recorded : NULL;
}

void *updates_own_kernel(const void *command) {
  struct recorded *recorded = find(command);
  return recorded ? recorded->original : NULL;
}

struct update update_begin(const void *command, const size_t *sizes, const size_t *offsets) {
  struct recorded *recorded = find(command);
  if (!recorded)
    return (struct update){0};
  struct launch *old = recorded->pattern, *new;
  {
    LOCKED_OWN(ONE_LAUNCH_LOCK, &old->lock);
    new = launch_copy(old);
  }
  new->is_pattern = true, new->replaced = old;
  launch_set_range(new, sizes, offsets);
  for (size_t i = 0; i < new->argument_count; i++) /* the update may move an accessor */
    new->arguments[i].discarded.size = 0;
  recorded->pattern = new;
  return (struct update){recorded, new, (uint32_t)new->argument_count};
}

void update_argument(const struct update *update, size_t index, struct argument given) {
  if (index < update->index && (!given.size || !given.value || readable(given.value, given.size)))
    launch_set_argument(update->pattern, update->recorded->api, index, given);
}

void *updating_begin(struct updating *call, size_t count, size_t room) {
  *call = (struct updating){count, allocate_or_exit(count, sizeof *call->updates),
                            allocate_or_exit(room, 1)};
  return call->longer;
}

void updating_end(struct updating *call, bool has_succeeded) {
  for (size_t i = call->count; i--;) {
    struct recorded *recorded = call->updates[i].recorded;
    struct launch *new = recorded ? recorded->pattern : NULL, *old = new ? new->replaced : NULL;
    if (new && !has_succeeded) { /* it is only set aside, since the driver may have applied some */
      recorded->pattern = old;
      new->replaced = old->replaced, old->replaced = new;
    } else if (new && new->recording->holders == 1) { /* no run is pending */
      new->replaced = NULL;
      launch_free_patterns(old);
    }
  }
  free(call->updates);
  free(call->longer);
}

IN_CHILD() { commands = (struct table){0}; }
