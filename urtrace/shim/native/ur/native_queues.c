/* Queues that native code also has, and so may hold commands that the shim never saw.

   OpenCL's free waits for those too, so a block is quarantined only once a marker has shown that
   there are none. The other backends' frees return memory to a pool, and wait for nothing. */
#include "ur.h"
#include "ur_calls.h"

enum { OPENCL_BACKEND = 2 }; /* in every release, under several names */
enum { CAPACITY = 64, NAP_NANOSECONDS = 50000, PATIENCE_NANOSECONDS = 500000000 };

static struct native_queue {
  void *handle;
  ur_event_handle_t marker; /* that has timed out, so a busy queue is waited for only once */
} queues[CAPACITY];
static _Atomic size_t count; /* read first, since the lock costs two system calls */

static bool is_opencl(void *queue) {
  void *device = api_ask_handle(&ur_api, QUEUE_DEVICE, queue);
  void *platform = api_ask_handle(&ur_api, DEVICE_PLATFORM, device);
  int backend;
  return platform &&
         OWN(urPlatformGetInfo, platform, UR_PLATFORM_INFO_BACKEND, sizeof backend, &backend,
             NULL) &&
         backend == OPENCL_BACKEND;
}

static bool is_marker_reached(struct native_queue *queue) {
  int status;
  if (api_ask(&ur_api, EVENT_STATUS, queue->marker, &status, sizeof status) && status != COMPLETE)
    return false;
  api_release(&ur_api, EVENT, queue->marker);
  queue->marker = NULL;
  return true;
}

/* The queue is not flushed, since some releases make that a finish, which may never return. */
static bool is_idle(struct native_queue *queue) {
  if (!is_opencl(queue->handle))
    return true;
  if ((queue->marker && !is_marker_reached(queue)) ||
      !OWN(urEnqueueEventsWait, queue->handle, 0, NULL, &queue->marker))
    return false;
  for (uint64_t began = clock_now(); !is_marker_reached(queue); nap(NAP_NANOSECONDS))
    if (clock_now() - began > PATIENCE_NANOSECONDS)
      return false;
  return true;
}

static bool is_any_busy(const struct api *api) {
  if (api != &ur_api || !count)
    return false;
  LOCKED(NATIVE_QUEUES_LOCK);
  for (size_t i = 0; i < count; i++)
    if (!is_idle(&queues[i]))
      return true;
  return false;
}
ON(native_commands_may_run, is_any_busy);

void native_queues_add(void *queue) {
  LOCKED(NATIVE_QUEUES_LOCK);
  size_t at = 0;
  while (at < count && queues[at].handle != queue)
    at++;
  if (at == CAPACITY)
    commands_add_unseen(queue, NULL); /* it counts as busy until it is next finished */
  else if (at == count && queue)
    queues[count++] = (struct native_queue){queue, NULL};
}

static void forget(const void *queue, bool all) {
  if (!count)
    return;
  LOCKED(NATIVE_QUEUES_LOCK);
  for (size_t i = 0; i < count; i++)
    if (all || queues[i].handle == queue) {
      api_release(&ur_api, EVENT, queues[i].marker);
      queues[i--] = queues[--count];
    }
}

void native_queues_forget(const void *queue) { forget(queue, false); }

void native_queues_forget_all(void) { forget(NULL, true); }

IN_CHILD() { count = 0; }
