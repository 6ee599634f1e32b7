/* A checked launch, from its call until its last work-item has left. */
#include "probes.h"

static _Atomic uint64_t launches;

static size_t size_with(size_t argument_count) {
  return sizeof(struct launch) + argument_count * sizeof(struct space);
}

static struct launch *begin(struct launch *launch) {
  struct program *program = launch->program;
  launch->serial = ++launches, launch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (program)
    programs_hold(program->api, program->row.handle);
  return launch;
}

void launch_set_range(struct launch *launch, const size_t *sizes, const size_t *offsets) {
  size_t bytes = launch->dimensions * sizeof *sizes;
  if (readable(sizes, bytes))
    memcpy(launch->sizes, sizes, bytes);
  if (readable(offsets, bytes))
    memcpy(launch->offsets, offsets, bytes);
  launch->items = launch->sizes[0] * launch->sizes[1] * launch->sizes[2];
}

struct space space_of_argument(const struct api *api, size_t index, struct argument given,
                               bool is_global) {
  bool is_untyped = given.kind == UNTYPED_ARGUMENT;
  void *buffer = given.kind == MEMORY_ARGUMENT ? given.value : NULL;
  if (is_untyped && is_global && given.value && given.size == sizeof buffer)
    buffer = *(void **)given.value;
  struct space space = {.argument = (int)index, .is_global = is_global};
  if (given.kind == LOCAL_ARGUMENT || (is_untyped && !is_global && !given.value))
    space.kind = SPACE_LOCAL, space.size = given.size;
  /* The shim does not track which bytes of a buffer only look like poison, so only words count. */
  if (api_ask(api, MEMORY_SIZE, buffer, &space.size, sizeof space.size))
    space.kind = SPACE_BUFFER, space.poison_unit = WORD;
  return space;
}

void launch_set_argument(struct launch *launch, const struct api *api, size_t index,
                         struct argument given) {
  struct space *space = &launch->arguments[index];
  images_update(launch, index);
  *space = space_of_argument(api, index, given, space->is_global);
}

uintptr_t argument_word(struct argument given, size_t offset) {
  uintptr_t word = 0;
  if (given.kind != VALUE_ARGUMENT && given.kind != UNTYPED_ARGUMENT)
    return (uintptr_t)given.value;
  if (given.value && offset + sizeof word <= given.size)
    memcpy(&word, (const char *)given.value + offset, sizeof word);
  return word;
}

/* A pointer outside all allocations may lead into any, as in arrays that count from one. */
static struct written_pointers *written_by(const struct launch *launch,
                                           const struct kernel *kernel) {
  const struct variant *variant = &kernel->variants->probed;
  struct written_pointers *written =
      allocate_or_exit(1, sizeof *written + variant->slot_count * sizeof *written->all);
  for (const struct pointer_slot *slot = variant->slots;
       slot < variant->slots + variant->slot_count; slot++) {
    uintptr_t address = argument_word(kernel->arguments[slot->argument], slot->offset);
    enum space_kind kind = launch->arguments[slot->argument].kind;
    if (!kind && address && !space_look_up(launch->entered, address).start)
      return free(written), NULL;
    written->all[written->count++] = (struct written_pointer){slot->argument, address};
  }
  return written;
}

struct launch *launch_new(const struct launching *given) {
  const struct kernel *kernel = given->kernel;
  const struct variant *variant = &kernel->variants->probed;
  struct launch *launch = allocate_or_exit(1, size_with(variant->parameters));
  *launch = (struct launch){.entered = given->call->started,
                            .thread = given->call->thread,
                            .checks = kernel_checks(),
                            .dimensions = given->dimensions,
                            .sizes = {1, 1, 1},
                            .history = variant->history,
                            .program = kernel->program,
                            .argument_count = variant->parameters};
  launch_set_range(launch, given->sizes, given->offsets);
  for (size_t i = 0; i < variant->parameters; i++)
    launch->arguments[i] =
        space_of_argument(given->api, i, kernel->arguments[i], variant->is_global[i]);
  if (variant->traits & KERNEL_TRAIT_WRITES_ONLY_SLOTS && !given->graph) /* that may be updated */
    launch->written = written_by(launch, kernel);
  no_init_plan(kernel, launch);
  images_launch(kernel, launch);
  return begin(launch);
}

struct launch *launch_copy(const struct launch *pattern) {
  size_t size = size_with(pattern->argument_count);
  struct launch *launch = memcpy(allocate_or_exit(1, size), pattern, size);
  if (launch->images)
    launch->images->holders++;
  launch->is_pattern = false, launch->run = NULL, launch->items_begun = 0;
  return begin(launch);
}

void launch_free(struct launch *launch) {
  spaces_end_launch(launch);
  images_end_launch(launch);
  programs_drop(launch->program);
  free(launch->written);
  free(launch->releases);
  free(launch->release_times);
  free(launch);
}

void launch_free_patterns(struct launch *first) {
  for (struct launch *each = first, *next; each; each = next) {
    next = each->replaced;
    launch_free(each);
  }
}

void launch_log_unchecked(const struct call *call, enum reason reason) {
  bool is_meant =
      reason == REASON_NOT_CPU || reason == REASON_NOT_SAMPLED || reason == REASON_INVALID_RANGE;
  if (!settings.sample || !is_meant)
    log_skipped(UNCHECKED_LAUNCHES_NOT_REWRITTEN);
  if (settings.sample)
    LOG(launch_unchecked, .thread = call->thread, .reason = reason);
  else
    LOG(touched, .thread = call->thread, .entered = call->started, .reason = reason);
}

static bool is_finished(const struct launch *launch) {
  return launch->finished == (launch->sample.groups ?: launch->items);
}

void launch_end(struct launch *launch) {
  if (atomic_exchange(&launch->is_over, true))
    return;
  if (launch->sample.items)
    samples_end_launch(launch);
  if (launch->checks & DEEP_CHECK_RACES && is_finished(launch))
    shadow_log(launch);
  else
    LOG(touched, .thread = launch->thread, .entered = launch->entered);
}
