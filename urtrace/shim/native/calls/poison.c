/* Poison for new memory, by which deep/unwritten.c knows it. Only the CPU device's gets any. */
#include "calls.h"
#include "deep/deep.h"

void poison_usm(const struct api *api, void *context, void *device, void *start, size_t size) {
  if (!(deep_checks() & UNWRITTEN) || !start)
    return;
  if (size <= deep_limit() && api_is_cpu(api, device ?: api_first_device(api, context)) &&
      readable(start, 1))
    unwritten_allocated(start, size);
  else
    log_skipped("allocations_not_poisoned");
}

void poison_buffer(const struct api *api, void *context, void *buffer, size_t size) {
  void *device, *queue = NULL;
  if (!(deep_checks() & UNWRITTEN) || size < WORD)
    return;
  bool is_filled = size <= deep_limit() && api->numbers->cpu &&
                   api_ask(api, CONTEXT_DEVICES, context, &device, sizeof device) &&
                   api_is_cpu(api, device) && (queue = api->new_queue(context, device)) &&
                   api->fill(queue, buffer, &POISON, sizeof POISON, size - size % WORD) &&
                   real_call(api->finish, queue);
  real_call(api->release[QUEUE], queue);
  if (!is_filled)
    log_skipped("allocations_not_poisoned");
}
