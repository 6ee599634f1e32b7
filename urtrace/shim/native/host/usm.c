/* The pages of USM and SVM. Those of device memory and of quarantined blocks are protected, if the
   allocation is sampled.

   An allocation's `host.owner` is what its pages are marked as. `host.needs_map` says that they are
   open only while `host.mappings` is above 0. */
#include "protection.h"

/* Each protected allocation takes two of the 65,530 mappings that Linux allows by default. */
enum { MAX_FORBIDDEN = 12288 };

static size_t forbidden_count;

static void set_owner(struct allocation *allocation, enum owner owner) {
  forbidden_count += (owner == FORBIDDEN_USM) - (allocation->host.owner == FORBIDDEN_USM);
  if (owner != allocation->host.owner)
    pages_own(allocation->start, allocation->room, allocation->host.owner = owner);
}

static void own_pages(const struct allocating *made) {
  bool is_sampled = made->wanted.is_sampled;
  if (!protection_is_on() || (settings.sample && !made->has_pages))
    return;
  if (is_sampled)
    protection_refresh();
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *allocation = allocation_starting_at(made->wanted.start);
  if (!allocation)
    return;
  bool has_pages =
      made->has_pages && ((uintptr_t)allocation->start | allocation->room) % SMALLEST_PAGE == 0;
  bool may_forbid = is_sampled && forbidden_count < MAX_FORBIDDEN &&
                    !contexts_find(allocation->context).is_shared;
  if (has_pages)
    set_owner(allocation, made->needs_map && may_forbid ? FORBIDDEN_USM : HOST_USM);
  if (is_sampled && (!has_pages || (made->needs_map && !may_forbid)))
    log_skipped(UNCHECKED_ALLOCATIONS_NOT_PROTECTED);
}
ON(memory_handed_over, own_pages);

static void forbid_freed(struct allocation *allocation) {
  if (allocation->host.owner && allocation->is_sampled)
    set_owner(allocation, FORBIDDEN_USM);
}
ON(allocation_quarantined, forbid_freed);

static void disown_pages(struct allocation *allocation) { set_owner(allocation, PLAIN_MEMORY); }
ON(allocation_removed, disown_pages);

void usm_count_mapping(const void *address, int change) {
  if (!protection.has_begun)
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *svm = allocation_at(address);
  if (svm && !svm->is_quarantined && svm->host.owner) {
    svm->host.needs_map |= svm->host.owner == FORBIDDEN_USM;
    svm->host.mappings += change;
    set_owner(svm, svm->host.needs_map && svm->host.mappings <= 0 ? FORBIDDEN_USM : HOST_USM);
  }
}

void usm_lend(bool is_lent, const void *address) {
  if (!is_lent || !protection.has_begun)
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *lent = allocation_at(address);
  if (lent && !lent->is_quarantined &&
      (lent->host.needs_map || lent->host.owner == FORBIDDEN_USM)) {
    lent->host.needs_map = false, set_owner(lent, HOST_USM);
    log_skipped(UNCHECKED_ALLOCATIONS_NOT_PROTECTED);
  }
}

/* Native code may now free the context's memory without a call that the shim sees. */
static void open_shared(const void *context) {
  if (!protection.has_begun)
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *each;
  LIST_FOREACH(each, &allocations, link)
  if (each->context == context && each->host.owner == FORBIDDEN_USM && !each->is_quarantined)
    set_owner(each, HOST_USM), log_skipped(UNCHECKED_ALLOCATIONS_NOT_PROTECTED);
}
ON(context_shared, open_shared);

/* The driver may free the context's memory with it. */
static void disown_context(const void *context) {
  if (!protection.has_begun)
    return;
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *each;
  LIST_FOREACH(each, &allocations, link)
  if (each->context == context)
    disown_pages(each);
}
ON(context_ends, disown_context);
