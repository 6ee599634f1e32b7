/* The two records of a call. The first is published before the call is forwarded, so that it
   survives a crash. */
#include "record.h"

static uint32_t thread_number(void) {
  static _Atomic uint32_t threads;
  if (!this_thread.number) {
    signals_defer();
    this_thread.number = ++threads;
    exit_watch();
    signals_prepare_thread();
    if (this_thread.number == 1)
      ANNOUNCE(first_call);
    signals_resume();
  }
  return this_thread.number;
}

/* The result with which to refuse the call, or 0. */
static int guard(const struct call *call) {
  struct reply reply = request_if_checked(TOPIC_GUARD, NULL, 0);
  int result = reply.data ? (int)((const struct refusal *)reply.data)->result : 0;
  reply_free(reply);
  if (reply.data && settings.break_on_error)
    raise(SIGTRAP); /* the bad call is a few frames up */
  if (!settings.guard || !result)
    return 0;
  LOG(guarded, .thread = call->thread);
  return result;
}

INLINE void put_inputs(struct record *record, const void *given) {
  const struct call *call = given;
  capture_inputs(record, call->parameters, call->arguments,
                 call->traits & NAMES_MEMORY && !settings.record_only);
}

/* The clock starts once the arguments have been copied. */
INLINE void put_start(struct record *record, const void *given) {
  struct call *call = (struct call *)given;
  call->overhead_before = this_thread.overhead;
  put_unsigned(record, call->started = call_clock());
}

bool call_enter(struct call *call, size_t function, const struct type *parameters,
                const void *arguments, unsigned traits) {
  *call = (struct call){parameters, arguments, traits, .saved_errno = errno, .is_due = true};
  call->was_in_adapter = this_thread.is_in_adapter;
  this_thread.is_in_adapter = traits & HAS_ADAPTER;
  if (!(call->is_recorded = log_is_open() || log_ready()))
    return true;
  this_thread.calls++;
  if (traits & MAY_LEAK) /* too slow for every call, and a new library soon makes a handle */
    modules_log();
  call->thread = thread_number();
  /* Even the trace profile needs two kinds of stack: to tell the program's leaks from the runtime's
     known ones, and, at a thread's first call, to tell whether the runtime started the thread. */
  if (!settings.record_only || traits & MAY_LEAK || this_thread.calls == 1)
    call->stack = stack_current();
  if (traits & CHANGES_PROGRAM)
    COUNT_IN_LOG(PROGRAM_CALLS);
  LOG(enter, .thread = call->thread, .function = function, .stack = call->stack,
      .arguments = {put_inputs, call}, .time = {put_start, call});
  ANNOUNCE(call_entered, call);
  if ((settings.guard || settings.break_on_error) && (call->result = guard(call)))
    return false;
  /* A lost device runs nothing any more, so a wait is made to fail only once it is over. */
  *(traits & WAITS ? &call->forced : &call->result) = forced_error(function_names[function]);
  return !call->result;
}

static void put_outputs(struct record *record, const void *given) {
  const struct call *call = given;
  capture_outputs(record, call->parameters, call->arguments, !call->result);
}

static void log_exit(struct call *call, const int64_t *result) {
  call->is_recorded = false;
  uint64_t overhead = this_thread.overhead - call->overhead_before;
  uint64_t took = call_clock() - call->started;
  LOG(exit, .thread = call->thread, .duration = took > overhead ? took - overhead : 0,
      .result = result, .outputs = {put_outputs, call});
}

void call_exit(struct call *call) {
  call->result = call->forced ?: call->result;
  if (call->is_recorded)
    log_exit(call, &(int64_t){call->result});
}

void call_unwound(struct call *call) {
  if (call->is_recorded) /* an exception is passing through, so the call has failed */
    call->result = -1, log_exit(call, NULL);
  this_thread.is_in_adapter = call->was_in_adapter;
}
