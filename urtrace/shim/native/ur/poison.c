/* Poison for new memory, by which deep/unwritten.c knows it. Only the CPU device's gets any. */
#include "deep/deep.h"
#include "ur.h"

bool device_is_cpu(void *device) {
  uint32_t type = 0;
  return ur_numbers.cpu &&
         REAL_CALL("urDeviceGetInfo", device, ur_numbers.device_type, sizeof type, &type, NULL) &&
         type == ur_numbers.cpu;
}

void poison_usm(void *device, void *start, size_t size) {
  if (!(deep_checks() & UNWRITTEN) || !start)
    return;
  if (size <= deep_limit() && device_is_cpu(device) && readable(start, 1))
    unwritten_allocated(start, size);
  else
    log_skipped("allocations_not_poisoned");
}

void poison_buffer(void *context, void *buffer, size_t size) {
  void *device, *queue = NULL;
  if (!(deep_checks() & UNWRITTEN) || size < WORD)
    return;
  bool is_filled = size <= deep_limit() && ur_numbers.cpu &&
                   REAL_CALL("urContextGetInfo", context, ur_numbers.context_devices, sizeof device,
                             &device, NULL) &&
                   device_is_cpu(device) &&
                   REAL_CALL("urQueueCreate", context, device, NULL, &queue) &&
                   REAL_CALL("urEnqueueMemBufferFill", queue, buffer, &POISON, sizeof POISON,
                             (size_t)0, size - size % WORD, NULL, NULL, NULL) &&
                   real_call("urQueueFinish", queue);
  real_call("urQueueRelease", queue);
  if (!is_filled)
    log_skipped("allocations_not_poisoned");
}
