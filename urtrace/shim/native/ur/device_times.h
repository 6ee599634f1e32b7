/* When the device ran each command, for URTRACE_DEVICE_TIMES.

   Each command's event is kept until it is complete. Events are only touched while their queue is
   known to be alive, and never under the lock. This is a header because it needs the types of
   ur_api.h, which only the generated code has. */
#pragma once

#include "ur.h"

#include <pthread.h>
#include <stdlib.h>

enum { READ_EVERY = 32, MAX_KEPT = 1 << 16, CLOCK_LIFETIME = 1000000000 };

struct timed_command {
  struct timed_command *next;
  ur_event_handle_t event;
  uint32_t thread;
  uint64_t entered;
};

struct timed_queue {
  struct timed_queue *next;
  ur_queue_handle_t handle;
  ur_context_handle_t context;
  ur_device_handle_t device;
  bool is_secret; /* the program did not ask for profiling */
  size_t references, kept, read_at;
  struct timed_command *commands;
  uint64_t clock_offset, clock_read;
};

static pthread_mutex_t timing_lock = PTHREAD_MUTEX_INITIALIZER;
static struct timed_queue *timed_queues;
static int open_captures; /* a captured command does not run, so its event says nothing */

static bool is_timing(void) { return __atomic_load_n(&timed_queues, __ATOMIC_RELAXED); }

/* Returns with the lock held, unless it returns null. */
static struct timed_queue *lock_queue(ur_queue_handle_t handle) {
  if (!is_timing())
    return NULL;
  lock_take(&timing_lock);
  for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
    if (queue->handle == handle)
      return queue;
  lock_leave(&timing_lock);
  return NULL;
}

static bool is_secretly_timed(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool is_secret = queue && queue->is_secret;
  if (queue)
    lock_leave(&timing_lock);
  return is_secret;
}

/* What to add to the device's clock to get the host's. The quickest reading is the most exact. */
static bool read_clock_offset(ur_device_handle_t device, uint64_t *offset) {
  uint64_t quickest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; attempt++) {
    uint64_t on_device = 0, unused, before = clock_now();
    if (REAL(urDeviceGetGlobalTimestamps)(device, &on_device, &unused))
      return false;
    uint64_t took = clock_now() - before;
    if (took < quickest)
      quickest = took, *offset = before + took / 2 - on_device;
  }
  return true;
}

static bool is_over(ur_event_handle_t event) {
  ur_event_status_t status = UR_EVENT_STATUS_QUEUED;
  ur_event_info_t query = UR_EVENT_INFO_COMMAND_EXECUTION_STATUS;
  return REAL(urEventGetInfo)(event, query, sizeof status, &status, NULL) ||
         status == UR_EVENT_STATUS_COMPLETE;
}

static void publish_times(const struct timed_command *command, uint64_t clock_offset) {
  uint64_t start = 0, end = 0;
  __auto_type ask = REAL(urEventGetProfilingInfo);
  if (ask(command->event, UR_PROFILING_INFO_COMMAND_START, sizeof start, &start, NULL) ||
      ask(command->event, UR_PROFILING_INFO_COMMAND_END, sizeof end, &end, NULL) || !start ||
      end < start)
    return;
  struct record record;
  record_begin(&record, R_DEVICE_TIMES, 4);
  put_unsigned(&record, command->thread);
  put_unsigned(&record, command->entered);
  put_unsigned(&record, start + clock_offset);
  put_unsigned(&record, end + clock_offset);
  log_publish(&record);
}

/* Logs the commands that are over. The rest are kept for later, or else let go. */
static void read_times(ur_queue_handle_t handle, bool keep_the_rest) {
  struct timed_queue *queue = lock_queue(handle);
  if (!queue)
    return;
  struct timed_queue seen = *queue;
  queue->commands = NULL;
  queue->kept = 0;
  lock_leave(&timing_lock);

  if (seen.commands && clock_now() - seen.clock_read > CLOCK_LIFETIME) /* clocks drift */
    read_clock_offset(seen.device, &seen.clock_offset), seen.clock_read = clock_now();
  struct timed_command *rest = NULL, **end = &rest;
  size_t kept = 0;
  for (struct timed_command *command = seen.commands, *next; command; command = next) {
    next = command->next;
    if (is_over(command->event))
      publish_times(command, seen.clock_offset);
    else if (keep_the_rest) {
      *end = command, end = &command->next, kept++;
      continue;
    }
    REAL(urEventRelease)(command->event);
    free(command);
  }

  if (!(queue = lock_queue(handle)))
    return;
  *end = queue->commands;
  queue->commands = rest;
  queue->kept += kept;
  queue->read_at = 2 * kept + READ_EVERY; /* so that a long backlog is not polled quadratically */
  queue->clock_offset = seen.clock_offset, queue->clock_read = seen.clock_read;
  lock_leave(&timing_lock);
}

/* ---- Commands ---- */

static bool wants_event(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool has_room = queue && queue->kept < MAX_KEPT;
  if (queue)
    lock_leave(&timing_lock);
  return has_room && !__atomic_load_n(&open_captures, __ATOMIC_RELAXED);
}

static void keep_event(const struct call *call, ur_queue_handle_t handle, ur_event_handle_t event,
                       bool is_own) {
  if (!event || (!is_own && REAL(urEventRetain)(event)))
    return;
  struct timed_command *command = malloc(sizeof *command);
  struct timed_queue *queue = command ? lock_queue(handle) : NULL;
  if (!queue) {
    REAL(urEventRelease)(event);
    free(command);
    return;
  }
  *command = (struct timed_command){queue->commands, event, call_thread(), call->started};
  queue->commands = command;
  bool is_due = ++queue->kept >= queue->read_at || queue->kept >= MAX_KEPT;
  lock_leave(&timing_lock);
  if (is_due)
    read_times(handle, true);
}

/* `forward` is the real call, which names `phEvent`. */
#define TIMED(forward)                                                                             \
  ({                                                                                               \
    ur_event_handle_t own = NULL, *given = phEvent;                                                \
    bool is_timed = wants_event(hQueue);                                                           \
    phEvent = is_timed && !given ? &own : given;                                                   \
    ur_result_t result = forward;                                                                  \
    phEvent = given;                                                                               \
    int error = errno;                                                                             \
    if (is_timed && !result)                                                                       \
      keep_event(&call, hQueue, given ? *given : own, !given);                                     \
    errno = error;                                                                                 \
    result;                                                                                        \
  })

static void forget_timed_queues(void) {
  pthread_mutex_init(&timing_lock, NULL);
  timed_queues = NULL;
}
IN_CHILD(forget_timed_queues)
