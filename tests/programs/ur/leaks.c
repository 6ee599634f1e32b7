#include "harness.h"

CASE(leak_event) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  ur_event_handle_t e = NULL;
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, &e)); // handle-leak
  TRY(urEventWait(1, &e));
  if (!bug)
    TRY(urEventRelease(e));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(leak_queue) {
  ur_queue_handle_t q = NULL;
  TRY(urQueueCreate(ctx, dev, NULL, &q)); // handle-leak
  TRY(urQueueFinish(q));
  if (!bug)
    TRY(urQueueRelease(q));
}

CASE(leak_context) {
  ur_context_handle_t c = NULL;
  TRY(urContextCreate(1, &dev, NULL, &c)); // handle-leak
  if (!bug)
    TRY(urContextRelease(c));
}

CASE(leak_mem) {
  ur_mem_handle_t m = NULL;
  TRY(urMemBufferCreate(ctx, UR_MEM_FLAG_READ_WRITE, N, NULL, &m)); // handle-leak
  if (!bug)
    TRY(urMemRelease(m));
}

CASE(leak_sampler) {
  ur_sampler_desc_t desc = sampler_desc(false, UR_SAMPLER_ADDRESSING_MODE_CLAMP);
  ur_sampler_handle_t s = NULL;
  TRY(urSamplerCreate(ctx, &desc, &s)); // handle-leak
  if (!bug)
    TRY(urSamplerRelease(s));
}

// A useful report shows the retain, not just the creation.
CASE(leak_extra_retain) {
  ur_mem_handle_t m = new_buffer();
  if (bug)
    TRY(urMemRetain(m)); // handle-leak
  TRY(urMemRelease(m));
}

CASE(leak_mapping) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  void *map = NULL;
  TRY(urEnqueueMemBufferMap(q, m, true, UR_MAP_FLAG_WRITE, 0, N, NO_DEPS, NULL, &map)); // mapping-leak
  if (!bug)
    TRY(urEnqueueMemUnmap(q, m, map, NO_DEPS, NULL));
  end_queue(q);
  TRY(urMemRelease(m));
}

struct block {
  struct block *next;
  char *memory;
};
static struct block *pool;
static ur_queue_handle_t pools_queue;

CASE(pool_kept_until_exit) {
  pools_queue = new_queue(ctx, IN_ORDER);
  for (int i = 0; i < 100; i++) {
    struct block *block = malloc(sizeof *block);
    *block = (struct block){pool, new_usm() + 8 * i};
    pool = block;
  }
  void *lost = NULL;
  if (bug)
    TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, 1, &lost)); // usm-leak
}

CASE(extra_retain_of_a_global) {
  if (bug)
    TRY(urContextRetain(ctx)); // handle-leak
}
