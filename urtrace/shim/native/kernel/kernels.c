/* The table of the program's kernels, with the arguments that it has set on each. */
#include "probes.h"

enum { MAX_ARGUMENTS = 1 << 16 };

static struct table kernels;

struct kernel *kernels_find(const void *handle) {
  if (!kernel_checks())
    return NULL;
  LOCKED(KERNELS_LOCK);
  return table_find(&kernels, handle);
}

static bool has_bytes(const struct argument *argument) {
  return argument->kind == VALUE_ARGUMENT || argument->kind == UNTYPED_ARGUMENT;
}

static void clear(struct argument *argument) {
  if (has_bytes(argument))
    free(argument->value);
  *argument = (struct argument){0};
}

static void discard(struct kernel *kernel) {
  for (size_t i = 0; i < kernel->argument_count; i++)
    clear(&kernel->arguments[i]);
  lines_release(kernel->lines);
  no_init_forget(kernel);
  free(kernel->arguments);
  free(kernel->is_global);
  free(kernel->name);
  programs_drop(kernel->program);
  LOCKED(KERNELS_LOCK);
  table_delete(&kernel->row);
}

void kernels_add(const struct api *api, const void *handle, const char *name) {
  struct kernel *kernel = kernels_find(handle);
  if (kernel) /* an earlier one at this address was released by native code */
    discard(kernel);
  if (!kernel_checks())
    return;
  void *program = api_ask_handle(api, KERNEL_PROGRAM, (void *)handle);
  LOCKED(KERNELS_LOCK);
  if ((kernel = table_get(&kernels, handle, sizeof *kernel)))
    *kernel = (struct kernel){kernel->row,
                              api,
                              .references = 1,
                              .name = name ? strdup(name) : NULL,
                              .program = programs_hold(api, program),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

void kernels_drop_instrumented(struct kernel *kernel, enum reason reason) {
  api_release(kernel->api, KERNEL, kernel->instrumented);
  kernel->instrumented = NULL, kernel->is_tried = true, kernel->is_unoptimised = false;
  kernel->reason = reason;
}

void kernels_count(const void *handle, int change) {
  struct kernel *kernel = kernels_find(handle);
  if (kernel && !(kernel->references += change))
    kernels_drop_instrumented(kernel, REASON_NONE), discard(kernel);
}

void kernels_share(const void *handle) {
  struct kernel *kernel = kernels_find(handle);
  if (!kernel)
    return;
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->lock);
  kernels_drop_instrumented(kernel, REASON_SHARED_WITH_NATIVE_CODE);
  kernel->device = NULL; /* so that a launch on another device does not make it again */
}

static void keep_argument(struct kernel *kernel, size_t index, struct argument argument) {
  size_t count = kernel->argument_count;
  if (index >= count) {
    struct argument *more =
        index < MAX_ARGUMENTS ? realloc(kernel->arguments, (index + 1) * sizeof *more) : NULL;
    if (!more)
      return kernels_drop_instrumented(kernel, REASON_UNSEEN_ARGUMENTS);
    memset(more + count, 0, (index + 1 - count) * sizeof *more);
    kernel->arguments = more, kernel->argument_count = index + 1;
  }
  clear(&kernel->arguments[index]);
  if (has_bytes(&argument)) {
    void *copy = argument.setter && argument.value ? malloc(argument.size) : NULL;
    argument.value = copy ? memcpy(copy, argument.value, argument.size) : NULL;
  }
  kernel->arguments[index] = argument;
}

void kernels_set_argument(const void *handle, size_t index, struct argument argument) {
  struct kernel *kernel = kernels_find(handle);
  if (!kernel)
    return;
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->lock);
  no_init_note_argument(kernel, index, argument);
  keep_argument(kernel, index, argument);
}

/* No other thread has the clone's handle yet, so that needs no lock. */
void kernels_clone(const void *handle, const void *original_handle) {
  struct kernel *original = kernels_find(original_handle);
  if (!original)
    return;
  kernels_add(original->api, handle, original->name);
  struct kernel *clone = kernels_find(handle);
  LOCKED_OWN(ONE_KERNEL_LOCK, &original->lock);
  for (size_t i = 0; clone && i < original->argument_count; i++)
    keep_argument(clone, i, original->arguments[i]);
}

IN_CHILD() { kernels = (struct table){0}; }
