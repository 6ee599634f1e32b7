/* Programs for the device of adapter.c. */
#include "../ur/harness.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>

static void use_and_free_everything(void) {
  for (int i = 0; i < 4; i++)
    TRY(urUSMFree(ctx, new_usm()));
}

CASE(allocation_in_order) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  void *p = NULL;
  use_and_free_everything();
  TRY(urEnqueueUSMDeviceAllocExp(q, NULL, N, NULL, NO_DEPS, &p, NULL));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(first_use_of_a_buffer) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  use_and_free_everything();
  TRY(urEnqueueMemBufferFill(q, m, ones, 1, 0, N, NO_DEPS, NULL));
  end_queue(q);
  TRY(urMemRelease(m));
}

CASE(default_streams) {
  end_queue(new_queue(ctx, UR_QUEUE_FLAG_USE_DEFAULT_STREAM));
  end_queue(new_queue(ctx, UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM));
  end_queue(new_queue(ctx, IN_ORDER));
}

CASE(ignored_hint) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  ur_event_handle_t hint = NULL;
  failed |= urEnqueueUSMPrefetch(q, p, N, 0, NO_DEPS, &hint) != UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  TRY(urEventWait(1, &hint));
  TRY(urEventRelease(hint));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(careless_library) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  void (*miscount)(ur_queue_handle_t) = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "miscount");
  miscount(q);
  end_queue(q);
}

static ur_queue_handle_t queue;
static volatile sig_atomic_t interruptions;
static unsigned long rounds;

/* These pass through each of the shim's locks. */
static void make_calls(void) {
  void *p = NULL;
  TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, N, &p));
  TRY(urEnqueueUSMMemcpy(queue, false, p, ones, N, NO_DEPS, NULL));
  TRY(urQueueFinish(queue));
  TRY(urUSMFree(ctx, p));
}

static void count_a_call(void) {
  urPlatformGet(adapters[0], 0, NULL, &(uint32_t){0});
  __atomic_add_fetch(&rounds, 1, __ATOMIC_RELAXED);
}

static void interrupt_with(void (*handler)(int), long first, long interval) {
  signal(SIGALRM, handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, interval}, {0, first}}, NULL);
}

static void call_and_return(int number) { count_a_call(), interruptions++; }

CASE(handler_calls_and_returns) {
  interrupt_with(call_and_return, 200, 200);
  while (interruptions < 3000)
    count_a_call();
  signal(SIGALRM, SIG_IGN);
  printf("%lu\n", rounds);
}

static void *make_last_calls(void *unused) { return make_calls(), unused; }

static void clean_up(void) {
  pthread_t other;
  make_calls();
  pthread_create(&other, NULL, make_last_calls, NULL);
  pthread_join(other, NULL);
}

static void leave(int number) { exit(failed); }

CASE(handler_exits) {
  queue = new_queue(ctx, IN_ORDER);
  atexit(clean_up);
  interrupt_with(leave, 5000, 0);
  for (;;)
    make_calls();
}
