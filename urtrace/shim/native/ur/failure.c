/* What an adapter can say about a call that has just failed. Asking takes nothing away: the
   program can still ask for itself. */
#include "ur.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 64, MAX_TEXT = 1 << 16, MAX_BUILD_LOG = 16 << 20 };

static void explain(const void *adapter, int32_t code, const char *text) {
  size_t length = 0;
  while (text && length < MAX_TEXT && readable(text + length, 1) && text[length])
    length++;
  struct record record;
  record_begin(&record, R_EXPLAINED, 4);
  put_unsigned(&record, call_thread());
  put_unsigned(&record, (uintptr_t)adapter);
  put_signed(&record, code);
  put_bytes(&record, text, length);
  log_publish(&record);
}

static void ask_adapter(void *adapter) {
  int (*ask)(void *, const char **, int32_t *) = real_function("urAdapterGetLastError");
  const char *text = NULL;
  int32_t code = 0;
  if (ask) {
    int result = ask(adapter, &text, &code); /* some return the code, and not success */
    explain(adapter, code ?: result, text);
  }
}

void failure_ask_adapters(void) {
  if (log_ready())
    adapters_visit(ask_adapter);
}

void failure_ask_build_log(void *program, int devices_query, int log_query) {
  int (*info)(void *, int, size_t, void *, size_t *) = real_function("urProgramGetInfo");
  int (*build_info)(void *, void *, int, size_t, void *, size_t *) =
      real_function("urProgramGetBuildInfo");
  void *devices[MAX_DEVICES];
  size_t size = 0, length = 0;
  if (!program || !info || !build_info || !log_is_checked() ||
      info(program, devices_query, 0, NULL, &size) || size > sizeof devices ||
      info(program, devices_query, size, devices, NULL))
    return;
  for (size_t i = 0; i < size / sizeof *devices && length <= 1; i++) {
    if (build_info(program, devices[i], log_query, 0, NULL, &length) || length > MAX_BUILD_LOG)
      return;
    char *text = calloc(length + 1, 1);
    if (text && length > 1 && !build_info(program, devices[i], log_query, length, text, NULL))
      explain(NULL, 0, text);
    free(text);
  }
}
