/* A library that drops one event and releases another twice. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <ur_api.h>

void miscount(ur_queue_handle_t queue) {
  ur_event_handle_t dropped, other;
  urEnqueueEventsWait(queue, 0, NULL, &dropped);
  urEnqueueEventsWait(queue, 0, NULL, &other);
  urEventRelease(other);
  urEventWait(1, &other);
  urEventRelease(other);
}
