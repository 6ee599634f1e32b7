/* The recorder: writes each call of any API to the process's log. It uses nothing but base/. */
#pragma once

#include "protocol.h"

/* ---- What is generated: the API as data, as in urtrace/api/model.py ---- */

struct type {
  enum model_kind kind;
  size_t size;
  const struct field *fields;
  size_t field_count;
};

/* `length`, `written` and `tag` point at other fields of the same struct, or are null. */
struct field {
  const struct type *type;
  enum model_shape shape;
  size_t offset;
  bool output;
  bool output_on_failure;
  size_t count;
  const struct field *length, *written, *tag;
  uint64_t tag_value;
};

struct chained_type {
  uint32_t stype;
  const struct type *type;
};

/* The runtime that this shim was built for, and the Python that built it. */
struct build {
  uint32_t api_version;
  const char *loader, *library_folder, *private_loader, *model, *python;
  int64_t loader_size, loader_mtime;
};

extern const struct build build;
extern const struct chained_type chained_types[]; /* ends with a null type */
extern const char *const function_names[];

/* ---- checker.c ---- */

/* Whether this process has started the checker itself, as it does without `urtrace run`. */
extern bool checker_is_own;

/* The folder that a checker watches, starting one if there is none. Null on failure. */
const char *checker_folder(void);
/* Sleeps a little. False once the checker is dead, or has been silent for too long. */
bool checker_await(unsigned *naps);
void checker_wake(void);
/* Tells a checker that this process has started that no log will come. */
void checker_dismiss(void);
/* True if the checker was killed. This then removes the folder that it has left. */
bool checker_clean_up_if_dead(const char *log);
/* Says why the program cannot be traced, and ends it. */
_Noreturn __attribute__((format(printf, 1, 2))) void refuse(const char *format, ...);

/* ---- settings.c ---- */

/* All are off until the log has been opened. */
extern struct settings settings;

void settings_load(const char *folder);

/* ---- log.c ---- */

extern __thread struct thread {
  uint32_t number; /* 0 until its first call */
  uint64_t calls;
  uint64_t overhead;      /* nanoseconds of the shim's own work, left out of calls' durations */
  bool is_in_adapter;     /* it runs an adapter's code, for a call that is recorded already */
  unsigned adapter_calls; /* how many calls of a lower API adapters have made on it */
} this_thread;

extern _Atomic enum log_status { LOG_UNOPENED, LOG_OPEN, LOG_BROKEN } log_status;
extern uint64_t *log_header; /* its words are named by `enum log_header` */
#define LOG_WORD(name) log_header[LOG_HEADER_##name]
#define COUNT_IN_LOG(name) __atomic_add_fetch(&LOG_WORD(name), 1, __ATOMIC_SEQ_CST)
extern char log_path[];

static inline bool log_is_open(void) { return log_status == LOG_OPEN; }
/* False under the `trace` profile, which takes few stacks and quarantines nothing. */
static inline bool log_is_checked(void) { return log_is_open() && !settings.record_only; }

/* Makes the log's file, with the two records that every log begins with. */
bool log_create(const char *folder, struct record *process, struct record *test);
/* Appends the record and frees it. */
void log_publish(struct record *);
/* As in LOG(evicted, .address = 16), with the fields of urtrace/trace/records.py. */
#define LOG(kind, ...)                                                                             \
  ({                                                                                               \
    struct record logged;                                                                          \
    ENCODE(&logged, kind, __VA_ARGS__);                                                            \
    log_publish(&logged);                                                                          \
  })
/* Counts a check that was skipped. `kind` is one of the UNCHECKED_ macros. */
void log_skipped(const char *kind);
/* Waits until the checker has answered all the records so far. False if it is gone. */
bool log_await_checker(void);
/* The process is part of a CTest test, which a finding is to fail. */
extern bool log_is_of_ctest;
/* Tells the checker of the end. Returns its verdict there and under bare injection, or else 0. */
int log_close(enum ended_by);

/* ---- request.c ---- */

struct reply {
  void *data; /* null if the checker has nothing to say, or is gone */
  size_t size;
  bool is_in_mailbox;
};
/* Asks the checker, and waits. `topic` is one of the TOPIC_ macros. The data must fit a record. */
struct reply request(const char *topic, const void *data, size_t size);
/* The same, but there is no reply where calls are only recorded. */
struct reply request_if_checked(const char *topic, const void *data, size_t size);
void reply_free(struct reply);
static inline const char *reply_at(struct reply reply, struct reply_part part) {
  return (const char *)reply.data + part.offset;
}
static inline bool reply_was_lost(void) { return LOAD(LOG_WORD(REPLY_LOST)); }

/* ---- forced.c ---- */

/* Reads which failures the current test asks for. */
void forced_read_test(void);
/* The error that the thread's call is to fail with, or 0. */
int forced_error(const char *function);

/* ---- process.c ---- */

EVENT(void, test_changed, (void));
/* Opens this process's log if need be. False when nothing can be recorded. */
bool log_ready(void);

/* ---- modules.c ---- */

/* Loaders and the shim only forward a call. An adapter implements its API with a lower one. */
enum caller_kind { CALLER_OTHER, CALLER_FORWARDS, CALLER_ADAPTER };

EVENT(void, library_unloaded, (void));
/* Logs the libraries that were loaded since the last time, and forgets those that were unloaded. */
void modules_log(void);
/* The rest know only the libraries that have been logged, and take no lock. */
enum actor modules_actor_at(uintptr_t code);
enum caller_kind modules_caller_at(uintptr_t code);
struct span modules_span_at(uintptr_t address);
/* Whether the module of this code has oneMKL linked into it. */
bool modules_has_onemkl_at(uintptr_t code);
bool modules_have_mpi(void);
bool modules_have_adapter(void);
bool modules_have_sycl(void);

/* ---- python.c ---- */

enum { MAX_STACK_DEPTH = 128, LIBRARY_PYTHON_FRAMES = 8 };
struct python_stack {
  size_t count;
  struct python_frame {
    void *code;
    int instruction;
    uint64_t identity;
  } frames[MAX_STACK_DEPTH + LIBRARY_PYTHON_FRAMES];
};
void python_find(void);
/* Whether the host is a CPython whose structs the shim knows. The next two hold for any CPython. */
bool python_is_known(void);
bool python_is_running(void);
bool python_is_loaded(void);
void python_read(struct python_stack *, size_t depth);
void python_put(struct record *, const void *stack);

/* ---- stack.c ---- */

EVENT(void, stack_logged, (uint32_t number, const uintptr_t *addresses, size_t count));
/* The number of the calling stack, which is logged the first time that it is seen. */
uint32_t stack_current(void);
/* Likewise for an interrupted stack. A watchpoint's signal comes after its instruction. */
uint32_t stack_of(ucontext_t *, bool is_after_instruction);
/* Where the function that owns this part of the stack keeps its return address, or null. */
const void *stack_return_slot(const void *address);

/* ---- actor.c ---- */

/* Whether this code is the shim's replacement for a function of the C library. */
EVENT(bool, code_is_interceptor, (uintptr_t code));
/* Whose work the interrupted code does. With no context, it looks at an interceptor's caller. */
enum actor stack_actor(ucontext_t *);
/* Whether code that seems to be the program's may be oneMKL, linked statically. */
bool stack_may_be_library(ucontext_t *);
/* Whether the SYCL runtime has made the current call. */
bool stack_caller_is_sycl(void);

/* ---- crash.c, sampling.c, signals.c ---- */

/* `is_handled`: the program has a handler. `is_in_front`: Linux calls the shim's handler first. */
void crash_log(const siginfo_t *, ucontext_t *, bool is_handled, bool is_in_front);
/* Whether this signal says that `crash_log` is stuck. */
bool crash_is_timeout(const siginfo_t *);
void sampling_start(void);

/* A subscriber returns true if the signal was its own. The program then never sees it. */
EVENT(bool, signal_is_own, (const siginfo_t *, ucontext_t *));
/* Each thread calls this once. */
void signals_prepare_thread(void);
/* Puts the shim's handler in front of whichever is there now. */
void signals_take(int number);
/* Emulates sigaction, and keeps the shim's handler in front. False if the real one will do. */
bool signals_exchange(int number, const struct sigaction *new, struct sigaction *old);

/* ---- exit.c ---- */

/* The first may be announced twice. The second follows it once, before any static destructor. */
EVENT(void, exit_begins, (void));
EVENT(void, before_destructors, (void));
/* Each thread calls this once. */
void exit_watch(void);

/* ---- capture.c ---- */

/* Whether the address is in the host's memory, or in USM or SVM that is live or quarantined. */
EVENT(bool, address_has_memory, (const void *address));
void capture_inputs(struct record *, const struct type *, const void *arguments, bool names_memory);
void capture_outputs(struct record *, const struct type *, const void *arguments, bool succeeded);

/* ---- clock.c ---- */

/* As `clock_now`, to within some microseconds, but quicker. */
uint64_t call_clock(void);

/* ---- call.c ---- */

/* What a function does, as far as that decides what is recorded. */
enum trait { NAMES_MEMORY = 1, MAY_LEAK = 2, HAS_ADAPTER = 4, WAITS = 8, CHANGES_PROGRAM = 16 };

struct call {
  const struct type *parameters;
  const void *arguments;
  unsigned traits, attempts;
  int saved_errno;
  int result;
  int forced;  /* the error that it is to return once it has been forwarded */
  bool is_due; /* to be forwarded. A hook clears this to skip the call, or sets it to retry. */
  bool is_recorded, was_in_adapter;
  uint32_t thread, stack;
  uint64_t started, overhead_before;
};

EVENT(void, first_call, (void));
EVENT(void, call_entered, (const struct call *));

/* False if the call is refused, under --guard or --fail. It then has its result already. */
bool call_enter(struct call *, size_t function, const struct type *parameters,
                const void *arguments, unsigned traits);
void call_exit(struct call *);
/* A cleanup handler, because adapters may throw through the shim. */
void call_unwound(struct call *);

/* The real function gets the program's errno, and the program gets the real function's. */
#define FORWARD(call, real_call)                                                                   \
  (errno = (call).saved_errno, (call).result = (int)(real_call), (call).saved_errno = errno,       \
   (call).is_due = false, (call).attempts++)
INLINE bool call_may_retry(const struct call *call) { return call->result && call->attempts == 1; }
INLINE int call_result(const struct call *call) { return errno = call->saved_errno, call->result; }
