/* Fills a CPU device's new memory with poison, by which unwritten.c recognises it. */
#include "poison.h"

/* A fill makes pages resident that the program may never touch. So by default, of a large
   allocation only the two ends are filled, and of a large buffer only the start. */
enum { SAMPLED_BYTES = 8 << 20 };

static size_t filled_of(size_t size) {
  return settings.sample ? smaller(size, SAMPLED_BYTES) : size;
}

static void fill(void *start, size_t size) {
  size_t first = filled_of(size), last = filled_of(size - first);
  poison_fill((uintptr_t)start, first);
  poison_fill((uintptr_t)start + size - last, last);
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *allocation = allocation_at(start);
  if (allocation && !allocation->kernel.poison_unit)
    allocation->kernel.poison_unit = 1;
}

static void poison_usm(const struct allocating *made) {
  const struct allocation *usm = &made->wanted;
  if (!(kernel_checks() & DEEP_CHECK_UNWRITTEN) || usm->is_host || !usm->is_sampled)
    return;
  bool is_cpu = api_is_cpu(usm->api, usm->device ?: api_first_device(usm->api, usm->context));
  if (is_cpu && filled_of(usm->size) <= shadow_limit() && !made->is_untouchable &&
      readable(usm->start, 1))
    fill(usm->start, usm->size);
  else if (is_cpu || !settings.sample)
    log_skipped(UNCHECKED_ALLOCATIONS_NOT_POISONED);
}
ON(memory_is_new, poison_usm);

void poison_buffer(const struct call *call, const struct api *api, bool has_contents, void *context,
                   void *buffer, size_t size) {
  if (!(kernel_checks() & DEEP_CHECK_UNWRITTEN) || has_contents || size < WORD ||
      !budget_allows(call))
    return;
  void *device = api_ask_handle(api, CONTEXT_DEVICES, context), *queue = NULL;
  bool is_cpu = api_is_cpu(api, device);
  size = filled_of(size - size % WORD);
  bool is_filled = is_cpu && size <= shadow_limit() && (queue = api->new_queue(context, device)) &&
                   api->fill(queue, buffer, &POISON, sizeof POISON, size) && api->finish(queue);
  api_release(api, QUEUE, queue);
  if (!is_filled && (is_cpu || !settings.sample))
    log_skipped(UNCHECKED_ALLOCATIONS_NOT_POISONED);
}

/* The allocation's bytes, but only for its first copy, since looking at them all is slow. */
static struct bytes take_first_copy(const void *source) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *usm = allocation_at(source);
  if (!usm || !usm->kernel.poison_unit || usm->is_quarantined || usm->kernel.was_copied)
    return (struct bytes){0};
  usm->kernel.was_copied = true;
  return (struct bytes){usm->start, usm->size};
}

/* A correct program may download such memory and never use it, so the default does not look. */
void poison_check_source(const void *source) {
  if (!(kernel_checks() & DEEP_CHECK_UNWRITTEN) || settings.sample)
    return;
  struct bytes usm = take_first_copy(source);
  if (usm.size >= WORD && readable(usm.data, usm.size) &&
      looks_poisoned(usm.data, (uintptr_t)usm.data, usm.size))
    LOG(unwritten, .address = (uintptr_t)usm.data);
}
