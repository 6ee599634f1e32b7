#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

CASE(disjoint_halves) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMMemcpy(q, false, p, ones, HALF, NO_DEPS, NULL));
  TRY(urEnqueueUSMMemcpy(q, false, p + HALF, ones, HALF, NO_DEPS, NULL));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(barrier) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL));
  TRY(urEnqueueEventsWaitWithBarrier(q, NO_DEPS, NULL));
  copy_now(q, out, p);
  expect(out, ones, N);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

// Reads ones from `usm` through a queue of its own.
static void *read_elsewhere(void *usm) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  copy_now(q, out, usm);
  expect(out, ones, N);
  end_queue(q);
  return NULL;
}

CASE(queue_finish) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL));
  TRY(urQueueFinish(q));
  read_elsewhere(p);
  TRY(urUSMFree(ctx, p));
  TRY(urQueueRelease(q));
}

CASE(status_polling) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  ur_event_handle_t e = start_copy(q, p, ones);
  ur_event_status_t status;
  TRY(urQueueFlush(q));
  while (TRY(urEventGetInfo(e, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS,
                            sizeof status, &status, NULL)) &&
         status != UR_EVENT_STATUS_COMPLETE)
    sched_yield();
  read_elsewhere(p);
  TRY(urEventRelease(e));
  TRY(urUSMFree(ctx, p));
  TRY(urQueueRelease(q));
}

// A blocking call on an in-order queue also completes what came before it.
CASE(blocking_call) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm(), *unrelated = new_usm();
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL));
  copy_now(q, unrelated, twos);
  read_elsewhere(p);
  TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, unrelated));
  TRY(urQueueRelease(q));
}

// The edges must outlive the events, which are released early.
CASE(three_queues) {
  ur_queue_handle_t a = new_queue(ctx, IN_ORDER), b = new_queue(ctx, IN_ORDER);
  ur_queue_handle_t c = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm(), *unrelated = new_usm();
  ur_event_handle_t write = start_copy(a, p, ones);
  TRY(urQueueFlush(a));
  TRY(urEnqueueEventsWait(b, AFTER(write), NULL));
  TRY(urEventRelease(write));
  ur_event_handle_t link = start_copy(b, unrelated, twos);
  TRY(urQueueFlush(b));
  TRY(urEnqueueUSMMemcpy(c, false, out, p, N, AFTER(link), NULL));
  TRY(urEventRelease(link));
  end_queue(c);
  expect(out, ones, N);
  TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, unrelated));
  end_queue(b);
  end_queue(a);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *read_in_turn(void *usm) {
  pthread_mutex_lock(&turn);
  read_elsewhere(usm);
  pthread_mutex_unlock(&turn);
  return NULL;
}

// One thread waits for the write, then lets another read by way of a mutex.
CASE(host_threads) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  pthread_t reader;
  pthread_mutex_lock(&turn);
  if (pthread_create(&reader, NULL, read_in_turn, p) != 0)
    abort();
  ur_event_handle_t e = start_copy(q, p, ones);
  TRY(urEventWait(1, &e));
  pthread_mutex_unlock(&turn);
  pthread_join(reader, NULL);
  TRY(urEventRelease(e));
  TRY(urUSMFree(ctx, p));
  end_queue(q);
}

// Addresses come back as other objects, with other sizes.
CASE(address_reuse) {
  for (size_t i = 0; i < 64; i++) {
    size_t size = N - 64 * (i % 3);
    ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
    ur_event_handle_t e = NULL;
    void *p = NULL;
    TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, size, &p));
    TRY(urEnqueueUSMFill(q, p, 1, ones, size, NO_DEPS, &e));
    TRY(urEventWait(1, &e));
    TRY(urEventRelease(e));
    TRY(urMemRelease(new_buffer()));
    TRY(urUSMFree(ctx, p));
    TRY(urQueueRelease(q));
  }
}

// On a CPU device, malloc may hand out an address that used to be USM.
CASE(heap_reuse) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm(), *heap[16];
  for (int i = 0; i < 16; i++) {
    TRY(urUSMFree(ctx, new_usm()));
    heap[i] = memset(malloc(N), 1, N);
    copy_now(q, p, heap[i]);
  }
  for (int i = 0; i < 16; i++)
    free(heap[i]);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

// The queue keeps its context alive.
CASE(context_first) {
  ur_context_handle_t c = new_context();
  ur_queue_handle_t q = new_queue(c, OUT_OF_ORDER);
  ur_event_handle_t e = NULL;
  TRY(urContextRelease(c));
  TRY(urEnqueueEventsWait(q, NO_DEPS, &e));
  TRY(urEventWait(1, &e));
  TRY(urEventRelease(e));
  end_queue(q);
}

// A queue keeps its context alive, and lends it back.
CASE(borrowed_context) {
  ur_context_handle_t c = new_context();
  ur_queue_handle_t q = new_queue(c, IN_ORDER);
  TRY(urContextRelease(c));
  TRY(urQueueGetInfo(q, UR_QUEUE_INFO_CONTEXT, sizeof c, &c, NULL));
  end_queue(new_queue(c, IN_ORDER));
  end_queue(q);
}

static void look_at_event(ur_event_handle_t e, ur_execution_info_t status, void *done) {
  TRY(urEventGetInfo(e, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  __atomic_store_n((bool *)done, true, __ATOMIC_RELEASE);
}

static void copy_until_told(ur_queue_handle_t q, char *p, ur_event_callback_t callback) {
  bool done = false;
  ur_event_handle_t e = start_copy(q, p, ones);
  TRY(urEventSetCallback(e, UR_EXECUTION_INFO_COMPLETE, callback, &done));
  TRY(urQueueFlush(q));
  while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE))
    sched_yield();
  TRY(urEventRelease(e));
}

CASE(callback_calls_back) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  copy_until_told(q, p, look_at_event);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

static void *churn(void *unused) {
  char back[N];
  for (int i = 0; i < 200; i++) {
    ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
    char *p = new_usm();
    TRY(urEventRelease(start_copy(q, p, ones)));
    copy_now(q, back, p);
    expect(back, ones, N);
    TRY(urUSMFree(ctx, p));
    end_queue(q);
  }
  return unused;
}

static void in_sixteen_threads(void *(*work)(void *)) {
  pthread_t threads[16];
  for (int i = 0; i < 16; i++)
    pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 16; i++)
    pthread_join(threads[i], NULL);
}

CASE(sixteen_threads) {
  in_sixteen_threads(churn);
}

static void reenter(ur_event_handle_t e, ur_execution_info_t status, void *done) {
  TRY(urContextRetain(ctx));
  TRY(urContextRelease(ctx));
  look_at_event(e, status, done);
}

static void *churn_with_callbacks(void *unused) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  for (int i = 0; i < 50; i++) {
    char *p = new_usm();
    copy_until_told(q, p, reenter);
    TRY(urUSMFree(ctx, p));
  }
  end_queue(q);
  return unused;
}

CASE(sixteen_threads_with_callbacks) {
  in_sixteen_threads(churn_with_callbacks);
}

CASE(loader_again) {
  for (int i = 0; i < 3; i++) {
    tear_down();
    failed |= !set_up();
    end_queue(new_queue(ctx, IN_ORDER));
  }
}

// The child uses what it inherited, and owes no release.
CASE(forked_child) {
  int status = 1;
  if (fork() == 0) {
    TRY(urContextRetain(ctx));
    TRY(urContextRelease(ctx));
    _exit(failed);
  }
  failed |= wait(&status) < 0 || status != 0;
}

CASE(every_adapter) {
  printf("%u\n", adapter_count);
  ur_device_handle_t first = dev;
  for (uint32_t i = 0; i < adapter_count; i++)
    if ((dev = first_device(adapters[i]))) {
      ur_context_handle_t c = new_context();
      end_queue(new_queue(c, IN_ORDER));
      TRY(urContextRelease(c));
    }
  dev = first;
}
