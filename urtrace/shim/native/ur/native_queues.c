/* Queues that native code also has, and so may hold commands that the shim never saw.

   OpenCL's free waits for those too, so a free is put off only once a marker has shown that there
   are none. The other backends' frees return memory to a pool, and wait for nothing. */
#include "ur.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { CAPACITY = 64, NAP_NANOSECONDS = 50000, PATIENCE_NANOSECONDS = 500000000 };

static struct native_queue {
  void *handle;
  void *marker; /* one that was not reached in time, so that a busy queue is waited for once */
} queues[CAPACITY];
static _Atomic size_t count; /* read first, since the lock costs two system calls */
static struct queue_queries queries;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool ask(const char *function, void *handle, int query, void *answer, size_t size) {
  return REAL_CALL(function, handle, query, size, answer, NULL);
}

static bool is_opencl(void *queue) {
  void *device, *platform;
  int backend;
  return ask("urQueueGetInfo", queue, queries.device, &device, sizeof device) &&
         ask("urDeviceGetInfo", device, queries.platform, &platform, sizeof platform) &&
         ask("urPlatformGetInfo", platform, queries.backend, &backend, sizeof backend) &&
         backend == OPENCL_BACKEND;
}

static bool is_marker_reached(struct native_queue *queue) {
  int status;
  if (ask("urEventGetInfo", queue->marker, queries.status, &status, sizeof status) &&
      status != COMPLETE)
    return false;
  real_call("urEventRelease", queue->marker);
  queue->marker = NULL;
  return true;
}

/* The queue is not flushed, since some releases make that a finish, which may never return. */
static bool is_idle(struct native_queue *queue) {
  if (!is_opencl(queue->handle))
    return true;
  if ((queue->marker && !is_marker_reached(queue)) ||
      !REAL_CALL("urEnqueueEventsWait", queue->handle, 0, NULL, &queue->marker))
    return false;
  const struct timespec nap = {0, NAP_NANOSECONDS};
  for (uint64_t began = clock_now(); !is_marker_reached(queue); syscall(SYS_nanosleep, &nap, NULL))
    if (clock_now() - began > PATIENCE_NANOSECONDS)
      return false;
  return true;
}

bool native_queues_are_idle(void) {
  if (!count)
    return true;
  bool idle = true;
  lock_take(&lock);
  for (size_t i = 0; idle && i < count; i++)
    idle = is_idle(&queues[i]);
  lock_leave(&lock);
  return idle;
}

void native_queues_add(const struct call *call, void *queue, struct queue_queries given) {
  lock_take(&lock);
  queries = given;
  size_t at = 0;
  while (at < count && queues[at].handle != queue)
    at++;
  if (at == CAPACITY)
    pending_submitted(call, queue, false, 0, NULL, NULL); /* until it is next finished */
  else if (at == count && queue)
    queues[count++] = (struct native_queue){queue, NULL};
  lock_leave(&lock);
}

void native_queues_forget(const void *queue) {
  if (!count)
    return;
  lock_take(&lock);
  for (size_t i = 0; i < count; i++)
    if (!queue || queues[i].handle == queue) {
      real_call("urEventRelease", queues[i].marker);
      queues[i--] = queues[--count];
    }
  lock_leave(&lock);
}

static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  count = 0;
}
IN_CHILD(forget_in_child)
