/* Waiting for a command, but not for ever: it may itself be waiting for the program. */
#include "track.h"

#include <sched.h>

enum { SITES = 1 << 14, MAX_HALVINGS = 10, MAX_EXTENSIONS = 30 };
enum { SPIN_NANOSECONDS = 200000, NAPS_PER_DOUBLING = 32, LONGEST_NAP = 1000000 };
enum { MAX_WAITERS = 16, WAITER_NANOSECONDS = 300000 };

/* A driver may run commands only on a thread that is inside its wait, and such a wait cannot time
   out. So the program's thread polls, and after a while a new thread makes the real wait. */
static struct waiter {
  const struct api *api;
  void *event; /* null if the waiter is not in use */
  pthread_t thread;
  bool is_taken; /* some thread is joining it */
} waiters[MAX_WAITERS];
static _Atomic size_t waiter_count;
static _Atomic uint8_t halvings[SITES];

uint64_t patience_at(uint32_t stack, uint64_t at_first) {
  return at_first >> halvings[stack % SITES];
}

void patience_ran_out(uint32_t stack) {
  halvings[stack % SITES] += halvings[stack % SITES] < MAX_HALVINGS;
}

/* By default most commands are not waited for, and their kernels report no progress. A timeout
   would then depend on the machine's speed, so there is none while it is certain that they end. */
static _Atomic bool may_be_blocked;

void await_expect_blocked(void) { may_be_blocked = true; }
bool commands_may_be_blocked(void) { return may_be_blocked || !settings.sample; }

void nap_after(uint64_t nanoseconds) {
  nap(smaller(nanoseconds / NAPS_PER_DOUBLING + 1, LONGEST_NAP));
}

bool event_is_over(const struct api *api, void *event) {
  int status;
  return api_ask(api, EVENT_STATUS, event, &status, sizeof status) &&
         (status == COMPLETE || status > QUEUED || status < 0); /* the last two have failed */
}

static void *run_waiter(void *given) {
  struct waiter *waiter = given;
  return waiter->api->wait(waiter->event), NULL;
}

static void start_waiter(const struct api *api, void *event) {
  LOCKED(WAITERS_LOCK);
  struct waiter *waiter = waiters;
  while (waiter < waiters + MAX_WAITERS && waiter->event)
    waiter++;
  if (waiter == waiters + MAX_WAITERS || !api->retain(EVENT, event))
    return;
  waiter->api = api, STORE(waiter->event, event);
  if (pthread_create(&waiter->thread, NULL, run_waiter, waiter) == 0)
    waiter_count++;
  else
    api_release(api, EVENT, event), STORE(waiter->event, NULL);
}

/* The waiter, for this thread alone to join. Its event is null unless its command is complete. */
static struct waiter take_ended(struct waiter *each) {
  LOCKED(WAITERS_LOCK);
  if (!each->event || each->is_taken || !event_is_over(each->api, each->event))
    return (struct waiter){0};
  each->is_taken = true;
  return *each;
}

static void put_back(struct waiter *each, bool has_ended) {
  LOCKED(WAITERS_LOCK);
  each->is_taken = false;
  if (has_ended)
    STORE(each->event, NULL), waiter_count--;
}

/* The driver's wait may last until a callback has returned, and that may be waiting for the caller.
   So no lock is held here, and there is a timeout. */
void await_join_waiters(bool may_block) {
  for (struct waiter *each = waiters; waiter_count && each < waiters + MAX_WAITERS; each++) {
    struct waiter taken = LOAD(each->event) ? take_ended(each) : (struct waiter){0};
    if (!taken.event)
      continue;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += may_block;
    bool has_ended = pthread_timedjoin_np(taken.thread, NULL, &limit) == 0;
    if (has_ended)
      api_release(taken.api, EVENT, taken.event);
    put_back(each, has_ended);
  }
}

bool await_event(const struct api *api, const struct call *call, void *event, uint64_t at_first) {
  uint64_t began = clock_now(), since = began, patience = patience_at(call->stack, at_first);
  bool has_waiter = false;
  for (unsigned extensions = 0; !event_is_over(api, event);) {
    uint64_t now = clock_now();
    if (!has_waiter && now - began > WAITER_NANOSECONDS)
      start_waiter(api, event), has_waiter = true;
    if (now - since > patience) {
      bool is_stuck = commands_may_be_blocked() && !ASK_ANY(kernels_made_progress);
      if (is_stuck || ++extensions > MAX_EXTENSIONS)
        return patience_ran_out(call->stack), false;
      since = now;
    }
    now - began < SPIN_NANOSECONDS ? (void)sched_yield() : nap_after(now - began);
  }
  return true;
}

IN_CHILD() { memset(waiters, 0, sizeof waiters), waiter_count = 0; }
