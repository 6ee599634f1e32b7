/* The quarantine delays frees, so that nothing else can take a freed address, and a later use of it
   is certainly a bug. A real free waits for the commands that use the memory. So a block is
   quarantined only if no such command may be running. */
#include "track.h"

enum { MAX_BLOCKS = 4096, MAX_BYTES = 256 << 20 };

/* The oldest is first. ALLOCATIONS_LOCK guards these. */
static TAILQ_HEAD(, allocation) blocks = TAILQ_HEAD_INITIALIZER(blocks);
static size_t block_count, bytes;

/* Which blocks to evict. Null matches any. */
struct filter {
  const void *context, *start;
  bool only_while_full;
};

static bool take_oldest(struct filter filter, struct allocation *taken) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *block = TAILQ_FIRST(&blocks);
  while (block && ((filter.context && block->context != filter.context) ||
                   (filter.start && block->start != filter.start)))
    block = TAILQ_NEXT(block, in_quarantine);
  if (!block || (filter.only_while_full && block_count <= MAX_BLOCKS && bytes <= MAX_BYTES))
    return false;
  *taken = *block;
  TAILQ_REMOVE(&blocks, block, in_quarantine);
  block_count--, bytes -= block->size;
  allocations_remove(block);
  LOG(evicted, .address = (uintptr_t)taken->start);
  return true;
}

static bool evict(struct filter filter) {
  LOCKED(FREEING_LOCK);
  bool any = false;
  for (struct allocation block; take_oldest(filter, &block); any = true) {
    block.free.call(block.free.real, block.context, block.base);
    if (block.keeps_context)
      api_release(block.api, CONTEXT, block.context);
  }
  return any;
}

bool quarantine_flush(const void *context) { return evict((struct filter){.context = context}); }

void quarantine_flush_if(bool is_needed) {
  if (is_needed)
    quarantine_flush(NULL);
}

void quarantine_retry(struct call *call, bool lacks_memory) {
  call->is_due |= lacks_memory && quarantine_flush(NULL);
}

void quarantine_evict(const void *address) {
  struct allocation block = allocations_find(address);
  if (block.is_quarantined)
    evict((struct filter){.start = block.start});
}

/* After the program's last release, any call may destroy a context. So its blocks are not kept. */
static bool may_quarantine(struct context context, const void *address) {
  struct allocation block = allocations_find(address);
  return block.start && block.start == address && !block.is_quarantined && context.references &&
         block.context == context.row.handle && block.size <= MAX_BYTES &&
         commands_none_since(block.commands_before) && !ASK_ANY(native_commands_may_run, block.api);
}

/* Native code may release a native context at any time, so each block retains it. */
static bool put_in(struct free_function free, struct context context, const void *address) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *block = allocation_at(address);
  if (!block || block->is_quarantined)
    return false;
  block->free = free, block->is_quarantined = true, allocations_changes++;
  ANNOUNCE(allocation_quarantined, block);
  block->keeps_context = context.is_native && block->api->retain(CONTEXT, block->context);
  TAILQ_INSERT_TAIL(&blocks, block, in_quarantine);
  block_count++, bytes += block->size;
  LOG(quarantined, .address = (uintptr_t)address);
  return true;
}

/* It never waits for another thread's free, which may be waiting for this thread. */
bool quarantine_add(struct free_function free, void *handle, void *address) {
  if (settings.measure || !lock_try(FREEING_LOCK))
    return false;
  struct context context = contexts_find(handle);
  bool is_in = may_quarantine(context, address) && put_in(free, context, address);
  evict((struct filter){.only_while_full = true});
  UNLOCK(FREEING_LOCK);
  return is_in;
}

IN_CHILD() {
  TAILQ_INIT(&blocks);
  block_count = bytes = 0;
}
