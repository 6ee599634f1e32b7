/* Stand-ins for the functions that give memory back. Protection must not outlive the memory, and
   the C library must not be given USM. A correct program needs only that of mprotect. */
#include "hooks/heap.h"
#include "protect.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static void give_back(const void *start, size_t size, bool is_freed) {
  int error = errno;
  uintptr_t first = pages_first_protected((uintptr_t)start, size);
  if (first && is_freed)
    traps_report_call(HOST_FREES, first, 1);
  pages_drop((uintptr_t)start, size);
  errno = error;
}

/* False if it is USM. The driver frees that behind the shim's back where native code asks it to. */
static bool may_free(void *block, struct usm *usm) {
  int error = errno;
  bool is_usm = pages_peek((uintptr_t)block).owner && quarantine_describe(block, usm);
  if (is_usm && stack_actor(NULL) == DEVICE)
    quarantine_forget(block), is_usm = false;
  if (is_usm)
    traps_report_call(HOST_FREES, (uintptr_t)block, 1);
  else if (pages_have_plain_leases())
    give_back(block, allocator_tells_sizes ? malloc_usable_size(block) : 1, true);
  errno = error;
  return !is_usm;
}

static inline bool is_of_concern(const void *block) {
  return block && protect_reach() &&
         (pages_have_plain_leases() || pages_peek((uintptr_t)block).owner);
}

STAND_IN(void, free, (void *block)) {
  struct usm usm;
  if (!is_of_concern(block) || IS_OWN_CALL() || may_free(block, &usm))
    real_free(block);
}

STAND_IN(void *, realloc, (void *block, size_t size)) {
  struct usm usm;
  if (!is_of_concern(block) || IS_OWN_CALL() || may_free(block, &usm))
    return real_realloc(block, size);
  size_t kept = (size_t)(usm.start + usm.size - (char *)block);
  void *moved = malloc(size);
  if (moved)
    copy_unchecked(moved, block, size < kept ? size : kept);
  return moved;
}

STAND_IN(int, munmap, (void *start, size_t size)) {
  if (pages_have_plain_leases() && !IS_OWN_CALL())
    give_back(start, size, true);
  return real_munmap(start, size);
}

STAND_IN(void *, mremap, (void *start, size_t size, size_t new_size, int flags, void *place)) {
  if (pages_have_plain_leases())
    give_back(start, size, false);
  return real_mremap(start, size, new_size, flags, place);
}

STAND_IN(int, mprotect, (void *start, size_t size, int access)) {
  if (protect_reach() && !IS_OWN_CALL() &&
      (pages_have_plain_leases() || pages_first_protected((uintptr_t)start, size)))
    give_back(start, size, false);
  return real_mprotect(start, size, access);
}
