#include "harness.h"

#include <sys/mman.h>

CASE(copy_raw) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  ur_event_handle_t write = start_copy(q, p, ones);
  TRY(urEnqueueUSMMemcpy(q, false, out, p, N, ONLY_IF_OK(write), NULL)); // data-race
  end_queue(q);
  expect(out, ones, N);
  TRY(urEventRelease(write));
  TRY(urUSMFree(ctx, p));
}

CASE(one_byte_in_common) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMMemcpy(q, false, p, ones, HALF + bug, NO_DEPS, NULL));
  TRY(urEnqueueUSMMemcpy(q, false, p + HALF, twos, HALF, NO_DEPS, NULL)); // data-race
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(buffer_two_queues) {
  ur_queue_handle_t a = new_queue(ctx, IN_ORDER), b = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  ur_event_handle_t write = NULL;
  TRY(urEnqueueMemBufferWrite(a, m, false, 0, N, twos, NO_DEPS, &write));
  TRY(urQueueFlush(a));
  TRY(urEnqueueMemBufferRead(b, m, true, 0, N, out, ONLY_IF_OK(write), NULL)); // data-race
  expect(out, twos, N);
  TRY(urEventRelease(write));
  end_queue(a);
  end_queue(b);
  TRY(urMemRelease(m));
}

CASE(marker_is_no_barrier) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL));
  TRY((bug ? urEnqueueEventsWait : urEnqueueEventsWaitWithBarrier)(q, NO_DEPS, NULL));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // data-race
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(interleaved_columns) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  ur_mem_handle_t m = new_buffer();
  ur_rect_offset_t zero = {0, 0, 0}, right = {bug ? 31 : 32, 0, 0};
  ur_rect_region_t box = {32, 64, 1};
  TRY(urEnqueueMemBufferWriteRect(q, m, 0, zero, zero, box, 64, N, 32, N, ones, NO_DEPS, NULL));
  TRY(urEnqueueMemBufferWriteRect(q, m, 0, right, zero, box, 64, N, 32, N, twos, 0, 0, 0)); // data-race
  end_queue(q);
  TRY(urMemRelease(m));
}

static void signal_done(ur_event_handle_t event, ur_execution_info_t status, void *done) {
  __atomic_store_n((int *)done, 1, __ATOMIC_RELEASE);
}

CASE(told_by_callback) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  ur_event_handle_t write = start_copy(q, p, ones);
  int done = bug;
  if (!bug)
    TRY(urEventSetCallback(write, UR_EXECUTION_INFO_COMPLETE, signal_done, &done));
  TRY(urQueueFlush(q));
  while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE))
    sched_yield();
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // data-race
  end_queue(q);
  TRY(urEventRelease(write));
  TRY(urUSMFree(ctx, p));
}

CASE(pinned_staging_refilled) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm(), *staging = NULL;
  TRY(urUSMHostAlloc(ctx, NULL, NULL, HALF, (void **)&staging));
  for (int part = 0; part < 2; part++) {
    memset(staging, part, HALF);
    TRY(urEnqueueUSMMemcpy(q, !bug, p + part * HALF, staging, HALF, 0, 0, 0)); // host-memory-changed
  }
  end_queue(q);
  TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, staging));
}

/* The copy has really ended by the unmap, but the program has no way to know that. */
CASE(source_unmapped) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *source = mmap(NULL, N, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *p;
  TRY(urUSMHostAlloc(ctx, NULL, NULL, N, (void **)&p));
  memset(p, 0, N);
  memset(source, 1, N);
  TRY(urEnqueueUSMMemcpy(q, !bug, p, source, N, NO_DEPS, NULL)); // host-memory-changed
  TRY(urQueueFlush(q));
  while (memchr(p, 0, N))
    sched_yield();
  munmap(source, N);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

/* The array lies far below any later stack frame, so its bytes stay as they were. */
static __attribute__((noinline)) void download_to_stack(ur_queue_handle_t q, const char *p) {
  char local[64 * N];
  TRY(urEnqueueUSMMemcpy(q, !bug, local, p, 16, NO_DEPS, NULL)); // host-memory-changed
}

CASE(stack_destination_dies) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  download_to_stack(q, p);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(stack_source_outlives_its_helper) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm(), local[N] = {1};
  TRY(urEventRelease(start_copy(q, p, local)));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(download_refills_the_source_afterwards) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm(), *other = new_usm();
  copy_now(q, other, twos);
  TRY(urEventRelease(start_copy(q, p, out)));
  copy_now(q, out, other);
  expect(out, twos, N);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, other));
}
