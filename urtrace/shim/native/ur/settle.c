/* Settling: under the deep profile a command on Intel's CPU device is let run to its end before its
   call returns. Its memory can then be protected, since the device shares the host's pages. */
#include "deep/deep.h"
#include "ur.h"

#include <sched.h>

enum { MAX_DEVICES = 256, NAME_SIZE = 128, SPIN_NANOSECONDS = 200000 };
enum { MAX_HELPERS = 16, HELP_NANOSECONDS = 2000000 };
/* A kernel may be waiting for the host, and a command behind such a kernel. */
enum { PATIENCE_NANOSECONDS = 1000000000, BEHIND_NANOSECONDS = 20000000, MAX_EXTENSIONS = 30 };

/* A thread that waits is lent to the driver, and so cannot give up. A helper waits in its place. */
static struct helper {
  pthread_t thread;
  void *event;
} helpers[MAX_HELPERS];
static _Atomic size_t helper_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Older adapters refuse room that is larger than the answer. */
static bool ask(const char *name, void *handle, uint32_t query, void *answer, size_t room) {
  size_t size = 0;
  return REAL_CALL(name, handle, query, (size_t)0, NULL, &size) && size && size <= room &&
         REAL_CALL(name, handle, query, size, answer, NULL);
}

/* Another driver may run its kernels as code of the program, which would pass for the host's. */
static bool is_intel_cpu(void *device) {
  static const char intel[] = "Intel(R) OpenCL";
  char name[NAME_SIZE];
  void *platform;
  return device_is_cpu(device) &&
         REAL_CALL("urDeviceGetInfo", device, ur_numbers.device_platform, sizeof platform,
                   &platform, NULL) &&
         ask("urPlatformGetInfo", platform, ur_numbers.platform_name, name, sizeof name) &&
         strncmp(name, intel, strlen(intel)) == 0;
}

bool settle_wants_pages(void *context) {
  void *devices[MAX_DEVICES];
  return protect_is_on() && contexts_count(context, 0) &&
         ask("urContextGetInfo", context, ur_numbers.context_devices, devices, sizeof devices) &&
         is_intel_cpu(devices[0]);
}

static bool is_over(void *event) {
  int status;
  return REAL_CALL("urEventGetInfo", event, ur_numbers.event_status, sizeof status, &status,
                   NULL) &&
         (status == COMPLETE || status > QUEUED || status < 0); /* which have failed */
}

static void *help(void *event) { return (void)REAL_CALL("urEventWait", 1, &event), NULL; }

static void start_helper(void *event) {
  lock_take(&lock);
  struct helper *helper = &helpers[helper_count];
  if (helper_count < MAX_HELPERS && real_call("urEventRetain", event)) {
    if (pthread_create(&helper->thread, NULL, help, helper->event = event) == 0)
      helper_count++;
    else
      real_call("urEventRelease", event);
  }
  lock_leave(&lock);
}

void settle_end_helpers(void) {
  if (!helper_count)
    return;
  lock_take(&lock);
  for (size_t i = helper_count; i--;)
    if (is_over(helpers[i].event)) {
      pthread_join(helpers[i].thread, NULL);
      real_call("urEventRelease", helpers[i].event);
      helpers[i] = helpers[--helper_count];
    }
  lock_leave(&lock);
}

struct settling settle_begin(void *queue, bool is_blocking, size_t wait_count,
                             const void *wait_list) {
  struct settling settling = {.is_begun = protect_is_on(), .is_blocking = is_blocking};
  void *device;
  if (!settling.is_begun)
    return settling;
  protect_refresh();
  if (is_blocking)
    return settling;
  slow_pause(+1);
  if (!readable(wait_list, wait_count * sizeof queue) ||
      !REAL_CALL("urQueueGetInfo", queue, ur_numbers.queue_device, sizeof device, &device, NULL) ||
      !is_intel_cpu(device))
    return settling;
  settling.patience = pending_has_queue(queue) ? BEHIND_NANOSECONDS : PATIENCE_NANOSECONDS;
  return settling;
}

/* This driver starts a command with no flush, which OpenCL's adapter would turn into a finish. */
static bool await(const struct call *call, void *event, uint64_t at_first) {
  uint64_t began = clock_now(), since = began, patience = patience_at(call->stack, at_first);
  bool has_helper = false;
  for (unsigned extensions = 0; !is_over(event);) {
    uint64_t now = clock_now();
    if (!has_helper && now - began > HELP_NANOSECONDS)
      start_helper(event), has_helper = true;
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
  bool is_pending = has_succeeded && !settling->is_blocking;
  bool can_end = is_pending && settling->patience && event;
  for (size_t i = 0; can_end && i < wait_count; i++)
    can_end = is_over(((void *const *)wait_list)[i]); /* a user event may never be set */
  bool is_settled = can_end && await(call, event, settling->patience);
  if (is_settled)
    pending_waited(1, &event);
  else if (is_pending)
    log_skipped("commands_not_protected");
  settle_end_helpers();
  real_call("urEventRelease", settling->own_event);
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
