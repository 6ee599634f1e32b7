/* The process's threads: which are SYCL's workers, and what /proc says of any. */
#include "protection.h"

#include <dirent.h>
#include <stdio.h>

enum { MAX_WORKERS = 64, MAX_LISTED = 1024, STARTING = -1, LINE = 256, STATUS = 4096 };
enum { IDLE_DEPTH = 768 };
enum { GLIBC_SIGNAL = 32 }; /* which only the C library blocks, as it starts a thread */

static struct worker {
  _Atomic pid_t task;
  _Atomic bool is_delayed;
  uintptr_t stack_top;
  void *(*start)(void *);
  void *argument;
} workers[MAX_WORKERS];
static _Atomic size_t worker_count;
static __thread struct worker *self;

static __attribute__((section("interceptor_code"))) void *start_worker(void *given) {
  self = given;
  self->stack_top = (uintptr_t)__builtin_frame_address(0);
  self->task = task_id();
  return self->start(self->argument);
}

INTERCEPTOR(int, pthread_create,
            (pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *),
             void *argument)) {
  int errno_before = errno;
  unblock_fault_signals(); /* the new thread inherits the mask */
  bool is_worker = protection_is_on() && stack_actor(NULL) == ACTOR_RUNTIME;
  errno = errno_before;
  size_t number = is_worker ? worker_count++ : MAX_WORKERS;
  if (number >= MAX_WORKERS)
    return real_pthread_create(thread, attributes, start, argument);
  struct worker *worker = &workers[number];
  worker->start = start, worker->argument = argument, worker->task = STARTING;
  int error = real_pthread_create(thread, attributes, start_worker, worker);
  if (error)
    worker->task = 0;
  return error;
}

bool threads_is_worker(void) { return self; }

void threads_set_delayed(bool is_delayed) { self->is_delayed = is_delayed; }

static uint64_t status_field(pid_t task, const char *name, int base) {
  char text[STATUS];
  read_file(text, sizeof text, "/proc/self/task/%d/status", task);
  const char *field = strstr(text, name);
  return field ? strtoull(field + strlen(name), NULL, base) : 0;
}

struct wait {
  enum activity activity;
  unsigned long long address, value, sp;
  bool is_untimed; /* on a futex */
};

/* The line has the number of the system call, its six arguments, and where it was made. */
static struct wait wait_of(pid_t task) {
  char line[LINE];
  struct wait wait = {0};
  unsigned long long number, timeout;
  if (!read_file(line, sizeof line, "/proc/self/task/%d/syscall", task))
    return wait; /* it has ended */
  wait.activity = line[0] == 'r' || line[0] == '-' ? WORKING : BLOCKED;
  wait.is_untimed = sscanf(line, "%llu %llx %*x %llx %llx %*x %*x %llx", &number, &wait.address,
                           &wait.value, &timeout, &wait.sp) == 5 &&
                    number == SYS_futex && !timeout;
  return wait;
}

/* An idle worker waits for its next task only a few frames below the top of its stack. */
enum activity threads_busiest_worker(void) {
  enum activity busiest = IDLE;
  for (struct worker *each = workers; each < workers + smaller(worker_count, MAX_WORKERS); each++) {
    if (each->task == STARTING)
      return WORKING;
    struct wait wait = each->is_delayed ? (struct wait){0} : wait_of(each->task);
    if (wait.activity > busiest && !(wait.is_untimed && each->stack_top - wait.sp < IDLE_DEPTH))
      busiest = wait.activity;
  }
  return busiest;
}

bool threads_is_blocked(pid_t task) {
  static __thread struct wait last;
  struct wait before = last;
  last = wait_of(task);
  return last.activity == IDLE || (last.is_untimed && before.is_untimed &&
                                   last.address == before.address && last.value == before.value);
}

size_t threads_list(pid_t *tasks, size_t room) {
  size_t count = 0;
  DIR *folder = opendir("/proc/self/task");
  for (struct dirent *entry; folder && (entry = readdir(folder));)
    if (entry->d_name[0] != '.' && count++ < room)
      tasks[count - 1] = atoi(entry->d_name);
  if (folder)
    closedir(folder);
  return count;
}

bool threads_block_fault_signals(void) {
  pid_t tasks[MAX_LISTED], own = task_id();
  for (size_t i = 0, count = threads_list(tasks, MAX_LISTED); i < count && i < MAX_LISTED; i++) {
    uint64_t blocked = tasks[i] == own ? 0 : status_field(tasks[i], "\nSigBlk:", 16) << 1;
    if (blocked & (1 << SIGSEGV | 1 << SIGTRAP) && !(blocked >> GLIBC_SIGNAL & 1))
      return true;
  }
  return false;
}

bool threads_have_debugger(void) { return status_field(task_id(), "\nTracerPid:", 10); }
