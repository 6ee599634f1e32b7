/* Queues that profile for device_times.h, while the program is told that they do not.

   A wrapper forwards its call through FORWARD_<name>, where one is defined here. */
#pragma once

#include "device_times.h"

#define CAPTURE_CHANGE(by, forward)                                                                \
  ({                                                                                               \
    ur_result_t result = forward;                                                                  \
    if (!result)                                                                                   \
      __atomic_add_fetch(&open_captures, by, __ATOMIC_RELAXED);                                    \
    result;                                                                                        \
  })
#define FORWARD_urQueueBeginGraphCaptureExp(...)                                                   \
  CAPTURE_CHANGE(1, REAL(urQueueBeginGraphCaptureExp)(__VA_ARGS__))
#define FORWARD_urQueueBeginCaptureIntoGraphExp(...)                                               \
  CAPTURE_CHANGE(1, REAL(urQueueBeginCaptureIntoGraphExp)(__VA_ARGS__))
#define FORWARD_urQueueEndGraphCaptureExp(...)                                                     \
  CAPTURE_CHANGE(-1, REAL(urQueueEndGraphCaptureExp)(__VA_ARGS__))

/* ---- The lives of queues ---- */

#define FORWARD_urQueueCreate create_timed_queue
static ur_result_t create_timed_queue(ur_context_handle_t context, ur_device_handle_t device,
                                      const ur_queue_properties_t *given, ur_queue_handle_t *made) {
  bool can_time = setting("URTRACE_DEVICE_TIMES") && REAL(urDeviceGetGlobalTimestamps) &&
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
  lock_take(&timing_lock);
  *queue = (struct timed_queue){timed_queues, *made, context, device, is_secret, .references = 1,
                                .read_at = READ_EVERY, .clock_offset = offset,
                                .clock_read = clock_now()};
  __atomic_store_n(&timed_queues, queue, __ATOMIC_RELAXED);
  lock_leave(&timing_lock);
  return UR_RESULT_SUCCESS;
}

#define FORWARD_urQueueRetain retain_timed_queue
static ur_result_t retain_timed_queue(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  if (queue)
    queue->references++, lock_leave(&timing_lock);
  return REAL(urQueueRetain)(handle);
}

#define FORWARD_urQueueRelease release_timed_queue
static ur_result_t release_timed_queue(ur_queue_handle_t handle) {
  struct timed_queue *queue = lock_queue(handle);
  bool is_last = queue && --queue->references == 0;
  if (queue)
    lock_leave(&timing_lock);
  if (is_last) {
    read_times(handle, false);
    lock_take(&timing_lock);
    struct timed_queue **link = &timed_queues;
    while (*link != queue)
      link = &(*link)->next;
    __atomic_store_n(link, queue->next, __ATOMIC_RELAXED);
    lock_leave(&timing_lock);
    free(queue);
  }
  return REAL(urQueueRelease)(handle);
}

#define FORWARD_urQueueFinish finish_timed_queue
static ur_result_t finish_timed_queue(ur_queue_handle_t handle) {
  ur_result_t result = REAL(urQueueFinish)(handle);
  read_times(handle, true);
  return result;
}

/* Before a context goes, or for null an adapter: a queue may outlive either. */
static void let_events_go(ur_context_handle_t context) {
  for (uintptr_t done = 0; is_timing();) {
    struct timed_queue *next = NULL;
    lock_take(&timing_lock);
    for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
      if (queue->commands && queue->references && (!context || queue->context == context) &&
          (uintptr_t)queue->handle > done && (!next || queue->handle < next->handle))
        next = queue;
    ur_queue_handle_t handle = next ? next->handle : NULL;
    if (next) /* so that no other thread ends it meanwhile; a retain runs none of their code */
      next->references++, REAL(urQueueRetain)(handle);
    lock_leave(&timing_lock);
    if (!handle)
      return;
    read_times(handle, false);
    release_timed_queue(handle);
    done = (uintptr_t)handle;
  }
}
#define FORWARD_urContextRelease(context) (let_events_go(context), REAL(urContextRelease)(context))
#define FORWARD_urAdapterRelease(adapter) (let_events_go(NULL), REAL(urAdapterRelease)(adapter))

/* ---- What the program would have been told ---- */

#define FORWARD_urQueueGetInfo describe_timed_queue
static ur_result_t describe_timed_queue(ur_queue_handle_t handle, ur_queue_info_t query,
                                        size_t room, void *answer, size_t *size) {
  ur_result_t result = REAL(urQueueGetInfo)(handle, query, room, answer, size);
  if (!result && answer && query == UR_QUEUE_INFO_FLAGS && is_secretly_timed(handle))
    *(ur_queue_flags_t *)answer &= ~(ur_queue_flags_t)UR_QUEUE_FLAG_PROFILING_ENABLE;
  return result;
}

#define FORWARD_urEventGetInfo describe_timed_event
static ur_result_t describe_timed_event(ur_event_handle_t event, ur_event_info_t query, size_t room,
                                        void *answer, size_t *size) {
  ur_result_t result = REAL(urEventGetInfo)(event, query, room, answer, size);
  if (result || !answer || query != UR_EVENT_INFO_REFERENCE_COUNT || !is_timing())
    return result;
  lock_take(&timing_lock);
  for (struct timed_queue *queue = timed_queues; queue; queue = queue->next)
    for (struct timed_command *command = queue->commands; command; command = command->next)
      *(uint32_t *)answer -= command->event == event;
  lock_leave(&timing_lock);
  return result;
}

#define FORWARD_urEventGetProfilingInfo profile_timed_event
static ur_result_t profile_timed_event(ur_event_handle_t event, ur_profiling_info_t query,
                                       size_t room, void *answer, size_t *size) {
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
