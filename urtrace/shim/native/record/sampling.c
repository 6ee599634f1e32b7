/* Logs the stack of a thread that may be hanging. urtrace/run/hangs.py asks for it with a signal.

   It is the signal that glibc keeps for cancelling threads. glibc lets no program handle, block or
   wait for that one, so the program's own use of signals is never disturbed. If glibc installs its
   own handler later, that ignores the checker's signal. */
#include "record.h"

/* Linux's own struct for sigaction, since glibc's function refuses this signal. */
struct kernel_action {
  void (*handler)(int, siginfo_t *, void *);
  unsigned long flags;
  void *restorer;
  uint64_t mask;
};

static struct kernel_action glibcs;

static void log_sample(void *context) {
  uint32_t stack = stack_of(context, false);
  LOG(sampled, .thread = this_thread.number, .stack = stack, .task = (uint64_t)task_id(),
      .calls = this_thread.calls, .actor = stack_actor(context));
}

static bool is_system_call(uintptr_t at) {
  return memcmp((const void *)at, &(int){SYSTEM_CALL}, SYSTEM_CALL_SIZE) == 0;
}

/* Only SYCL's code and system calls are sampled. Other code is not waiting, and may hold a lock
   that the unwinder needs. So may the shim, while it defers signals. */
static bool may_be_waiting(const ucontext_t *context) {
  uintptr_t pc = (uintptr_t)PC_OF(context);
  enum actor actor = signals_deferrals() ? ACTOR_DEVICE : modules_actor_at(pc);
  return actor == ACTOR_RUNTIME ||
         (actor == ACTOR_SYSTEM && (is_system_call(pc) || is_system_call(pc - SYSTEM_CALL_SIZE)));
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int error = errno;
  if (info->si_code != SI_TIMER || info->si_value.sival_int != SAMPLING_MARK) {
    if ((uintptr_t)glibcs.handler > (uintptr_t)SIG_IGN)
      glibcs.handler(number, info, context);
  } else if (log_is_open() && may_be_waiting(context)) {
    alternate_stack_run(log_sample, context);
  }
  errno = error;
}

/* A handler returns through glibc's restorer, so that is copied from the action for SIGSEGV. */
void sampling_start(void) {
  struct kernel_action own;
  if (syscall(SYS_rt_sigaction, SIGSEGV, NULL, &own, sizeof own.mask) != 0)
    return;
  own.handler = on_signal, own.mask = 0;
  own.flags = (own.flags & ~(unsigned long)(SA_NODEFER | SA_RESETHAND)) | SA_SIGINFO | SA_ONSTACK |
              SA_RESTART;
  syscall(SYS_rt_sigaction, SAMPLING_SIGNAL, &own, &glibcs, sizeof own.mask);
}
