/* What a thread was doing when it crashed, or when the checker took it for hung. */
#include "shim.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_HANDLED = 32, PATIENCE_SECONDS = 10 };

struct signalled {
  const siginfo_t *info;
  ucontext_t *context;
  bool is_handled;
};

static void log_crash(void *given) {
  const struct signalled *crash = given;
  const siginfo_t *info = crash->info;
  mcontext_t registers = crash->context->uc_mcontext;
  if (!page_readable((uintptr_t)PC_OF(crash->context)) &&
      page_readable((uintptr_t)SP_OF(crash->context)))
    undo_call(crash->context);
  uint32_t stack = stack_of(crash->context, false);
  enum actor actor = stack_actor(crash->context);
  crash->context->uc_mcontext = registers;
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

/* The crash may have left a lock of the C library taken, and must not turn into a hang. */
void crash_log(const siginfo_t *info, ucontext_t *context, bool is_handled) {
  static unsigned handled; /* some programs live on their faults */
  if (!log_is_open() ||
      (is_handled && __atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED) > MAX_HANDLED))
    return;
  struct sigevent ending = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec patience = {.it_value.tv_sec = PATIENCE_SECONDS};
  int timer;
  bool has_timer = !is_handled && syscall(SYS_timer_create, CLOCK_MONOTONIC, &ending, &timer) == 0;
  if (has_timer)
    syscall(SYS_timer_settime, timer, 0, &patience, NULL);
  aside_run(log_crash, &(struct signalled){info, context, is_handled});
  if (has_timer)
    syscall(SYS_timer_delete, timer);
}

static void log_sample(void *context) {
  uint32_t stack = stack_of(context, false);
  struct record record;
  record_begin(&record, R_SAMPLED, 5);
  put_unsigned(&record, call_thread_so_far());
  put_unsigned(&record, stack);
  put_unsigned(&record, (uint64_t)syscall(SYS_gettid));
  put_unsigned(&record, call_count());
  put_unsigned(&record, stack_actor(context));
  log_publish(&record);
}

static bool is_system_call(uintptr_t at) {
  return memcmp((const void *)at, &(int){SYSTEM_CALL}, SYSTEM_CALL_SIZE) == 0;
}

/* Other code may hold a lock that the unwinder needs, and is not waiting anyway. */
bool crash_take_sample(const siginfo_t *info, ucontext_t *context) {
  if (info->si_code != SI_TKILL || info->si_pid == getpid())
    return false;
  uintptr_t pc = (uintptr_t)PC_OF(context);
  enum actor actor = modules_actor_at(pc);
  bool is_waiting =
      actor == SYSTEM && (is_system_call(pc) || is_system_call(pc - SYSTEM_CALL_SIZE));
  if (log_is_open() && (actor == RUNTIME || is_waiting))
    aside_run(log_sample, context);
  return true;
}
