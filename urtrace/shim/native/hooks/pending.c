/* Whether any command may still be running, for the quarantine to ask.

   Only the frontier is kept: a command that a later one waits for is dropped, since the later
   one stands for it. Every doubt leaves a command pending. That holds up only the memory which is
   older than the command. */
#include "hooks.h"

#include <pthread.h>
#include <search.h>

enum { CAPACITY = 256 };

struct command {
  const void *queue, *event;
  uint64_t number;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct command frontier[CAPACITY];
static size_t count;
static uint64_t submitted;
static uint64_t lost; /* the latest command for which there was no room */
static void *in_order_queues;

static void drop_events(size_t event_count, const void *const *events) {
  for (size_t e = 0; e < event_count; e++)
    for (size_t i = 0; i < count; i++)
      if (events[e] && frontier[i].event == events[e])
        frontier[i--] = frontier[--count];
}

static void drop_earlier(const struct call *call, const void *queue) {
  for (size_t i = 0; i < count; i++)
    if (frontier[i].queue == queue && frontier[i].number <= call->commands_before)
      frontier[i--] = frontier[--count];
}

/* Commands that no event names merge into one a queue, which only a finish can clear. */
static void add(struct command command) {
  if (count >= CAPACITY / 2)
    command.event = NULL;
  for (size_t i = 0; i < count; i++) {
    if (command.event && frontier[i].event == command.event)
      frontier[i].event = NULL; /* released, and its address reused */
    if (!command.event && !frontier[i].event && frontier[i].queue == command.queue)
      frontier[i--] = frontier[--count];
  }
  if (count == CAPACITY)
    lost = command.number;
  else
    frontier[count++] = command;
}

uint64_t pending_commands_so_far(void) { return __atomic_load_n(&submitted, __ATOMIC_RELAXED); }

static bool can_read(const void *events, size_t event_count) {
  return readable(events, event_count * sizeof(void *));
}

void pending_new_queue(const void *queue, bool in_order) {
  if (!log_is_checked())
    return;
  lock_take(&lock);
  for (size_t i = 0; i < count; i++)
    if (frontier[i].queue == queue)
      frontier[i].queue = NULL; /* an earlier queue at this address */
  if (in_order)
    tsearch(queue, &in_order_queues, compare_addresses);
  else
    tdelete(queue, &in_order_queues, compare_addresses);
  lock_leave(&lock);
}

void pending_submitted(const struct call *call, const void *queue, bool blocking, size_t wait_count,
                       const void *wait_list, const void *event) {
  if (blocking)
    host_look();
  if (!log_is_checked())
    return;
  lock_take(&lock);
  if (count && can_read(wait_list, wait_count))
    drop_events(wait_count, wait_list);
  if (tfind(queue, &in_order_queues, compare_addresses))
    drop_earlier(call, queue);
  if (!blocking)
    add((struct command){queue, event && can_read(event, 1) ? *(const void *const *)event : NULL,
                         __atomic_add_fetch(&submitted, 1, __ATOMIC_RELAXED)});
  lock_leave(&lock);
}

void pending_waited(size_t event_count, const void *events) {
  if (!log_is_checked() || !can_read(events, event_count))
    return;
  lock_take(&lock);
  drop_events(event_count, events);
  lock_leave(&lock);
}

void pending_finished(const struct call *call, const void *queue) {
  if (!log_is_checked())
    return;
  lock_take(&lock);
  drop_earlier(call, queue);
  lock_leave(&lock);
}

bool pending_has_queue(const void *queue) {
  bool has = false;
  lock_take(&lock);
  for (size_t i = 0; i < count; i++)
    has |= frontier[i].queue == queue;
  lock_leave(&lock);
  return has;
}

bool pending_none_since(uint64_t commands) {
  lock_take(&lock);
  bool none = lost <= commands;
  for (size_t i = 0; i < count; i++)
    none &= frontier[i].number <= commands;
  lock_leave(&lock);
  return none;
}

/* The parent's commands cannot use the child's allocations. */
static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  count = 0;
  in_order_queues = NULL;
}
IN_CHILD(forget_in_child)
