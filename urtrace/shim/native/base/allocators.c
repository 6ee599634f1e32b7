/* Allocators that take the place of glibc's: jemalloc, tcmalloc, a sanitizer's and the like. Each
   tells the size of a block, but most crash when they are asked about any other address. So they
   are asked in a child process, where a crash does no harm. */
#include "heap.h"

#include <dlfcn.h>
#include <elf.h>
#include <malloc.h>
#include <setjmp.h>

enum { PATIENCE_SECONDS = 10 };

bool allocator_is_glibc, allocator_tells_sizes;
static int (*sanitizer_owns)(const void *);
static sigjmp_buf *after_crash;

/* NULL if that cannot be told. A program that is not position-independent, as Debian's Python, has
   a stub for each function whose address it takes, and dlsym finds that stub. */
static void *library_of(const char *function) {
  Dl_info library = {0};
  const Elf64_Sym *symbol = NULL;
  dladdr1(dlsym(RTLD_DEFAULT, function), &library, (void **)&symbol, RTLD_DL_SYMENT);
  return symbol && symbol->st_shndx == SHN_UNDEF ? NULL : library.dli_fbase;
}

/* A program that brings its own malloc need not bring malloc_usable_size. */
__attribute__((constructor)) static void look_at_allocator(void) {
  void *library = library_of("malloc") ?: library_of("calloc");
  allocator_is_glibc = !is_on_valgrind && library && library == library_of("gnu_get_libc_version");
  allocator_tells_sizes = library && library == library_of("malloc_usable_size");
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

/* The allocator's messages are dropped. If it waits for a lock that another thread held at the
   fork, the alarm ends the child. */
static void examine_in_child(void *given) {
  const struct job *job = given;
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
  sigset_t blocked;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT(crashes); i++) {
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
  if (sigsetjmp(here, false))
    syscall(SYS_exit_group, 1);
  job->work(job->argument);
  after_crash = NULL;
}

bool allocator_examine(void (*work)(void *), void *argument) {
  if (is_safe_to_ask())
    return work(argument), true;
  return run_in_child(examine_in_child, &(struct job){work, argument});
}
