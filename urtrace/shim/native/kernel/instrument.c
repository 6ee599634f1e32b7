/* Decides what each launch runs. The program's own kernel stays as it is, so its queries, its
   native handles and its cached binaries are those of a plain run.

   Under the deep profile, a variant with probes runs in its place. By default that variant only
   makes a dry run of some launches, and one with inline checks sees to the bounds of the others. On
   a GPU, the deep profile runs one with inline checks in its place, and the default leaves it
   alone. */
#include "gpu.h"

enum { DRY_RUN_NANOSECONDS = 1000000000 };

static _Atomic bool is_stopped;

void instrument_stop(void) { is_stopped = true; }

/* The run comes before the program's own kernel if it is a dry one, and otherwise replaces it. */
static enum reason add_run(struct launching *given, const struct variant *variant,
                           struct bytes last, struct launch *launch) {
  const struct kernel *kernel = given->kernel;
  for (size_t i = 0; i < variant->parameters; i++) {
    struct argument each = kernel->arguments[i];
    if (each.setter && !given->api->set_argument(variant->kernel, i, each))
      return REASON_UNSEEN_ARGUMENTS;
  }
  if (!given->api->set_last(variant->kernel, variant->parameters, last))
    return REASON_UNSEEN_ARGUMENTS;
  *(variant->traits & KERNEL_TRAIT_DRY ? &given->dry_runs[given->dry_count++] : &given->final) =
      (struct run){variant->kernel, last, variant->parameters, launch};
  return REASON_NONE;
}

static enum reason prepare(const struct launching *given, struct variant *variant,
                           enum purpose purpose) {
  const struct kernel *kernel = given->kernel;
  if (!variant_prepare(given, variant, purpose))
    return variant->reason;
  bool has_all = kernel->argument_count == variant->parameters;
  for (size_t i = 0; has_all && i < kernel->argument_count; i++)
    has_all = kernel->arguments[i].kind;
  return has_all ? REASON_NONE : REASON_UNSEEN_ARGUMENTS;
}

/* The variant is prepared. At most about `quota` work-items are to run it. */
static enum reason add_probes(struct launching *given, uint64_t quota) {
  const struct variant *variant = &given->kernel->variants->probed;
  struct launch *launch = launch_new(given);
  samples_begin_launch(launch, variant->traits, quota);
  uint64_t stride = launch->sample.is_dry ? launch->sample.stride : 0;
  given->launch_word = (uintptr_t)launch | stride << STRIDE_SHIFT;
  struct bytes last = {&given->launch_word, sizeof given->launch_word};
  enum reason reason = add_run(given, variant, last, launch);
  if (reason)
    return launch_free(launch), reason;
  given->is_probed = true, given->is_whole = launch->sample.stride == 1;
  return REASON_NONE;
}

static enum reason plan_deep(struct launching *given) {
  return prepare(given, &given->kernel->variants->probed, PURPOSE_DEEP)
             ?: add_probes(given, UINT64_MAX);
}

static enum reason plan_gpu(struct launching *given) {
  struct variant *variant = &given->kernel->variants->on_gpu;
  if (given->kernel->has_declared_memory)
    return REASON_DECLARED_MEMORY;
  return prepare(given, variant, PURPOSE_GPU)
             ?: add_run(given, variant, gpu_bounds_plan(given), NULL);
}

static enum reason plan_bounds(struct launching *given) {
  struct variant *variant = &given->kernel->variants->bounded;
  struct bytes last = {0};
  enum reason reason = prepare(given, variant, PURPOSE_BOUNDS) ?: bounds_plan(given, &last);
  if (reason || !last.size)
    return reason;
  LOG(launch_bounded, .thread = given->call->thread);
  return add_run(given, variant, last, NULL);
}

static enum reason plan_sample(struct launching *given) {
  struct variant *probed = &given->kernel->variants->probed;
  bool is_first = !probed->is_tried;
  enum reason reason = is_first ? prepare(given, probed, PURPOSE_SAMPLE) : probed->reason;
  uint64_t quota;
  if (probed->kernel && samples_take(given, &quota) &&
      !(is_first ? reason : prepare(given, probed, PURPOSE_SAMPLE)) && !add_probes(given, quota))
    LOG(launch_probed, .thread = given->call->thread, .is_whole = given->is_whole);
  if (!probed->kernel || probed->traits & KERNEL_TRAIT_MAY_WAIT)
    await_expect_blocked();
  if (given->is_whole)
    return REASON_NONE;
  if (kernel_checks() & DEEP_CHECK_BOUNDS)
    return plan_bounds(given);
  return given->is_probed ? REASON_NONE : probed->kernel ? REASON_NOT_SAMPLED : probed->reason;
}

static bool has_valid_range(const struct launching *given) {
  size_t bytes = given->dimensions * sizeof *given->sizes;
  return given->dimensions && given->dimensions <= 3 && readable(given->sizes, bytes) &&
         (!given->offsets || readable(given->offsets, bytes));
}

static void find_device(struct launching *given) {
  if (given->graph)
    return graphs_find_device(given);
  given->context = api_ask_handle(given->api, QUEUE_CONTEXT, given->queue);
  given->device = api_ask_handle(given->api, QUEUE_DEVICE, given->queue);
}

/* Why this launch is not to be instrumented, whatever its kernel's code is. */
static enum reason obstacle(const struct kernel *kernel, struct launching *given) {
  find_device(given);
  if (!api_is_cpu(given->api, given->device) && !(given->mailbox = mailboxes_get(given)))
    return REASON_NOT_CPU;
  if (given->mailbox && given->graph) /* its limits would be those of the time of recording */
    return REASON_GRAPH_ON_GPU;
  if (!kernel)
    return REASON_NO_CODE;
  if (!has_valid_range(given))
    return REASON_INVALID_RANGE;
  if (given->graph && settings.sample) /* a dry run would have to be recorded too */
    return REASON_ONLY_UNDER_DEEP;
  if (!is_stopped && !given->has_unseen_updates)
    return REASON_NONE;
  /* The program's own kernel uses the driver's variables, so those must not move from now on. */
  if (kernel->program)
    program_decide(kernel->program, VARIABLES_STAY);
  bool is_stale = kernel->program && kernel->program->decision == VARIABLES_MOVE;
  return is_stale ? REASON_STALE_VARIABLES : is_stopped ? REASON_UNSEEN_ARGUMENTS : REASON_IN_GRAPH;
}

static void unlock(struct launching *given) {
  if (given->kernel)
    lock_leave(&(struct held_lock){ONE_KERNEL_LOCK, &given->kernel->variants->lock});
  given->kernel = NULL;
}

static enum reason plan(struct launching *given, struct kernel *kernel) {
  lock_take(ONE_KERNEL_LOCK, &(given->kernel = kernel)->variants->lock);
  if (kernel->obstacle)
    return kernel->obstacle;
  if (items_of(given) && given->mailbox)
    return plan_gpu(given);
  if (items_of(given))
    return settings.sample ? plan_sample(given) : plan_deep(given);
  if (!settings.sample) /* there is nothing to check, and no work-item would end the launch */
    LOG(touched, .thread = given->call->thread, .entered = given->call->started, .is_whole = true);
  return REASON_NONE;
}

void instrument_launch(struct launching *given) {
  given->final.kernel = given->original;
  if (!kernel_checks())
    return;
  struct kernel *kernel = kernels_find(given->original);
  enum reason reason = obstacle(kernel, given) ?: plan(given, kernel);
  if (reason)
    launch_log_unchecked(given->call, reason);
  if (reason && !given->kernel)
    await_expect_blocked();
  if (!given->dry_count && !given->final.last.size)
    unlock(given);
}

bool instrument_next_run(struct launching *given) {
  bool is_dry = given->dry_begun < given->dry_count;
  given->run = is_dry ? given->dry_runs[given->dry_begun++] : given->final;
  return is_dry;
}

static void note_refusal(struct launching *given) {
  struct launch *launch = given->run.launch;
  if (launch && settings.sample)
    launch_end(launch);
  if (launch)
    launch_free(launch), given->is_whole = false;
  launch_log_unchecked(given->call, REASON_DRIVER_REFUSED);
}

void instrument_ran_dry(struct launching *given, int result) {
  if (result)
    return note_refusal(given);
  api_release(given->api, EVENT, given->event);
  given->event = given->next_event;
}

void instrument_retry(struct call *call, struct launching *given) {
  if (!given->run.last.size)
    return;
  note_refusal(given);
  given->run = given->final = (struct run){.kernel = given->original};
  call->is_due = true;
}

/* The work of a sample decides the next, so it is waited for. If the program's own kernel has been
   refused, the program may free the memory that a dry run still reads. */
void instrument_end(struct launching *given) {
  const struct api *api = given->api;
  if (given->mailbox && given->kernel && given->final.last.size && !given->call->result)
    LOG(bounded_on_gpu, .thread = given->call->thread, .entered = given->call->started);
  unlock(given);
  if (given->event && ((given->is_probed && !commands_may_be_blocked()) || given->call->result)) {
    if (api->flush)
      api->flush(given->queue);
    await_event(api, given->call, given->event, DRY_RUN_NANOSECONDS);
  }
  api_release(api, EVENT, given->event);
  free(given->limits), free(given->arguments);
  given->event = given->limits = given->arguments = NULL;
}
