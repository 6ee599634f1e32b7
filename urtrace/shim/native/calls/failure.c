/* What can be said about a call that has just failed. Asking takes nothing away: the program can
   still ask for itself. */
#include "calls.h"

#include <stdlib.h>

enum { MAX_DEVICES = 64, MAX_TEXT = 1 << 16, MAX_BUILD_LOG = 16 << 20 };

void failure_explain(const void *adapter, int32_t code, const char *text) {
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

void failure_ask_build_log(const struct api *api, void *program) {
  void *devices[MAX_DEVICES];
  uint32_t query = api->numbers->build_log;
  size_t length = 0;
  size_t size =
      log_is_checked() ? api_ask_list(api, PROGRAM_DEVICES, program, devices, sizeof devices) : 0;
  for (size_t i = 0; i < size / sizeof *devices && length <= 1; i++) {
    if (!REAL_CALL(api->build_log, program, devices[i], query, (size_t)0, NULL, &length) ||
        length > MAX_BUILD_LOG)
      return;
    char *text = calloc(length + 1, 1);
    if (text && length > 1 &&
        REAL_CALL(api->build_log, program, devices[i], query, length, text, NULL))
      failure_explain(NULL, 0, text);
    free(text);
  }
}
