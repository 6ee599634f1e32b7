/* Logs why a call has failed, in the runtime's own words. Asking the runtime clears nothing, so the
   program can still ask for itself. */
#include "track.h"

enum { MAX_TEXT = 1 << 16, MAX_BUILD_LOG = 16 << 20 };

void failure_explain(const void *adapter, int32_t code, const char *text) {
  size_t length = 0;
  while (text && length < MAX_TEXT && readable(text + length, 1) && text[length])
    length++;
  LOG(explained, .thread = this_thread.number, .adapter = (uintptr_t)adapter, .code = code,
      .text = {text, length});
}

void failure_log_build(const struct api *api, bool has_log, void *program, void *leftover) {
  if (!has_log || program == leftover || !log_is_checked())
    return;
  void *devices[MAX_DEVICES];
  size_t length = 0, size = api_ask_list(api, PROGRAM_DEVICES, program, devices, sizeof devices);
  for (size_t i = 0; i < size / sizeof *devices && length <= 1; i++) {
    if (!api->build_log(program, devices[i], 0, NULL, &length) || length > MAX_BUILD_LOG)
      return;
    char *text = calloc(length + 1, 1);
    if (text && length > 1 && api->build_log(program, devices[i], length, text, NULL))
      failure_explain(NULL, 0, text);
    free(text);
  }
}
