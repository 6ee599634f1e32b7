/* Forced failures. The checker counts the calls and picks the error, and is asked only about the
   functions that an entry names. urtrace/config/forced_failure.py has the form of each entry. */
#include "record.h"

#include <fnmatch.h>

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

int forced_error(const char *function) {
  const char *entries = of_test, *of_run = settings.fail;
  if (!(*of_run && is_named(function, of_run)) && !(*entries && is_named(function, entries)))
    return 0;
  struct reply reply = request(TOPIC_FAILURE, entries, strlen(entries));
  int error = reply.data ? (int)((const struct refusal *)reply.data)->result : 0;
  reply_free(reply);
  if (error)
    LOG(forced, .thread = this_thread.number);
  return error;
}
