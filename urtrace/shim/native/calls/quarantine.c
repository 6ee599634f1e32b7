/* Puts off frees, so that nothing else can take a freed address and a later use of it is
   certainly a bug. A real free waits for the commands that use the memory, so one is put off
   only while no such command may be running. */
#include "calls.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum { MAX_BLOCKS = 4096, MAX_BYTES = 256 << 20 };
/* Each takes two of the 65,530 mappings that Linux allows a process by default. */
enum { MAX_FORBIDDEN = 12288 };

struct block {
  const void *mark; /* an address in the shim, by which owned.c knows that this is no owner */
  char *address;
  size_t size;
  const struct api *api;
  void *context;
  void *base; /* the driver's pointer for it */
  uint64_t commands_before;
  bool held, is_host, keeps_context, was_copied, needs_map;
  long mappings;
  free_function real_free; /* once it is held */
  size_t room;             /* with any padding */
  enum owner owner;
  unsigned poison_unit;
  struct block *newer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Held across real frees, so that no context goes while one is under way. */
static pthread_mutex_t freeing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *blocks; /* live and held ones, by address */
static struct block *oldest, **after_newest = &oldest;
static size_t held_blocks, held_bytes, forbidden_blocks;

static int compare(const void *left, const void *right) {
  const struct block *a = left, *b = right;
  return compare_ranges((uintptr_t)a->address, a->size, (uintptr_t)b->address, b->size);
}

static struct block *find(const void *address, size_t size) {
  struct block key = {.address = (char *)address, .size = size};
  struct block **found = tfind(&key, &blocks, compare);
  return found ? *found : NULL;
}

static void set_owner(struct block *block, enum owner owner) {
  forbidden_blocks += (owner == FORBIDDEN_USM) - (block->owner == FORBIDDEN_USM);
  if (owner != block->owner)
    pages_own(block->address, block->room, block->owner = owner);
}

static void discard(struct block *block) {
  set_owner(block, PLAIN_MEMORY);
  tdelete(block, &blocks, compare);
  free(block);
}

static bool is_full(void) { return held_blocks > MAX_BLOCKS || held_bytes > MAX_BYTES; }

/* Really frees the held blocks that match, oldest first. Null matches any. */
static bool evict(const void *context, const void *address, bool only_while_full) {
  bool any = false;
  lock_take(&freeing);
  for (;;) {
    lock_take(&lock);
    struct block **link = &oldest;
    while (*link &&
           ((context && (*link)->context != context) || (address && (*link)->address != address)))
      link = &(*link)->newer;
    if (!*link || (only_while_full && !is_full()))
      break;
    struct block victim = **link;
    discard(*link);
    if (!(*link = victim.newer))
      after_newest = link;
    held_blocks--;
    held_bytes -= victim.size;
    log_number(R_EVICTED, (uintptr_t)victim.address);
    lock_leave(&lock);
    victim.real_free(victim.context, victim.base);
    if (victim.keeps_context)
      real_call(victim.api->release[CONTEXT], victim.context);
    any = true;
  }
  lock_leave(&lock);
  lock_leave(&freeing);
  return any;
}

bool quarantine_drain(const void *context) { return evict(context, NULL, false); }

void quarantine_evict(const void *address) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  const void *start = block && block->held ? block->address : NULL;
  lock_leave(&lock);
  if (start)
    evict(NULL, start, false);
}

void quarantine_forget(const void *address) {
  quarantine_evict(address);
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block && !block->held && block->address == address)
    discard(block);
  lock_leave(&lock);
}

void quarantine_allocated(const struct api *api, void *context, void *address, size_t size,
                          bool is_host) {
  if (!address || !size || !log_is_checked())
    return;
  lock_take(&lock);
  struct block *block = malloc(sizeof *block), *stale;
  if (!block)
    return lock_leave(&lock);
  *block = (struct block){
      &lock, address, size, api, context, address, pending_commands_so_far(), .is_host = is_host};
  while ((stale = find(address, size)) && !stale->held)
    discard(stale);
  if (stale || !tsearch(block, &blocks, compare))
    free(block);
  lock_leave(&lock);
}

void quarantine_padded(void *address, size_t room, bool has_pages, bool is_device) {
  if (protect_is_on())
    protect_refresh();
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block && block->address == address) {
    block->room = room;
    has_pages &= ((uintptr_t)address | room) % SMALLEST_PAGE == 0;
    bool may_forbid = forbidden_blocks < MAX_FORBIDDEN && !contexts_is_shared(block->context);
    if (has_pages)
      set_owner(block, is_device && may_forbid ? FORBIDDEN_USM : HOST_USM);
    if (protect_is_on() && (!has_pages || (is_device && !may_forbid)))
      log_skipped("allocations_not_protected");
  }
  lock_leave(&lock);
}

void quarantine_shifted(void *address, void *base) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block)
    block->base = base;
  lock_leave(&lock);
}

void *quarantine_base(void *address) {
  if (!protect_has_begun())
    return address;
  lock_take(&lock);
  struct block *block = find(address, 1);
  void *base = block && block->address == address ? block->base : address;
  lock_leave(&lock);
  return base;
}

void quarantine_count_mapping(const void *address, int change) {
  if (!protect_has_begun())
    return;
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block && !block->held && block->owner) {
    block->needs_map |= block->owner == FORBIDDEN_USM;
    block->mappings += change;
    set_owner(block, block->needs_map && block->mappings <= 0 ? FORBIDDEN_USM : HOST_USM);
  }
  lock_leave(&lock);
}

void quarantine_lend(const void *address) {
  if (!protect_has_begun())
    return;
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block && !block->held && (block->needs_map || block->owner == FORBIDDEN_USM)) {
    block->needs_map = false, set_owner(block, HOST_USM);
    log_skipped("allocations_not_protected");
  }
  lock_leave(&lock);
}

static const void *unprotected_context;
static bool is_context_going;

static void unprotect(const void *node, VISIT visit, int depth) {
  struct block *block = *(struct block *const *)node;
  (void)depth;
  if ((visit != postorder && visit != leaf) || block->context != unprotected_context)
    return;
  if (is_context_going)
    set_owner(block, PLAIN_MEMORY);
  else if (block->owner == FORBIDDEN_USM && !block->held)
    set_owner(block, HOST_USM), log_skipped("allocations_not_protected");
}

void quarantine_unprotect(const void *context, bool is_going) {
  if (!protect_has_begun())
    return;
  lock_take(&lock);
  unprotected_context = context, is_context_going = is_going;
  twalk(blocks, unprotect);
  lock_leave(&lock);
}

void quarantine_hide_padding(const void *address, size_t *answer) {
  if (!answer || !readable(answer, sizeof *answer))
    return;
  lock_take(&lock);
  struct block *block = find(address, 1);
  size_t size = block && block->room > block->size ? block->size : 0;
  lock_leave(&lock);
  if (size)
    *answer = size;
}

bool quarantine_is_freed(const void *address) {
  struct usm usm;
  return quarantine_describe((const void *)page_start((uintptr_t)address), &usm) && usm.is_freed;
}

bool quarantine_knows(const void *address) {
  lock_take(&lock);
  bool known = find(address, 1);
  lock_leave(&lock);
  return known;
}

bool quarantine_is_device(const void *address) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  bool is_device = block && !block->is_host;
  lock_leave(&lock);
  return is_device;
}

bool quarantine_describe(const void *address, struct usm *usm) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block)
    *usm = (struct usm){block->address, block->size, block->held, block->poison_unit};
  lock_leave(&lock);
  return block;
}

void quarantine_set_poison(const void *address, unsigned unit) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  if (block && unit > block->poison_unit)
    block->poison_unit = unit;
  lock_leave(&lock);
}

bool quarantine_first_copy(const void *address) {
  lock_take(&lock);
  struct block *block = find(address, 1);
  bool is_first = block && !block->was_copied;
  if (block)
    block->was_copied = true;
  lock_leave(&lock);
  return is_first;
}

/* A free that comes after a context's last release is not put off, since the context may go with
   any call. */
static bool may_hold(const void *context, const void *address) {
  lock_take(&lock);
  const struct block *block = find(address, 1);
  bool fits = block && !block->held && block->address == address && block->context == context &&
              block->size <= MAX_BYTES;
  uint64_t commands_before = fits ? block->commands_before : 0;
  const struct api *api = fits ? block->api : NULL;
  lock_leave(&lock);
  return fits && contexts_count(context, 0) && pending_none_since(commands_before) &&
         (!api->has_no_unseen_commands || api->has_no_unseen_commands());
}

static bool hold(free_function release, void *context, void *address) {
  bool keeps_context = contexts_is_native(context);
  lock_take(&lock);
  struct block *block = find(address, 1);
  bool held = block && !block->held;
  if (held) {
    block->real_free = release;
    block->held = true;
    if (block->owner)
      set_owner(block, FORBIDDEN_USM);
    block->keeps_context = keeps_context && real_call(block->api->retain[CONTEXT], context);
    *after_newest = block;
    after_newest = &block->newer;
    held_blocks++;
    held_bytes += block->size;
    log_number(R_HELD, (uintptr_t)address);
  }
  lock_leave(&lock);
  return held;
}

bool quarantine_hold(free_function release, void *context, void *address) {
  bool held = false;
  if (!log_is_checked())
    return false;
  leases_before_free(address);
  /* Never queue behind another thread's free, which may be waiting for this thread. */
  if (lock_try(&freeing)) {
    held = (!log_is_measured() || protect_is_on()) && may_hold(context, address) &&
           hold(release, context, address);
    evict(NULL, NULL, true);
    lock_leave(&freeing);
  }
  if (!held)
    quarantine_forget(address);
  return held;
}

/* Another thread may have been changing the blocks, and they are the parent's to free. */
static void forget_in_child(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  freeing = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  blocks = oldest = NULL;
  after_newest = &oldest;
  held_blocks = held_bytes = forbidden_blocks = 0;
}
IN_CHILD(forget_in_child)
