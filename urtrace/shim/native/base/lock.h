/* The shim's locks, and the order in which they are taken.

   Many programs call exit() from a signal handler, and their exit handlers then call the runtime.
   So signals are deferred while a lock is held, except for faults, which cannot wait. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* A lock's position here is its rank. A thread may wait for a lock only if it comes after all
   that it holds. A shim that is built with -DURTRACE_CHECK_LOCKS asserts it. */
enum lock {
  LOG_OPEN_LOCK,
  /* The driver is called under these, and it may run a kernel or a callback on this thread. */
  ONE_KERNEL_LOCK, /* each kernel has its own, from setting its arguments until it is launched */
  FREEING_LOCK,    /* across a real free, so that no context is released during one */
  RED_ZONES_LOCK,
  NATIVE_QUEUES_LOCK,
  ADAPTERS_LOCK,
  WAITERS_LOCK,
  DEVICE_TIMES_LOCK,
  /* These guard tables. */
  MAILBOXES_LOCK,
  RANGES_LOCK,     /* from a request until its reply is applied, so replies apply in order */
  ONE_LAUNCH_LOCK, /* each running launch has its own */
  SHADOW_LOCK,
  KERNELS_LOCK,
  PROGRAMS_LOCK,
  VARIABLES_LOCK,
  GRAPHS_LOCK,
  ALLOCATIONS_LOCK,
  CONTEXTS_LOCK,
  COMMANDS_LOCK,
  COPIES_LOCK,
  /* The handler of a protection fault takes these, whichever of the others its thread holds. */
  MODULES_LOCK,
  STACKS_LOCK,
  PAGES_LOCK,
  LOCKS,
};

enum {
  RECURSIVE_LOCKS = 1 << FREEING_LOCK | 1 << RED_ZONES_LOCK | 1 << PAGES_LOCK,
  /* These do not defer signals. They are held for too long, or taken too often. */
  INTERRUPTIBLE_LOCKS = 1 << LOG_OPEN_LOCK | 1 << ONE_KERNEL_LOCK | 1 << ONE_LAUNCH_LOCK |
      1 << SHADOW_LOCK,
};

/* Signals are blocked from the first call until the second. Pairs may nest. */
void signals_defer(void);
void signals_resume(void);
/* How many pairs are open on this thread. */
unsigned signals_deferrals(void);

/* `own` is the mutex of a lock that each object has for itself, and null for any other. */
struct held_lock {
  enum lock lock;
  pthread_mutex_t *own;
};
struct held_lock lock_take(enum lock, pthread_mutex_t *own);
void lock_leave(const struct held_lock *);
bool lock_try(enum lock);
#define UNLOCK(lock) lock_leave(&(struct held_lock){lock, NULL})

/* These hold a lock until the end of the enclosing block. */
#define LOCKED(lock) LOCKED_OWN(lock, NULL)
#define LOCKED_OWN(lock, own)                                                                      \
  __attribute__((cleanup(lock_leave), unused)) const struct held_lock held_##lock =                \
      lock_take(lock, own)
