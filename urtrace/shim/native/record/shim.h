/* The recorder, which all the APIs of a process share, and what generated code promises it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "context.h"
#include "record.h"

/* Runs a function in the child of each fork. */
#define IN_CHILD(function)                                                                         \
  __attribute__((constructor)) static void register_##function(void) {                             \
    pthread_atfork(NULL, NULL, function);                                                          \
  }

/* For the trees of <search.h>. Ranges that overlap compare equal. */
static inline int compare_addresses(const void *a, const void *b) { return (a > b) - (a < b); }
static inline int compare_ranges(uintptr_t a, size_t a_size, uintptr_t b, size_t b_size) {
  return a < b ? -(b - a >= a_size) : a - b >= b_size;
}

/* ---- Generated: the API as data. These mirror urtrace/api/model.py. ---- */

enum kind { K_UNSIGNED, K_SIGNED, K_FLOAT, K_ADDRESS, K_STRING, K_STRUCT };
enum shape { S_VALUE, S_INLINE, S_POINTER, S_ARRAY, S_BYTES, S_CHAIN };

struct type {
  enum kind kind;
  size_t size;
  const struct field *fields;
  size_t field_count;
};

/* `length`, `written` and `tag` point at siblings, or are null. */
struct field {
  const struct type *type;
  enum shape shape;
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

/* What this shim was built for, and by. */
struct build {
  uint32_t api_version;
  const char *loader, *library_folder, *private_loader, *model, *python;
  int64_t loader_size, loader_mtime;
};

extern const struct build build;
extern const struct chained_type chained_types[]; /* ends with a null type */
extern void *real_functions[];
extern const char *const function_names[]; /* ends with a null */

/* ---- call.c ---- */

struct call {
  const struct type *parameters;
  const void *arguments;
  int saved_errno;
  int forced; /* the error that it is to return once it has been forwarded */
  bool recorded;
  uint32_t thread, stack;
  uint64_t started, overhead_before;
  uint64_t commands_before;
  bool was_in_adapter;
};

/* What a function does, as far as that decides what is recorded. */
enum trait { NAMES_MEMORY = 1, MAY_LEAK = 2, HAS_ADAPTER = 4, WAITS = 8 };

/* Whether the thread runs an adapter's code for a call that is recorded already. */
extern __thread bool call_is_in_adapter;
/* How many calls of OpenCL an adapter has made on this thread, through the shim. */
extern __thread unsigned adapter_calls;

/* Nanoseconds that this thread has spent on long work of the shim's, which are no call's time. */
extern __thread uint64_t call_overhead;

/* Returns 0, or under --guard or --fail the result with which to refuse the call. */
int call_enter(struct call *call, size_t function, const struct type *parameters,
               const void *arguments, unsigned traits);
uint64_t clock_now(void);
uint32_t call_thread(void);
/* 0 if this thread has made no call. */
uint32_t call_thread_so_far(void);
/* How many it has made. */
uint64_t call_count(void);
int call_exit(struct call *call, int result);
/* A cleanup handler, because adapters may throw through the shim. */
void call_unwound(struct call *call);

/* ---- capture.c ---- */

void capture_inputs(struct record *, const struct type *, const void *arguments, bool names_memory);
void capture_outputs(struct record *, const struct type *, const void *arguments, bool succeeded);

/* ---- lock.c ---- */

/* Signals wait from the one until the other. Pairs may nest. */
void signals_defer(void);
void signals_resume(void);
/* How many pairs are open on this thread. */
unsigned signals_deferrals(void);
/* These defer signals for as long as the lock is held. */
void lock_take(pthread_mutex_t *);
bool lock_try(pthread_mutex_t *);
void lock_leave(pthread_mutex_t *);

/* ---- readable.c ---- */

enum { SMALLEST_PAGE = 4096 };

/* Valgrind reports the quick ways of looking at the program's memory, so the kernel reads it. */
extern bool is_on_valgrind;

/* Whether reading these bytes is safe, if only by way of a trap. It never faults itself. */
bool readable(const void *address, size_t size);
/* The same, more slowly, for where nothing may be allocated. */
bool mapped(const void *address, size_t size);
/* Whether that would not even trap. */
bool page_readable(uintptr_t address);
bool writable(void *address);
/* Copies them through the kernel, and so sets off no watchpoint. */
bool copy_quietly(void *to, const void *from, size_t size);
long gather_quietly(pid_t self, struct iovec into, const struct iovec *parts, size_t count);
/* Zeroed pages, or null. */
void *map_pages(size_t size);
/* The lowest address of a new stack with a guard below it, or null. */
void *map_stack(size_t size);
void unmap_stack(void *stack, size_t size);
/* A copy that is never freed, and that LeakSanitizer does not report. Null if there is no room. */
char *keep_text(const char *text);
/* Of this thread's stack. What is unused is 0 while the thread runs on another. */
size_t stack_size(void);
size_t stack_unused(void);
/* Whether they are in the part of this thread's stack that its callers use. */
bool on_stack(const void *address, size_t size);
/* How many bytes of that part there are from here on. */
size_t stack_room(const void *address);

/* Passing the limit on a file's size would end the program with SIGXFSZ. */
static inline bool file_may_have(size_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static inline uint64_t hash_with_text(uint64_t hash, const char *text) {
  while (*text)
    hash = hash * 1000003 + (uint8_t)*text++;
  return hash;
}

/* ---- mappings.c ---- */

struct mapping {
  uintptr_t start, end;
  bool is_writable, is_executable, is_anonymous, is_main_heap, is_main_stack;
};
/* In the order of their addresses, until `visit` returns false. False if they cannot be listed. */
bool mappings_each(bool (*visit)(struct mapping, void *), void *argument);
/* Whether all these pages may be read and written, and not executed. */
bool mappings_are_plain_data(uintptr_t start, uintptr_t end);

/* ---- modules.c, stack.c, actor.c, python.c ---- */

/* Whose code something is. As in urtrace/trace/records.py, but for the last two. */
enum actor {
  PROGRAM,
  LIBRARY, /* which does the device's work on the host */
  RUNTIME, /* SYCL's */
  DEVICE,  /* a driver, an adapter, a kernel or the shim */
  SYSTEM,  /* which works for its caller */
  NO_MODULE,
};

/* Logs the libraries that were loaded since the last time, and forgets those that were unloaded. */
void modules_log(void);
/* As far as they are logged. It takes no lock. */
enum actor modules_actor_at(uintptr_t code);
struct span {
  uintptr_t start;
  size_t size;
};
struct span modules_span_at(uintptr_t address);
/* Whether the module of this code has oneMKL linked into it. */
bool modules_has_onemkl_at(uintptr_t code);
bool modules_have_mpi(void);
/* The shim and OpenCL's loader only forward a call. UR makes calls of OpenCL for its own. */
enum tier { OTHER_TIER, FORWARDS, ADAPTS };
enum tier modules_tier_at(uintptr_t code);
bool modules_have_adapter(void);
bool modules_have_sycl(void);
/* For whom the interrupted code works, or with no context the caller of a stand-in. */
enum actor stack_actor(ucontext_t *);
/* Whether what passes for the program may be a library that is linked into it. */
bool stack_may_be_library(ucontext_t *);
/* The number of the interrupted stack. A trap may come after its instruction. */
uint32_t stack_of(ucontext_t *, bool is_after);
/* The number of the calling stack, which is logged the first time it is seen. */
uint32_t stack_current(void);
void stack_note_call(uint32_t number);
/* Of the program's last call of a library that went on to the runtime, or 0. */
uint32_t stack_of_library_call(void);
/* Where the function that owns this part of the stack keeps its return address, or null. */
const void *stack_return_slot(const void *address);
void stack_configure(void);
/* Call it when a library is unloaded, since its addresses may soon be another's. */
void stack_forget_all(void);

struct python_frame {
  void *code;
  int instruction;
  uint64_t identity;
};
void python_find(void);
/* Whether the host is a CPython whose structs the shim knows. The others are about any CPython. */
bool python_is_known(void);
bool python_is_running(void);
bool python_is_loaded(void);
size_t python_frames(struct python_frame *frames, size_t capacity);
void python_describe(struct record *, const struct python_frame *frame);

/* ---- log.c ---- */

/* Opens this process's log if need be. False when nothing can be recorded. */
bool log_ready(void);
/* Appends the record and frees it. */
void log_publish(struct record *);
void log_number(enum record_tag, uint64_t number);
/* Says that a check was passed over. `kind` is a key in urtrace/state/unchecked.py. */
void log_skipped(const char *kind);
const char *log_file(void);
bool log_is_open(void);
/* False under the `trace` profile, which wants few stacks and no quarantine. */
bool log_is_checked(void);
/* True under the `advice` profile, which wants digests and the real times of frees. */
bool log_is_measured(void);
/* Waits until the checker has seen all the records so far. False if it is gone. */
bool log_await_checker(void);
/* How many replies it has written. */
uint64_t log_replies(void);
/* Room for one small reply, which so needs no file. */
struct mailbox {
  _Atomic uint64_t is_taken, size;
  char data[2032];
};
struct mailbox *log_mailbox(void);
void log_lose_reply(void);
bool log_has_lost_a_reply(void);
/* Tells the checker of the end. Returns its verdict under bare injection, and otherwise 0. */
enum ending { EXITED = 1, EXITED_QUICKLY };
int log_close(enum ending);

/* ---- question.c ---- */

struct reply {
  void *data; /* null if the checker has nothing to say, or is gone */
  size_t size;
  struct mailbox *mailbox; /* that holds it, if any */
};
/* The data must fit in a record. */
struct reply checker_ask(const char *topic, const void *data, size_t size);
/* Even where calls are only recorded. */
struct reply checker_ask_anyway(const char *topic, const void *data, size_t size);
void reply_free(struct reply);

/* ---- exit.c, owned.c ---- */

/* Each thread calls this once. */
void exit_watch(void);
void owned_find(void);
/* Has Python's objects searched too, before the interpreter takes them apart. */
void owned_watch_python(void);

/* ---- signals.c, aside.c, crash.c, sampling.c ---- */

/* Each thread calls this once. */
void signals_prepare_thread(void);
/* Puts the shim's handler in front of whichever is there now. */
void signals_take(int number);
/* Does the work of sigaction. False if the shim's handler need not stay in front. */
bool signals_exchange(int number, const struct sigaction *new, struct sigaction *old);

void aside_run(void (*work)(void *), void *argument);
/* Only if little is left of the thread's stack. */
void aside_run_if_short(void (*work)(void *), void *argument);
bool aside_is_running(void);
/* A fault in this work only ends it, if the handler calls `aside_escape`. */
void aside_try(void (*work)(void *), void *argument);
void aside_escape(void);

/* `is_in_front` says whether the kernel sends this signal to the shim's handler first. */
void crash_log(const siginfo_t *, ucontext_t *, bool is_handled, bool is_in_front);
/* Whether this signal says that `crash_log` is stuck. */
bool crash_is_timeout(const siginfo_t *);

void sampling_start(void);

/* ---- process.c ---- */

void process_describe(struct record *, bool forked);
void process_describe_test(struct record *);

/* ---- forced.c ---- */

/* Takes in the failures that the current test asks for. */
void forced_read_test(void);
/* The error that the thread's call is to fail with, or 0. */
int forced_error(const char *function);

/* ---- stderr.c ---- */

bool stderr_is_open(void);
void say(const char *text);
/* Says why the program cannot be traced, and ends it. */
_Noreturn __attribute__((format(printf, 1, 2))) void refuse(const char *format, ...);

/* ---- settings.c ---- */

void settings_load(const char *folder);
/* The value of a setting such as "URTRACE_GUARD", or null if it is off. Unlike getenv, this knows
   what urtrace.yaml and the profile say under bare injection. The log must have been opened. */
const char *setting(const char *name);

/* ---- checker.c ---- */

/* The folder that a checker watches, starting one if there is none. Null on failure. */
const char *checker_folder(bool *is_own);
/* Sleeps a little. False once the checker is dead, or has been silent for too long. */
bool checker_await(unsigned *naps);
/* No fork handlers run, no SIGCHLD is sent, and a plain wait() does not see the child. */
long fork_unseen(void);
/* Ends its rest. */
void checker_wake(void);
/* Tells a checker that this process started that no log will come. */
void checker_dismiss(void);
/* True if the checker was killed. This then removes the folder that it left. */
bool checker_bury(const char *log);

/* ---- pending.c, quarantine.c: what the recorder needs of them ---- */

uint64_t pending_commands_so_far(void);
/* Whether every command that came after so many is known to be complete. */
bool pending_none_since(uint64_t commands);
bool quarantine_knows(const void *address);
bool quarantine_is_freed(const void *address);
/* Call it before the allocation that starts here is really freed. */
void quarantine_forget(const void *address);
/* Device or shared memory, which the host should leave alone. */
bool quarantine_is_device(const void *address);

struct usm {
  char *start;
  size_t size;
  bool is_freed;
  unsigned poison_unit; /* see deep/deep.h */
};
/* False if no allocation is known to hold this address. */
bool quarantine_describe(const void *address, struct usm *);
void quarantine_set_poison(const void *address, unsigned unit);
/* True only the first time that it is asked about an allocation. */
bool quarantine_first_copy(const void *address);
