/* A checked launch, from its call until its last work-item has left. */
#include "probes.h"

static _Atomic uint64_t launches;

static size_t size_with(size_t argument_count) {
  return sizeof(struct launch) + argument_count * sizeof(struct space);
}

static struct launch *begin(struct launch *launch) {
  struct program *program = launch->program;
  launch->serial = ++launches, launch->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  launch->lines->references++;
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

void launch_set_argument(struct launch *launch, const struct api *api, size_t index,
                         struct argument given) {
  struct space *space = &launch->arguments[index];
  images_update(launch, index);
  bool is_untyped = given.kind == UNTYPED_ARGUMENT, is_global = space->is_global;
  void *buffer = given.kind == MEMORY_ARGUMENT ? given.value : NULL;
  if (is_untyped && is_global && given.value && given.size == sizeof buffer)
    buffer = *(void **)given.value;
  *space = (struct space){.argument = (int)index, .is_global = is_global};
  if (given.kind == LOCAL_ARGUMENT || (is_untyped && !is_global && !given.value))
    space->kind = SPACE_LOCAL, space->size = given.size;
  /* The shim does not track which bytes of a buffer only look like poison, so only words count. */
  if (api_ask(api, MEMORY_SIZE, buffer, &space->size, sizeof space->size))
    space->kind = SPACE_BUFFER, space->poison_unit = WORD;
}

struct launch *launch_new(const struct launching *given) {
  const struct kernel *kernel = given->kernel;
  struct launch *launch = calloc(1, size_with(kernel->parameters));
  if (!launch)
    return NULL;
  *launch = (struct launch){.entered = given->call->started,
                            .thread = given->call->thread,
                            .checks = kernel_checks(),
                            .dimensions = given->dimensions,
                            .sizes = {1, 1, 1},
                            .lines = kernel->lines,
                            .program = kernel->program,
                            .argument_count = kernel->parameters};
  launch_set_range(launch, given->sizes, given->offsets);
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
  lines_release(launch->lines);
  programs_drop(launch->program);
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
  log_skipped(UNCHECKED_LAUNCHES_NOT_REWRITTEN);
  LOG(touched, .thread = call->thread, .entered = call->started, .reason = reason);
}

void launch_end(struct launch *launch) {
  if (atomic_exchange(&launch->is_over, true))
    return;
  if (launch->checks & DEEP_CHECK_RACES && launch->finished == launch->items)
    shadow_log(launch);
  else
    LOG(touched, .thread = launch->thread, .entered = launch->entered);
}
