/* The lowest layer: memory, stacks, child processes and files. It knows nothing of the log. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "events.h"
#include "lock.h"
#include "registers.h"

#define INLINE static inline __attribute__((always_inline))
#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

/* Defines what a file does in the child of each fork. The locks have been reset by then. */
#define IN_CHILD()                                                                                 \
  static void in_child(void);                                                                      \
  __attribute__((constructor)) static void register_in_child(void) {                               \
    pthread_atfork(NULL, NULL, in_child);                                                          \
  }                                                                                                \
  static void in_child(void)

enum { SMALLEST_PAGE = 4096 };

struct job {
  void (*work)(void *);
  void *argument;
};

struct span {
  uintptr_t start, end;
};

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uintptr_t page_start(uintptr_t address) { return address - address % SMALLEST_PAGE; }

/* For the trees of <search.h>. Ranges that overlap compare equal. */
static inline int compare_ranges(uintptr_t a, size_t a_size, uintptr_t b, size_t b_size) {
  return a < b ? -(b - a >= a_size) : a - b >= b_size;
}

static inline uint64_t hash_with_text(uint64_t hash, const char *text) {
  while (*text)
    hash = hash * 1000003 + (uint8_t)*text++;
  return hash;
}

static inline bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (prefixes[i] && strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return false;
}
/* The prefixes are a list in braces. */
#define STARTS_WITH_ANY(text, ...)                                                                 \
  starts_with_any(text, (const char *[])__VA_ARGS__, COUNT(((const char *[])__VA_ARGS__)))

static inline uint64_t clock_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Unlike nanosleep, this is no cancellation point, so the caller may hold a lock. */
static inline void nap(long nanoseconds) {
  syscall(SYS_nanosleep, &(struct timespec){0, nanoseconds}, NULL);
}

static inline pid_t task_id(void) { return (pid_t)syscall(SYS_gettid); }

/* ---- memory.c ---- */

extern bool is_on_valgrind;

/* These make a system call, and so never fault. */
bool page_readable(uintptr_t address);
bool page_writable(void *address);
/* Copies the program's memory. With memcpy, a sanitizer or Valgrind would blame urtrace for a
   caller's wrong length, or for bytes that the program has not set. */
void copy_unchecked(void *to, const void *from, size_t size);
INLINE uintptr_t word_unchecked(const void *address) {
  uintptr_t word;
  if (is_on_valgrind)
    return copy_unchecked(&word, address, sizeof word), word;
  return __builtin_memcpy(&word, address, sizeof word), word;
}
/* These copy by a system call, which neither faults nor hits a watchpoint. */
bool copy_quietly(void *to, const void *from, size_t size);
long gather_quietly(pid_t self, struct iovec into, const struct iovec *parts, size_t count);
/* Zeroed pages, or null. */
void *map_pages(size_t size);
/* The lowest address of a new stack with a guard page below it, or null. */
void *map_stack(size_t size);
void unmap_stack(void *stack, size_t size);
/* A copy that is never freed, and that LeakSanitizer does not report. Null if there is no room. */
char *keep_text(const char *text);

/* ---- thread_stack.c ---- */

extern __thread bool is_on_alternate_stack;

size_t stack_size(void);
/* The bytes from this address up to the top of this thread's stack. It is 0 unless the address is
   in a caller's frame. */
size_t stack_room(const void *address);
static inline bool on_stack(const void *address, size_t size) {
  return size && size <= stack_room(address);
}
/* Runs work on a large stack of the shim's own, with signals deferred. */
void alternate_stack_run(void (*work)(void *), void *argument);
/* Changes stacks only if little is left of the thread's own. */
void alternate_stack_run_if_short(void (*work)(void *), void *argument);
/* If this work faults, the signal handler ends it by calling `escape_from_fault`. */
void run_until_fault(void (*work)(void *), void *argument);
void escape_from_fault(void);

/* ---- readable.c ---- */

/* Whether the shim has protected this page itself, and will unprotect it when it is touched. */
EVENT(bool, page_is_protected, (uintptr_t address));
/* Whether the shim may read these bytes. A wild argument must not crash inside urtrace. */
bool readable(const void *address, size_t size);
bool readable_text(const char *);

/* ---- mappings.c ---- */

struct mapping {
  uintptr_t start, end;
  bool is_writable, is_executable, is_anonymous, is_main_heap, is_main_stack;
};
/* Visits them in order, until `visit` returns false. False if they cannot be listed. */
bool mappings_each(bool (*visit)(struct mapping, void *), void *argument);
/* Whether all these pages may be read and written, and not executed. */
bool mappings_are_plain_data(uintptr_t start, uintptr_t end);

/* ---- system.c ---- */

/* Reads the start of the file at this formatted path, and ends it with a null. Returns its size. */
__attribute__((format(printf, 3, 4))) size_t read_file(char *text, size_t room, const char *format,
                                                       ...);
/* Whether a file may be this large. Passing the limit would end the program with SIGXFSZ. */
bool file_may_have(size_t size);
/* Runs work in a child process that the program cannot notice: no fork handler runs, no SIGCHLD is
   sent, and a plain wait() does not see it. True if the work has returned. */
bool run_in_child(void (*work)(void *), void *argument);

/* ---- stderr.c ---- */

bool stderr_is_open(void);
void say(const char *text);
