/* A wild argument is the caller's bug. It must not become a crash inside urtrace. */
#include "protect/protect.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KERNEL_SIGSET_SIZE = 8, STACK_GUARD = 64 << 10 };

static __thread uintptr_t stack_low, stack_high;
bool is_on_valgrind;

/* Before the other constructors. */
__attribute__((constructor(101))) static void look_for_valgrind(void) {
  is_on_valgrind = strstr(getenv("LD_PRELOAD") ?: "", "vgpreload_core");
}

static void find_stack(void) {
  pthread_attr_t attributes;
  void *low;
  size_t size;
  stack_low = stack_high = 1; /* an empty range, should the query fail */
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
    stack_low = (uintptr_t)low;
    stack_high = stack_low + size;
  }
  pthread_attr_destroy(&attributes);
}

/* Asking for the stack allocates memory, which a signal handler must not. */
static void know_stack(void) {
  if (!stack_high && !aside_is_running()) {
    signals_defer();
    find_stack();
    signals_resume();
  }
}

size_t stack_size(void) { return know_stack(), stack_high - stack_low; }

size_t stack_unused(void) {
  know_stack();
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  return stack_low <= here && here < stack_high ? here - stack_low : 0;
}

size_t stack_room(const void *address) {
  know_stack();
  uintptr_t here = (uintptr_t)__builtin_frame_address(0), start = (uintptr_t)address;
  return stack_low <= here && here <= start && start < stack_high ? stack_high - start : 0;
}

bool on_stack(const void *address, size_t size) { return size && size <= stack_room(address); }

/* The kernel copies the new mask in before it rejects the invalid operation. That makes this
   the cheapest probe, and one that seccomp profiles allow. */
bool page_readable(uintptr_t address) {
  uintptr_t page = page_start(address);
  int error = errno;
  bool is_readable = is_on_valgrind
                         ? copy_quietly(&(char){0}, (const void *)page, 1)
                         : syscall(SYS_rt_sigprocmask, -1, page, NULL, KERNEL_SIGSET_SIZE) == -1 &&
                               errno != EFAULT;
  errno = error;
  return page && is_readable;
}

bool readable(const void *address, size_t size) {
  return size == 0 || on_stack(address, size) || mapped(address, size);
}

bool mapped(const void *address, size_t size) {
  uintptr_t start = (uintptr_t)address, end = start + size;
  if (end < start)
    return false;
  for (uintptr_t page = page_start(start); page < end; page += SMALLEST_PAGE)
    if (!page_readable(page) && !pages_at(page).protection && !page_readable(page))
      return false;
  return true;
}

/* The kernel adds 0 to a word there, atomically, and wakes nobody. That counts as a write, so ask
   only about a page that is to be written anyway. */
bool writable(void *address) {
  static int unused;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, page_start((uintptr_t)address),
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0xabc)) >= 0;
}

/* The flags go on the stack, where an int would leave their upper half to chance. */
long gather_quietly(pid_t self, struct iovec into, const struct iovec *parts, size_t count) {
  return syscall(SYS_process_vm_readv, (long)self, &into, 1UL, parts, count, 0UL);
}

bool copy_quietly(void *to, const void *from, size_t size) {
  struct iovec into = {to, size}, part = {(void *)from, size};
  return gather_quietly(getpid(), into, &part, 1) == (long)size;
}

void *map_pages(size_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

void *map_stack(size_t size) {
  char *pages = map_pages(STACK_GUARD + size);
  if (pages && mprotect(pages, STACK_GUARD, PROT_NONE) != 0)
    return munmap(pages, STACK_GUARD + size), NULL;
  return pages ? pages + STACK_GUARD : NULL;
}

void unmap_stack(void *stack, size_t size) {
  munmap((char *)stack - STACK_GUARD, STACK_GUARD + size);
}

char *keep_text(const char *text) {
  char *copy = map_pages(strlen(text) + 1);
  return copy ? strcpy(copy, text) : NULL;
}
