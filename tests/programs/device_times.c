/* Prints everything by which a program could notice that urtrace has turned profiling on. */
#include "ur/harness.h"

enum { COPIES = 100 };

CASE(observe) {
  for (uint32_t flags = 0; flags < 4; flags++) { /* out of order, profiling, both and neither */
    ur_queue_handle_t q = new_queue(ctx, flags);
    char *data = new_usm();
    ur_event_handle_t e = start_copy(q, data, ones);
    TRY(urEventWait(1, &e));

    ur_queue_flags_t reported = 0;
    uint32_t references = 0;
    uint64_t start = 0;
    TRY(urQueueGetInfo(q, UR_QUEUE_INFO_FLAGS, sizeof reported, &reported, NULL));
    TRY(urEventGetInfo(e, UR_EVENT_INFO_REFERENCE_COUNT, sizeof references, &references, NULL));
    ur_result_t profiled =
        urEventGetProfilingInfo(e, UR_PROFILING_INFO_COMMAND_START, sizeof start, &start, NULL);
    printf("flags %u, references %u, profiling %d\n", reported, references, (int)profiled);
    TRY(urEventRelease(e));

    TRY(urQueueRetain(q));
    TRY(urQueueRelease(q));
    for (int n = 1; n < COPIES; n++) /* with no event of its own */
      copy_now(q, out, data);
    expect(out, ones, N);
    TRY(urUSMFree(ctx, data));
    if (flags) /* the first queue outlives its context */
      TRY(urQueueRelease(q));
  }
}
