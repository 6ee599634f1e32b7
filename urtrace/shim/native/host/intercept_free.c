/* Interceptors of the functions that give memory back. Protection must not outlive the memory, and
   the C library must not be given USM. A correct program needs only mprotect's. */
#include "base/heap.h"
#include "protection.h"

#include <malloc.h>

static void give_back(const void *start, size_t size, bool is_freed) {
  int error = errno;
  uintptr_t first = pages_first_protected((uintptr_t)start, size);
  if (first && is_freed)
    accesses_report_call(HOST_USE_FREES, first, 1);
  pages_abandon((uintptr_t)start, size);
  errno = error;
}

/* ThreadSanitizer calls realloc and free on a new thread before that may run instrumented code. */
#ifndef __SANITIZE_THREAD__
/* False if it is USM, unless the driver itself is freeing that for native code. */
static bool may_free(void *block) {
  int error = errno;
  bool is_usm = pages_owner_at((uintptr_t)block) && allocations_find(block).start;
  if (is_usm && stack_actor(NULL) == ACTOR_DEVICE)
    memory_forget(block), is_usm = false;
  if (is_usm)
    accesses_report_call(HOST_USE_FREES, (uintptr_t)block, 1);
  else if (pages_have_plain_ranges())
    give_back(block, allocator_tells_sizes ? malloc_usable_size(block) : 1, true);
  errno = error;
  return !is_usm;
}

static inline bool is_of_concern(const void *block) {
  return block && protection.scope &&
         (pages_have_plain_ranges() || pages_owner_at((uintptr_t)block));
}

INTERCEPTOR(void, free, (void *block)) {
  if (!is_of_concern(block) || IS_OWN_CALL() || may_free(block))
    real_free(block);
}

INTERCEPTOR(void *, realloc, (void *block, size_t size)) {
  if (!is_of_concern(block) || IS_OWN_CALL() || may_free(block))
    return real_realloc(block, size);
  struct allocation usm = allocations_find(block);
  size_t kept = (size_t)(usm.start + usm.size - (char *)block);
  void *moved = malloc(size);
  if (moved)
    copy_unchecked(moved, block, smaller(size, kept));
  return moved;
}
#endif

INTERCEPTOR(int, munmap, (void *start, size_t size)) {
  if (pages_have_plain_ranges() && !IS_OWN_CALL())
    give_back(start, size, true);
  return real_munmap(start, size);
}

INTERCEPTOR(void *, mremap, (void *start, size_t size, size_t new_size, int flags, void *place)) {
  if (pages_have_plain_ranges())
    give_back(start, size, false);
  return real_mremap(start, size, new_size, flags, place);
}

INTERCEPTOR(int, mprotect, (void *start, size_t size, int access)) {
  if (protection.scope && !IS_OWN_CALL() &&
      (pages_have_plain_ranges() || pages_first_protected((uintptr_t)start, size)))
    give_back(start, size, false);
  return real_mprotect(start, size, access);
}
