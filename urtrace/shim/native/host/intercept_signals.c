/* Interceptors of the functions that set signal handlers and masks. The driver's own accesses fault
   too, on whichever thread it runs. So the shim's handler stays in front, and SIGSEGV and SIGTRAP
   are never really blocked. */
#include "protection.h"

static pid_t owner;

__attribute__((constructor)) static void note_owner(void) { owner = getpid(); }
IN_CHILD() { note_owner(); }

static const int faults[] = {SIGSEGV, SIGTRAP};
enum { FAULTS = COUNT(faults) };
static __thread bool seems_blocked[FAULTS]; /* to the program */

void unblock_fault_signals(void) {
  sigset_t unblocked, before;
  sigemptyset(&unblocked);
  for (size_t i = 0; i < FAULTS; i++)
    sigaddset(&unblocked, faults[i]);
  if (protection.scope && pthread_sigmask(SIG_UNBLOCK, &unblocked, &before) == 0)
    for (size_t i = 0; i < FAULTS; i++)
      seems_blocked[i] |= sigismember(&before, faults[i]);
}

static int set_mask(int (*real)(int, const sigset_t *, sigset_t *), int how, const sigset_t *new,
                    sigset_t *old) {
  sigset_t wanted = new ? *new : (sigset_t){0}, passed = wanted;
  for (size_t i = 0; i < FAULTS && how != SIG_UNBLOCK && protection.scope; i++)
    sigdelset(&passed, faults[i]);
  int result = real(how, new ? &passed : NULL, old);
  for (size_t i = 0; i < FAULTS && result == 0; i++) {
    if (old && seems_blocked[i])
      sigaddset(old, faults[i]);
    if (new && (how == SIG_SETMASK || sigismember(&wanted, faults[i])))
      seems_blocked[i] = how != SIG_UNBLOCK && sigismember(&wanted, faults[i]);
  }
  return result;
}

/* A child of vfork resets its handlers, while it still shares the parent's memory. */
static bool exchange(int number, const struct sigaction *new, struct sigaction *old) {
  return (number == SIGSEGV || number == SIGTRAP) && getpid() == owner &&
         signals_exchange(number, new, old);
}

INTERCEPTOR(int, sigaction, (int number, const struct sigaction *new, struct sigaction *old)) {
  return !IS_OWN_CALL() && exchange(number, new, old) ? 0 : real_sigaction(number, new, old);
}

#define SETS_HANDLER(name, flags)                                                                  \
  INTERCEPTOR(sighandler_t, name, (int number, sighandler_t handler)) {                            \
    struct sigaction new = {.sa_handler = handler, .sa_flags = flags}, old;                        \
    return exchange(number, &new, &old) ? old.sa_handler : real_##name(number, handler);           \
  }
SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(bsd_signal, SA_RESTART)
SETS_HANDLER(sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define SETS_MASK(name)                                                                            \
  INTERCEPTOR(int, name, (int how, const sigset_t *new, sigset_t *old)) {                          \
    return IS_OWN_CALL() ? real_##name(how, new, old) : set_mask(real_##name, how, new, old);      \
  }
SETS_MASK(pthread_sigmask)
SETS_MASK(sigprocmask)
