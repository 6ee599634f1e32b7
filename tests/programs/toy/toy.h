/* A second API, as small as can be. It copies memory on queues of its own. */
#pragma once

#include <stddef.h>

typedef int toy_result;
typedef struct toy_queue_object *toy_queue;
typedef struct toy_event_object *toy_event;

toy_result toyOpen(toy_queue *opened);
toy_result toyClose(toy_queue queue);
toy_result toyCopy(toy_queue queue, void *to, const void *from, size_t size, toy_event *done);
toy_result toyDrain(toy_queue queue);
toy_result toyEcho(char *text, size_t room);
