/* Protection: the host's loads and stores fault where a pending command
   still owns the memory. The checker says which memory that is, and judges each such access.

   A page is protected only if the host may use none of its bytes. So a correct program never
   touches a protected page, whether by an instruction or by a system call. */
#pragma once

#include "host.h"

/* ---- pages.c ---- */

/* What may be protected in this process: nothing, the memory of pending commands, or also device
   USM and freed USM. */
enum scope { SCOPE_NONE, SCOPE_PENDING, SCOPE_ALL };

extern struct protection {
  _Atomic bool has_begun, is_on;
  _Atomic enum scope scope;
} protection;

/* Whether the shim waits for each command and asks about its ranges, whatever the scope. */
static inline bool protection_is_on(void) { return protection.is_on && log_is_checked(); }

enum page_access { OPEN_PAGE, READ_ONLY, CLOSED };
/* USM has its pages to itself. The host may never touch device USM, nor freed USM. */
enum owner { PLAIN_MEMORY, HOST_USM, FORBIDDEN_USM };
/* For whom a page is unprotected, until the next command has ended. */
enum exemption { FOR_NOBODY, FOR_LIBRARY, FOR_ALL };

struct page {
  uint16_t ranges[2][2]; /* how many cover it, by [the command writes][it is not USM] */
  uint8_t access, owner, exemption;
  bool is_abandoned; /* it is unprotected until all its ranges have ended */
};

static inline bool forbids(enum page_access access, bool writes) {
  return access > (writes ? OPEN_PAGE : READ_ONLY);
}

/* All zeros if the shim has nothing to do with it. */
struct page pages_at(uintptr_t address);
/* The next two take no lock, so their answers may be stale. */
enum owner pages_owner_at(uintptr_t address);
/* The first of these bytes that is on a protected page, or 0. */
uintptr_t pages_first_protected(uintptr_t start, size_t size);
void pages_own(const void *start, size_t size, enum owner);
void pages_count_range(const struct protection_request *);
/* Unprotects these pages for as long as their present ranges last. */
void pages_abandon(uintptr_t start, size_t size);
/* Unprotects this page, and neighbours with the same protection, until `pages_reprotect`. */
void pages_unprotect(uintptr_t address, enum exemption);
void pages_reprotect(void);
/* Call it when the scope has changed. */
void pages_review(void);
bool pages_have_ranges(uintptr_t start, size_t size);
bool pages_have_plain_ranges(void);

/* ---- interceptors.c ---- */

/* A function that the whole process calls in place of one of the C library's. */
struct interceptor {
  const char *name;
  void *function, **real;
};

/* Defines one. Its code has a section of its own, since its frames count as the C library's. */
#define INTERCEPTOR(result, name, parameters)                                                      \
  static result(*real_##name) parameters;                                                          \
  static __attribute__((section("interceptor_code"))) result intercept_##name parameters;          \
  static __attribute__((section("interceptors"), used,                                             \
                        aligned(8))) struct interceptor entry_##name = {#name, intercept_##name,   \
                                                                        (void **)&real_##name};    \
  static result intercept_##name parameters
/* In a program that takes a function's address, the shim's own calls reach the interceptor too. */
#define IS_OWN_CALL() is_shim_code(__builtin_return_address(0))

void interceptors_install(void);
bool is_shim_code(const void *code);

/* ---- intercept_signals.c ---- */

/* A fault whose signal is blocked would kill the process. */
void unblock_fault_signals(void);

/* ---- threads.c ---- */

/* Whether SYCL has started this thread, for its host tasks. */
bool threads_is_worker(void);
/* Says that the shim is delaying this worker, which then counts as idle. */
void threads_set_delayed(bool);
enum activity { IDLE, BLOCKED, WORKING };
enum activity threads_busiest_worker(void);
/* Whether the thread waits with no time limit, as it did when this was last asked. */
bool threads_is_blocked(pid_t task);
/* Whether another thread blocks SIGSEGV or SIGTRAP. */
bool threads_block_fault_signals(void);
bool threads_have_debugger(void);
/* Returns how many there are, which may be more than fit. */
size_t threads_list(pid_t *tasks, size_t room);

/* ---- watchpoints.c, instructions.c ---- */

struct word {
  uintptr_t start;
  size_t size;    /* 0 if the watchpoint is not in use */
  bool is_closed; /* a read hits it too */
  uint64_t value;
};

void watchpoints_start(void);
void watchpoints_stop(void);
void watchpoints_set(unsigned number, uintptr_t start, size_t size, bool is_closed);
/* The number of the watchpoint that has sent this signal, or -1. */
int watchpoints_sender(const siginfo_t *);
bool watchpoints_is_late(const siginfo_t *);
struct word watchpoints_word(unsigned number);
bool watchpoints_meet(uintptr_t start, size_t size);
/* It stays disabled until `watchpoints_enable`. This takes no lock. */
void watchpoints_disable(unsigned number);
void watchpoints_enable(void);
/* Whether the instruction that ends here may be a load or a store with a mask. */
bool instruction_may_be_masked(uintptr_t end);

/* ---- protection.c, ranges.c, accesses.c, slow_device.c ---- */

void protection_stop(void);
/* Call it before more is protected. */
void protection_refresh(void);
/* Has the checker protect the memory of the thread's last command, which has really ended. Returns
   how many bytes that is. */
size_t ranges_begin(void);
/* The thread has submitted a command that is not sampled. */
void ranges_pass(void);
bool ranges_exist(void);
/* Reports what the caller of an interceptor is about to do. */
void accesses_report_call(enum host_use, uintptr_t start, size_t size);
/* Notes a new command. If it is synchronized, it seems to run for a while. A handle may be null. */
void slow_device_add(const void *queue, const void *event, bool is_synchronized);
