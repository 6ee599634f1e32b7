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
  struct timed_queue *next;
  ur_queue_handle_t handle;
  ur_context_handle_t context;
  ur_device_handle_t device;
  bool is_secret; /* the program did not ask for profiling */
  size_t references, kept, read_at;
  struct timed_command *commands;
  uint64_t clock_offset, clock_read;
};

static struct timed_queue *timed_queues;
static int open_captures; /* a captured command does not run, so its event says nothing */

static bool is_timing(void) { return __atomic_load_n(&timed_queues, __ATOMIC_RELAXED); }

/* Returns with the lock held, unless it returns null. */
static struct timed_queue *lock_queue(ur_queue_handle_t handle) {
  if (!is_timing())
    return NULL;
  lock_take(DEVICE_TIMES_LOCK, NULL);
  for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
    if (queue->handle == handle)
      return queue;
  UNLOCK(DEVICE_TIMES_LOCK);
  return NULL;
}

static bool is_secretly_timed(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool is_secret = queue && queue->is_secret;
  if (queue)
    UNLOCK(DEVICE_TIMES_LOCK);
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
  LOG(device_times, .thread = command->thread, .entered = command->entered,
      .start = start + clock_offset, .end = end + clock_offset);
}

/* Logs the commands that are over. The rest are kept for later, or else released. */
static void read_times(ur_queue_handle_t handle, bool keep_the_rest) {
  struct timed_queue *queue = lock_queue(handle);
  if (!queue)
    return;
  struct timed_queue seen = *queue;
  queue->commands = NULL;
  queue->kept = 0;
  UNLOCK(DEVICE_TIMES_LOCK);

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
  UNLOCK(DEVICE_TIMES_LOCK);
}

/* ---- Commands ---- */

static bool wants_event(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool has_room = queue && queue->kept < MAX_KEPT;
  if (queue)
    UNLOCK(DEVICE_TIMES_LOCK);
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
  *command = (struct timed_command){queue->commands, event, this_thread.number, call->started};
  queue->commands = command;
  bool is_due = ++queue->kept >= queue->read_at || queue->kept >= MAX_KEPT;
  UNLOCK(DEVICE_TIMES_LOCK);
  if (is_due)
    read_times(handle, true);
}

ur_event_handle_t *device_times_begin(struct timing *timing, ur_queue_handle_t queue,
                                      ur_event_handle_t *given) {
  *timing = (struct timing){queue, given, .is_timed = wants_event(queue)};
  return timing->is_timed && !given ? &timing->own : given;
}

ur_event_handle_t *device_times_end(const struct call *call, const struct timing *timing) {
  if (timing->is_timed && !call->result)
    keep_event(call, timing->queue, timing->given ? *timing->given : timing->own, !timing->given);
  return timing->given;
}

void device_times_count_capture(int change) {
  __atomic_add_fetch(&open_captures, change, __ATOMIC_RELAXED);
}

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
  lock_take(DEVICE_TIMES_LOCK, NULL);
  *queue = (struct timed_queue){timed_queues,
                                *made,
                                context,
                                device,
                                is_secret,
                                .references = 1,
                                .read_at = READ_EVERY,
                                .clock_offset = offset,
                                .clock_read = clock_now()};
  __atomic_store_n(&timed_queues, queue, __ATOMIC_RELAXED);
  UNLOCK(DEVICE_TIMES_LOCK);
  return UR_RESULT_SUCCESS;
}

ur_result_t retain_timed_queue(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  if (queue)
    queue->references++, UNLOCK(DEVICE_TIMES_LOCK);
  return REAL(urQueueRetain)(handle);
}

ur_result_t release_timed_queue(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool is_last = queue && --queue->references == 0;
  if (queue)
    UNLOCK(DEVICE_TIMES_LOCK);
  if (is_last) {
    read_times(handle, false);
    lock_take(DEVICE_TIMES_LOCK, NULL);
    struct timed_queue **link = &timed_queues;
    while (*link != queue)
      link = &(*link)->next;
    __atomic_store_n(link, queue->next, __ATOMIC_RELAXED);
    UNLOCK(DEVICE_TIMES_LOCK);
    free(queue);
  }
  return REAL(urQueueRelease)(handle);
}

ur_result_t finish_timed_queue(ur_queue_handle_t handle) {
  ur_result_t result = REAL(urQueueFinish)(handle);
  read_times(handle, true);
  return result;
}

void device_times_release_events(ur_context_handle_t context) {
  for (uintptr_t done = 0; is_timing();) {
    struct timed_queue *next = NULL;
    lock_take(DEVICE_TIMES_LOCK, NULL);
    for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
      if (queue->commands && queue->references && (!context || queue->context == context) &&
          (uintptr_t)queue->handle > done && (!next || queue->handle < next->handle))
        next = queue;
    ur_queue_handle_t handle = next ? next->handle : NULL;
    if (next) /* so that no other thread ends it meanwhile. A retain runs no callback. */
      next->references++, REAL(urQueueRetain)(handle);
    UNLOCK(DEVICE_TIMES_LOCK);
    if (!handle)
      return;
    read_times(handle, false);
    release_timed_queue(handle);
    done = (uintptr_t)handle;
  }
}

/* ---- What the program would have been told ---- */

ur_result_t describe_timed_queue(ur_queue_handle_t handle, ur_queue_info_t query, size_t room,
                                 void *answer, size_t *size) {
  ur_result_t result = REAL(urQueueGetInfo)(handle, query, room, answer, size);
  if (!result && answer && query == UR_QUEUE_INFO_FLAGS && is_secretly_timed(handle))
    *(ur_queue_flags_t *)answer &= ~(ur_queue_flags_t)UR_QUEUE_FLAG_PROFILING_ENABLE;
  return result;
}

ur_result_t describe_timed_event(ur_event_handle_t event, ur_event_info_t query, size_t room,
                                 void *answer, size_t *size) {
  ur_result_t result = REAL(urEventGetInfo)(event, query, room, answer, size);
  if (result || !answer || query != UR_EVENT_INFO_REFERENCE_COUNT || !is_timing())
    return result;
  lock_take(DEVICE_TIMES_LOCK, NULL);
  for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
    for (struct timed_command *command = queue->commands; command; command = command->next)
      *(uint32_t *)answer -= command->event == event;
  UNLOCK(DEVICE_TIMES_LOCK);
  return result;
}

ur_result_t profile_timed_event(ur_event_handle_t event, ur_profiling_info_t query, size_t room,
                                void *answer, size_t *size) {
  ur_queue_handle_t queue;
  ur_command_t type;
  __auto_type ask = REAL(urEventGetInfo);
  if (event && is_timing() &&
      !ask(event, UR_EVENT_INFO_COMMAND_QUEUE, sizeof queue, &queue, NULL) &&
      is_secretly_timed(queue) &&
      (ask(event, UR_EVENT_INFO_COMMAND_TYPE, sizeof type, &type, NULL) ||
       type != UR_COMMAND_TIMESTAMP_RECORDING_EXP)) /* which needs no profiling queue */
    return UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
  return REAL(urEventGetProfilingInfo)(event, query, room, answer, size);
}

static void forget_in_child(void) { timed_queues = NULL; }
IN_CHILD(forget_in_child)
#endif
