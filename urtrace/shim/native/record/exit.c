/* The end of the process: the last records, and under bare injection the exit status. */
#include "protect/protect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's own, behind C++'s thread_local and behind at_quick_exit. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *argument, void *library)
    __attribute__((weak)); /* so that a compiler with an old sysroot can link this */
extern int __cxa_at_quick_exit(void (*)(void *, int status), void *library);
extern void *__dso_handle;

static void begin(void *unused) {
  (void)unused;
  static bool has_begun;
  int error = errno;
  protect_stop();
  if (log_is_checked() && !__atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED))
    owned_find();
  errno = error;
}

static void begin_at_exit(void) { begin(NULL); }

/* Destructors take apart the containers that own things. Those of the exiting thread run first, and
   an exit handler serves where the main thread never calls the runtime. */
void exit_watch(void) {
  static bool has_handler;
  if (__cxa_thread_atexit_impl && getpid() == syscall(SYS_gettid))
    __cxa_thread_atexit_impl(begin, NULL, &__dso_handle);
  if (!__atomic_exchange_n(&has_handler, true, __ATOMIC_RELAXED))
    atexit(begin_at_exit);
}

/* When a handler exits again, glibc goes on with the remaining ones. */
static void end(int program_status, void *unused) {
  (void)unused;
  int verdict = log_close(EXITED);
  if (verdict && (program_status & 0xff) == 0)
    exit(verdict);
}

static void end_quickly(void *unused, int program_status) {
  (void)unused;
  int verdict = log_close(EXITED_QUICKLY);
  if (verdict && (program_status & 0xff) == 0)
    quick_exit(verdict);
}

/* A handler registered this late runs after every destructor, and so after the runtime's last
   releases. */
__attribute__((destructor)) static void end_last(void) { on_exit(end, NULL); }

__attribute__((constructor)) static void watch_quick_exit(void) {
  __cxa_at_quick_exit(end_quickly, NULL);
}
