/* The end of the process: the last records, and the exit status where the checker gives it. */
#include "record.h"

/* glibc implements C++'s thread_local destructors and at_quick_exit with these. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *argument, void *library)
    __attribute__((weak)); /* so that a compiler with an old sysroot can link this */
extern int __cxa_at_quick_exit(void (*)(void *, int status), void *library);
extern void *__dso_handle;

static void begin(void *unused) {
  (void)unused;
  static _Atomic bool has_begun;
  int error = errno;
  ANNOUNCE(exit_begins);
  if (!atomic_exchange(&has_begun, true))
    ANNOUNCE(before_destructors);
  errno = error;
}

static void begin_at_exit(void) { begin(NULL); }

/* The main thread's thread_local destructors are the first code to run at exit. An exit handler
   serves instead where the main thread never calls the runtime. */
void exit_watch(void) {
  static _Atomic bool has_handler;
  if (__cxa_thread_atexit_impl && getpid() == task_id())
    __cxa_thread_atexit_impl(begin, NULL, &__dso_handle);
  if (!atomic_exchange(&has_handler, true))
    atexit(begin_at_exit);
}

static int finish(enum ended_by ending) {
  if (log_status == LOG_UNOPENED)
    return 0;
  modules_log();
  if (log_is_open() && ending == ENDED_BY_EXIT)
    LOG(ending, .stack = stack_current());
  return log_close(ending);
}

/* When a handler exits again, glibc goes on with the remaining ones. */
static void end(int program_status, void *unused) {
  (void)unused;
  int verdict = finish(ENDED_BY_EXIT);
  if (verdict && (program_status & 0xff) == 0)
    exit(verdict);
}

static void end_quickly(void *unused, int program_status) {
  (void)unused;
  int verdict = finish(ENDED_BY_QUICK_EXIT);
  if (verdict && (program_status & 0xff) == 0)
    quick_exit(verdict);
}

/* A handler registered this late runs after every destructor, and so after the runtime's last
   releases. */
__attribute__((destructor)) static void end_last(void) { on_exit(end, NULL); }

__attribute__((constructor)) static void watch_quick_exit(void) {
  __cxa_at_quick_exit(end_quickly, NULL);
}
