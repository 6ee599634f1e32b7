/* Frees that the shim has to quarantine, and frees that it must not. */
#include "harness.h"

#include <semaphore.h>

CASE(free_through_the_queues_context) {
  ur_context_handle_t c = new_context(), kept = NULL;
  ur_queue_handle_t q = new_queue(c, IN_ORDER);
  void *p = NULL;
  TRY(urUSMDeviceAlloc(c, dev, NULL, NULL, N, &p));
  TRY(urContextRelease(c));
  copy_now(q, p, ones);
  TRY(urQueueGetInfo(q, UR_QUEUE_INFO_CONTEXT, sizeof kept, &kept, NULL));
  TRY(urUSMFree(kept, p));
  end_queue(q);
}

static void post(ur_event_handle_t e, ur_execution_info_t status, void *done) { sem_post(done); }

CASE(freed_after_a_callback) {
  static sem_t done;
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  ur_event_handle_t e = start_copy(q, p, ones);
  sem_init(&done, 0, 0);
  TRY(urEventSetCallback(e, UR_EXECUTION_INFO_COMPLETE, post, &done));
  TRY(urQueueFlush(q));
  sem_wait(&done);
  TRY(urEventRelease(e));
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    TRY(urUSMFree(ctx, p));
  end_queue(q);
}

CASE(freed_after_a_command_that_nobody_waits_for) {
  ur_queue_handle_t idle = new_queue(ctx, IN_ORDER), q = new_queue(ctx, IN_ORDER);
  TRY(urEnqueueEventsWait(idle, NO_DEPS, NULL));
  char *p = new_usm();
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    TRY(urUSMFree(ctx, p));
  end_queue(q);
  end_queue(idle);
}

CASE(host_usm_of_another_context) {
  ur_context_handle_t other = new_context(), owner = bug ? other : ctx;
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  void *pinned = NULL;
  TRY(urUSMHostAlloc(owner, NULL, NULL, N, &pinned));
  TRY(urEnqueueUSMMemcpy(q, true, pinned, ones, N, NO_DEPS, NULL)); // usm-wrong-context
  TRY(urUSMFree(owner, pinned));
  end_queue(q);
  TRY(urContextRelease(other));
}
