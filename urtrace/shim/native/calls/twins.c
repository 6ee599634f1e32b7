/* Twins: under the deep profile, a kernel is launched as a copy of it that has probes.

   The program's own kernel stays as it is, so its queries, its native handles and its cached
   binaries are those of a plain run. The checker writes a twin's code at the first launch. */
#include "calls.h"
#include "deep/deep.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MAX_ARGUMENTS = 1 << 16 };
/* A draft builds in a tenth of the time and runs at half the speed. It serves this many items. */
enum { DRAFT_ITEMS = 1 << 17 };
#define PROBES_ADDRESS UINT64_C(0x7ec000000000)

struct twin {
  const void *mark; /* an address in the shim, by which owned.c knows that this is no owner */
  const struct api *api;
  const void *original;
  long references;
  char *name;
  pthread_mutex_t lock; /* held from setting its arguments until it is launched */
  bool is_tried, is_draft;
  uint64_t items; /* launched so far */
  void *kernel;   /* null if it cannot be made */
  void *device;   /* if the program has other code for other devices */
  struct places *places;
  uint32_t parameters; /* the original's. The launch is passed after them. */
  bool *is_global;     /* of each of those: whether it points to global memory */
  size_t argument_count;
  struct argument *arguments;
};

/* How urtrace/run/replies.py begins its reply. The code follows, then the options and the path
   of its binary as strings, the places, and a byte for each parameter. */
struct order {
  uint32_t parameters, code_size, texts_size, places_size, place_count, is_draft, is_for_one_device;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *twins;
static const void *probes;
static _Atomic bool are_stopped;

static int compare(const void *left, const void *right) {
  const struct twin *a = left, *b = right;
  return compare_addresses(a->original, b->original);
}

static struct twin *twin_of(const void *kernel) {
  if (!deep_checks())
    return NULL;
  lock_take(&lock);
  struct twin **found = tfind(&(struct twin){.original = kernel}, &twins, compare);
  struct twin *twin = found ? *found : NULL;
  lock_leave(&lock);
  return twin;
}

bool twins_are_wanted(void) { return deep_checks(); }

/* ---- The program's kernels ---- */

static bool has_bytes(const struct argument *argument) {
  return argument->kind == VALUE_ARGUMENT || argument->kind == UNTYPED_ARGUMENT;
}

static void clear(struct argument *argument) {
  if (has_bytes(argument))
    free(argument->value);
  *argument = (struct argument){0};
}

static void discard(struct twin *twin) {
  lock_take(&lock);
  tdelete(twin, &twins, compare);
  lock_leave(&lock);
  for (size_t i = 0; i < twin->argument_count; i++)
    clear(&twin->arguments[i]);
  places_release(twin->places);
  free(twin->arguments);
  free(twin->is_global);
  free(twin->name);
  free(twin);
}

void twins_new_kernel(const struct api *api, const void *kernel, const char *name) {
  struct twin *stale = twin_of(kernel), *twin = deep_checks() ? malloc(sizeof *twin) : NULL;
  if (stale)
    discard(stale);
  if (!twin)
    return;
  *twin = (struct twin){
      &lock, api, kernel, 1, name ? strdup(name) : NULL, .lock = PTHREAD_MUTEX_INITIALIZER};
  lock_take(&lock);
  tsearch(twin, &twins, compare);
  lock_leave(&lock);
}

void twins_count(const void *kernel, int change) {
  struct twin *twin = twin_of(kernel);
  if (twin && !__atomic_add_fetch(&twin->references, change, __ATOMIC_ACQ_REL)) {
    real_call(twin->api->release[KERNEL], twin->kernel);
    discard(twin);
  }
}

static void give_up(struct twin *twin) {
  real_call(twin->api->release[KERNEL], twin->kernel);
  twin->kernel = NULL, twin->is_tried = true, twin->is_draft = false;
}

void twins_shared(const void *kernel) {
  struct twin *twin = twin_of(kernel);
  if (!twin)
    return;
  pthread_mutex_lock(&twin->lock);
  give_up(twin);
  twin->device = NULL; /* so that no other device makes it again */
  pthread_mutex_unlock(&twin->lock);
}

void twins_stop(void) { are_stopped = true; }

static void keep_argument(struct twin *twin, size_t index, struct argument argument) {
  if (index >= twin->argument_count) {
    struct argument *more =
        index < MAX_ARGUMENTS ? realloc(twin->arguments, (index + 1) * sizeof *more) : NULL;
    if (!more)
      return give_up(twin);
    memset(more + twin->argument_count, 0, (index + 1 - twin->argument_count) * sizeof *more);
    twin->arguments = more, twin->argument_count = index + 1;
  }
  clear(&twin->arguments[index]);
  if (has_bytes(&argument)) {
    void *copy = argument.setter && argument.value ? malloc(argument.size) : NULL;
    argument.value = copy ? memcpy(copy, argument.value, argument.size) : NULL;
  }
  twin->arguments[index] = argument;
}

void twins_set_argument(const void *kernel, size_t index, struct argument argument) {
  struct twin *twin = twin_of(kernel);
  if (!twin)
    return;
  pthread_mutex_lock(&twin->lock);
  keep_argument(twin, index, argument);
  pthread_mutex_unlock(&twin->lock);
}

void twins_clone(const void *kernel, const void *original) {
  struct twin *twin = twin_of(original);
  if (!twin)
    return;
  twins_new_kernel(twin->api, kernel, twin->name);
  pthread_mutex_lock(&twin->lock);
  for (size_t i = 0; i < twin->argument_count; i++)
    twins_set_argument(kernel, i, twin->arguments[i]);
  pthread_mutex_unlock(&twin->lock);
}

/* ---- Making a twin ---- */

/* At the same address in each run if that is free, so that a twin's binary serves again. */
static void map_probes(void) {
  /* In the order of urtrace/kernels/rewrite/probes.py. */
  static const void *const table[] = {probe_enter, probe_leave,  probe_declare, probe_expose,
                                      probe_load,  probe_store,  probe_copy,    probe_touch,
                                      probe_lose,  probe_use,    probe_barrier, probe_collective,
                                      probe_fence, probe_confine};
  void *page = mmap((void *)PROBES_ADDRESS, sizeof table, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  probes = page == MAP_FAILED ? table : memcpy(page, table, sizeof table);
}

static void *kernel_of(const struct twin *twin, void *program) {
  void *kernel = program ? twin->api->new_kernel(program, twin->name) : NULL;
  real_call(twin->api->release[PROGRAM_OBJECT], program);
  return kernel;
}

static void make(struct twin *twin, void *queue, void *device, struct work work) {
  const struct api *api = twin->api;
  void *context;
  give_up(twin);
  places_release(twin->places), twin->places = NULL;
  if (!twin->name || !api_ask(api, QUEUE_CONTEXT, queue, &context, sizeof context))
    return;
  size_t subgroup_size =
      api->subgroup_size((void *)twin->original, device, work.dimensions, work.group);
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, map_probes);
  modules_log(); /* the driver's, on which the binary depends */
  const uintptr_t question[] = {subgroup_size, twin->items <= DRAFT_ITEMS, (uintptr_t)probes};
  struct reply reply = checker_ask("twin", question, sizeof question);
  const struct order *order = reply.data;
  free(twin->is_global);
  twin->is_global = order ? malloc(order->parameters + 1) : NULL;
  if (twin->is_global && (twin->places = malloc(sizeof *twin->places + order->places_size))) {
    const char *code = (const char *)(order + 1), *options = code + order->code_size;
    *twin->places = (struct places){1, order->place_count};
    memcpy(twin->places->ends, options + order->texts_size, order->places_size);
    memcpy(twin->is_global, options + order->texts_size + order->places_size, order->parameters);
    twin->parameters = order->parameters, twin->is_draft = order->is_draft;
    twin->device = order->is_for_one_device ? device : NULL;
    const char *path = options + strlen(options) + 1;
    twin->kernel =
        kernel_of(twin, binaries_build(api, context, code, order->code_size, options, path));
  }
  reply_free(reply);
}

/* ---- Launching it ---- */

static void describe(const struct twin *twin, size_t index, struct space *space) {
  struct argument given = twin->arguments[index];
  bool is_untyped = given.kind == UNTYPED_ARGUMENT, is_global = twin->is_global[index];
  void *buffer = given.kind == MEMORY_ARGUMENT ? given.value : NULL;
  if (is_untyped && is_global && given.value && given.size == sizeof buffer)
    buffer = *(void **)given.value;
  space->argument = (int)index;
  if (given.kind == LOCAL_ARGUMENT || (is_untyped && !is_global && !given.value))
    space->kind = LOCAL, space->size = given.size;
  if (api_ask(twin->api, MEMORY_SIZE, buffer, &space->size, sizeof space->size))
    space->kind = BUFFER, space->poison_unit = WORD; /* no byte that it was given is remembered */
}

static bool pass_arguments(struct twin *twin, struct launch *launch) {
  for (size_t i = 0; i < twin->parameters; i++) {
    struct argument given = twin->arguments[i];
    if (!given.kind || (given.setter && !twin->api->set_argument(twin->kernel, i, given)))
      return false;
    describe(twin, i, &launch->arguments[i]);
  }
  return twin->api->set_launch(twin->kernel, twin->parameters, launch);
}

static uint64_t items_in(unsigned dimensions, const size_t *sizes) {
  uint64_t items = dimensions <= 3 && readable(sizes, dimensions * sizeof *sizes);
  for (unsigned axis = 0; items && axis < dimensions; axis++)
    items *= sizes[axis];
  return items;
}

struct twin_launch twins_launch(const struct call *call, void *queue, void *kernel,
                                struct work work) {
  struct twin_launch begun = {call, .kernel = kernel};
  struct twin *twin = twin_of(kernel);
  void *device;
  if (twin && !are_stopped && twin->api->numbers->cpu &&
      api_ask(twin->api, QUEUE_DEVICE, queue, &device, sizeof device) &&
      api_is_cpu(twin->api, device)) {
    pthread_mutex_lock(&twin->lock);
    twin->items += items_in(work.dimensions, work.sizes);
    if (!twin->is_tried || (twin->device && twin->device != device))
      make(twin, queue, device, work);
    if (twin->is_draft && !twin->kernel)
      twin->items = DRAFT_ITEMS + 1;
    if (twin->is_draft && twin->items > DRAFT_ITEMS)
      make(twin, queue, device, work);
    if (twin->kernel && twin->argument_count == twin->parameters)
      begun.launch = launch_new(call, twin->places, twin->parameters, work.dimensions, work.sizes,
                                work.offsets);
    if (begun.launch && !begun.launch->items) { /* which no work-item will end */
      launch_end(begun.launch), launch_free(begun.launch), pthread_mutex_unlock(&twin->lock);
      return (struct twin_launch){call, .kernel = kernel};
    }
    if (begun.launch && pass_arguments(twin, begun.launch))
      return begun.twin = twin, begun.kernel = twin->kernel, begun.index = twin->parameters, begun;
    if (begun.launch)
      launch_free(begun.launch), begun.launch = NULL;
    pthread_mutex_unlock(&twin->lock);
  }
  if (deep_checks())
    launch_pass_over(call);
  return begun;
}

void twins_launched(struct twin_launch *begun) {
  if (begun->twin)
    pthread_mutex_unlock(&begun->twin->lock);
  begun->twin = NULL;
}

bool twins_refused(struct twin_launch *begun) {
  if (!begun->twin)
    return false;
  twins_launched(begun);
  launch_free(begun->launch);
  launch_pass_over(begun->call);
  return true;
}

static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  twins = NULL;
}
IN_CHILD(forget_in_child)
