/* What a thread was doing when it crashed. */
#include "record.h"

enum { MAX_HANDLED = 32, PATIENCE_SECONDS = 10 };

struct crash {
  const siginfo_t *info;
  ucontext_t *context;
  bool is_handled;
  int timeout_signal;
};

static char timeout_mark;

static void log_crash(void *given) {
  const struct crash *crash = given;
  const siginfo_t *info = crash->info;
  if (!page_readable((uintptr_t)PC_OF(crash->context)) &&
      page_readable((uintptr_t)SP_OF(crash->context)))
    undo_call(crash->context);
  uint32_t stack = stack_of(crash->context, false);
  LOG(signalled, .thread = this_thread.number, .stack = stack, .number = (unsigned)info->si_signo,
      .code = info->si_code, .address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0,
      .actor = stack_actor(crash->context), .is_handled = crash->is_handled);
}

/* The crash may have left a lock taken that the log or the unwinder needs, and must not turn into
   a hang. So a timer ends the attempt. */
static void log_in_time(void *given) {
  const struct crash *crash = given;
  struct sigevent ending = {.sigev_notify = SIGEV_THREAD_ID,
                            .sigev_signo = crash->timeout_signal,
                            .sigev_value.sival_ptr = &timeout_mark,
                            ._sigev_un._tid = task_id()};
  const struct itimerspec patience = {.it_value.tv_sec = PATIENCE_SECONDS, .it_interval.tv_sec = 1};
  sigset_t timeout;
  sigemptyset(&timeout);
  sigaddset(&timeout, crash->timeout_signal);
  pthread_sigmask(SIG_UNBLOCK, &timeout, NULL);
  int timer;
  bool has_timer = syscall(SYS_timer_create, CLOCK_MONOTONIC, &ending, &timer) == 0;
  if (has_timer)
    syscall(SYS_timer_settime, timer, 0, &patience, NULL);
  run_until_fault(log_crash, given);
  if (has_timer)
    syscall(SYS_timer_delete, timer);
}

bool crash_is_timeout(const siginfo_t *info) {
  return info->si_code == SI_TIMER && info->si_value.sival_ptr == &timeout_mark;
}

/* The timer sends the same signal as the crash if the shim's handler gets that first. Otherwise it
   must send SIGKILL, so the crash is not logged if the program's handler may recover from it. */
void crash_log(const siginfo_t *info, ucontext_t *context, bool is_handled, bool is_in_front) {
  static _Atomic unsigned handled; /* some programs fault and recover all the time */
  if (!log_is_open() || (is_handled && (!is_in_front || ++handled > MAX_HANDLED)))
    return;
  mcontext_t registers = context->uc_mcontext;
  int timeout_signal = is_in_front ? info->si_signo : SIGKILL;
  alternate_stack_run(log_in_time, &(struct crash){info, context, is_handled, timeout_signal});
  context->uc_mcontext = registers;
}
