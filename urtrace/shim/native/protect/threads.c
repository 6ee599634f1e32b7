/* The process's threads: which are SYCL's workers, and what /proc says of any. */
#include "protect.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_WORKERS = 64, MAX_LISTED = 1024, STARTING = -1, LINE = 256, STATUS = 4096 };
enum { GLIBC_SIGNAL = 32 }; /* which only the C library blocks, as it starts a thread */

static struct worker {
  _Atomic pid_t task;
  _Atomic bool is_held;
  void *(*start)(void *);
  void *argument;
} workers[MAX_WORKERS];
static _Atomic size_t worker_count;
static __thread struct worker *self;

static __attribute__((section("stand_in_code"))) void *start_worker(void *given) {
  self = given;
  self->task = (pid_t)syscall(SYS_gettid);
  return self->start(self->argument);
}

STAND_IN(int, pthread_create,
         (pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument)) {
  protect_unblock(); /* the new thread inherits the mask */
  bool is_worker = protect_is_on() && stack_actor(NULL) == RUNTIME;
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

void threads_set_held(bool is_held) { self->is_held = is_held; }

/* Empty if it cannot be read. */
static char *read_file(pid_t task, const char *name, char *text, size_t room) {
  char path[LINE];
  snprintf(path, sizeof path, "/proc/self/task/%d/%s", task, name);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
  text[size > 0 ? size : 0] = 0;
  if (file >= 0)
    close(file);
  return text;
}

static uint64_t status_field(pid_t task, const char *name, int base) {
  char text[STATUS];
  const char *field = strstr(read_file(task, "status", text, sizeof text), name);
  return field ? strtoull(field + strlen(name), NULL, base) : 0;
}

bool threads_has_running_worker(void) {
  char line[LINE];
  for (size_t i = 0; i < worker_count && i < MAX_WORKERS; i++) {
    pid_t task = workers[i].task;
    if (task == STARTING ||
        (!workers[i].is_held && strcmp(read_file(task, "syscall", line, sizeof line), "running\n") == 0))
      return true;
  }
  return false;
}

/* The line has the number of the system call, its arguments, and where it was made. */
bool threads_is_blocked(pid_t task) {
  static __thread uint64_t last[2];
  char line[LINE];
  unsigned long long number, address, value, timeout;
  if (!*read_file(task, "syscall", line, sizeof line))
    return true; /* it has ended */
  bool is_waiting = sscanf(line, "%llu %llx %*x %llx %llx", &number, &address, &value, &timeout) == 4 &&
                    number == SYS_futex && !timeout;
  bool is_same = is_waiting && last[0] == address && last[1] == value;
  last[0] = is_waiting ? address : 0, last[1] = is_waiting ? value : 0;
  return is_same;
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

bool threads_block_traps(void) {
  pid_t tasks[MAX_LISTED];
  for (size_t i = 0, count = threads_list(tasks, MAX_LISTED); i < count && i < MAX_LISTED; i++) {
    uint64_t blocked = status_field(tasks[i], "\nSigBlk:", 16) << 1;
    if (blocked & (1 << SIGSEGV | 1 << SIGTRAP) && !(blocked >> GLIBC_SIGNAL & 1))
      return true;
  }
  return false;
}

bool threads_have_debugger(void) {
  return status_field((pid_t)syscall(SYS_gettid), "\nTracerPid:", 10);
}
