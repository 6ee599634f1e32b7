#include "harness.h"

CASE(copy_overlap) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMMemcpy(q, true, p + HALF - bug, p, HALF, NO_DEPS, NULL)); // overlapping-copy
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(null_wait_list) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  TRY(urEnqueueEventsWait(q, bug, NULL, NULL)); // invalid-argument
  end_queue(q);
}

CASE(fill_ragged_size) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMFill(q, p, 8, ones, bug ? 100 : 96, NO_DEPS, NULL)); // invalid-argument
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(sampler_repeat) {
  ur_sampler_desc_t desc = sampler_desc(!bug, UR_SAMPLER_ADDRESSING_MODE_REPEAT);
  ur_sampler_handle_t s = NULL;
  if (TRY(urSamplerCreate(ctx, &desc, &s))) // invalid-sampler
    TRY(urSamplerRelease(s));
}

CASE(fill_while_mapped) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  void *view = NULL;
  TRY(urEnqueueMemBufferMap(q, m, true, UR_MAP_FLAG_WRITE, 0, HALF, NO_DEPS, NULL, &view));
  TRY(urEnqueueMemBufferFill(q, m, twos, 1, bug ? 0 : HALF, HALF, 0, 0, 0)); // used-while-mapped
  TRY(urEnqueueMemUnmap(q, m, view, NO_DEPS, NULL));
  end_queue(q);
  TRY(urMemRelease(m));
}

CASE(host_writes_a_read_mapping) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  ur_map_flags_t flags = bug ? UR_MAP_FLAG_READ : UR_MAP_FLAG_WRITE;
  void *view = NULL;
  TRY(urEnqueueMemBufferMap(q, m, true, flags, 0, N, NO_DEPS, NULL, &view)); // write-to-read-only
  memset(view, 2, N);
  TRY(urEnqueueMemUnmap(q, m, view, NO_DEPS, NULL));
  end_queue(q);
  TRY(urMemRelease(m));
}
