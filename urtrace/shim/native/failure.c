/* What an adapter can say about a call that has just failed. Asking takes nothing away: the
   program can still ask for itself. */
#include "hooks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ADAPTERS = 16, MAX_DEVICES = 64, MAX_TEXT = 1 << 16, MAX_BUILD_LOG = 16 << 20 };

/* Only an adapter that the program still holds may be asked. */
static struct held {
  void *adapter;
  long references;
} adapters[MAX_ADAPTERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

long failure_count_adapter(void *adapter, int change) {
  pthread_mutex_lock(&lock);
  struct held *held = NULL;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    if (adapters[i].references ? adapters[i].adapter == adapter : !held && change > 0)
      held = &adapters[i];
  if (held && adapter)
    *held = (struct held){adapter, held->references + change};
  long left = held ? held->references : 0;
  pthread_mutex_unlock(&lock);
  return left;
}

void failure_got_adapters(const void *handles, size_t room, const uint32_t *count) {
  static uint32_t available = 1; /* the array may be longer than the answer */
  if (count && readable(count, sizeof *count))
    __atomic_store_n(&available, *count, __ATOMIC_RELAXED);
  size_t written = __atomic_load_n(&available, __ATOMIC_RELAXED);
  written = room < written ? room : written;
  for (size_t i = 0; handles && i < written && readable(handles, written * sizeof(void *)); i++)
    failure_count_adapter(((void *const *)handles)[i], +1);
}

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

void failure_ask_adapters(void) {
  int (*ask)(void *, const char **, int32_t *) = real_function("urAdapterGetLastError");
  if (!ask || !log_is_checked() || pthread_mutex_trylock(&lock) != 0)
    return;
  for (size_t i = 0; i < MAX_ADAPTERS; i++) {
    const char *text = NULL;
    int32_t code = 0;
    if (adapters[i].references > 0) {
      ask(adapters[i].adapter, &text, &code); /* some return the code, and not success */
      explain(adapters[i].adapter, code, text);
    }
  }
  pthread_mutex_unlock(&lock);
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
