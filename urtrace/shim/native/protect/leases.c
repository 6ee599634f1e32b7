/* Leases, as the checker orders them. The other side is urtrace/run/replies.py. */
#include "protect.h"

/* As in urtrace/state/host/requests.py. The kinds below these are covers. */
enum { WATCH = COVERS, COMPLETE_HANDLE };
struct order {
  uint64_t kind, start, end, writes;
  int64_t value; /* +1 or -1 for a lease, and the number of a watchpoint */
};

/* Held from a question until its orders are carried out, since each reply builds on the last. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long standing; /* leases and watchpoints */
static bool is_watching[WATCHPOINTS];

static void carry_out(const struct order *order) {
  if (order->kind == COMPLETE_HANDLE) {
    slow_forget((const void *)order->start);
  } else if (order->kind == WATCH) {
    standing -= is_watching[order->value];
    standing += is_watching[order->value] = order->end > order->start;
    watchpoints_set((unsigned)order->value, order->start, order->end - order->start, order->writes);
  } else {
    standing += order->value;
    pages_lease(order->start, order->end, order->writes, order->kind, (int)order->value);
  }
}

/* If orders are lost, leases would never end. */
static void ask(void) {
  lock_take(&lock);
  struct reply reply = checker_ask("orders", NULL, 0);
  const struct order *orders = reply.data;
  for (size_t i = 0; i < reply.size / sizeof *orders; i++)
    carry_out(&orders[i]);
  reply_free(reply);
  lock_leave(&lock);
  if (!log_is_checked() || log_has_lost_a_reply())
    log_skipped("processes_not_protected"), protect_stop();
}

void leases_update(void) {
  if (protect_reach() && !log_is_checked())
    protect_stop();
  /* While the lock is taken, another thread may be about to begin a lease that has ended by now. */
  bool is_idle = !standing && !slow_is_playing() && lock_try(&lock);
  if (is_idle)
    is_idle = !standing, lock_leave(&lock);
  if (!is_idle && protect_is_on())
    ask();
}

void leases_begin(void) {
  log_number(R_SETTLED, call_thread());
  ask();
}

bool leases_are_standing(void) { return standing; }

void leases_before_free(const void *address) {
  if (protect_is_on() && standing && pages_peek((uintptr_t)address).owner != PLAIN_MEMORY)
    ask();
}
