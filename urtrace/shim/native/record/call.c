/* The two records of a call. The first is published before the call is forwarded, so that it
   survives a crash. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

uint64_t clock_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static __thread uint32_t number;
static __thread uint64_t calls;
__thread bool call_is_in_adapter;
__thread unsigned adapter_calls;
__thread uint64_t call_overhead;

uint32_t call_thread_so_far(void) { return number; }

uint64_t call_count(void) { return calls; }

uint32_t call_thread(void) {
  static uint32_t threads;
  if (!number) {
    signals_defer();
    number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
    exit_watch();
    signals_prepare_thread();
    if (number == 1 && log_is_checked())
      owned_watch_python();
    signals_resume();
  }
  return number;
}

static bool refuses, breaks;

static void read_settings(void) {
  refuses = setting("URTRACE_GUARD");
  breaks = setting("URTRACE_BREAK_ON_ERROR");
}

static int guard(const struct call *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_settings);
  if (!refuses && !breaks)
    return 0;
  /* If the call has an error, the reply is a result to refuse it with, or else 0. */
  struct reply reply = checker_ask("ruling", NULL, 0);
  int ruling = reply.data ? *(const int *)reply.data : 0;
  reply_free(reply);
  if (reply.data && breaks)
    raise(SIGTRAP); /* the bad call is a few frames up */
  if (!refuses || ruling == 0)
    return 0;
  log_number(R_GUARDED, call->thread);
  return ruling;
}

int call_enter(struct call *call, size_t function, const struct type *parameters,
               const void *arguments, unsigned traits) {
  *call = (struct call){.parameters = parameters, .arguments = arguments, .saved_errno = errno};
  call->was_in_adapter = call_is_in_adapter;
  call_is_in_adapter = traits & HAS_ADAPTER;
  call->recorded = log_ready();
  if (!call->recorded)
    return 0;
  bool checked = log_is_checked();
  call->commands_before = checked ? pending_commands_so_far() : 0;
  calls++;
  if (traits & MAY_LEAK) /* it is too slow for every call, and a plugin soon makes one of these */
    modules_log();
  struct record record;
  record_begin(&record, R_ENTER, 5);
  put_unsigned(&record, call->thread = call_thread());
  put_unsigned(&record, function);
  /* Only its stack tells the program's leak from one that the runtime is known for, and a
     thread's first tells whether it is the runtime's. */
  bool has_stack = checked || traits & MAY_LEAK || calls == 1;
  put_unsigned(&record, call->stack = has_stack ? stack_current() : 0);
  stack_note_call(call->stack);
  capture_inputs(&record, parameters, arguments, checked && traits & NAMES_MEMORY);
  call->started = clock_now(), call->overhead_before = call_overhead;
  put_unsigned(&record, call->started);
  log_publish(&record);
  int refusal = checked ? guard(call) : 0;
  if (refusal)
    return refusal;
  /* A lost device runs nothing any more, so a wait fails only once it is over. */
  int forced = forced_error(function_names[function]);
  call->forced = traits & WAITS ? forced : 0;
  return traits & WAITS ? 0 : forced;
}

static void publish_exit(struct call *call, const int *result) {
  if (!call->recorded)
    return;
  call->recorded = false;
  struct record record;
  record_begin(&record, R_EXIT, 4);
  put_unsigned(&record, call->thread);
  uint64_t overhead = call_overhead - call->overhead_before, took = clock_now() - call->started;
  put_unsigned(&record, took > overhead ? took - overhead : 0);
  if (result)
    put_signed(&record, *result);
  else
    put_nil(&record);
  capture_outputs(&record, call->parameters, call->arguments, result && *result == 0);
  log_publish(&record);
}

int call_exit(struct call *call, int result) {
  publish_exit(call, &result);
  errno = call->saved_errno;
  return result;
}

void call_unwound(struct call *call) {
  publish_exit(call, NULL);
  call_is_in_adapter = call->was_in_adapter;
}
