/* Overlays: where the writes of a dry run go. A page is copied when it is first written, and the
   launch then uses the copy. So the program's memory never changes, not even for a moment. */
#include "probes.h"

/* The copy of each byte has the same offset in its page, so it is aligned as the byte is. Only the
   pages that are written become resident. It is one block of the heap, for `free`. */
struct overlay {
  char *pages;
  bool is_copied[];
};

static struct overlay *new_overlay(const struct space *space) {
  size_t count = space->size / SMALLEST_PAGE + 2;
  struct overlay *overlay = malloc(sizeof *overlay + count + (count + 1) * SMALLEST_PAGE);
  if (!overlay)
    exit_out_of_memory();
  memset(overlay->is_copied, false, count);
  overlay->pages = (char *)page_start((uintptr_t)(overlay->is_copied + count) + SMALLEST_PAGE - 1);
  return overlay;
}

static void copy_pages(struct space *space, size_t first, size_t last) {
  LOCKED(SHADOW_LOCK);
  if (!space->overlay)
    STORE(space->overlay, new_overlay(space));
  struct overlay *overlay = space->overlay;
  uintptr_t base = page_start(space->start);
  for (size_t page = first; page <= last; page++) {
    uintptr_t start = larger(base + page * SMALLEST_PAGE, space->start);
    uintptr_t end = smaller(base + (page + 1) * SMALLEST_PAGE, space->start + space->size);
    if (!overlay->is_copied[page])
      memcpy(overlay->pages + (start - base), (const void *)start, end - start);
    STORE(overlay->is_copied[page], true);
  }
}

void *overlay_at(struct space *space, uintptr_t address, size_t size, bool writes) {
  const struct overlay *overlay = LOAD(space->overlay);
  size_t offset = address - page_start(space->start), copied = 0;
  size_t first = offset / SMALLEST_PAGE, last = (offset + size - 1) / SMALLEST_PAGE;
  for (size_t page = first; overlay && page <= last; page++)
    copied += LOAD(overlay->is_copied[page]);
  if (!copied && !writes)
    return (void *)address;
  if (copied <= last - first)
    copy_pages(space, first, last);
  return space->overlay->pages + offset;
}
