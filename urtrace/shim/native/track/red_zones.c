/* Red zones: a known pattern after each USM allocation, which is read back when the allocation
   or its context is released, and at exit. Nothing is put before an allocation, so its address and
   alignment are the runtime's own.

   A copy may wait for a kernel whose probes look up an allocation. So this works on copies of the
   table's rows, and RED_ZONES_LOCK keeps their memory from being freed meanwhile. */
#include "track.h"

static uint8_t *pattern, *found;
static _Atomic bool is_exiting; /* the driver may have gone, and its memory with it */
static struct {
  const struct api *api;
  void *context, *device, *handle;
} queue; /* the last one that was made for a copy */

static bool are_on(void) { return settings.redzone && !settings.record_only; }

static void release_queue(void) {
  api_release(queue.api, QUEUE, queue.handle);
  queue.handle = NULL;
}

static bool copy(const struct allocation *owner, void *to, const void *from) {
  if (owner->is_host) { /* it may have gone with its pool, or been freed natively */
    bool is_there = readable(owner->start + owner->size, settings.redzone);
    if (is_there)
      copy_unchecked(to, from, settings.redzone);
    return is_there;
  }
  if (!queue.handle || queue.context != owner->context || queue.device != owner->device) {
    release_queue();
    queue.api = owner->api, queue.context = owner->context, queue.device = owner->device;
    queue.handle = queue.api->new_queue(queue.context,
                                        queue.device ?: api_first_device(queue.api, queue.context));
  }
  return queue.handle && queue.api->copy(queue.handle, to, from, settings.redzone);
}

/* Returns the allocation as it was. */
static struct allocation set_red_zone(const void *start, bool has_one) {
  LOCKED(ALLOCATIONS_LOCK);
  struct allocation *owner = allocation_starting_at(start), was = {0};
  if (owner && !owner->is_quarantined)
    was = *owner, owner->has_red_zone = has_one;
  return was;
}

void red_zone_check(const void *start) {
  if (!are_on())
    return;
  LOCKED(RED_ZONES_LOCK);
  struct allocation owner = set_red_zone(start, false);
  if (!owner.has_red_zone || is_exiting)
    return;
  if (!copy(&owner, found, owner.start + owner.size))
    return log_skipped(UNCHECKED_ALLOCATIONS_WITHOUT_RED_ZONE);
  size_t first = 0, end = settings.redzone;
  while (first < end && found[first] == pattern[first])
    first++;
  while (first < end && found[end - 1] == pattern[end - 1])
    end--;
  if (first < end)
    LOG(overrun, .address = (uintptr_t)start, .start = first, .end = end);
}

/* The starts of the allocations that match, in an array to free. Null matches any. */
static const void **list(const struct api *api, const void *context, size_t *count) {
  LOCKED(ALLOCATIONS_LOCK);
  const struct allocation *each;
  size_t room = 1;
  LIST_FOREACH (each, &allocations, link)
    room += each->has_red_zone;
  const void **starts = malloc(room * sizeof *starts);
  LIST_FOREACH (each, &allocations, link)
    if (each->has_red_zone && (!api || each->api == api) && (!context || each->context == context))
      starts ? (void)(starts[(*count)++] = each->start)
             : log_skipped(UNCHECKED_ALLOCATIONS_WITHOUT_RED_ZONE);
  return starts;
}

void red_zones_check(const struct api *api, const void *context) {
  if (!are_on())
    return;
  LOCKED(RED_ZONES_LOCK);
  size_t count = 0;
  const void **starts = list(api, context, &count);
  for (size_t i = 0; i < count; i++)
    red_zone_check(starts[i]);
  free(starts);
  release_queue();
}

static void check_at_exit(void) {
  LOCKED(RED_ZONES_LOCK);
  red_zones_check(NULL, NULL);
  is_exiting = true;
}

size_t red_zone_size(const void *context, size_t size) {
  bool fits = are_on() && size && size + settings.redzone > size;
  return fits && !is_exiting && contexts_find(context).is_created ? settings.redzone : 0;
}

/* The exit handler is registered after the runtime's own, so that it runs before them. */
static bool set_up(void) {
  if (pattern || !(pattern = malloc(2 * settings.redzone)))
    return pattern;
  for (size_t i = 0; i < settings.redzone; i++)
    pattern[i] = (uint8_t)(0xa5 + 7 * (i % 11)); /* never 0, 0xff or a small number */
  found = pattern + settings.redzone;
  atexit(check_at_exit);
  return true;
}

void red_zone_fill(const void *start, bool is_padded) {
  if (!are_on())
    return;
  LOCKED(RED_ZONES_LOCK);
  struct allocation owner = set_red_zone(start, false);
  if (is_padded && owner.start && set_up() && copy(&owner, owner.start + owner.size, pattern))
    set_red_zone(start, true);
  else
    log_skipped(UNCHECKED_ALLOCATIONS_WITHOUT_RED_ZONE);
}

/* The device is the parent's to use. */
IN_CHILD() { queue.handle = NULL; }
