/* What a thread was doing when it crashed. */
#include "shim.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_HANDLED = 32, PATIENCE_SECONDS = 10 };

struct signalled {
  const siginfo_t *info;
  ucontext_t *context;
  bool is_handled;
  int timeout_signal;
};

static char timeout_mark;

static void log_crash(void *given) {
  const struct signalled *crash = given;
  const siginfo_t *info = crash->info;
  if (!page_readable((uintptr_t)PC_OF(crash->context)) &&
      page_readable((uintptr_t)SP_OF(crash->context)))
    undo_call(crash->context);
  uint32_t stack = stack_of(crash->context, false);
  enum actor actor = stack_actor(crash->context);
  struct record record;
  record_begin(&record, R_SIGNALLED, 7);
  put_unsigned(&record, call_thread_so_far());
  put_unsigned(&record, stack);
  put_unsigned(&record, (unsigned)info->si_signo);
  put_signed(&record, info->si_code);
  put_unsigned(&record, info->si_code > 0 ? (uintptr_t)info->si_addr : 0);
  put_unsigned(&record, actor);
  put_bool(&record, crash->is_handled);
  log_publish(&record);
}

/* The crash may have left a lock taken that the log or the unwinder needs, and must not turn into
   a hang. So a timer ends the attempt. */
static void log_in_time(void *given) {
  const struct signalled *crash = given;
  struct sigevent ending = {.sigev_notify = SIGEV_THREAD_ID,
                            .sigev_signo = crash->timeout_signal,
                            .sigev_value.sival_ptr = &timeout_mark,
                            ._sigev_un._tid = (pid_t)syscall(SYS_gettid)};
  const struct itimerspec patience = {.it_value.tv_sec = PATIENCE_SECONDS, .it_interval.tv_sec = 1};
  sigset_t timeout;
  sigemptyset(&timeout);
  sigaddset(&timeout, crash->timeout_signal);
  pthread_sigmask(SIG_UNBLOCK, &timeout, NULL);
  int timer;
  bool has_timer = syscall(SYS_timer_create, CLOCK_MONOTONIC, &ending, &timer) == 0;
  if (has_timer)
    syscall(SYS_timer_settime, timer, 0, &patience, NULL);
  aside_try(log_crash, given);
  if (has_timer)
    syscall(SYS_timer_delete, timer);
}

bool crash_is_timeout(const siginfo_t *info) {
  return info->si_code == SI_TIMER && info->si_value.sival_ptr == &timeout_mark;
}

/* The timer sends the crash's own signal, if that is certain to reach the shim's handler. Otherwise
   it can only kill the process, which is no choice for a program that may yet recover. */
void crash_log(const siginfo_t *info, ucontext_t *context, bool is_handled, bool is_in_front) {
  static unsigned handled; /* some programs live on their faults */
  if (!log_is_open() ||
      (is_handled &&
       (!is_in_front || __atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED) > MAX_HANDLED)))
    return;
  mcontext_t registers = context->uc_mcontext;
  int timeout_signal = is_in_front ? info->si_signo : SIGKILL;
  aside_run(log_in_time, &(struct signalled){info, context, is_handled, timeout_signal});
  context->uc_mcontext = registers;
}
