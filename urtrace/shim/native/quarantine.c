/* Puts off frees, so that nothing else can take a freed address and a later use of it is
   certainly a bug. A real free waits for the commands that use the memory, so one is put off
   only while no command may be running. */
#include "hooks.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

enum { MAX_BLOCKS = 4096, MAX_BYTES = 256 << 20 };

struct block {
  char *address;
  size_t size;
  void *context;
  bool held, is_host;
  struct block *newer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Held across real frees, so that no context goes while one is under way. */
static pthread_mutex_t freeing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *blocks; /* live and held ones, by address */
static struct block *oldest, **after_newest = &oldest;
static size_t held_blocks, held_bytes;
static free_function real_free;

/* Blocks that overlap compare equal. */
static int compare(const void *left, const void *right) {
  const struct block *a = left, *b = right;
  uintptr_t start_a = (uintptr_t)a->address, start_b = (uintptr_t)b->address;
  return start_a < start_b ? -(start_b - start_a >= a->size) : start_a - start_b >= b->size;
}

static struct block *find(const void *address, size_t size) {
  struct block key = {.address = (char *)address, .size = size};
  struct block **found = tfind(&key, &blocks, compare);
  return found ? *found : NULL;
}

static void discard(struct block *block) {
  tdelete(block, &blocks, compare);
  free(block);
}

static bool is_full(void) { return held_blocks > MAX_BLOCKS || held_bytes > MAX_BYTES; }

/* Really frees the held blocks that match, oldest first. Null matches any. */
static bool evict(const void *context, const void *address, bool only_while_full) {
  bool any = false;
  pthread_mutex_lock(&freeing);
  for (;;) {
    pthread_mutex_lock(&lock);
    struct block **link = &oldest;
    while (*link && ((context && (*link)->context != context) ||
                     (address && (*link)->address != address)))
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
    free_function release = real_free;
    pthread_mutex_unlock(&lock);
    release(victim.context, victim.address);
    any = true;
  }
  pthread_mutex_unlock(&lock);
  pthread_mutex_unlock(&freeing);
  return any;
}

bool quarantine_drain(const void *context) { return evict(context, NULL, false); }

void quarantine_evict(const void *address) {
  pthread_mutex_lock(&lock);
  struct block *block = find(address, 1);
  const void *start = block && block->held ? block->address : NULL;
  pthread_mutex_unlock(&lock);
  if (start)
    evict(NULL, start, false);
}

void quarantine_forget(const void *address) {
  quarantine_evict(address);
  pthread_mutex_lock(&lock);
  struct block *block = find(address, 1);
  if (block && !block->held && block->address == address)
    discard(block);
  pthread_mutex_unlock(&lock);
}

void quarantine_allocated(void *context, void *address, size_t size, bool is_host) {
  struct block *block = address && size && log_is_checked() ? malloc(sizeof *block) : NULL, *stale;
  if (!block)
    return;
  *block = (struct block){.address = address, .size = size, .context = context, .is_host = is_host};
  pthread_mutex_lock(&lock);
  while ((stale = find(address, size)) && !stale->held)
    discard(stale);
  if (stale || !tsearch(block, &blocks, compare))
    free(block);
  pthread_mutex_unlock(&lock);
}

bool quarantine_knows(const void *address) {
  pthread_mutex_lock(&lock);
  bool known = find(address, 1);
  pthread_mutex_unlock(&lock);
  return known;
}

bool quarantine_is_device(const void *address) {
  pthread_mutex_lock(&lock);
  struct block *block = find(address, 1);
  bool is_device = block && !block->is_host;
  pthread_mutex_unlock(&lock);
  return is_device;
}

bool quarantine_hold(free_function release, void *context, void *address) {
  bool held = false;
  /* Never queue behind another thread's free, which may be waiting for this thread. */
  if (pending_none() && pthread_mutex_trylock(&freeing) == 0) {
    pthread_mutex_lock(&lock);
    struct block *block = find(address, 1);
    held = block && !block->held && block->address == address && block->context == context &&
           block->size <= MAX_BYTES;
    if (held) {
      real_free = release;
      block->held = true;
      *after_newest = block;
      after_newest = &block->newer;
      held_blocks++;
      held_bytes += block->size;
      log_number(R_HELD, (uintptr_t)address);
    }
    pthread_mutex_unlock(&lock);
    evict(NULL, NULL, true);
    pthread_mutex_unlock(&freeing);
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
  held_blocks = held_bytes = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_in_child);
}
