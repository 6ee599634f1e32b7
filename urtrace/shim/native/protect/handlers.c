/* Stand-ins for the functions that set signal handlers and masks. The shim's handler stays in
   front, and the signals of its traps are never blocked. */
#include "protect.h"

#include <unistd.h>

static pid_t owner;

__attribute__((constructor)) static void note_owner(void) { owner = getpid(); }
IN_CHILD(note_owner)

static const sigset_t *without_traps(const sigset_t *given, sigset_t *copy) {
  if (!given || !protect_reach() || !mapped(given, sizeof(uint64_t)))
    return given;
  *copy = *given;
  sigdelset(copy, SIGSEGV);
  sigdelset(copy, SIGTRAP);
  return copy;
}

/* A child of vfork resets its handlers, while it still shares the parent's memory. */
static bool exchange(int number, const struct sigaction *new, struct sigaction *old) {
  return (number == SIGSEGV || number == SIGTRAP) && getpid() == owner &&
         signals_exchange(number, new, old);
}

STAND_IN(int, sigaction, (int number, const struct sigaction *new, struct sigaction *old)) {
  if (IS_OWN_CALL())
    return real_sigaction(number, new, old);
  if (exchange(number, new, old))
    return 0;
  struct sigaction copy;
  if (new)
    copy = *new, without_traps(&new->sa_mask, &copy.sa_mask);
  return real_sigaction(number, new ? &copy : NULL, old);
}

#define SETS_HANDLER(name, flags)                                                                  \
  STAND_IN(sighandler_t, name, (int number, sighandler_t handler)) {                               \
    struct sigaction new = {.sa_handler = handler, .sa_flags = flags}, old;                        \
    return exchange(number, &new, &old) ? old.sa_handler : real_##name(number, handler);           \
  }
SETS_HANDLER(signal, SA_RESTART)
SETS_HANDLER(bsd_signal, SA_RESTART)
SETS_HANDLER(sysv_signal, SA_RESETHAND | SA_NODEFER)
SETS_HANDLER(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define SETS_MASK(name)                                                                            \
  STAND_IN(int, name, (int how, const sigset_t *new, sigset_t *old)) {                             \
    sigset_t copy;                                                                                 \
    return real_##name(how, how == SIG_UNBLOCK || IS_OWN_CALL() ? new : without_traps(new, &copy), \
                       old);                                                                       \
  }
SETS_MASK(pthread_sigmask)
SETS_MASK(sigprocmask)
