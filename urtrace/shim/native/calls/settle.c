/* Settling: under the deep profile a command on a CPU device is let run to its end before its
   call returns. Its memory can then be protected, since the device shares the host's pages. */
#include "calls.h"
#include "deep/deep.h"

#include <sched.h>
#include <stdlib.h>

enum { NAME_SIZE = 128, SPIN_NANOSECONDS = 200000 };
enum { MAX_HELPERS = 16, HELP_NANOSECONDS = 2000000 };
/* A kernel may be waiting for the host, and a command behind such a kernel. */
enum { PATIENCE_NANOSECONDS = 1000000000, BEHIND_NANOSECONDS = 20000000, MAX_EXTENSIONS = 30 };

/* A thread that waits is lent to the driver, and so cannot give up. A helper waits in its place. */
static struct helper {
  pthread_t thread;
  struct awaited {
    const struct api *api;
    void *event;
  } *awaited;
} helpers[MAX_HELPERS];
static _Atomic size_t helper_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Another driver may run its kernels as code of the program, which would pass for the host's. */
static bool is_known_cpu(const struct api *api, void *device) {
  static const char intel[] = "Intel(R) OpenCL", pocl[] = "Portable Computing Language";
  char name[NAME_SIZE];
  void *platform;
  return api_is_cpu(api, device) &&
         api_ask(api, DEVICE_PLATFORM, device, &platform, sizeof platform) &&
         api_ask_list(api, PLATFORM_NAME, platform, name, sizeof name) &&
         (strncmp(name, intel, strlen(intel)) == 0 || (api->flush && strcmp(name, pocl) == 0));
}

bool settle_wants_pages(const struct api *api, void *context) {
  return protect_is_on() && contexts_count(context, 0) && api->numbers->cpu &&
         is_known_cpu(api, api_first_device(api, context));
}

static bool is_over(const struct api *api, void *event) {
  int status;
  return api_ask(api, EVENT_STATUS, event, &status, sizeof status) &&
         (status == COMPLETE || status > QUEUED || status < 0); /* which have failed */
}

static void *help(void *given) {
  struct awaited *awaited = given;
  (void)REAL_CALL(awaited->api->wait, 1, &awaited->event);
  return NULL;
}

static void start_helper(const struct api *api, void *event) {
  lock_take(&lock);
  struct awaited *awaited = helper_count < MAX_HELPERS ? malloc(sizeof *awaited) : NULL;
  if (awaited && real_call(api->retain[EVENT], event)) {
    *awaited = (struct awaited){api, event};
    struct helper *helper = &helpers[helper_count];
    if (pthread_create(&helper->thread, NULL, help, helper->awaited = awaited) == 0)
      awaited = NULL, helper_count += 1;
    else
      real_call(api->release[EVENT], event);
  }
  lock_leave(&lock);
  free(awaited);
}

void settle_end_helpers(void) {
  if (!helper_count)
    return;
  lock_take(&lock);
  for (size_t i = helper_count; i--;) {
    struct awaited *awaited = helpers[i].awaited;
    if (is_over(awaited->api, awaited->event)) {
      pthread_join(helpers[i].thread, NULL);
      real_call(awaited->api->release[EVENT], awaited->event);
      free(awaited);
      helpers[i] = helpers[--helper_count];
    }
  }
  lock_leave(&lock);
}

struct settling settle_begin(const struct api *api, void *queue, bool is_blocking,
                             size_t wait_count, const void *wait_list) {
  struct settling settling = {api, .is_begun = protect_is_on(), .is_blocking = is_blocking};
  void *device;
  if (!settling.is_begun)
    return settling;
  protect_refresh();
  if (is_blocking)
    return settling;
  slow_pause(+1);
  if (!readable(wait_list, wait_count * sizeof queue) || !api->numbers->cpu ||
      !api_ask(api, QUEUE_DEVICE, queue, &device, sizeof device) || !is_known_cpu(api, device))
    return settling;
  settling.patience = pending_has_queue(queue) ? BEHIND_NANOSECONDS : PATIENCE_NANOSECONDS;
  return settling;
}

bool settle_await(const struct api *api, const struct call *call, void *event, uint64_t at_first) {
  uint64_t began = clock_now(), since = began, patience = patience_at(call->stack, at_first);
  bool has_helper = false;
  for (unsigned extensions = 0; !is_over(api, event);) {
    uint64_t now = clock_now();
    if (!has_helper && now - began > HELP_NANOSECONDS)
      start_helper(api, event), has_helper = true;
    if (now - since > patience) {
      if (!deep_has_advanced() || ++extensions > MAX_EXTENSIONS)
        return patience_ran_out(call->stack), false;
      since = now;
    }
    now - began < SPIN_NANOSECONDS ? (void)sched_yield() : nap_after(now - began);
  }
  return true;
}

void settle_end(const struct call *call, struct settling *settling, bool has_succeeded, void *queue,
                size_t wait_count, const void *wait_list, void *event) {
  if (!settling->is_begun)
    return;
  const struct api *api = settling->api;
  bool is_pending = has_succeeded && !settling->is_blocking;
  bool can_end = is_pending && settling->patience && event;
  for (size_t i = 0; can_end && i < wait_count; i++)
    can_end = is_over(api, ((void *const *)wait_list)[i]); /* a user event may never be set */
  if (can_end)
    real_call(api->flush, queue);
  bool is_settled = can_end && settle_await(api, call, event, settling->patience);
  if (is_settled)
    pending_waited(1, &event);
  else if (is_pending)
    log_skipped("commands_not_protected");
  settle_end_helpers();
  real_call(api->release[EVENT], settling->own_event);
  slow_forget(event);
  if (is_pending)
    slow_add(queue, settling->own_event ? NULL : event, is_settled);
  pages_restore();
  watchpoints_restore();
  is_settled ? leases_begin() : leases_update();
  if (!settling->is_blocking)
    slow_pause(-1);
}

static void forget_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  helper_count = 0;
}
IN_CHILD(forget_in_child)
