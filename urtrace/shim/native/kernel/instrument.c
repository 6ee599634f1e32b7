/* Launches an instrumented copy of a kernel in its place. That copy is built at the first launch.

   The program's own kernel stays as it is, so its queries, its native handles and its cached
   binaries are those of a plain run. */
#include "probes.h"

static _Atomic bool is_stopped;

void instrument_stop(void) { is_stopped = true; }

static bool pass_arguments(struct kernel *kernel, struct launch *launch) {
  for (size_t i = 0; i < kernel->parameters; i++) {
    struct argument given = kernel->arguments[i];
    if (!given.kind || (given.setter && !kernel->api->set_argument(kernel->instrumented, i, given)))
      return false;
    launch->arguments[i].is_global = kernel->is_global[i];
    launch_set_argument(launch, kernel->api, i, given);
  }
  no_init_plan(kernel, launch);
  return kernel->api->set_launch(kernel->instrumented, kernel->parameters, launch);
}

static bool has_valid_range(const struct launching *given) {
  size_t bytes = given->dimensions * sizeof *given->sizes;
  return given->dimensions && given->dimensions <= 3 && readable(given->sizes, bytes) &&
         (!given->offsets || readable(given->offsets, bytes));
}

/* Null if the kernel cannot be instrumented. */
static struct launch *prepare(const struct launching *given) {
  struct kernel *kernel = given->kernel;
  uint64_t items = 1;
  for (unsigned axis = 0; axis < given->dimensions; axis++)
    items *= given->sizes[axis];
  kernel->items += items;
  if (!kernel->is_tried || (kernel->device && kernel->device != given->device))
    kernel_build(given);
  if (kernel->is_unoptimised && !kernel->instrumented) /* the driver may take it optimised */
    kernel->items = UNOPTIMISED_ITEMS + 1;
  if (kernel->is_unoptimised && kernel->items > UNOPTIMISED_ITEMS)
    kernel_build(given);
  bool is_ready = kernel->instrumented && kernel->argument_count == kernel->parameters;
  return is_ready ? launch_new(given) : NULL;
}

static void find_device(struct launching *given) {
  if (given->graph)
    return graphs_find_device(given);
  given->context = api_ask_handle(given->api, QUEUE_CONTEXT, given->queue);
  given->device = api_ask_handle(given->api, QUEUE_DEVICE, given->queue);
}

/* Why this launch is not to be instrumented, whatever its kernel's code is. */
static enum reason obstacle(const struct kernel *kernel, struct launching *given) {
  if (!kernel)
    return REASON_NO_CODE;
  find_device(given);
  if (!given->device || !api_is_cpu(kernel->api, given->device))
    return REASON_NOT_CPU;
  if (!has_valid_range(given))
    return REASON_INVALID_RANGE;
  if (!is_stopped && !given->has_unseen_updates)
    return REASON_NONE;
  /* The program's own kernel uses the driver's variables, so those must not move from now on. */
  if (kernel->program)
    program_decide(kernel->program, VARIABLES_STAY);
  bool is_stale = kernel->program && kernel->program->decision == VARIABLES_MOVE;
  return is_stale ? REASON_STALE_VARIABLES : is_stopped ? REASON_UNSEEN_ARGUMENTS : REASON_IN_GRAPH;
}

void instrument_launch(struct launching *given) {
  given->handle = given->original;
  if (!kernel_checks())
    return;
  struct kernel *kernel = kernels_find(given->original);
  enum reason reason = obstacle(kernel, given);
  if (reason)
    return launch_log_unchecked(given->call, reason);
  lock_take(ONE_KERNEL_LOCK, &(given->kernel = kernel)->lock);
  struct launch *launch = prepare(given);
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
  given->launch = NULL;
  launch_log_unchecked(call, REASON_DRIVER_REFUSED);
  given->handle = given->original, call->is_due = true;
}
