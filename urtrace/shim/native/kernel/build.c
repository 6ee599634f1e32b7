/* Builds an instrumented kernel, whose code the checker writes on request. */
#include "gpu.h"

#include <sys/mman.h>

enum { MAX_VARIABLES = 4096 }; /* of one kernel */
/* An unoptimised kernel builds in a tenth of the time, and runs at half the speed. It is used
   until this many work-items have been launched. */
enum { UNOPTIMISED_ITEMS = 1 << 17 };
#define PROBES_ADDRESS UINT64_C(0x7ec000000000)

static const void *probes;

/* The table has the same address in each run, if that is free, so saved binaries stay valid. */
static void map_probes(void) {
  static const void *const table[] = PROBE_TABLE;
  void *page = mmap((void *)PROBES_ADDRESS, sizeof table, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  probes = page == MAP_FAILED ? table : memcpy(page, table, sizeof table);
}

/* A request for an instrumented kernel, with the addresses of its program-scope variables. */
struct wanted {
  struct kernel_request request;
  uint64_t addresses[MAX_VARIABLES];
};

/* `reason` is set if there is no code in the reply. */
static struct reply ask_for_code(const struct launching *given, struct wanted *wanted,
                                 bool *has_moved, enum reason *reason) {
  struct reply reply = request_if_checked(TOPIC_KERNEL, wanted, sizeof wanted->request);
  const struct instrumented_kernel *made = reply.data;
  size_t count = made ? made->variable_count : 0, found = 0;
  struct program *program = given->kernel->program;
  if (count && program)
    programs_retain(program);
  for (; program && found < count && count <= MAX_VARIABLES; found++) {
    const struct program_variable *each = (const struct program_variable *)(made + 1) + found;
    void *start = variables_locate(program, given->device, reply, each, has_moved);
    if (!(wanted->addresses[found] = (uintptr_t)start))
      break;
    LOG(located, .thread = given->call->thread, .entered = given->call->started,
        .name = {reply_at(reply, each->name), each->name.size}, .start = (uintptr_t)start,
        .size = each->size);
  }
  if (count && found == count) {
    reply_free(reply);
    size_t size = sizeof wanted->request + count * sizeof *wanted->addresses;
    made = (reply = request_if_checked(TOPIC_KERNEL, wanted, size)).data;
  }
  enum reason unlocated = settings.sample ? REASON_ONLY_UNDER_DEEP : REASON_SHARED_VARIABLES;
  *reason = !made ? REASON_NO_REPLY : made->variable_count ? unlocated : made->reason;
  return reply;
}

static void *built(const struct launching *given, void *program, const char *options) {
  if (program && !given->api->build(given->context, program, options))
    return api_release(given->api, PROGRAM, program), NULL;
  return program;
}

/* Null if the driver refuses it. A binary serves only a context that has one device. */
static void *program_from(const struct launching *given, struct reply reply) {
  const struct instrumented_kernel *made = reply.data;
  const struct api *api = given->api;
  const char *options = reply_at(reply, made->options), *binary = reply_at(reply, made->binary);
  void *device = api_ask_handle(api, CONTEXT_DEVICES, given->context), *program = NULL;
  if (made->traits & KERNEL_TRAIT_PTX) /* the program's options were for its source */
    return built(given,
                 api->from_binary(given->context, given->device, reply_at(reply, made->code),
                                  made->code.size),
                 "");
  if (made->binary.size && device)
    program =
        built(given, api->from_binary(given->context, device, binary, made->binary.size), options);
  return program
             ?: built(given,
                      api->from_code(given->context, reply_at(reply, made->code), made->code.size),
                      options);
}

static struct history *history_of(struct reply reply) {
  static struct table histories;
  const struct instrumented_kernel *made = reply.data;
  size_t ends_size = made->line_ends.size;
  LOCKED(KERNELS_LOCK);
  size_t size = sizeof(struct history) + ends_size + made->lines.size;
  struct history *history = table_get(&histories, (const void *)made->digest, size);
  if (history && !history->line_count) {
    memcpy(mempcpy(history->line_ends, reply_at(reply, made->line_ends), ends_size),
           reply_at(reply, made->lines), made->lines.size);
    history->line_count = ends_size / sizeof(uint32_t);
  }
  return history;
}

static void *copy_of(struct reply reply, struct reply_part part) {
  return memcpy(allocate_or_exit(part.size, 1), reply_at(reply, part), part.size);
}

static void build_from(const struct launching *given, struct variant *variant, struct reply reply) {
  const struct instrumented_kernel *made = reply.data;
  *variant =
      (struct variant){.reason = REASON_DRIVER_REFUSED,
                       .is_tried = true,
                       .traits = made->traits,
                       .device = made->traits & KERNEL_TRAIT_FOR_ONE_DEVICE ? given->device : NULL,
                       .history = history_of(reply),
                       .parameters = made->are_global.size,
                       .is_global = copy_of(reply, made->are_global),
                       .slots = copy_of(reply, made->slots),
                       .deciding = copy_of(reply, made->deciding),
                       .slot_count = made->slots.size / sizeof *variant->slots,
                       .deciding_count = made->deciding.size / sizeof *variant->deciding};
  void *program = variant->history ? program_from(given, reply) : NULL;
  variant->kernel = program ? given->api->new_kernel(program, given->kernel->variants->name) : NULL;
  api_release(given->api, PROGRAM, program);
  if (variant->kernel && given->mailbox && given->api->let_reach)
    given->api->let_reach(variant->kernel, given->mailbox->memory);
}

/* Whether every kernel of the program that has variables can be instrumented and built. */
static bool can_instrument_all(const struct launching *given, struct wanted *wanted) {
  for (wanted->request.other_kernel = 1;; wanted->request.other_kernel++) {
    enum reason reason;
    struct reply reply = ask_for_code(given, wanted, &(bool){false}, &reason);
    void *program = reason ? NULL : program_from(given, reply);
    api_release(given->kernel->api, PROGRAM, program);
    reply_free(reply);
    if (!program)
      return reason == REASON_NO_CODE; /* there are no more */
  }
}

/* This is decided once for a program, before any kernel that uses its variables runs. */
static bool may_move_variables(const struct launching *given, struct wanted *wanted) {
  struct program *program = given->kernel->program;
  if (given->mailbox) /* a GPU cannot reach the shim's memory */
    return false;
  if (program->decision == UNDECIDED)
    program_decide(program, can_instrument_all(given, wanted) ? VARIABLES_MOVE : VARIABLES_STAY);
  return program->decision == VARIABLES_MOVE;
}

static void prepare_ptx(const struct launching *given, struct kernel_request *request) {
  const struct api *api = given->api;
  bool has_group = given->group && readable(given->group, given->dimensions * sizeof *given->group);
  request->group_size = has_group ? 1 : api->largest_group(given->original, given->device);
  for (unsigned axis = 0; has_group && axis < given->dimensions; axis++)
    request->group_size *= given->group[axis];
  request->has_device_globals = given->kernel->variants->has_device_globals;
  if (api->show_ptx && given->kernel->program)
    api->show_ptx(api, (void *)given->kernel->program->row.handle, given->device);
}

static void build_variant(const struct launching *given, struct variant *variant,
                          enum purpose purpose) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  const struct api *api = given->api;
  variant_clear(api, variant, REASON_NO_CODE);
  struct wanted *wanted = given->context ? malloc(sizeof *wanted) : NULL;
  if (!wanted)
    return;
  pthread_once(&once, map_probes);
  char platform[PLATFORM_NAME_SIZE] = "";
  api_platform_name(api, given->device, platform);
  wanted->request = (struct kernel_request){
      .subgroup_size =
          api->subgroup_size(given->original, given->device, given->dimensions, given->group),
      .may_be_unoptimised = given->kernel->variants->items <= UNOPTIMISED_ITEMS,
      .probe_table = (uintptr_t)probes,
      .is_for_pocl = strcmp(platform, POCL_PLATFORM) == 0,
      .purpose = purpose};
  if (given->mailbox && given->mailbox->takes_ptx)
    prepare_ptx(given, &wanted->request);
  modules_log(); /* the checker finds the driver among them */
  bool has_moved = false;
  struct reply reply = ask_for_code(given, wanted, &has_moved, &variant->reason);
  if (!variant->reason && has_moved && !may_move_variables(given, wanted))
    variant->reason = REASON_SHARED_VARIABLES;
  if (!variant->reason)
    build_from(given, variant, reply);
  reply_free(reply);
  free(wanted);
}

bool variant_prepare(const struct launching *given, struct variant *variant, enum purpose purpose) {
  struct variants *variants = given->kernel->variants;
  variants->items += purpose == PURPOSE_BOUNDS ? 0 : items_of(given);
  if (!variant->is_tried || (variant->device && variant->device != given->device))
    build_variant(given, variant, purpose);
  if (variant->traits & KERNEL_TRAIT_UNOPTIMISED && !variant->kernel)
    variants->items = UNOPTIMISED_ITEMS + 1; /* the driver may take it optimised */
  if (variant->traits & KERNEL_TRAIT_UNOPTIMISED && variants->items > UNOPTIMISED_ITEMS)
    build_variant(given, variant, purpose);
  return variant->kernel;
}
