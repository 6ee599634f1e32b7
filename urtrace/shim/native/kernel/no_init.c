/* Poisons the elements that a SYCL accessor with `no_init` discards, as its kernel begins.

   On a CPU device such an accessor makes the same calls as any other. But SYCL passes an accessor's
   ranges and its offset as the arguments after its buffer, by pointers into its own record of that
   accessor. The record has the access mode too. */
#include "poison.h"

enum { DISCARD_WRITE = 1027, DISCARD_READ_WRITE = 1028 }; /* of sycl::access::mode */
enum { FIELDS = 3, FIELD_SIZE = 3 * sizeof(size_t) };

/* The start of SYCL's AccessorImplHost. It is recognised by its references to its own members. */
struct sycl_accessor {
  size_t offset[3], range[3], whole[3];
  void *data, *reserved;
  uintptr_t to_fields[FIELDS];
  uint32_t mode;
  const void *buffer; /* a sub-buffer has its parent's */
  uint32_t dimensions, element_size;
  size_t offset_in_parent;
  bool is_sub_buffer;
  uintptr_t to_data;
};

/* What one of a kernel's arguments has revealed. */
struct accessor {
  size_t argument;
  const void *buffer;
  bool discards;
  struct elements elements;
  struct accessor *next;
};

static bool read_accessor(uintptr_t at, struct sycl_accessor *found) {
  bool is_one = copy_quietly(found, (const void *)at, sizeof *found) &&
                found->to_data == at + offsetof(struct sycl_accessor, data);
  for (size_t i = 0; is_one && i < FIELDS; i++)
    is_one = found->to_fields[i] == at + i * FIELD_SIZE && found->offset[i] <= found->whole[i] &&
             found->range[i] <= found->whole[i] - found->offset[i];
  return is_one;
}

static bool may_follow_a_buffer(const struct kernel *kernel, size_t index) {
  for (size_t i = index - smaller(index, FIELDS); i < index && i < kernel->argument_count; i++)
    if (kernel->arguments[i].kind == MEMORY_ARGUMENT ||
        kernel->arguments[i].kind == UNTYPED_ARGUMENT)
      return true;
  return false;
}

static void forget(struct accessor **link) {
  struct accessor *old = *link;
  *link = old->next;
  free(old);
}

void no_init_forget(struct kernel *kernel) {
  while (kernel->accessors)
    forget(&kernel->accessors);
}

void no_init_note_argument(struct kernel *kernel, size_t index, struct argument given) {
  if (!poisons_discards())
    return;
  struct accessor **link = &kernel->accessors, *noted;
  while (*link && (*link)->argument != index)
    link = &(*link)->next;
  if (*link)
    forget(link);
  if ((given.kind != VALUE_ARGUMENT && given.kind != UNTYPED_ARGUMENT) || given.size > FIELD_SIZE ||
      !may_follow_a_buffer(kernel, index) || !modules_have_sycl())
    return;
  struct sycl_accessor found;
  size_t field = 0;
  while (field < FIELDS && !read_accessor((uintptr_t)given.value - field * FIELD_SIZE, &found))
    field++;
  if (field == FIELDS || !(noted = malloc(sizeof *noted)))
    return;
  *noted =
      (struct accessor){.argument = index,
                        .buffer = found.buffer,
                        .discards = found.mode == DISCARD_WRITE || found.mode == DISCARD_READ_WRITE,
                        .elements.size = found.element_size,
                        .elements.may_be_read = found.mode == DISCARD_READ_WRITE,
                        .next = kernel->accessors};
  memcpy(noted->elements.offset, found.offset, FIELD_SIZE);
  memcpy(noted->elements.range, found.range, FIELD_SIZE);
  memcpy(noted->elements.whole, found.whole, FIELD_SIZE);
  kernel->accessors = noted;
}

/* The compiler drops the arguments that a kernel does not use, so there may be none. */
static const struct accessor *accessor_of(const struct kernel *kernel, const struct launch *launch,
                                          size_t index) {
  const struct space *buffer = &launch->arguments[index];
  for (size_t i = index + 1; buffer->kind == SPACE_BUFFER && i <= index + FIELDS &&
                             i < launch->argument_count && !launch->arguments[i].kind;
       i++)
    for (const struct accessor *each = kernel->accessors; each; each = each->next)
      if (each->argument == i) {
        const size_t *whole = each->elements.whole;
        return whole[0] * whole[1] * whole[2] * each->elements.size == buffer->size ? each : NULL;
      }
  return NULL;
}

/* Another accessor of the same kernel may need the buffer's contents. */
static bool is_kept(const struct kernel *kernel, const struct launch *launch, const void *buffer,
                    size_t size) {
  for (const struct accessor *each = kernel->accessors; each; each = each->next)
    if (each->buffer == buffer && !each->discards)
      return true;
  for (size_t i = 0; i < launch->argument_count; i++)
    if (launch->arguments[i].kind == SPACE_BUFFER && launch->arguments[i].size >= size &&
        !accessor_of(kernel, launch, i))
      return true;
  return false;
}

void no_init_plan(const struct kernel *kernel, struct launch *launch) {
  for (size_t i = 0; poisons_discards() && i < launch->argument_count; i++) {
    const struct accessor *accessor = accessor_of(kernel, launch, i);
    struct space *buffer = &launch->arguments[i];
    if (!accessor || !accessor->discards || is_kept(kernel, launch, accessor->buffer, buffer->size))
      continue;
    if (buffer->size > shadow_limit()) {
      log_skipped(UNCHECKED_ALLOCATIONS_NOT_POISONED);
      continue;
    }
    struct argument given = kernel->arguments[i];
    void *handle = given.kind == UNTYPED_ARGUMENT ? *(void **)given.value : given.value;
    buffer->discarded = accessor->elements;
    LOG(discarded, .thread = launch->thread, .memory = (uintptr_t)handle, .is_buffer = true);
  }
}

/* Each group comes here before its first access. The first fills, and the others wait for that. */
void no_init_discard(struct launch *launch, struct space *buffer, uintptr_t start) {
  if (!LOAD(buffer->discarded.size))
    return;
  LOCKED_OWN(ONE_LAUNCH_LOCK, &launch->lock);
  struct elements e = buffer->discarded;
  /* A buffer of const data may be read-only, and a kernel that writes nothing leaves it alone. */
  if (!page_writable((void *)start) && !ASK_ANY(page_is_protected, start))
    e.size = 0;
  buffer->former = e.size && e.may_be_read ? calloc(buffer->size, 1) : NULL;
  for (size_t i = e.offset[0]; e.size && i < e.offset[0] + e.range[0]; i++)
    for (size_t j = e.offset[1]; j < e.offset[1] + e.range[1]; j++) {
      size_t row = ((i * e.whole[1] + j) * e.whole[2] + e.offset[2]) * e.size;
      if (buffer->former)
        memcpy(buffer->former + row, (const char *)start + row, e.range[2] * e.size);
      poison_fill(start + row, e.range[2] * e.size);
    }
  STORE(buffer->discarded.size, 0);
}
