/* The shim waits for each sampled command on a CPU device before its call returns. Only then can
   the command's memory be protected, since a CPU device uses the same pages as the host. */
#include "protection.h"

/* How long to wait, since a kernel may be waiting for the host; and behind such a kernel. */
enum { PATIENCE_NANOSECONDS = 1000000000, BEHIND_NANOSECONDS = 20000000 };
enum { COSTLY_BYTES = 512 << 10 };

/* Another driver may run its kernels as code of the program, which would pass for the host's. */
static bool is_known_cpu(const struct api *api, void *device) {
  char name[PLATFORM_NAME_SIZE];
  return api_is_cpu(api, device) && api_platform_name(api, device, name) &&
         starts_with_any(name, api->known_platforms, COUNT(api->known_platforms));
}

static bool wants_pages(const struct api *api, void *context) {
  return protection_is_on() && contexts_find(context).references &&
         is_known_cpu(api, api_first_device(api, context));
}
ON(context_wants_pages, wants_pages);

static bool runs_on_known_cpu(const struct submission *given) {
  return is_known_cpu(given->api, api_ask_handle(given->api, QUEUE_DEVICE, given->queue));
}

void *synchronize_begin(const struct call *call, struct synchronization *begun,
                        const struct submission *given, void *event) {
  if (!(begun->is_begun = protection_is_on()))
    return event;
  /* On any other device the default profile checks only calls, and so skips nothing. */
  begun->is_sampled = !settings.sample || (budget_allows(call) && runs_on_known_cpu(given));
  if (!begun->is_sampled)
    return event;
  protection_refresh();
  if (given->is_blocking)
    return event;
  slow_device_pause(+1);
  if (!readable(given->wait_list, given->wait_count * sizeof event) || !runs_on_known_cpu(given))
    return event;
  bool is_behind = commands_may_be_blocked() && commands_run_on(given->queue);
  begun->patience = is_behind ? BEHIND_NANOSECONDS : PATIENCE_NANOSECONDS;
  return event ?: &begun->own_event;
}

/* A command that waits for a user event may never run, so its wait list must be complete. */
static bool run_to_end(const struct call *call, const struct submission *given, void *event,
                       uint64_t patience) {
  for (size_t i = 0; i < given->wait_count && commands_may_be_blocked(); i++)
    if (!event_is_over(given->api, ((void *const *)given->wait_list)[i]))
      return false;
  if (given->api->flush)
    given->api->flush(given->queue);
  return await_event(given->api, call, event, patience);
}

void synchronize_end(const struct call *call, const struct synchronization *begun,
                     const struct submission *given, void *output) {
  if (!begun->is_begun)
    return;
  void *event = call->result || !output ? NULL : HANDLE_AT((void **)output);
  if (!begun->is_sampled)
    return commands_confirm(event), ranges_pass();
  bool is_pending = !call->result && !given->is_blocking;
  bool is_synchronized =
      is_pending && begun->patience && event && run_to_end(call, given, event, begun->patience);
  if (is_synchronized)
    commands_waited(1, &event);
  else if (is_pending)
    log_skipped(UNCHECKED_COMMANDS_NOT_PROTECTED);
  await_join_waiters(false);
  api_release(given->api, EVENT, begun->own_event);
  commands_confirm(event); /* an earlier event may have had its address */
  if (is_pending)
    slow_device_add(given->queue, begun->own_event ? NULL : event, is_synchronized);
  pages_reprotect();
  watchpoints_enable();
  size_t size = is_synchronized ? ranges_begin() : (ranges_update(), 1);
  if (!size || size > COSTLY_BYTES) /* the wait has been in vain, or a long one */
    budget_note_costly(call);
  if (!given->is_blocking)
    slow_device_pause(-1);
}
