#include "harness.h"

CASE(queue_use_after_release) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  if (bug)
    TRY(urQueueRelease(q));
  TRY(urQueueFinish(q)); // use-after-release
  if (!bug)
    TRY(urQueueRelease(q));
}

CASE(event_double_release) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  ur_event_handle_t e = NULL;
  TRY(urEnqueueEventsWait(q, NO_DEPS, &e));
  TRY(urEventWait(1, &e));
  if (!bug)
    TRY(urEventRetain(e));
  TRY(urEventRelease(e));
  TRY(urEventRelease(e)); // double-release
  end_queue(q);
}

CASE(retain_after_release) {
  ur_mem_handle_t m = new_buffer();
  if (bug)
    TRY(urMemRelease(m));
  TRY(urMemRetain(m)); // retain-after-release
  if (!bug) {
    TRY(urMemRelease(m));
    TRY(urMemRelease(m));
  }
}

// Handles that travel as void * are easily mixed up.
CASE(wrong_handle_type) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  void *handle = bug ? (void *)m : (void *)q;
  TRY(urQueueFlush(handle)); // wrong-handle-type
  TRY(urMemRelease(m));
  end_queue(q);
}

CASE(event_foreign_context) {
  ur_context_handle_t other = new_context();
  ur_queue_handle_t a = new_queue(bug ? other : ctx, IN_ORDER);
  ur_queue_handle_t b = new_queue(ctx, IN_ORDER);
  ur_event_handle_t e = NULL;
  TRY(urEnqueueEventsWait(a, NO_DEPS, &e));
  TRY(urQueueFlush(a));
  TRY(urEnqueueEventsWait(b, AFTER(e), NULL)); // context-mismatch
  end_queue(b);
  TRY(urEventRelease(e));
  end_queue(a);
  TRY(urContextRelease(other));
}

CASE(released_event_in_list) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  ur_event_handle_t e[2] = {NULL, NULL};
  TRY(urEnqueueEventsWait(q, NO_DEPS, &e[0]));
  TRY(urEnqueueEventsWait(q, NO_DEPS, &e[1]));
  if (bug)
    TRY(urEventRelease(e[1]));
  TRY(urEnqueueEventsWait(q, 2, e, NULL)); // use-after-release
  if (!bug)
    TRY(urEventRelease(e[1]));
  TRY(urEventRelease(e[0]));
  end_queue(q);
}

CASE(usm_fill_after_free) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL)); // usm-use-after-free
  end_queue(q);
  if (!bug)
    TRY(urUSMFree(ctx, p));
}

CASE(usm_double_free) {
  char *p = new_usm();
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, p)); // usm-double-free
}

CASE(usm_free_interior) {
  char *p = new_usm();
  if (!TRY(urUSMFree(ctx, bug ? p + 64 : p))) // usm-invalid-free
    TRY(urUSMFree(ctx, p));
}

CASE(usm_free_malloc) {
  char *usm = new_usm(), *heap = malloc(N);
  TRY(urUSMFree(ctx, bug ? heap : usm)); // usm-invalid-free
  if (bug)
    TRY(urUSMFree(ctx, usm));
  free(heap);
}

CASE(usm_free_wrong_context) {
  ur_context_handle_t other = new_context();
  char *p = new_usm();
  if (!TRY(urUSMFree(bug ? other : ctx, p))) // usm-wrong-context
    TRY(urUSMFree(ctx, p));
  TRY(urContextRelease(other));
}

CASE(unmap_wrong_pointer) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  void *map = NULL;
  TRY(urEnqueueMemBufferMap(q, m, true, UR_MAP_FLAG_READ, 0, N, NO_DEPS, NULL, &map));
  char *p = (char *)map + (bug ? 64 : 0);
  if (!TRY(urEnqueueMemUnmap(q, m, p, NO_DEPS, NULL))) // invalid-unmap
    TRY(urEnqueueMemUnmap(q, m, map, NO_DEPS, NULL));
  end_queue(q);
  TRY(urMemRelease(m));
}

CASE(uninitialised_event) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_event_handle_t e = (ur_event_handle_t)out;
  if (!bug)
    TRY(urEnqueueEventsWait(q, NO_DEPS, &e));
  TRY(urEventWait(1, &e)); // unknown-handle
  if (!bug)
    TRY(urEventRelease(e));
  end_queue(q);
}

CASE(queue_outlives_adapter) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  TRY(urContextRelease(ctx));
  for (uint32_t i = 0; bug && i < adapter_count; i++)
    TRY(urAdapterRelease(adapters[i]));
  TRY(urQueueRelease(q)); // use-after-teardown
  if (bug)
    _Exit(0);
  ctx = new_context();
}

CASE(failed_buffer_used) {
  ur_mem_handle_t m = NULL;
  if (urMemBufferCreate(ctx, UR_MEM_FLAG_READ_WRITE, SIZE_MAX / 2, NULL, &m) == 0 || bug)
    TRY(urMemRelease(m)); // failed-output-used
}
