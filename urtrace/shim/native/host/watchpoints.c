/* Hardware watchpoints, for a protected range that shares its page with something else. Each is set
   in every thread, and new threads inherit it. */
#include "protection.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

enum { WAS_BLOCKED = 1, MAX_TASKS = 16, USUAL_DESCRIPTORS = 1024 };
/* From Linux 5.13, and so newer than some compilers' headers. */
enum { ATTRIBUTES_SIZE = 128, FLAGS_WORD = 5, DATA_WORD = 15, BY_PERF = 6, INFO_DATA_WORD = 3 };
#define INHERITED_BY_THREADS_ONLY (UINT64_C(1) << 35)
#define REMOVED_ON_EXEC (UINT64_C(1) << 36)
#define SENDS_SIGTRAP (UINT64_C(1) << 37)
#define MODIFY _IOW('$', 11, void *)
#define IDENTIFY _IOR('$', 7, void *)

static struct watchpoint {
  /* Its `struct word`. RANGES_LOCK guards changes, but a signal handler reads it with no lock. */
  _Atomic uint64_t start, size, value;
  _Atomic bool is_closed, is_disabled;
  struct event {
    int descriptor;
    uint64_t id;
  } events[MAX_TASKS];
} watchpoints[WATCHPOINTS];
static _Atomic size_t task_count;
static pid_t owner;

union attributes {
  struct perf_event_attr named;
  uint64_t words[ATTRIBUTES_SIZE / 8];
};

static struct word word_of(const struct watchpoint *watchpoint) {
  return (struct word){watchpoint->start, watchpoint->size, watchpoint->is_closed,
                       watchpoint->value};
}

static union attributes attributes_of(const struct watchpoint *watchpoint) {
  struct word word = word_of(watchpoint);
  union attributes made;
  memset(&made, 0, sizeof made);
  made.named =
      (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                               .size = ATTRIBUTES_SIZE,
                               .sample_period = 1,
                               .disabled = !word.size || watchpoint->is_disabled,
                               .inherit = 1,
                               .exclude_kernel = 1,
                               .exclude_hv = 1,
                               .bp_type = word.is_closed ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
                               .bp_addr = word.size ? word.start : (uintptr_t)watchpoint,
                               .bp_len = word.size ?: 1};
  made.words[FLAGS_WORD] |= INHERITED_BY_THREADS_ONLY | REMOVED_ON_EXEC | SENDS_SIGTRAP;
  made.words[DATA_WORD] = (uintptr_t)watchpoint;
  return made;
}

/* The program may have closed the descriptor, and opened something else in its place. */
static bool is_intact(struct event event) {
  uint64_t id;
  return ioctl(event.descriptor, IDENTIFY, &id) == 0 && id == event.id;
}

static bool apply(const struct watchpoint *watchpoint) {
  union attributes attributes = attributes_of(watchpoint);
  bool is_set = task_count;
  for (size_t i = 0; i < task_count; i++)
    is_set &= is_intact(watchpoint->events[i]) &&
              ioctl(watchpoint->events[i].descriptor, MODIFY, &attributes) == 0;
  return is_set;
}

/* High numbers leave the program's own descriptors as they would have been. */
static bool open_event(struct watchpoint *watchpoint, pid_t task, int lowest) {
  union attributes attributes = attributes_of(watchpoint);
  struct event *event = &watchpoint->events[task_count];
  int opened = (int)syscall(SYS_perf_event_open, &attributes, task, -1, -1, PERF_FLAG_FD_CLOEXEC);
  event->descriptor = fcntl(opened, F_DUPFD_CLOEXEC, lowest);
  close(opened);
  return ioctl(event->descriptor, IDENTIFY, &event->id) == 0;
}

static bool add_task(pid_t task, int lowest) {
  unsigned opened = 0;
  while (opened < WATCHPOINTS && open_event(&watchpoints[opened], task, lowest))
    opened++;
  if (opened == WATCHPOINTS)
    return ++task_count;
  while (opened--)
    close(watchpoints[opened].events[task_count].descriptor);
  return false;
}

static void try_to_ask(void *unused) {
  (void)unused;
  prctl(PR_SET_DUMPABLE, 0);
  signal(SIGSYS, SIG_DFL);
  syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0);
}

/* A seccomp filter may kill the process that asks for a watchpoint, so a child asks first. */
static bool is_safe_to_ask(void) {
  return prctl(PR_GET_SECCOMP) == 0 || run_in_child(try_to_ask, NULL);
}

/* Before Linux 5.19, a watchpoint kills a thread that has blocked its signal. */
static bool spares_blocked_threads(void) {
  struct utsname system;
  return uname(&system) == 0 && strverscmp(system.release, "5.19") >= 0;
}

void watchpoints_start(void) {
  struct rlimit limit = {0, 0};
  getrlimit(RLIMIT_NOFILE, &limit);
  int lowest = smaller(limit.rlim_cur, USUAL_DESCRIPTORS) / 2;
  pid_t tasks[MAX_TASKS - 1], self = task_id();
  size_t count = threads_list(tasks, MAX_TASKS - 1);
  owner = getpid();
  if (!spares_blocked_threads() || !is_safe_to_ask() || !add_task(self, lowest))
    return;
  for (size_t i = 0; i < count; i++)
    if (i >= MAX_TASKS - 1 || (tasks[i] != self && !add_task(tasks[i], lowest)))
      log_skipped(UNCHECKED_THREADS_WITHOUT_WATCHPOINTS);
}

/* A forked child shares the events, which are still the parent's. */
void watchpoints_stop(void) {
  for (struct watchpoint *each = watchpoints; each < watchpoints + WATCHPOINTS; each++) {
    each->size = 0;
    if (owner == getpid())
      apply(each);
    for (size_t i = 0; i < task_count; i++)
      if (is_intact(each->events[i]))
        close(each->events[i].descriptor);
  }
  task_count = 0;
}

void watchpoints_set(unsigned number, uintptr_t start, size_t size, bool is_closed) {
  struct watchpoint *watchpoint = &watchpoints[number];
  uint64_t value = 0;
  copy_quietly(&value, (const void *)start, size);
  watchpoint->start = start;
  watchpoint->size = protection.scope ? size : 0;
  watchpoint->value = value;
  watchpoint->is_closed = is_closed;
  watchpoint->is_disabled = false;
  if (!apply(watchpoint) && size && protection.scope)
    log_skipped(UNCHECKED_WORDS_NOT_WATCHED);
}

int watchpoints_sender(const siginfo_t *info) {
  uintptr_t data;
  memcpy(&data, (const uintptr_t *)info + INFO_DATA_WORD, sizeof data);
  size_t number = (data - (uintptr_t)watchpoints) / sizeof *watchpoints;
  return info->si_code == BY_PERF && number < WATCHPOINTS ? (int)number : -1;
}

bool watchpoints_is_late(const siginfo_t *info) {
  uint32_t type_and_flags[2];
  memcpy(type_and_flags, (const uintptr_t *)info + INFO_DATA_WORD + 1, sizeof type_and_flags);
  return type_and_flags[1] & WAS_BLOCKED;
}

struct word watchpoints_word(unsigned number) {
  return watchpoints[number].is_disabled ? (struct word){0} : word_of(&watchpoints[number]);
}

bool watchpoints_meet(uintptr_t start, size_t size) {
  for (unsigned number = 0; number < WATCHPOINTS; number++) {
    struct word word = watchpoints_word(number);
    if (word.size && compare_ranges(word.start, word.size, start, size) == 0)
      return true;
  }
  return false;
}

void watchpoints_disable(unsigned number) {
  watchpoints[number].is_disabled = true;
  apply(&watchpoints[number]);
}

void watchpoints_enable(void) {
  for (unsigned number = 0; number < WATCHPOINTS; number++)
    if (watchpoints[number].is_disabled) {
      LOCKED(RANGES_LOCK);
      struct word word = word_of(&watchpoints[number]);
      watchpoints_set(number, word.start, word.size, word.is_closed);
    }
}
