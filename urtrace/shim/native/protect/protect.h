/* Protection: under the deep profile, the host's own loads and stores trap where the device still
   owns the memory. The checker says which memory that is, and judges what traps.

   A page is protected only if the host may use none of its bytes. So a correct program never
   touches a protected page, whether by an instruction or by a system call. */
#pragma once

#include "record/shim.h"

/* ---- protect.c ---- */

/* Everything means device USM and freed USM too. */
enum reach { NOTHING, LEASES, EVERYTHING };

void protect_start(void);
void protect_stop(void);
/* Whether commands are settled and leases are followed, even if nothing may be protected. */
bool protect_is_on(void);
bool protect_has_begun(void);
enum reach protect_reach(void);
/* Call it before more is protected. */
void protect_refresh(void);

/* ---- pages.c ---- */

enum protection { OPEN_PAGE, READ_ONLY, CLOSED };
/* USM has its pages to itself. The host may never touch that of the device, or what is freed. */
enum owner { PLAIN_MEMORY, HOST_USM, FORBIDDEN_USM };
enum lift { NOT_LIFTED, FOR_LIBRARY, FOR_ALL };
/* Whose pages a lease is for. As in urtrace/state/host/requests.py. */
enum cover { USM_PAGES, PLAIN_PAGES, COVERS };

struct page {
  uint16_t leases[2][COVERS]; /* of readers, and of writers */
  uint8_t protection, owner, lift;
  bool is_dropped; /* its leases count for nothing, until they have all ended */
};

static inline uintptr_t page_start(uintptr_t address) { return address - address % SMALLEST_PAGE; }
static inline bool forbids(enum protection protection, bool writes) {
  return protection > (writes ? OPEN_PAGE : READ_ONLY);
}

/* All zeros if it is no concern of the shim's. It takes no lock, and so may be out of date. */
struct page pages_peek(uintptr_t address);
struct page pages_at(uintptr_t address);
/* The first of these bytes that is on a protected page, or 0. */
uintptr_t pages_first_protected(uintptr_t start, size_t size);
void pages_own(const void *start, size_t size, enum owner);
void pages_lease(uintptr_t start, uintptr_t end, bool writes, enum cover, int change);
void pages_drop(uintptr_t start, size_t size);
/* Opens this page, and its neighbours that are like it, until `pages_restore`. */
void pages_lift(uintptr_t address, enum lift);
void pages_restore(void);
/* Call it when the reach has changed. */
void pages_review(void);
bool pages_have_plain_leases(void);

/* ---- instructions.c ---- */

/* Whether the instruction that ends here may be a load or a store with a mask. */
bool instruction_may_be_masked(uintptr_t end);

/* ---- watchpoints.c ---- */

enum { WATCHPOINTS = 4 };

struct word {
  uintptr_t start;
  size_t size;    /* 0 if the watchpoint is not in use */
  bool is_closed; /* a read traps too */
  uint64_t value;
};

void watchpoints_start(void);
void watchpoints_stop(void);
void watchpoints_set(unsigned number, uintptr_t start, size_t size, bool is_closed);
/* The number of the one that has sent this signal, or -1. */
int watchpoints_sender(const siginfo_t *);
bool watchpoints_is_late(const siginfo_t *);
struct word watchpoints_word(unsigned number);
bool watchpoints_meet(uintptr_t start, size_t size);
/* Until `watchpoints_restore`. It takes no lock. */
void watchpoints_lift(unsigned number);
void watchpoints_restore(void);

/* ---- leases.c ---- */

/* Carries out the checker's orders, now that the program may have learnt something. */
void leases_update(void);
/* The thread's last command has ended, and the program is yet to learn that. */
void leases_begin(void);
bool leases_are_standing(void);
/* Call it before this memory is freed. */
void leases_before_free(const void *address);

/* ---- traps.c ---- */

/* As in urtrace/trace/records.py. */
enum host_use { HOST_READS, HOST_WRITES, HOST_FREES };

/* Each is true if the signal was the shim's own. */
bool traps_take_fault(const siginfo_t *, ucontext_t *);
bool traps_take_trap(const siginfo_t *, ucontext_t *);
/* Reports what the caller of a stand-in is about to do. */
void traps_report_call(enum host_use, uintptr_t start, size_t size);

/* ---- imports.c, and the stand-ins ---- */

/* A function that the whole process calls in place of one of the C library's. */
struct stand_in {
  const char *name;
  void *function, **real;
};

/* Its frames count as the C library's. The list of them all is a section too. */
#define STAND_IN(result, name, parameters)                                                         \
  static result(*real_##name) parameters;                                                          \
  static __attribute__((section("stand_in_code"))) result stand_in_for_##name parameters;          \
  static __attribute__((section("stand_ins"), used, aligned(8))) struct stand_in entry_##name = {  \
      #name, stand_in_for_##name, (void **)&real_##name};                                          \
  static result stand_in_for_##name parameters
/* In a program that takes a function's address, the shim's own calls lead to the stand-in too. */
#define IS_OWN_CALL() imports_is_own(__builtin_return_address(0))

void imports_redirect(void);
bool imports_is_own(const void *code);
bool imports_is_stand_in(uintptr_t code);

/* ---- handlers.c ---- */

/* A trap that is blocked would kill the process. */
void handlers_unblock_traps(void);

/* ---- threads.c ---- */

/* Whether SYCL has started this thread, for its host tasks. */
bool threads_is_worker(void);
void threads_set_held(bool);
enum activity { IDLE, BLOCKED, WORKING };
/* One that is held counts as idle. */
enum activity threads_busiest_worker(void);
/* Whether the thread waits with no time limit, as it did when this was last asked. */
bool threads_is_blocked(pid_t task);
/* Whether another thread blocks a signal that the traps need. */
bool threads_block_traps(void);
bool threads_have_debugger(void);
/* Returns how many there are, which may be more than fit. */
size_t threads_list(pid_t *tasks, size_t room);

/* ---- slow.c ---- */

/* How long to wait at this stack. It halves each time that it has run out there. */
uint64_t patience_at(uint32_t stack, uint64_t at_first);
void patience_ran_out(uint32_t stack);
/* The longer the wait so far, the longer it sleeps. */
void nap_after(uint64_t nanoseconds);

/* The program's time in commands and builds does not count as the device's. */
void slow_pause(int change);
/* Plays a command as running, if it has really ended. Either handle may be null. */
void slow_add(const void *queue, const void *event, bool is_settled);
void slow_forget(const void *handle);
bool slow_is_playing(void);
/* For an event or a queue that has really ended. That is news unless the checker knows it. */
enum poll { OLD_NEWS, NEWS, PLAYS_RUNNING };
enum poll slow_poll(const struct call *, const void *handle);
void slow_before_wait(const struct call *, size_t count, const void *handles);
