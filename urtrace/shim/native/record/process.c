/* Who this process is: its rank in a job, and the test that it works for. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As in urtrace/run/ranks.py. Slurm's is last: mpiexec may run inside one of its tasks. */
static const char *const rank_variables[] = {
    "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK",
    "PMI_RANK",             "PALS_RANKID",         "SLURM_PROCID",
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

/* Whether it was forked and has run no program since, as the workers of a pool are. */
static bool is_clone(void) {
  enum { FORKED_WITHOUT_EXEC = 0x40 }; /* among the kernel's flags for a task */
  char text[512] = "";
  unsigned flags = 0;
  int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  const char *fields = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
  close(file);
  sscanf(fields ?: "", ") %*c %*d %*d %*d %*d %*d %u", &flags);
  return flags & FORKED_WITHOUT_EXEC;
}

void process_describe(struct record *record, bool forked) {
  record_begin(record, R_PROCESS, 9);
  put_unsigned(record, (uint64_t)getpid());
  put_text(record, program_invocation_name);
  put_text(record, build.model);
  put_bool(record, forked);
  put_rank(record);
  put_bool(record, setting("URTRACE_REDZONE"));
  put_bool(record, setting("URTRACE_RECORD_ONLY"));
  put_bool(record, is_clone());
  put_unsigned(record, strtoul(setting("URTRACE_DEEP") ?: "0", NULL, 10));
}

/* The test lives in the environment, so that children inherit it however they are started. */
void process_describe_test(struct record *record) {
  record_begin(record, R_TEST, 2);
  put_text(record, getenv("URTRACE_TEST") ?: "");
  put_text(record, getenv("URTRACE_TEST_IGNORES") ?: "");
}
