/* The slow device. Each command really ends at once, and SYCL drops a dependency that it finds
   complete, which would hide a missing one. So polls are told "running" for a while, and the waits
   of SYCL's worker threads are delayed. */
#include "protection.h"

enum { MAX_LATER_COMMANDS = 64, MAX_POLLS = 256, PATIENCE_NANOSECONDS = 200000000 };
enum { BLOCKED_NANOSECONDS = 20000000 }; /* for a worker that may be waiting for this thread */
#define MAX_DELAY_NANOSECONDS UINT64_C(30000000000)

static _Atomic uint64_t asked; /* when the device was first waited for, since its last command */
static _Atomic int pauses;
static _Atomic pid_t submitter;

void slow_device_add(const void *queue, const void *event, bool is_synchronized) {
  if (!threads_is_worker())
    submitter = task_id();
  commands_set_unconfirmed(queue, is_synchronized);
  commands_set_unconfirmed(event, is_synchronized);
}

void slow_device_import(const void *event) {
  if (protection_is_on())
    slow_device_add(NULL, event, false);
}

/* A program may learn whether a queue is empty by polling one new marker after another. That would
   never end if each seemed to run. */
void slow_device_add_marker(const struct call *call, const struct submission *given, void *output) {
  if (!call->result && !given->wait_count)
    slow_device_import(HANDLE_AT((void **)output));
}

void slow_device_pause(int change) {
  if (!protection.has_begun || threads_is_worker())
    return;
  pauses += change;
  asked = 0;
}

static bool is_recent(uint64_t command) { return commands_so_far() - command < MAX_LATER_COMMANDS; }

static bool seems_to_run(struct pending pending) {
  return pending.is_synchronized && is_recent(pending.unconfirmed);
}

/* The clock starts at the first poll or wait, so that the program's own pace does not matter. */
static bool has_run_out(uint32_t stack) {
  uint64_t now = clock_now(), since = asked;
  if (!since || pauses)
    asked = since = now;
  return now > since + patience_at(stack, PATIENCE_NANOSECONDS);
}

enum answer { KNOWN_TO_BE_OVER, NEWLY_OVER, STILL_RUNNING };

/* A poll gets the true answer once it has been repeated often, or once the time has run out. */
static enum answer answer_poll(const struct call *call, const void *handle) {
  static __thread struct {
    uint64_t commands;
    const void *handle;
    unsigned polls;
  } last;
  struct pending pending = commands_unconfirmed(handle);
  if (!protection_is_on() || !pending.unconfirmed)
    return KNOWN_TO_BE_OVER;
  if (last.commands != commands_so_far() || !last.handle)
    last.commands = commands_so_far(), last.handle = handle, last.polls = 0;
  last.polls += last.handle == handle;
  if (seems_to_run(pending)) {
    if (last.polls < MAX_POLLS && !has_run_out(call->stack))
      return STILL_RUNNING;
    patience_ran_out(call->stack);
  }
  commands_confirm(handle);
  return NEWLY_OVER;
}

/* A command that was not sampled is not in the table, but one before it may be. */
static bool has_learnt(enum answer answer, bool is_over) {
  return answer == NEWLY_OVER ||
         (settings.sample && is_over && answer == KNOWN_TO_BE_OVER && ranges_exist());
}

bool slow_device_poll_event(const struct call *call, bool is_over, const void *event, int *status) {
  enum answer answer = is_over ? answer_poll(call, event) : KNOWN_TO_BE_OVER;
  if (answer == STILL_RUNNING && *status == COMPLETE)
    *status = RUNNING;
  return has_learnt(answer, is_over);
}

bool slow_device_poll_queue(const struct call *call, bool is_over, const void *queue,
                            bool *is_empty) {
  enum answer answer = is_over ? answer_poll(call, queue) : KNOWN_TO_BE_OVER;
  if (answer == STILL_RUNNING)
    *is_empty = false;
  return has_learnt(answer, is_over);
}

static bool any_seems_to_run(size_t count, const void *const *handles) {
  while (count && !seems_to_run(commands_unconfirmed(handles[count - 1])))
    count--;
  return count;
}

/* The worker goes on when the thread that submits commands is itself waiting. */
static void delay_worker(const struct call *call, size_t count, const void *awaited) {
  uint64_t number = commands_so_far(), began = clock_now();
  threads_set_delayed(true);
  while (protection_is_on() && is_recent(number) && any_seems_to_run(count, awaited) &&
         (pauses || !threads_is_blocked(submitter))) {
    if (has_run_out(call->stack) || clock_now() - began > MAX_DELAY_NANOSECONDS) {
      patience_ran_out(call->stack);
      log_skipped(UNCHECKED_WAITS_NOT_HELD);
      break;
    }
    nap_after(clock_now() - began);
  }
  threads_set_delayed(false);
}

/* A host task that lacks a dependency must run before this wait, or its race would not show. */
static void let_workers_run(const struct call *call) {
  uint64_t began = clock_now(), worked = began;
  for (enum activity activity; (activity = threads_busiest_worker()) != IDLE;) {
    uint64_t now = clock_now();
    worked = activity == WORKING ? now : worked;
    if (now - began > patience_at(call->stack, PATIENCE_NANOSECONDS) ||
        now - worked > patience_at(call->stack, BLOCKED_NANOSECONDS))
      return patience_ran_out(call->stack);
    nap_after(now - began);
  }
}

void slow_device_before_wait(const struct call *call, size_t count, const void *awaited) {
  if (!protection_is_on() || !readable(awaited, count * sizeof awaited))
    return;
  if (threads_is_worker())
    delay_worker(call, count, awaited);
  else if (ranges_exist())
    let_workers_run(call);
}
