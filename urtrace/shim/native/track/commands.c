/* The table of pending commands, by their events and queues.

   The quarantine asks it whether any command may still be running. A command that a later one waits
   for no longer counts, since the later one stands for it. In any doubt a command counts as
   running, which at worst keeps older allocations out of the quarantine. */
#include "track.h"

/* Beyond so many, a command goes into its queue's row, and only a finish of the queue ends it. */
enum { MAX_RUNNING = 128 };

static struct table commands;
static LIST_HEAD(, pending) running;
static size_t running_count;
static uint64_t lost; /* the latest command whose end can never be seen */
static _Atomic uint64_t submitted;
static _Atomic size_t unconfirmed_count, synchronized_count;

static void delete_if_idle(struct pending *pending) {
  if (!pending->running && !pending->unconfirmed && !pending->is_in_order)
    table_delete(&pending->row);
}

static void stop_running(struct pending *pending) {
  LIST_REMOVE(pending, link);
  running_count--, pending->running = 0;
  pending->queue = NULL; /* left in freed memory, it could hide a leak of the queue */
  delete_if_idle(pending);
}

static void set_running(const void *handle, const void *queue, uint64_t number) {
  struct pending *pending = handle ? table_get(&commands, handle, sizeof *pending) : NULL;
  if (!pending) {
    lost = larger(number, lost);
    return;
  }
  if (!pending->running) {
    LIST_INSERT_HEAD(&running, pending, link);
    running_count++;
  }
  pending->queue = queue, pending->running = larger(number, pending->running);
}

/* A new object has this address, so any earlier one was released. Its commands may still run, and
   neither a wait nor a finish on the new object may end them. */
static void reuse(const void *handle) {
  struct pending *each, *old = table_find(&commands, handle);
  LIST_FOREACH (each, &running, link)
    each->queue = each->queue == handle ? NULL : each->queue;
  if (old && old->running) {
    set_running(old->queue, old->queue, old->running);
    stop_running(old);
  }
}

static void add(const void *queue, const void *event) {
  event = running_count < MAX_RUNNING ? event : NULL;
  if (event)
    reuse(event);
  set_running(event ?: queue, queue, ++submitted);
}

static void end_events(size_t count, const void *const *events) {
  struct pending *pending;
  for (size_t i = 0; i < count; i++)
    if ((pending = table_find(&commands, events[i])) && pending->running)
      stop_running(pending);
}

static void end_queue(const void *queue, uint64_t commands_before) {
  for (struct pending *each = LIST_FIRST(&running), *next; each; each = next) {
    next = LIST_NEXT(each, link);
    if (each->queue == queue && each->running <= commands_before)
      stop_running(each);
  }
}

uint64_t commands_so_far(void) { return submitted; }

void commands_new_queue(const void *queue, bool is_in_order) {
  if (!log_is_checked())
    return;
  LOCKED(COMMANDS_LOCK);
  reuse(queue);
  struct pending *pending = table_get(&commands, queue, sizeof *pending);
  if (pending)
    pending->is_in_order = is_in_order, delete_if_idle(pending);
}

void commands_submitted(const struct submission *given, const void *event, bool is_marker) {
  if (given->is_blocking)
    copies_check();
  if (!log_is_checked())
    return;
  LOCKED(COMMANDS_LOCK);
  if (running_count && readable(given->wait_list, given->wait_count * sizeof event))
    end_events(given->wait_count, given->wait_list);
  const struct pending *queue = table_find(&commands, given->queue);
  if ((is_marker && !given->wait_count) || (queue && queue->is_in_order))
    end_queue(given->queue, given->commands_before);
  if (!given->is_blocking)
    add(given->queue, event ? HANDLE_AT((void *const *)event) : NULL);
}

void commands_add_unseen(const void *queue, const void *event) {
  if (!log_is_checked())
    return;
  LOCKED(COMMANDS_LOCK);
  add(queue, event);
}

void commands_waited(size_t count, const void *events) {
  if (!log_is_checked() || !readable(events, count * sizeof events))
    return;
  LOCKED(COMMANDS_LOCK);
  end_events(count, events);
}

void commands_finished(const void *queue, uint64_t commands_before) {
  if (!log_is_checked())
    return;
  LOCKED(COMMANDS_LOCK);
  end_queue(queue, commands_before);
}

void commands_polled(bool is_over, const void *event, const void *queue, uint64_t commands_before) {
  if (!is_over)
    return;
  copies_check();
  event ? commands_waited(1, &event) : commands_finished(queue, commands_before);
}

bool commands_run_on(const void *queue) {
  LOCKED(COMMANDS_LOCK);
  const struct pending *each = LIST_FIRST(&running);
  while (each && each->queue != queue)
    each = LIST_NEXT(each, link);
  return each;
}

bool commands_none_since(uint64_t number) {
  LOCKED(COMMANDS_LOCK);
  const struct pending *each = LIST_FIRST(&running);
  while (each && each->running <= number)
    each = LIST_NEXT(each, link);
  return !each && lost <= number;
}

static void set_unconfirmed(struct pending *pending, uint64_t number, bool is_synchronized) {
  unconfirmed_count += !!number - !!pending->unconfirmed;
  synchronized_count += is_synchronized - pending->is_synchronized;
  pending->unconfirmed = number, pending->is_synchronized = is_synchronized;
  delete_if_idle(pending);
}

void commands_set_unconfirmed(const void *handle, bool is_synchronized) {
  if (!handle)
    return;
  LOCKED(COMMANDS_LOCK);
  struct pending *pending = table_get(&commands, handle, sizeof *pending);
  if (pending)
    set_unconfirmed(pending, submitted, is_synchronized);
}

void commands_confirm(const void *handle) {
  if (!unconfirmed_count)
    return;
  LOCKED(COMMANDS_LOCK);
  struct pending *pending = table_find(&commands, handle);
  if (pending)
    set_unconfirmed(pending, 0, false);
}

struct pending commands_unconfirmed(const void *handle) {
  if (!unconfirmed_count)
    return (struct pending){0};
  LOCKED(COMMANDS_LOCK);
  const struct pending *pending = table_find(&commands, handle);
  return pending && pending->unconfirmed ? *pending : (struct pending){0};
}

bool commands_any_synchronized(void) { return synchronized_count; }

/* The parent's commands cannot use the child's allocations. */
IN_CHILD() {
  commands = (struct table){0};
  LIST_INIT(&running);
  running_count = unconfirmed_count = synchronized_count = 0;
}
