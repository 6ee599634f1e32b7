/* Builds an instrumented kernel, whose code the checker writes on request. */
#include "probes.h"

#include <sys/mman.h>

enum { MAX_VARIABLES = 4096 }; /* of one kernel */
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
  *reason = !made ? REASON_NO_REPLY : made->variable_count ? REASON_SHARED_VARIABLES : made->reason;
  return reply;
}

static void *program_from(const struct launching *given, struct reply reply) {
  const struct instrumented_kernel *made = reply.data;
  return binaries_build(given->kernel->api, given->context, reply_at(reply, made->code),
                        made->code.size, reply_at(reply, made->options),
                        reply_at(reply, made->binary_path));
}

static void build_from(const struct launching *given, struct reply reply) {
  struct kernel *kernel = given->kernel;
  const struct instrumented_kernel *made = reply.data;
  size_t ends_size = made->line_ends.size;
  kernel->reason = REASON_DRIVER_REFUSED;
  kernel->parameters = made->are_global.size;
  if (!(kernel->is_global = malloc(kernel->parameters + 1)) ||
      !(kernel->lines = malloc(sizeof *kernel->lines + ends_size + made->lines.size)))
    return;
  *kernel->lines = (struct lines){.references = 1, .count = ends_size / sizeof(uint32_t)};
  memcpy(mempcpy(kernel->lines->ends, reply_at(reply, made->line_ends), ends_size),
         reply_at(reply, made->lines), made->lines.size);
  memcpy(kernel->is_global, reply_at(reply, made->are_global), kernel->parameters);
  kernel->is_unoptimised = made->is_unoptimised;
  kernel->device = made->is_for_one_device ? given->device : NULL;
  void *program = program_from(given, reply);
  kernel->instrumented = program ? kernel->api->new_kernel(program, kernel->name) : NULL;
  api_release(kernel->api, PROGRAM, program);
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
  if (program->decision == UNDECIDED)
    program_decide(program, can_instrument_all(given, wanted) ? VARIABLES_MOVE : VARIABLES_STAY);
  return program->decision == VARIABLES_MOVE;
}

void kernel_build(const struct launching *given) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  struct kernel *kernel = given->kernel;
  kernels_drop_instrumented(kernel, REASON_NO_CODE);
  lines_release(kernel->lines), free(kernel->is_global);
  kernel->lines = NULL, kernel->is_global = NULL;
  struct wanted *wanted = kernel->name && given->context ? malloc(sizeof *wanted) : NULL;
  if (!wanted)
    return;
  pthread_once(&once, map_probes);
  char platform[PLATFORM_NAME_SIZE] = "";
  api_platform_name(kernel->api, given->device, platform);
  wanted->request =
      (struct kernel_request){.subgroup_size = kernel->api->subgroup_size(
                                  given->original, given->device, given->dimensions, given->group),
                              .may_be_unoptimised = kernel->items <= UNOPTIMISED_ITEMS,
                              .probe_table = (uintptr_t)probes,
                              .is_for_pocl = strcmp(platform, POCL_PLATFORM) == 0};
  modules_log(); /* the checker names the binary after the driver's libraries */
  bool has_moved = false;
  struct reply reply = ask_for_code(given, wanted, &has_moved, &kernel->reason);
  if (!kernel->reason && has_moved && !may_move_variables(given, wanted))
    kernel->reason = REASON_SHARED_VARIABLES;
  if (!kernel->reason)
    build_from(given, reply);
  reply_free(reply);
  free(wanted);
}
