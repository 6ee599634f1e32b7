/* Looking at the program's memory without a fault, and mapping memory for the shim. */
#include "base.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum { KERNEL_SIGSET_SIZE = 8, STACK_GUARD = 64 << 10 };

bool is_on_valgrind;

/* It runs before the other constructors. */
__attribute__((constructor(101))) static void look_for_valgrind(void) {
  is_on_valgrind = strstr(getenv("LD_PRELOAD") ?: "", "vgpreload_core");
}

/* Linux reads the new signal mask before it rejects the invalid operation. That is the cheapest
   way to test an address, and seccomp profiles allow it. Valgrind would report it. */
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

/* Linux adds 0 to a word of the page, atomically, and wakes nobody. That counts as a write, so ask
   only about a page that is to be written anyway. */
bool page_writable(void *address) {
  static int unused;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, page_start((uintptr_t)address),
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0xabc)) >= 0;
}

/* The last argument is passed on the stack, where an int would leave its upper half undefined. */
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

__attribute__((no_sanitize("address", "thread"))) void copy_unchecked(void *to, const void *from,
                                                                      size_t size) {
  typedef uint64_t __attribute__((aligned(1), may_alias)) word;
  if (is_on_valgrind && copy_quietly(to, from, size))
    return;
  size_t at = 0;
  for (; at + sizeof(word) <= size; at += sizeof(word))
    *(word *)((char *)to + at) = *(const volatile word *)((const char *)from + at);
  for (; at < size; at++)
    ((char *)to)[at] = ((const volatile char *)from)[at];
}
