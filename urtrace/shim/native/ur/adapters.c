/* The adapters that the program holds. */
#include "ur.h"

#include <pthread.h>

enum { MAX_ADAPTERS = 16 };

static struct held {
  void *adapter;
  long references;
} adapters[MAX_ADAPTERS];
static bool were_held;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

long adapters_count(void *adapter, int change) {
  lock_take(&lock);
  struct held *held = NULL;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    if (adapters[i].references ? adapters[i].adapter == adapter : !held && change > 0)
      held = &adapters[i];
  if (held && adapter)
    *held = (struct held){adapter, held->references + change};
  were_held |= change > 0;
  long left = held ? held->references : 0;
  lock_leave(&lock);
  return left;
}

void adapters_got(const void *handles, size_t room, const uint32_t *count) {
  static uint32_t available = 1; /* the array may be longer than the answer */
  if (count && readable(count, sizeof *count))
    __atomic_store_n(&available, *count, __ATOMIC_RELAXED);
  size_t written = __atomic_load_n(&available, __ATOMIC_RELAXED);
  written = room < written ? room : written;
  for (size_t i = 0; handles && i < written && readable(handles, written * sizeof(void *)); i++)
    adapters_count(((void *const *)handles)[i], +1);
}

static void ask_last_error(void *adapter) {
  int (*ask)(void *, const char **, int32_t *) = real_function("urAdapterGetLastError");
  const char *text = NULL;
  int32_t code = 0;
  if (ask) {
    int result = ask(adapter, &text, &code); /* some return the code, and not success */
    failure_explain(adapter, code ?: result, text);
  }
}

void adapters_explain_failure(void) {
  if (!log_ready() || !lock_try(&lock))
    return;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    if (adapters[i].references > 0)
      ask_last_error(adapters[i].adapter);
  lock_leave(&lock);
}

bool adapters_have_gone(void) {
  lock_take(&lock);
  bool gone = were_held;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    gone &= adapters[i].references == 0;
  were_held &= !gone;
  lock_leave(&lock);
  return gone;
}

static void unlock_in_child(void) { pthread_mutex_init(&lock, NULL); }
IN_CHILD(unlock_in_child)
