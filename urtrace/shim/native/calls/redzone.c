/* Red zones: a known pattern after each USM allocation, which is read back when the allocation
   or its context goes, and at exit. Nothing is put before an allocation, so its address and
   alignment are the runtime's own. */
#include "calls.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct zone {
  const void *mark; /* an address in the shim, by which owned.c knows that this is no owner */
  char *start;      /* of the allocation */
  size_t size;
  struct context *context;
  void *device; /* null for host memory */
  struct zone *next, **link;
};

struct context {
  const struct api *api;
  void *handle;
  struct zone *zones;
  void *queue, *device; /* the last queue that was made to reach a device's memory */
  struct context *next;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct context *contexts;
static void *zones; /* by address */
static size_t width;
static uint8_t *pattern, *found;
static bool is_exiting; /* the driver may have gone, and its memory with it */

static void set_up(void) {
  size_t wanted = strtoul(setting("URTRACE_REDZONE") ?: "0", NULL, 10);
  if (!wanted || !log_is_checked() || !(pattern = malloc(2 * wanted)))
    return;
  for (size_t i = 0; i < wanted; i++)
    pattern[i] = (uint8_t)(0xa5 + 7 * (i % 11)); /* never 0, 0xff or a small number */
  found = pattern + wanted;
  width = wanted;
}

bool redzone_is_on(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  return width;
}

static int compare(const void *left, const void *right) {
  const struct zone *a = left, *b = right;
  return compare_ranges((uintptr_t)a->start, a->size, (uintptr_t)b->start, b->size);
}

static struct zone *zone_at(const void *address) {
  struct zone key = {.start = (char *)address, .size = 1}, **zone = tfind(&key, &zones, compare);
  return zone ? *zone : NULL;
}

static struct context *context_of(const void *handle) {
  struct context *context = contexts;
  while (context && context->handle != handle)
    context = context->next;
  return context;
}

static void drop_queue(struct context *context) {
  real_call(context->api->release[QUEUE], context->queue);
  context->queue = NULL;
}

static bool copy(struct zone *zone, void *to, const void *from) {
  struct context *context = zone->context;
  if (!zone->device) { /* which may have gone with its pool, or natively */
    bool is_there = readable(zone->start + zone->size, width);
    if (is_there)
      copy_unchecked(to, from, width);
    return is_there;
  }
  if (context->device != zone->device)
    drop_queue(context);
  context->device = zone->device;
  context->queue = context->queue ?: context->api->new_queue(context->handle, zone->device);
  return context->queue && context->api->copy(context->queue, to, from, width);
}

static void discard(struct zone *zone) {
  tdelete(zone, &zones, compare);
  if ((*zone->link = zone->next))
    zone->next->link = zone->link;
  free(zone);
}

static void check(struct zone *zone) {
  if (is_exiting)
    return;
  if (!copy(zone, found, zone->start + zone->size))
    return log_skipped("allocations_without_red_zone");
  if (memcmp(found, pattern, width) == 0)
    return;
  size_t first = 0, end = width;
  while (found[first] == pattern[first])
    first++;
  while (found[end - 1] == pattern[end - 1])
    end--;
  struct record record;
  record_begin(&record, R_OVERRUN, 3);
  put_unsigned(&record, (uintptr_t)zone->start);
  put_unsigned(&record, first);
  put_unsigned(&record, end);
  log_publish(&record);
  copy(zone, zone->start + zone->size, pattern); /* so that it is reported once */
}

static void check_context(struct context *context) {
  for (struct zone *zone = context->zones; zone; zone = zone->next)
    check(zone);
  drop_queue(context);
}

static void check_at_exit(void) {
  lock_take(&lock);
  for (struct context *context = contexts; context; context = context->next)
    check_context(context);
  is_exiting = true;
  lock_leave(&lock);
}

static void forget(struct context *context) {
  struct context **link = &contexts;
  while (*link != context)
    link = &(*link)->next;
  *link = context->next;
  while (context->zones)
    discard(context->zones);
  free(context);
}

void redzone_new_context(const struct api *api, void *handle) {
  struct context *context = redzone_is_on() && handle ? malloc(sizeof *context) : NULL;
  if (!context)
    return;
  lock_take(&lock);
  *context = (struct context){api, handle, .next = contexts};
  contexts = context;
  lock_leave(&lock);
}

void redzone_context_goes(const void *handle) {
  if (!redzone_is_on())
    return;
  lock_take(&lock);
  struct context *context = context_of(handle);
  if (context) {
    check_context(context);
    forget(context);
  }
  lock_leave(&lock);
}

void redzone_api_goes(const struct api *api) {
  if (!redzone_is_on())
    return;
  lock_take(&lock);
  for (struct context *context = contexts, *next; context; context = next) {
    next = context->next;
    if (context->api == api)
      check_context(context), forget(context);
  }
  lock_leave(&lock);
}

size_t redzone_padded(const void *context, size_t size) {
  if (!redzone_is_on() || !size || size + width < size)
    return size;
  lock_take(&lock);
  bool is_known = !is_exiting && context_of(context);
  lock_leave(&lock);
  return is_known ? size + width : size;
}

void redzone_allocated(const void *handle, bool is_host, void *device, void *start, size_t size,
                       bool is_padded) {
  static bool checks_at_exit;
  if (!redzone_is_on() || !start)
    return;
  lock_take(&lock);
  struct zone key = {.start = start, .size = size ? size : 1}, **stale;
  while ((stale = tfind(&key, &zones, compare))) /* freed natively */
    discard(*stale);
  struct context *context = is_padded ? context_of(handle) : NULL;
  struct zone *zone = context ? malloc(sizeof *zone) : NULL;
  bool is_watched = zone;
  if (zone) {
    device = is_host ? NULL : device ?: api_first_device(context->api, context->handle);
    *zone = (struct zone){&lock, start, size, context, device, context->zones, &context->zones};
    if (zone->next)
      zone->next->link = &zone->next;
    context->zones = zone;
    is_watched = tsearch(zone, &zones, compare) && copy(zone, zone->start + size, pattern);
    if (!is_watched)
      discard(zone);
    /* Registered after the runtime's own handlers, so that it runs before them. */
    checks_at_exit = checks_at_exit || atexit(check_at_exit) == 0;
  }
  lock_leave(&lock);
  if (!is_watched)
    log_skipped("allocations_without_red_zone");
}

void redzone_freeing(const void *start) {
  if (!redzone_is_on())
    return;
  lock_take(&lock);
  struct zone *zone = zone_at(start);
  if (zone && zone->start == start) {
    check(zone);
    discard(zone);
  }
  lock_leave(&lock);
}

/* The devices are the parent's to use. */
static void forget_in_child(void) {
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  contexts = zones = NULL;
}
IN_CHILD(forget_in_child)
