/* The slow device. Each command really ends at once, and SYCL drops a dependency that it finds
   complete. So polls are told "running" for a while, and the waits of SYCL's workers are held. */
#include "protect.h"

#include <search.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SITES = 1 << 14, MAX_HALVINGS = 10, MAX_LATER_COMMANDS = 64, MAX_POLLS = 256 };
enum { NAPS_PER_DOUBLING = 32, LONGEST_NAP = 1000000, PATIENCE_NANOSECONDS = 200000000 };
enum { BLOCKED_NANOSECONDS = 20000000 }; /* for a worker that may be waiting for this thread */
#define MAX_HOLD_NANOSECONDS UINT64_C(30000000000)

/* An event or a queue that the checker has not yet called complete. */
struct played {
  const void *mark; /* an address in the shim, by which owned.c knows that this is no owner */
  const void *handle;
  uint64_t number; /* of its last command */
  bool is_settled;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *handles;
static _Atomic size_t handle_count, settled_count;
static _Atomic uint64_t commands;
static _Atomic uint64_t asked; /* when the device was first waited for, since its last command */
static _Atomic int pauses;
static _Atomic pid_t submitter;
static _Atomic uint8_t halvings[SITES];

uint64_t patience_at(uint32_t stack, uint64_t at_first) {
  return at_first >> halvings[stack % SITES];
}

void patience_ran_out(uint32_t stack) {
  halvings[stack % SITES] += halvings[stack % SITES] < MAX_HALVINGS;
}

void nap_after(uint64_t nanoseconds) {
  uint64_t length = nanoseconds / NAPS_PER_DOUBLING;
  struct timespec nap = {0, length < LONGEST_NAP ? (long)length + 1 : LONGEST_NAP};
  syscall(SYS_nanosleep, &nap, NULL);
}

static int compare(const void *left, const void *right) {
  const struct played *a = left, *b = right;
  return compare_addresses(a->handle, b->handle);
}

static bool find(const void *handle, struct played *played) {
  if (!handle_count)
    return false;
  lock_take(&lock);
  struct played **found = tfind(&(struct played){.handle = handle}, &handles, compare);
  if (found)
    *played = **found;
  lock_leave(&lock);
  return found;
}

void slow_forget(const void *handle) {
  if (!handle_count)
    return;
  lock_take(&lock);
  struct played **found = tfind(&(struct played){.handle = handle}, &handles, compare);
  struct played *played = found ? *found : NULL;
  if (played) {
    tdelete(played, &handles, compare);
    handle_count--;
    settled_count -= played->is_settled;
  }
  lock_leave(&lock);
  free(played);
}

static void add(const void *handle, bool is_settled) {
  slow_forget(handle);
  struct played *played = handle ? malloc(sizeof *played) : NULL;
  if (!played)
    return;
  *played = (struct played){&lock, handle, commands, is_settled};
  lock_take(&lock);
  if (tsearch(played, &handles, compare)) {
    handle_count++;
    settled_count += is_settled;
  }
  lock_leave(&lock);
}

void slow_add(const void *queue, const void *event, bool is_settled) {
  commands++;
  if (!threads_is_worker())
    submitter = (pid_t)syscall(SYS_gettid);
  add(queue, is_settled);
  add(event, is_settled);
}

bool slow_is_playing(void) { return settled_count; }

void slow_pause(int change) {
  if (!protect_has_begun() || threads_is_worker())
    return;
  pauses += change;
  asked = 0;
}

static bool is_recent(uint64_t number) { return commands - number < MAX_LATER_COMMANDS; }

/* The clock starts when somebody asks, so that the program's own pace does not matter. */
static bool has_run_out(uint32_t stack) {
  uint64_t now = clock_now(), since = asked;
  if (!since || pauses)
    asked = since = now;
  return now > since + patience_at(stack, PATIENCE_NANOSECONDS);
}

/* A loop of polls has its answer soon, and any other poll in the end. */
enum poll slow_poll(const struct call *call, const void *handle) {
  static __thread struct {
    uint64_t commands;
    const void *handle;
    unsigned polls;
  } last;
  struct played played;
  if (!protect_is_on() || !find(handle, &played))
    return OLD_NEWS;
  if (last.commands != commands || !last.handle)
    last.commands = commands, last.handle = handle, last.polls = 0;
  last.polls += last.handle == handle;
  if (played.is_settled && is_recent(played.number)) {
    if (last.polls < MAX_POLLS && !has_run_out(call->stack))
      return PLAYS_RUNNING;
    patience_ran_out(call->stack);
  }
  slow_forget(handle);
  return NEWS;
}

static bool is_any_slow(size_t count, const void *const *awaited) {
  struct played played;
  for (size_t i = 0; i < count; i++)
    if (find(awaited[i], &played) && played.is_settled && is_recent(played.number))
      return true;
  return false;
}

static void hold(const struct call *call, size_t count, const void *awaited) {
  uint64_t number = commands, began = clock_now();
  threads_set_held(true);
  while (protect_is_on() && is_recent(number) && is_any_slow(count, awaited) &&
         (pauses || !threads_is_blocked(submitter))) {
    if (has_run_out(call->stack) || clock_now() - began > MAX_HOLD_NANOSECONDS) {
      patience_ran_out(call->stack);
      log_skipped("waits_not_held");
      break;
    }
    nap_after(clock_now() - began);
  }
  threads_set_held(false);
}

/* A host task that has nothing to wait for runs before the program's next wait can hide that. */
static void let_workers_run(const struct call *call) {
  uint64_t began = clock_now(), worked = began;
  for (enum activity activity; (activity = threads_busiest_worker()) != IDLE;) {
    uint64_t now = clock_now();
    worked = activity == WORKING ? now : worked;
    if (now - began > patience_at(call->stack, PATIENCE_NANOSECONDS) ||
        now - worked > patience_at(call->stack, BLOCKED_NANOSECONDS))
      return patience_ran_out(call->stack);
    nap_after(now - began);
  }
}

void slow_before_wait(const struct call *call, size_t count, const void *awaited) {
  if (!protect_is_on() || !readable(awaited, count * sizeof awaited))
    return;
  if (threads_is_worker())
    hold(call, count, awaited);
  else if (leases_are_standing())
    let_workers_run(call);
}
