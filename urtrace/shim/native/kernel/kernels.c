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
  no_init_forget(kernel);
  free(kernel->arguments);
  variants_drop(kernel->variants);
  programs_drop(kernel->program);
  LOCKED(KERNELS_LOCK);
  table_delete(&kernel->row);
}

static struct kernel *add(const struct api *api, const void *handle, const void *program,
                          struct variants *variants) {
  LOCKED(KERNELS_LOCK);
  struct kernel *kernel = table_get(&kernels, handle, sizeof *kernel);
  if (kernel)
    *kernel = (struct kernel){kernel->row, api, .references = 1, programs_hold(api, program),
                              .variants = variants};
  return kernel;
}

void kernels_add(const struct api *api, const void *handle, const char *name) {
  struct kernel *kernel = kernels_find(handle);
  if (kernel) /* an earlier one at this address was released by native code */
    discard(kernel);
  if (!kernel_checks() || !readable_text(name))
    return;
  void *program = api_ask_handle(api, KERNEL_PROGRAM, (void *)handle);
  struct variants *variants = variants_hold(api, program, name);
  if (variants && !add(api, handle, program, variants))
    variants_drop(variants);
}

void kernels_count(const void *handle, int change) {
  struct kernel *kernel = kernels_find(handle);
  if (kernel && !(kernel->references += change))
    discard(kernel);
}

void kernels_share(const void *handle) {
  struct kernel *kernel = kernels_find(handle);
  if (!kernel)
    return;
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->variants->lock);
  kernel->obstacle = REASON_SHARED_WITH_NATIVE_CODE;
}

void kernels_declare(bool is_memory, const void *handle) {
  struct kernel *kernel = is_memory ? kernels_find(handle) : NULL;
  if (!kernel)
    return;
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->variants->lock);
  kernel->has_declared_memory = true;
}

static void keep_argument(struct kernel *kernel, size_t index, struct argument argument) {
  size_t count = kernel->argument_count;
  if (index >= count) {
    struct argument *more =
        index < MAX_ARGUMENTS ? realloc(kernel->arguments, (index + 1) * sizeof *more) : NULL;
    if (!more)
      return (void)(kernel->obstacle = REASON_UNSEEN_ARGUMENTS);
    memset(more + count, 0, (index + 1 - count) * sizeof *more);
    kernel->arguments = more, kernel->argument_count = index + 1;
  }
  struct argument *old = &kernel->arguments[index];
  bool is_copied = has_bytes(&argument) && argument.value;
  void *copy = is_copied && has_bytes(old) && old->size == argument.size ? old->value : NULL;
  if (!copy)
    clear(old);
  if (is_copied && (copy = copy ?: malloc(argument.size)))
    memcpy(copy, argument.value, argument.size);
  argument.value = is_copied ? copy : argument.value;
  *old = argument;
}

void kernels_set_argument(const void *handle, size_t index, struct argument argument) {
  struct kernel *kernel = kernels_find(handle);
  if (!kernel)
    return;
  bool is_wild = has_bytes(&argument) && argument.value && !readable(argument.value, argument.size);
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->variants->lock);
  if (is_wild)
    return (void)(kernel->obstacle = REASON_UNSEEN_ARGUMENTS);
  no_init_note_argument(kernel, index, argument);
  keep_argument(kernel, index, argument);
}

/* No other thread has the clone's handle yet, so that needs no lock. */
void kernels_clone(const void *handle, const void *original_handle) {
  struct kernel *original = kernels_find(original_handle);
  if (!original)
    return;
  kernels_add(original->api, handle, original->variants->name);
  struct kernel *clone = kernels_find(handle);
  LOCKED_OWN(ONE_KERNEL_LOCK, &original->variants->lock);
  for (size_t i = 0; clone && i < original->argument_count; i++)
    keep_argument(clone, i, original->arguments[i]);
  if (clone)
    clone->has_declared_memory = original->has_declared_memory;
}

IN_CHILD() { kernels = (struct table){0}; }
