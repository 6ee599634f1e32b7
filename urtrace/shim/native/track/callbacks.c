/* A callback may tell the host that a command has ended, and it may use an event that the program
   has released. So the log must show when it runs.

   An adapter may drop a second registration of one function on one event. So each of the
   program's functions is wrapped by a separate function, its relay, and keeps its user data. */
#include "track.h"

typedef void (*callback)(void *event, int status, void *data);

#define EIGHT(each, high)                                                                          \
  each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5)              \
      each(high##6) each(high##7)
#define EVERY(each) EIGHT(each, 00) EIGHT(each, 01) EIGHT(each, 02) EIGHT(each, 03) /* octal */
enum { RELAYS = 32 };

static _Atomic callback targets[RELAYS];

static void relay(size_t number, void *event, int status, void *data) {
  int error = errno;
  bool was_in_adapter = this_thread.is_in_adapter;
  if (status <= COMPLETE) { /* a negative status is a failure */
    copies_check();
    commands_waited(1, &event);
    LOG(notified, .event = (uintptr_t)event);
    ANNOUNCE(completion_reported);
  }
  errno = error;
  this_thread.is_in_adapter = false;
  atomic_load (&targets[number])(event, status, data); /* gcc needs this load spelt out */
  this_thread.is_in_adapter = was_in_adapter;
  LOG(called_back, .event = (uintptr_t)event);
}

#define DEFINE(number)                                                                             \
  static void relay_##number(void *event, int status, void *data) {                                \
    relay(number, event, status, data);                                                            \
  }
#define LIST(number) relay_##number,
EVERY(DEFINE)
static const callback relays[RELAYS] = {EVERY(LIST)};

void *callback_wrap(void *function, const void *event, int status) {
  if (!function || status < COMPLETE || status > QUEUED)
    return function;
  for (size_t i = 0; i < RELAYS; i++) {
    callback found = NULL;
    if (atomic_compare_exchange_strong(&targets[i], &found, (callback)function) ||
        found == (callback)function)
      return (void *)relays[i];
  }
  if (status == COMPLETE) {
    log_skipped(UNCHECKED_CALLBACKS_NOT_RELAYED);
    LOG(notified, .event = (uintptr_t)event); /* too early, which can only hide a race */
    ANNOUNCE(completion_reported);
  }
  return function;
}
