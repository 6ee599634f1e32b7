/* Allocators that take the place of glibc's: jemalloc, tcmalloc, a sanitizer's and the like. Each
   tells the size of a block, but most crash when they are asked about any other address. So they
   are asked in a child process, where a crash does no harm. */
#include "heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

bool allocator_is_glibc, allocator_tells_sizes;
static int (*sanitizer_owns)(const void *);
static sigjmp_buf *after_crash;

static void *library_of(const char *function) {
  Dl_info library = {0};
  dladdr(dlsym(RTLD_DEFAULT, function), &library);
  return library.dli_fbase;
}

/* A program that brings its own malloc need not bring malloc_usable_size. */
__attribute__((constructor)) static void look_at_allocator(void) {
  void *library = library_of("malloc");
  allocator_is_glibc = !is_on_valgrind && library == library_of("gnu_get_libc_version");
  allocator_tells_sizes = library == library_of("malloc_usable_size");
  sanitizer_owns = dlsym(RTLD_DEFAULT, "__sanitizer_get_ownership");
  dlerror();
}

static bool is_safe_to_ask(void) {
  return allocator_is_glibc || !allocator_tells_sizes || sanitizer_owns || is_on_valgrind;
}

size_t allocator_size_at(uintptr_t address) {
  if (sanitizer_owns && !sanitizer_owns((const void *)address))
    return 0;
  sigjmp_buf here, *outer = after_crash;
  volatile size_t size = 0;
  after_crash = &here;
  if (!sigsetjmp(here, false))
    size = malloc_usable_size((void *)address);
  after_crash = outer;
  return size;
}

static void on_crash(int number) { siglongjmp(*after_crash, number); }

/* The allocator's complaints go nowhere, and a lock that another thread held ends in the alarm. */
static _Noreturn void examine_in_child(void (*work)(void *), void *argument) {
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
    sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_NODEFER},
              NULL);
    sigdelset(&blocked, crashes[i]);
  }
  signal(SIGALRM, SIG_DFL);
  sigdelset(&blocked, SIGALRM);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
  alarm(PATIENCE_SECONDS);
  close(STDERR_FILENO);
  sigjmp_buf here;
  after_crash = &here;
  if (!sigsetjmp(here, false))
    work(argument), syscall(SYS_exit_group, 0);
  syscall(SYS_exit_group, 1);
  __builtin_unreachable();
}

bool allocator_examine(void (*work)(void *), void *argument) {
  if (is_safe_to_ask())
    return work(argument), true;
  long child = fork_unseen();
  if (child == 0)
    examine_in_child(work, argument);
  int status = 0;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid((pid_t)child, &status, __WALL)) == child &&
         !status;
}
