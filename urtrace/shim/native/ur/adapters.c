/* The adapters that the program holds. */
#include "ur.h"

enum { MAX_ADAPTERS = 16 };

static struct held {
  void *adapter;
  long references;
} adapters[MAX_ADAPTERS];
static bool were_held;

/* Returns how many references the program has left. */
static long count_reference(void *adapter, int change) {
  LOCKED(ADAPTERS_LOCK);
  struct held *held = NULL;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    if (adapters[i].references ? adapters[i].adapter == adapter : !held && change > 0)
      held = &adapters[i];
  if (held && adapter)
    *held = (struct held){adapter, held->references + change};
  were_held |= change > 0;
  return held ? held->references : 0;
}

void adapters_retain(void *adapter) { count_reference(adapter, +1); }

void adapters_stop(void) {
  red_zones_check(&ur_api, NULL);
  native_queues_forget_all();
  quarantine_flush(NULL);
}

void adapters_release(void *adapter) {
  if (!count_reference(adapter, -1))
    adapters_stop();
}

void adapters_note_context(unsigned calls_before, const void *context) {
  if (this_thread.adapter_calls != calls_before)
    LOG(layered, .context = (uintptr_t)context);
}

void adapters_got(const void *handles, size_t room, const uint32_t *count) {
  static _Atomic uint32_t available = 1; /* the array may be longer than the answer */
  if (count && readable(count, sizeof *count))
    available = *count;
  size_t written = smaller(available, room);
  for (size_t i = 0; handles && i < written && readable(handles, written * sizeof(void *)); i++)
    adapters_retain(((void *const *)handles)[i]);
}

static void ask_last_error(__attribute__((unused)) void *adapter) {
#ifdef HAS_urAdapterGetLastError
  const char *text = NULL;
  int32_t code = 0;
  if (REAL(urAdapterGetLastError)) {
    int result = REAL(urAdapterGetLastError)(adapter, &text, &code);
    failure_explain(adapter, code ?: result, text); /* some return the code itself */
  }
#endif
}

void adapters_explain_failure(bool is_adapter_specific) {
  if (!is_adapter_specific || !log_ready() || !lock_try(ADAPTERS_LOCK))
    return;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    if (adapters[i].references > 0)
      ask_last_error(adapters[i].adapter);
  UNLOCK(ADAPTERS_LOCK);
}

bool adapters_have_gone(void) {
  LOCKED(ADAPTERS_LOCK);
  bool gone = were_held;
  for (size_t i = 0; i < MAX_ADAPTERS; i++)
    gone &= adapters[i].references == 0;
  were_held &= !gone;
  return gone;
}
