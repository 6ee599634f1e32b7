/* Protected ranges: asks the checker which memory to protect and to unprotect, and does so. */
#include "protection.h"

static _Atomic long count;        /* of ranges of pages */
static _Atomic unsigned passed;   /* commands, since the last that was sampled */
static _Atomic unsigned watching; /* a bit for each watchpoint that is set */

bool ranges_exist(void) { return count || watching; }

static size_t apply(const struct protection_request *given) {
  if (given->kind == PROTECTION_HANDLE_COMPLETE) {
    commands_confirm((const void *)given->start);
  } else if (given->kind == PROTECTION_WATCHPOINT) {
    unsigned bit = 1u << given->value;
    watching = given->end > given->start ? watching | bit : watching & ~bit;
    watchpoints_set((unsigned)given->value, given->start, given->end - given->start, given->writes);
    return given->end - given->start;
  } else {
    count += given->value;
    pages_count_range(given);
    return given->value > 0 ? given->end - given->start : 0;
  }
  return 0;
}

/* After a lost reply some ranges would never end, so protection stops. Returns the size of the new
   ranges. */
static size_t ask(void) {
  enum { MAX_PASSED = 8 }; /* while there are ranges, each command has to wait for the checker */
  LOCKED(RANGES_LOCK);
  bool ends_all = passed >= MAX_PASSED;
  struct reply reply = request_if_checked(TOPIC_PROTECTION, &ends_all, sizeof ends_all);
  const struct protection_request *requests = reply.data;
  size_t size = 0;
  for (size_t i = 0; i < reply.size / sizeof *requests; i++)
    size += apply(&requests[i]);
  reply_free(reply);
  if (!log_is_checked() || reply_was_lost())
    log_skipped(UNCHECKED_PROCESSES_NOT_PROTECTED), protection_stop();
  return size;
}

void ranges_update(void) {
  if (protection.scope && !log_is_checked())
    protection_stop();
  if (!protection_is_on())
    return;
  /* If the lock is taken, another thread may be about to protect a range that has just ended. */
  bool is_idle = !ranges_exist() && !commands_any_synchronized() && lock_try(RANGES_LOCK);
  if (is_idle)
    is_idle = !ranges_exist(), UNLOCK(RANGES_LOCK);
  if (!is_idle)
    ask();
}
ON(completion_reported, ranges_update);

void ranges_update_if(bool has_learnt) {
  if (has_learnt)
    ranges_update();
}

size_t ranges_begin(void) {
  LOG(synchronized, .thread = this_thread.number);
  passed = 0;
  return ask();
}

void ranges_pass(void) {
  if (!ranges_exist() && !commands_any_synchronized())
    return;
  passed++;
  ranges_update();
}

static void unprotect_before_free(const void *address) {
  if (!protection_is_on() || !ranges_exist() || pages_owner_at((uintptr_t)address) == PLAIN_MEMORY)
    return;
  struct allocation freed = allocations_find(address);
  if (!freed.start || watching || pages_have_ranges((uintptr_t)freed.start, freed.room))
    ask();
}
ON(free_begins, unprotect_before_free);
