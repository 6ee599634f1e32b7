/* Opens a process's log, which begins by saying who the process is: its command, its rank in a job,
   and the test that it works for. */
#include "record.h"

#include <limits.h>
#include <stdio.h>

static bool has_opened_log; /* in a forked child, whether the parent had */

static const uint64_t *find_rank(uint64_t *rank) {
  static const char *const variables[] = RANK_VARIABLES;
  for (size_t i = 0; i < COUNT(variables); i++) {
    const char *text = getenv(variables[i]);
    char *end;
    *rank = strtoul(text ?: "", &end, 10);
    if (text && *text >= '0' && *text <= '9' && !*end)
      return rank;
  }
  return NULL;
}

struct status {
  int parent;
  bool is_clone; /* it was forked and has run no program since, as the workers of a pool are */
  bool is_ctest;
};

static struct status status_of(int pid) {
  enum { FORKED_WITHOUT_EXEC = 0x40 }; /* among Linux's flags for a task */
  char text[512];
  int parent = 0;
  unsigned flags = 0;
  read_file(text, sizeof text, "/proc/%d/stat", pid);
  sscanf(strrchr(text, ')') ?: "", ") %*c %d %*d %*d %*d %*d %u", &parent, &flags);
  return (struct status){parent, flags & FORKED_WITHOUT_EXEC, strstr(text, " (ctest")};
}

static void put_command(struct record *record, const void *pid) {
  enum { MAX_BYTES = 4096 };
  char text[MAX_BYTES + 1];
  size_t size = read_file(text, sizeof text, "/proc/%d/cmdline", *(const int *)pid), count = 0;
  for (size_t at = 0; at < size; at += strlen(text + at) + 1)
    count++;
  put_array(record, count);
  for (size_t at = 0; at < size; at += strlen(text + at) + 1)
    put_bytes(record, bytes_of(text + at));
}

static struct bytes read_link(int pid, const char *name, char target[PATH_MAX]) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  ssize_t size = readlink(path, target, PATH_MAX);
  return (struct bytes){target, size > 0 ? (size_t)size : 0};
}

/* CTest does not tell a test its name, so the checker looks that up by the test's command. */
static const struct under_ctest_fields *find_ctest(int self) {
  static struct under_ctest_fields found;
  static char program[PATH_MAX], folder[PATH_MAX];
  static int test;
  for (int pid = status_of(test = self).parent; pid > 0;) {
    struct status status = status_of(pid);
    if (status.is_ctest) {
      found = (struct under_ctest_fields){.program = read_link(pid, "exe", program),
                                          .folder = read_link(pid, "cwd", folder),
                                          .command = {put_command, &test}};
      return &found;
    }
    test = pid, pid = status.parent;
  }
  return NULL;
}

/* In a new PID namespace, getpid's number may be another process's in the inherited /proc. */
static int pid_in_proc(void) {
  char text[16] = "";
  return readlink("/proc/self", text, sizeof text - 1) > 0 ? atoi(text) : 0;
}

static void describe_process(struct record *record) {
  static char folder[PATH_MAX];
  int self = pid_in_proc();
  const struct under_ctest_fields *ctest = find_ctest(self);
  bool is_clone = status_of(self).is_clone;
  log_is_of_ctest = settings.fails_tests && ctest && !is_clone && !getenv("URTRACE_TEST");
  ENCODE(record, process, .pid = (uint64_t)getpid(), .program = bytes_of(program_invocation_name),
         .model = bytes_of(build.model), .forked = has_opened_log,
         .rank = find_rank(&(uint64_t){0}), .has_red_zones = settings.redzone,
         .is_only_recorded = settings.record_only, .is_clone = is_clone,
         .deep_checks = settings.deep, .command = {put_command, &self}, .ctest = ctest,
         .folder = read_link(self, "cwd", folder), .is_sampled = settings.sample);
}

/* The test's name is in the environment, so that children inherit it however they are started. */
static void describe_test(struct record *record) {
  forced_read_test();
  ENCODE(record, test, .name = bytes_of(getenv("URTRACE_TEST") ?: ""),
         .ignores = bytes_of(getenv("URTRACE_TEST_IGNORES") ?: ""));
}

/* A test runner calls this once it has changed URTRACE_TEST. */
EXPORTED void urtraceTestChanged(void) {
  LOCKED(LOG_OPEN_LOCK);
  struct record test;
  ANNOUNCE(test_changed);
  describe_test(&test);
  log_publish(&test);
}

static bool open_log(void) {
  const char *folder = checker_folder();
  if (!folder)
    return false;
  settings_load(folder);
  struct record process, test;
  describe_process(&process), describe_test(&test);
  bool is_open = log_create(folder, &process, &test);
  int error = errno;
  record_free(&process), record_free(&test);
  return errno = error, is_open;
}

bool log_ready(void) {
  if (log_status != LOG_UNOPENED)
    return log_is_open();
  LOCKED(LOG_OPEN_LOCK);
  if (log_status == LOG_UNOPENED) {
    bool is_open = open_log();
    has_opened_log = true;
    if (!is_open && stderr_is_open())
      dprintf(STDERR_FILENO, "urtrace: cannot open a log (%m), so this process is not traced. "
                             "Set TMPDIR to a writable folder with free space.\n");
    if (!is_open && checker_is_own)
      checker_dismiss();
    log_status = is_open ? LOG_OPEN : LOG_BROKEN;
  }
  return log_is_open();
}
