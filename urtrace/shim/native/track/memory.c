/* What happens around an allocation, a free, and the release of a context. */
#include "track.h"

static uintptr_t page_end(uintptr_t address) { return page_start(address + SMALLEST_PAGE - 1); }

/* In a GPU's pool, allocations touch, and the end of one cannot be told from the start of the next.
   A gap keeps them apart. */
static size_t gap_after(const struct allocation *wanted) {
  enum { GAP = 256 };
  const struct api *api = wanted->api;
  if (!checks_bounds_on_gpus() || !api->is_cpu || !wanted->size || wanted->size > SIZE_MAX / 2 ||
      !contexts_find(wanted->context).references)
    return 0;
  void *device = api_first_device(api, wanted->context);
  return device && !api_is_cpu(api, device) ? GAP : 0;
}

void memory_allocating(const struct call *call, struct allocating *allocating) {
  enum { LARGE = 4 * SMALLEST_PAGE }; /* for this size, whole pages waste little */
  struct allocation *wanted = &allocating->wanted;
  wanted->is_sampled = budget_allows(call);
  size_t size = wanted->size + red_zone_size(wanted->context, wanted->size);
  allocating->has_red_zone = size != wanted->size;
  size += gap_after(wanted);
  allocating->has_pages = size && size + 2 * SMALLEST_PAGE > size &&
                          (wanted->is_sampled || size >= LARGE) &&
                          ASK_ANY(context_wants_pages, wanted->api, wanted->context);
  wanted->room =
      allocating->has_pages ? page_end(size) + allocating->lacks_alignment * SMALLEST_PAGE : size;
}

/* A wrong alignment is left as it is, for the driver to refuse. */
uint32_t memory_alignment(const struct allocating *allocating, uint32_t given) {
  bool is_valid = !(given & (given - 1));
  return allocating->has_pages && is_valid ? larger(given, SMALLEST_PAGE) : given;
}

void memory_retry(struct call *call, struct allocating *allocating) {
  call->is_due |= allocating->wanted.room != allocating->wanted.size;
  allocating->wanted.room = allocating->wanted.size, allocating->has_red_zone = false;
}

void memory_allocated(struct allocating *allocating, void **output) {
  struct allocation *made = &allocating->wanted;
  made->start = made->base = HANDLE_AT(output);
  if (!made->start)
    return;
  if (allocating->has_pages && allocating->lacks_alignment && made->room != made->size)
    *output = made->start = (char *)page_end((uintptr_t)made->base), made->room -= SMALLEST_PAGE;
  made->commands_before = commands_so_far();
  if (made->size && (log_is_checked() || made->start != made->base))
    allocations_add(*made);
  red_zone_fill(made->start, allocating->has_red_zone);
  ANNOUNCE(memory_is_new, allocating);
  ANNOUNCE(memory_handed_over, allocating);
}

/* A pool may hand out bytes whose free is only enqueued, or that are part of a larger allocation.
 */
void memory_allocated_as_is(const struct call *call, struct allocation made, void *queue) {
  if (!memory_is_probed() || !made.start || !made.size ||
      (queue && allocations_find(made.start).start))
    return;
  made.base = made.start, made.room = made.size, made.commands_before = commands_so_far();
  made.is_sampled = budget_allows(call);
  if (queue) {
    made.enqueued = clock_now();
    made.context = api_ask_handle(made.api, QUEUE_CONTEXT, queue);
    made.device = api_ask_handle(made.api, QUEUE_DEVICE, queue);
  }
  allocations_add(made);
  if (!made.is_virtual)
    ANNOUNCE(memory_is_new,
             &(struct allocating){made, .is_untouchable = queue && !commands_none_since(0)});
}

void *memory_forget(void *address) {
  struct allocation found = allocations_find(address);
  if (found.is_quarantined)
    quarantine_evict(address);
  if (!found.start || found.start != address)
    return address;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *allocation = allocation_starting_at(address);
  if (allocation && !allocation->is_quarantined)
    allocations_remove(allocation);
  return found.base;
}

void *memory_freeing(struct call *call, struct free_function free, void *context, void *address) {
  red_zone_check(address);
  ANNOUNCE(free_begins, address);
  call->is_due = !log_is_checked() || !quarantine_add(free, context, address);
  return call->is_due ? memory_forget(address) : address;
}

void *memory_freeing_now(void *address) {
  red_zone_check(address);
  struct allocation old = allocations_find(address);
  void *base = memory_forget(address);
  if (memory_is_probed() && old.start && old.start == address && !old.is_quarantined)
    allocations_add((struct allocation){.start = old.start,
                                        .size = old.size,
                                        .is_pooled = old.is_pooled,
                                        .enqueued = old.enqueued,
                                        .freed = clock_now(),
                                        .kernel = old.kernel});
  return base;
}

/* A query must find a freed block gone. But SYCL's own adapter asks for the device of each pointer
   that it is about to copy, and that copy is a use after free only while the block is kept. */
void memory_describing(const void *address, bool asks_device) {
  if (allocations_find(address).is_quarantined && !(asks_device && stack_caller_is_sycl()))
    quarantine_evict(address);
}

void memory_hide_padding(bool asks_size, const void *address, size_t *answer) {
  if (!asks_size || !answer || !readable(answer, sizeof *answer))
    return;
  struct allocation allocation = allocations_find(address);
  if (allocation.room > allocation.size)
    *answer = allocation.size;
}

void memory_release_context(const struct api *api, const void *context) {
  if (!contexts_release(context))
    return;
  if (context)
    red_zones_check(api, context);
  ANNOUNCE(context_ends, context);
  quarantine_flush(context);
}
