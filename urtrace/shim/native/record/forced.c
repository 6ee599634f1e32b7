/* Forced failures. The checker counts the calls and picks the error, and is asked only about the
   functions that may be meant. urtrace/config/forced_failure.py has the form of each entry. */
#include "shim.h"

#include <fnmatch.h>
#include <stdlib.h>

static const char *_Atomic of_test = "";

/* The old text is never freed, since another thread may be reading it. */
void forced_read_test(void) {
  const char *given = getenv("URTRACE_TEST_FAIL") ?: "";
  if (strcmp(given, of_test) != 0)
    of_test = *given ? keep_text(given) ?: "" : "";
}

static bool is_named(const char *function, const char *entries) {
  while (*(entries += strspn(entries, " "))) {
    size_t length = strcspn(entries, " :=");
    char pattern[length + 1];
    memcpy(pattern, entries, length);
    pattern[length] = 0;
    if (fnmatch(pattern, function, 0) == 0)
      return true;
    entries += strcspn(entries, " ");
  }
  return false;
}

static const char *of_run;

static void read_setting(void) { of_run = setting("URTRACE_FAIL") ?: ""; }

int forced_error(const char *function) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_setting);
  const char *entries = of_test;
  if (!(*of_run && is_named(function, of_run)) && !(*entries && is_named(function, entries)))
    return 0;
  struct reply reply = checker_ask_anyway("failure", entries, strlen(entries));
  int error = reply.data ? *(const int *)reply.data : 0;
  reply_free(reply);
  if (error)
    log_number(R_FORCED, call_thread());
  return error;
}
