/* Locks that a signal handler cannot find taken by its own thread. Many programs call exit() from
   a handler, and their exit handlers then call the runtime. */
#include "shim.h"

#include <signal.h>

static __thread unsigned depth;
static __thread uint64_t programs_mask; /* Linux has 64 signals, and a sigset_t is far larger */

void signals_defer(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  if (depth == 0) {
    sigset_t deferred, before;
    sigfillset(&deferred);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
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

void lock_take(pthread_mutex_t *lock) {
  signals_defer();
  pthread_mutex_lock(lock);
}

bool lock_try(pthread_mutex_t *lock) {
  signals_defer();
  bool is_taken = pthread_mutex_trylock(lock) == 0;
  if (!is_taken)
    signals_resume();
  return is_taken;
}

void lock_leave(pthread_mutex_t *lock) {
  pthread_mutex_unlock(lock);
  signals_resume();
}
