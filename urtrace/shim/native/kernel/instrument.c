/* Launches an instrumented copy of a kernel in its place. The checker writes that copy's code at
   the first launch.

   The program's own kernel stays as it is, so its queries, its native handles and its cached
   binaries are those of a plain run. */
#include "probes.h"

#include <sys/mman.h>

/* An unoptimised kernel builds in a tenth of the time, and runs at half the speed. It is used
   until this many work-items have been launched. */
enum { UNOPTIMISED_ITEMS = 1 << 17 };
#define PROBES_ADDRESS UINT64_C(0x7ec000000000)

static const void *probes;
static _Atomic bool is_stopped;

void instrument_stop(void) { is_stopped = true; }

/* The table has the same address in each run, if that is free, so saved binaries stay valid. */
static void map_probes(void) {
  static const void *const table[] = PROBE_TABLE;
  void *page = mmap((void *)PROBES_ADDRESS, sizeof table, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  probes = page == MAP_FAILED ? table : memcpy(page, table, sizeof table);
}

static void build_from(struct kernel *kernel, struct reply reply, void *context, void *device) {
  const struct instrumented_kernel *made = reply.data;
  size_t ends_size = made->line_ends.size;
  kernel->reason = made->reason ?: REASON_DRIVER_REFUSED;
  if (made->reason)
    return;
  kernel->parameters = made->are_global.size;
  if (!(kernel->is_global = malloc(kernel->parameters + 1)) ||
      !(kernel->lines = malloc(sizeof *kernel->lines + ends_size + made->lines.size)))
    return;
  *kernel->lines = (struct lines){.references = 1, .count = ends_size / sizeof(uint32_t)};
  memcpy(mempcpy(kernel->lines->ends, reply_at(reply, made->line_ends), ends_size),
         reply_at(reply, made->lines), made->lines.size);
  memcpy(kernel->is_global, reply_at(reply, made->are_global), kernel->parameters);
  kernel->is_unoptimised = made->is_unoptimised;
  kernel->device = made->is_for_one_device ? device : NULL;
  void *program =
      binaries_build(kernel->api, context, reply_at(reply, made->code), made->code.size,
                     reply_at(reply, made->options), reply_at(reply, made->binary_path));
  kernel->instrumented = program ? kernel->api->new_kernel(program, kernel->name) : NULL;
  api_release(kernel->api, PROGRAM, program);
}

static void make(struct kernel *kernel, const struct launching *given, void *device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  void *context = api_ask_handle(kernel->api, QUEUE_CONTEXT, given->queue);
  kernels_drop_instrumented(kernel, kernel->name ? REASON_NO_REPLY : REASON_NO_CODE);
  lines_release(kernel->lines), free(kernel->is_global);
  kernel->lines = NULL, kernel->is_global = NULL;
  if (!kernel->name || !context)
    return;
  pthread_once(&once, map_probes);
  struct kernel_request asked = {.subgroup_size = kernel->api->subgroup_size(
                                     given->original, device, given->dimensions, given->group),
                                 .may_be_unoptimised = kernel->items <= UNOPTIMISED_ITEMS,
                                 .probe_table = (uintptr_t)probes};
  modules_log(); /* the checker names the binary after the driver's libraries */
  struct reply reply = request_if_checked(TOPIC_KERNEL, &asked, sizeof asked);
  if (reply.data)
    build_from(kernel, reply, context, device);
  reply_free(reply);
}

static void describe(const struct kernel *kernel, size_t index, struct space *space) {
  struct argument given = kernel->arguments[index];
  bool is_untyped = given.kind == UNTYPED_ARGUMENT, is_global = kernel->is_global[index];
  void *buffer = given.kind == MEMORY_ARGUMENT ? given.value : NULL;
  if (is_untyped && is_global && given.value && given.size == sizeof buffer)
    buffer = *(void **)given.value;
  space->argument = (int)index;
  if (given.kind == LOCAL_ARGUMENT || (is_untyped && !is_global && !given.value))
    space->kind = SPACE_LOCAL, space->size = given.size;
  /* The shim does not track which bytes of a buffer only look like poison, so only words count. */
  if (api_ask(kernel->api, MEMORY_SIZE, buffer, &space->size, sizeof space->size))
    space->kind = SPACE_BUFFER, space->poison_unit = WORD;
}

static bool pass_arguments(struct kernel *kernel, struct launch *launch) {
  for (size_t i = 0; i < kernel->parameters; i++) {
    struct argument given = kernel->arguments[i];
    if (!given.kind || (given.setter && !kernel->api->set_argument(kernel->instrumented, i, given)))
      return false;
    describe(kernel, i, &launch->arguments[i]);
  }
  return kernel->api->set_launch(kernel->instrumented, kernel->parameters, launch);
}

static bool has_valid_range(const struct launching *given) {
  size_t bytes = given->dimensions * sizeof *given->sizes;
  return given->dimensions && given->dimensions <= 3 && readable(given->sizes, bytes) &&
         (!given->offsets || readable(given->offsets, bytes));
}

/* Null if the kernel cannot be instrumented. */
static struct launch *prepare(struct kernel *kernel, const struct launching *given, void *device) {
  uint64_t items = 1;
  for (unsigned axis = 0; axis < given->dimensions; axis++)
    items *= given->sizes[axis];
  kernel->items += items;
  if (!kernel->is_tried || (kernel->device && kernel->device != device))
    make(kernel, given, device);
  if (kernel->is_unoptimised && !kernel->instrumented) /* the driver may take it optimised */
    kernel->items = UNOPTIMISED_ITEMS + 1;
  if (kernel->is_unoptimised && kernel->items > UNOPTIMISED_ITEMS)
    make(kernel, given, device);
  bool is_ready = kernel->instrumented && kernel->argument_count == kernel->parameters;
  return is_ready ? launch_new(given, kernel->lines, kernel->parameters) : NULL;
}

void instrument_launch(struct launching *given) {
  given->handle = given->original;
  if (!kernel_checks())
    return;
  struct kernel *kernel = kernels_find(given->original);
  void *device = kernel ? api_ask_handle(kernel->api, QUEUE_DEVICE, given->queue) : NULL;
  enum reason reason = !kernel                                       ? REASON_NO_CODE
                       : !device || !api_is_cpu(kernel->api, device) ? REASON_NOT_CPU
                       : is_stopped                                  ? REASON_UNSEEN_ARGUMENTS
                       : !has_valid_range(given)                     ? REASON_INVALID_RANGE
                                                                     : REASON_NONE;
  if (reason)
    return launch_log_unchecked(given->call, reason);
  lock_take(ONE_KERNEL_LOCK, &(given->kernel = kernel)->lock);
  struct launch *launch = prepare(kernel, given, device);
  if (launch && launch->items && pass_arguments(kernel, launch)) {
    given->handle = kernel->instrumented, given->launch = launch, given->index = kernel->parameters;
    return;
  }
  /* With an empty range there is nothing to check, and no work-item would end the launch. */
  reason = kernel->instrumented ? REASON_UNSEEN_ARGUMENTS : kernel->reason;
  launch && !launch->items ? launch_end(launch) : launch_log_unchecked(given->call, reason);
  if (launch)
    launch_free(launch);
  instrument_end(given);
}

void instrument_end(struct launching *given) {
  if (!given->kernel)
    return;
  lock_leave(&(struct held_lock){ONE_KERNEL_LOCK, &given->kernel->lock});
  free(given->arguments);
  given->kernel = NULL, given->arguments = NULL;
}

void instrument_retry(struct call *call, struct launching *given) {
  if (!given->kernel)
    return;
  instrument_end(given);
  launch_free(given->launch);
  launch_log_unchecked(call, REASON_DRIVER_REFUSED);
  given->handle = given->original, call->is_due = true;
}
