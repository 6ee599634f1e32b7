/* Who this process is: its command, its rank in a job, and the test that it works for. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in urtrace/run/ranks.py. Slurm's is last: mpiexec may run inside one of its tasks. */
static const char *const rank_variables[] = {
    "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
    "PALS_RANKID",          "SLURM_PROCID",
};

static void put_rank(struct record *record) {
  for (size_t i = 0; i < sizeof rank_variables / sizeof *rank_variables; i++) {
    const char *text = getenv(rank_variables[i]);
    char *end;
    unsigned long rank = strtoul(text ?: "", &end, 10);
    if (text && *text >= '0' && *text <= '9' && !*end)
      return put_unsigned(record, rank);
  }
  put_nil(record);
}

/* The start of one of a process's files, with a null after it. */
static size_t read_file(int pid, const char *name, char *text, size_t room) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
  if (file >= 0)
    close(file);
  text[size > 0 ? size : 0] = 0;
  return size > 0 ? (size_t)size : 0;
}

struct status {
  int parent;
  bool is_clone; /* it was forked and has run no program since, as the workers of a pool are */
  bool is_ctest;
};

static struct status status_of(int pid) {
  enum { FORKED_WITHOUT_EXEC = 0x40 }; /* among the kernel's flags for a task */
  char text[512];
  int parent = 0;
  unsigned flags = 0;
  read_file(pid, "stat", text, sizeof text);
  sscanf(strrchr(text, ')') ?: "", ") %*c %d %*d %*d %*d %*d %u", &parent, &flags);
  return (struct status){parent, flags & FORKED_WITHOUT_EXEC, strstr(text, " (ctest")};
}

static void put_command(struct record *record, int pid) {
  enum { MAX_BYTES = 4096 };
  char text[MAX_BYTES + 1];
  size_t size = read_file(pid, "cmdline", text, sizeof text), count = 0;
  for (size_t at = 0; at < size; at += strlen(text + at) + 1)
    count++;
  put_array(record, count);
  for (size_t at = 0; at < size; at += strlen(text + at) + 1)
    put_text(record, text + at);
}

static void put_link(struct record *record, int pid, const char *name) {
  char path[64], target[PATH_MAX];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  ssize_t size = readlink(path, target, sizeof target);
  put_bytes(record, target, size > 0 ? (size_t)size : 0);
}

/* CTest does not tell a test its name, so the checker looks that up by the test's command. */
static void put_ctest(struct record *record, int child) {
  for (int pid = status_of(child).parent; pid > 0;) {
    struct status status = status_of(pid);
    if (status.is_ctest) {
      put_array(record, 3);
      put_link(record, pid, "exe");
      put_link(record, pid, "cwd");
      return put_command(record, child);
    }
    child = pid, pid = status.parent;
  }
  put_nil(record);
}

/* In a new namespace, getpid gives a number that the old /proc has for another process. */
static int pid_in_proc(void) {
  char text[16] = "";
  return readlink("/proc/self", text, sizeof text - 1) > 0 ? atoi(text) : 0;
}

void process_describe(struct record *record, bool forked) {
  int self = pid_in_proc();
  record_begin(record, R_PROCESS, 12);
  put_unsigned(record, (uint64_t)getpid());
  put_text(record, program_invocation_name);
  put_text(record, build.model);
  put_bool(record, forked);
  put_rank(record);
  put_bool(record, setting("URTRACE_REDZONE"));
  put_bool(record, setting("URTRACE_RECORD_ONLY"));
  put_bool(record, status_of(self).is_clone);
  put_unsigned(record, strtoul(setting("URTRACE_DEEP") ?: "0", NULL, 10));
  put_command(record, self);
  put_ctest(record, self);
  put_link(record, self, "cwd");
}

/* The test lives in the environment, so that children inherit it however they are started. */
void process_describe_test(struct record *record) {
  forced_read_test();
  record_begin(record, R_TEST, 2);
  put_text(record, getenv("URTRACE_TEST") ?: "");
  put_text(record, getenv("URTRACE_TEST_IGNORES") ?: "");
}
