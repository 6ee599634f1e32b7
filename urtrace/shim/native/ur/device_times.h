/* What the wrappers call for --device-times. */
#pragma once

struct timing {
  ur_queue_handle_t queue;
  ur_event_handle_t *given, own;
  bool is_timed;
};

/* These return where the command's event is to go: during the call, and after it. */
ur_event_handle_t *device_times_begin(struct timing *, ur_queue_handle_t, ur_event_handle_t *given);
ur_event_handle_t *device_times_end(const struct call *, const struct timing *);
void device_times_count_capture(int change);
void device_times_count_queue(ur_queue_handle_t, int change);
/* Call it before a context is released, or with null an adapter. A queue may outlive either. */
void device_times_release_events(ur_context_handle_t);

/* A wrapper forwards its call to FORWARD_<name>, where that is defined. */
#define FORWARD_urQueueCreate create_timed_queue
#define FORWARD_urQueueFinish finish_timed_queue
#define FORWARD_urQueueGetInfo describe_timed_queue
#define FORWARD_urEventGetInfo describe_timed_event
#define FORWARD_urEventGetProfilingInfo profile_timed_event
__typeof__(urQueueCreate) create_timed_queue;
__typeof__(urQueueFinish) finish_timed_queue;
__typeof__(urQueueGetInfo) describe_timed_queue;
__typeof__(urEventGetInfo) describe_timed_event;
__typeof__(urEventGetProfilingInfo) profile_timed_event;
