/* When the device ran each command, for --device-times. Queues are made to profile, while the
   program is told that they do not.

   Each command's event is kept until it is complete. Events are only touched while their queue is
   known to be alive, and never under the lock. */
#include "ur.h"

#if IS_RECENT
enum { READ_EVERY = 32, MAX_KEPT = 1 << 16, CLOCK_LIFETIME = 1000000000 };

struct timed_command {
  struct timed_command *next;
  ur_event_handle_t event;
  uint32_t thread;
  uint64_t entered;
};

struct timed_queue {
  LIST_ENTRY(timed_queue) link;
  ur_queue_handle_t handle;
  ur_context_handle_t context;
  ur_device_handle_t device;
  bool is_secret;                   /* the program did not ask for profiling */
  size_t references, kept, read_at; /* its commands' times are read once it has kept `read_at` */
  struct timed_command *commands;
  uint64_t clock_offset, clock_read;
};

static LIST_HEAD(, timed_queue) queues;
static _Atomic int open_captures; /* a captured command does not run, so its event says nothing */

/* Call it under DEVICE_TIMES_LOCK. */
static struct timed_queue *find(ur_queue_handle_t handle) {
  struct timed_queue *queue = LIST_FIRST(&queues);
  while (queue && queue->handle != handle)
    queue = LIST_NEXT(queue, link);
  return queue;
}

/* All zeros if the queue is not timed. The caller may take its commands over. */
static struct timed_queue copy_of(ur_queue_handle_t handle, bool takes_commands) {
  if (!settings.device_times)
    return (struct timed_queue){0};
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue = find(handle), copy = queue ? *queue : (struct timed_queue){0};
  if (queue && takes_commands)
    queue->commands = NULL, queue->kept = 0;
  return copy;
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
  LOG(device_times, .thread = command->thread, .entered = command->entered,
      .start = start + clock_offset, .end = end + clock_offset);
}

/* Logs the commands that are over. The rest are kept for later, or else released. */
static void read_times(ur_queue_handle_t handle, bool keep_the_rest) {
  struct timed_queue seen = copy_of(handle, true);
  if (!seen.handle)
    return;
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
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue = find(handle);
  if (!queue)
    return;
  *end = queue->commands;
  queue->commands = rest;
  queue->kept += kept;
  queue->read_at = 2 * kept + READ_EVERY; /* so that a long backlog is not polled quadratically */
  queue->clock_offset = seen.clock_offset, queue->clock_read = seen.clock_read;
}

/* ---- Commands ---- */

/* `is_due` says whether it is time to read the queue's times. */
static bool add_command(ur_queue_handle_t handle, struct timed_command given, bool *is_due) {
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue = find(handle);
  struct timed_command *command = queue ? malloc(sizeof *command) : NULL;
  if (command) {
    given.next = queue->commands, *(queue->commands = command) = given;
    *is_due = ++queue->kept >= queue->read_at || queue->kept >= MAX_KEPT;
  }
  return command;
}

ur_event_handle_t *device_times_begin(struct timing *timing, ur_queue_handle_t handle,
                                      ur_event_handle_t *given) {
  struct timed_queue queue = copy_of(handle, false);
  *timing =
      (struct timing){handle, given, NULL, queue.handle && queue.kept < MAX_KEPT && !open_captures};
  return timing->is_timed && !given ? &timing->own : given;
}

ur_event_handle_t *device_times_end(const struct call *call, const struct timing *timing) {
  ur_event_handle_t *given = timing->given;
  ur_event_handle_t event = !timing->is_timed || call->result ? NULL : given ? *given : timing->own;
  if (!event || (given && REAL(urEventRetain)(event)))
    return given;
  bool is_due = false;
  if (!add_command(timing->queue, (struct timed_command){NULL, event, call->thread, call->started},
                   &is_due))
    REAL(urEventRelease)(event);
  if (is_due)
    read_times(timing->queue, true);
  return given;
}

void device_times_count_capture(int change) { open_captures += change; }

/* ---- The lives of queues ---- */

ur_result_t create_timed_queue(ur_context_handle_t context, ur_device_handle_t device,
                               const ur_queue_properties_t *given, ur_queue_handle_t *made) {
  bool can_time = settings.device_times && REAL(urDeviceGetGlobalTimestamps) &&
                  REAL(urEventGetProfilingInfo) && (!given || readable(given, sizeof *given));
  ur_queue_properties_t wanted = {.stype = UR_STRUCTURE_TYPE_QUEUE_PROPERTIES};
  if (can_time && given)
    wanted = *given;
  bool is_secret = !(wanted.flags & UR_QUEUE_FLAG_PROFILING_ENABLE);
  /* The CUDA and HIP adapters honour these two only when no other flag is set. */
  bool must_stand_alone = wanted.flags == UR_QUEUE_FLAG_USE_DEFAULT_STREAM ||
                          wanted.flags == UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM;
  wanted.flags |= UR_QUEUE_FLAG_PROFILING_ENABLE;
  if (!can_time || must_stand_alone || wanted.flags & UR_QUEUE_FLAG_DISCARD_EVENTS ||
      REAL(urQueueCreate)(context, device, &wanted, made))
    return REAL(urQueueCreate)(context, device, given, made);

  uint64_t offset = 0;
  struct timed_queue *queue = read_clock_offset(device, &offset) ? malloc(sizeof *queue) : NULL;
  if (!queue) {
    REAL(urQueueRelease)(*made);
    return REAL(urQueueCreate)(context, device, given, made);
  }
  *queue = (struct timed_queue){.handle = *made,
                                context,
                                device,
                                is_secret,
                                .references = 1,
                                .read_at = READ_EVERY,
                                .clock_offset = offset,
                                .clock_read = clock_now()};
  LOCKED(DEVICE_TIMES_LOCK);
  LIST_INSERT_HEAD(&queues, queue, link);
  return UR_RESULT_SUCCESS;
}

/* Returns the queue if that was its last reference. */
static struct timed_queue *count_reference(ur_queue_handle_t handle, int change) {
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue = find(handle);
  return queue && !(queue->references += change) ? queue : NULL;
}

void device_times_count_queue(ur_queue_handle_t handle, int change) {
  struct timed_queue *queue = settings.device_times ? count_reference(handle, change) : NULL;
  if (!queue)
    return;
  read_times(handle, false);
  LOCKED(DEVICE_TIMES_LOCK);
  LIST_REMOVE(queue, link);
  free(queue);
}

ur_result_t finish_timed_queue(ur_queue_handle_t handle) {
  ur_result_t result = REAL(urQueueFinish)(handle);
  read_times(handle, true);
  return result;
}

/* The next queue that has commands, in the order of handles. It is retained, so that no other
   thread ends it meanwhile. A retain runs no callback, and so is safe under the lock. */
static ur_queue_handle_t retain_next(ur_context_handle_t context, ur_queue_handle_t after) {
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue, *next = NULL;
  LIST_FOREACH (queue, &queues, link)
    if (queue->commands && queue->references && (!context || queue->context == context) &&
        queue->handle > after && (!next || queue->handle < next->handle))
      next = queue;
  return next ? (next->references++, REAL(urQueueRetain)(next->handle), next->handle) : NULL;
}

void device_times_release_events(ur_context_handle_t context) {
  for (ur_queue_handle_t queue = NULL;
       settings.device_times && (queue = retain_next(context, queue));) {
    read_times(queue, false);
    device_times_count_queue(queue, -1);
    REAL(urQueueRelease)(queue);
  }
}

/* ---- Queries, which are answered as they would be without profiling ---- */

ur_result_t describe_timed_queue(ur_queue_handle_t handle, ur_queue_info_t query, size_t room,
                                 void *answer, size_t *size) {
  ur_result_t result = REAL(urQueueGetInfo)(handle, query, room, answer, size);
  if (!result && answer && query == UR_QUEUE_INFO_FLAGS && copy_of(handle, false).is_secret)
    *(ur_queue_flags_t *)answer &= ~(ur_queue_flags_t)UR_QUEUE_FLAG_PROFILING_ENABLE;
  return result;
}

ur_result_t describe_timed_event(ur_event_handle_t event, ur_event_info_t query, size_t room,
                                 void *answer, size_t *size) {
  ur_result_t result = REAL(urEventGetInfo)(event, query, room, answer, size);
  if (result || !answer || query != UR_EVENT_INFO_REFERENCE_COUNT || !settings.device_times)
    return result;
  LOCKED(DEVICE_TIMES_LOCK);
  struct timed_queue *queue;
  LIST_FOREACH (queue, &queues, link)
    for (struct timed_command *command = queue->commands; command; command = command->next)
      *(uint32_t *)answer -= command->event == event;
  return result;
}

ur_result_t profile_timed_event(ur_event_handle_t event, ur_profiling_info_t query, size_t room,
                                void *answer, size_t *size) {
  ur_queue_handle_t queue;
  ur_command_t type;
  __auto_type ask = REAL(urEventGetInfo);
  if (event && settings.device_times &&
      !ask(event, UR_EVENT_INFO_COMMAND_QUEUE, sizeof queue, &queue, NULL) &&
      copy_of(queue, false).is_secret &&
      (ask(event, UR_EVENT_INFO_COMMAND_TYPE, sizeof type, &type, NULL) ||
       type != UR_COMMAND_TIMESTAMP_RECORDING_EXP)) /* which needs no profiling queue */
    return UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
  return REAL(urEventGetProfilingInfo)(event, query, room, answer, size);
}

IN_CHILD() { LIST_INIT(&queues); }
#endif
