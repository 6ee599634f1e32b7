/* Locks, and the deferral of signals that goes with them. */
#include "base.h"

#include <signal.h>
#include <stdio.h>

static __thread unsigned depth;
static __thread uint64_t programs_mask; /* Linux has 64 signals, and a sigset_t is far larger */

void signals_defer(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  if (depth == 0) {
    sigset_t deferred, before;
    sigfillset(&deferred);
    for (size_t i = 0; i < COUNT(faults); i++)
      sigdelset(&deferred, faults[i]);
    pthread_sigmask(SIG_BLOCK, &deferred, &before);
    memcpy(&programs_mask, &before, sizeof programs_mask);
  }
  depth++;
}

void signals_resume(void) {
  if (--depth)
    return;
  sigset_t before = {0};
  memcpy(&before, &programs_mask, sizeof programs_mask);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

unsigned signals_deferrals(void) { return depth; }

static pthread_mutex_t mutexes[LOCKS] = {[0 ... LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER};
static __thread uint8_t held[LOCKS]; /* how many times this thread holds each */

static bool is_among(enum lock lock, unsigned locks) { return locks >> lock & 1; }

static void assert_rank(__attribute__((unused)) enum lock lock) {
#ifdef URTRACE_CHECK_LOCKS
  for (enum lock later = lock; later < LOCKS; later++)
    if (held[later]) {
      dprintf(STDERR_FILENO, "urtrace: lock %d is taken while lock %d is held.\n", lock, later);
      signal(SIGABRT, SIG_DFL);
      abort();
    }
#endif
}

struct held_lock lock_take(enum lock lock, pthread_mutex_t *own) {
  if (!is_among(lock, INTERRUPTIBLE_LOCKS))
    signals_defer();
  if (!held[lock] || !is_among(lock, RECURSIVE_LOCKS)) {
    assert_rank(lock);
    pthread_mutex_lock(own ?: &mutexes[lock]);
  }
  held[lock]++;
  return (struct held_lock){lock, own};
}

bool lock_try(enum lock lock) {
  signals_defer();
  bool is_taken =
      held[lock] ? is_among(lock, RECURSIVE_LOCKS) : pthread_mutex_trylock(&mutexes[lock]) == 0;
  held[lock] += is_taken;
  if (!is_taken || is_among(lock, INTERRUPTIBLE_LOCKS))
    signals_resume();
  return is_taken;
}

void lock_leave(const struct held_lock *taken) {
  if (!--held[taken->lock] || !is_among(taken->lock, RECURSIVE_LOCKS))
    pthread_mutex_unlock(taken->own ?: &mutexes[taken->lock]);
  if (!is_among(taken->lock, INTERRUPTIBLE_LOCKS))
    signals_resume();
}

/* The threads that held them do not exist in a child. */
static void reset_in_child(void) {
  for (enum lock lock = 0; lock < LOCKS; lock++)
    if (!held[lock])
      pthread_mutex_init(&mutexes[lock], NULL);
}

/* It is registered before the functions of IN_CHILD, and so runs before them. */
__attribute__((constructor(101))) static void register_reset(void) {
  pthread_atfork(NULL, NULL, reset_in_child);
}
