/* Traps: an access to a protected page or a watched word. The device's own is let in, a neighbour's
   is stepped over, and any other is reported and then let in. */
#include "hooks/hooks.h"

#include <unwind.h>

enum { MAX_STEPPED_PAGES = 8, SCAN_MARGIN = 128, DEAD_STACK = 1 << 20 };

static __thread uintptr_t stepped[MAX_STEPPED_PAGES];
static __thread unsigned stepped_count;

struct trap {
  ucontext_t *context;
  uintptr_t address;
  bool writes;
  unsigned watchpoint;
};

static bool is_host(enum actor actor) { return actor == PROGRAM || actor == LIBRARY; }

static void report(enum actor actor, uint32_t stack, enum host_use use, uintptr_t start,
                   size_t size) {
  /* A library's own threads have no line of the program's. */
  if (actor == LIBRARY && (threads_is_worker() || !call_thread_so_far()))
    stack = stack_of_library_call() ?: stack;
  host_look_at_frames(); /* the memory may be a later function's by now */
  struct record record;
  record_begin(&record, R_TRAPPED, 6);
  put_unsigned(&record, call_thread_so_far());
  put_unsigned(&record, stack);
  put_unsigned(&record, start);
  put_unsigned(&record, size);
  put_unsigned(&record, use);
  put_unsigned(&record, actor);
  log_publish(&record);
}

void traps_report_call(enum host_use use, uintptr_t start, size_t size) {
  enum actor actor = stack_actor(NULL);
  if (is_host(actor))
    report(actor, stack_current(), use, start, size);
}

/* The C library's string functions read whole vectors, before and after the bytes that they are
   asked about. Its copies do not. */
static bool may_read_around(ucontext_t *context, uintptr_t address) {
  uintptr_t pc = (uintptr_t)PC_OF(context);
  return modules_actor_at(pc) == SYSTEM && !is_argument(context, address) &&
         _Unwind_FindEnclosingFunction((void *)(pc + 1)) != (void *)memmove;
}

/* It may be the start of a lock, and the kernel cannot wait on a protected page. */
static bool is_atomic(ucontext_t *context) {
  enum { LOCK = 0xf0, OPERAND_SIZE = 0x66, REX = 0x40, EXCHANGE = 0x86 };
  const uint8_t *code = (const uint8_t *)PC_OF(context);
  while (*code == OPERAND_SIZE || (*code & 0xf0) == REX)
    code++;
  return *code == LOCK || (*code & ~1) == EXCHANGE;
}

static void step_over(const struct trap *trap) {
  if (stepped_count == MAX_STEPPED_PAGES) /* as in a gather, which resumes where it stopped */
    pages_pin(stepped[--stepped_count], 1, -1);
  pages_pin(stepped[stepped_count++] = trap->address, 1, +1);
  set_stepping(trap->context, true);
}

/* The program's own accesses to device USM are let in with the library's. */
static void count_static_library(void) {
  static bool is_counted;
  if (!__atomic_exchange_n(&is_counted, true, __ATOMIC_RELAXED))
    log_skipped("processes_with_static_onemkl");
}

static void judge_fault(void *given) {
  const struct trap *trap = given;
  uintptr_t address = trap->address, sp = (uintptr_t)SP_OF(trap->context);
  struct page page = pages_at(address);
  if (page.owner == PLAIN_MEMORY && sp + sizeof sp - address < DEAD_STACK)
    return pages_drop(address, sp + sizeof sp - address); /* its function has returned */
  enum actor actor = stack_actor(trap->context);
  if (!is_host(actor))
    return pages_lift(address, FOR_ALL);

  bool is_forbidden = page.owner == FORBIDDEN_USM && protect_reach() == EVERYTHING;
  if (is_forbidden && actor == PROGRAM && !quarantine_is_freed((void *)address) &&
      stack_may_be_library(trap->context))
    actor = LIBRARY, count_static_library();
  if (is_forbidden && actor == LIBRARY && !page.lift && !quarantine_is_freed((void *)address))
    return pages_lift(address, FOR_LIBRARY);
  enum verdict verdict = LEASED;
  if (!(is_forbidden && (actor == PROGRAM || !page.lift)) &&
      !forbids(pages_leased(&page, ALL_USM), trap->writes)) {
    size_t margin = !trap->writes && may_read_around(trap->context, address) ? SCAN_MARGIN : 0;
    verdict = leases_judge(address, trap->writes, margin);
  }
  if (verdict == LEASED) {
    report(actor, stack_of(trap->context, false), trap->writes ? HOST_WRITES : HOST_READS, address,
           1);
    pages_lift(address, FOR_ALL);
  } else if (verdict == TOO_BUSY || is_atomic(trap->context)) {
    log_skipped("pages_not_protected");
    pages_drop(address, 1);
  } else {
    step_over(trap);
  }
}

bool traps_take_fault(const siginfo_t *info, ucontext_t *context) {
  struct trap trap = {context, (uintptr_t)info->si_addr, fault_traits(context) & FAULT_WRITES, 0};
  if (info->si_code != SEGV_ACCERR || fault_traits(context) & FAULT_FETCHES || !protect_has_begun())
    return false;
  for (int look = 0; look < 2; look++) { /* another thread may be opening or closing it */
    if (forbids(pages_at(trap.address).protection, trap.writes))
      return aside_run(judge_fault, &trap), true;
    if (trap.writes ? writable(info->si_addr) : page_readable(trap.address))
      return true;
  }
  return false;
}

/* The trap comes after the access, and does not say which kind it was. */
static void judge_word(void *given) {
  const struct trap *trap = given;
  struct word word = watchpoints_word(trap->watchpoint);
  if (!word.size || word.start != trap->address)
    return;
  uint64_t value = 0;
  copy_quietly(&value, (const void *)word.start, word.size);
  bool writes = !word.is_closed || value != word.value;
  watchpoints_lift(trap->watchpoint);
  enum actor actor = stack_actor(trap->context);
  if (is_host(actor) && !writes && may_read_around(trap->context, word.start))
    log_skipped("words_not_watched");
  else if (is_host(actor))
    report(actor, stack_of(trap->context, true), writes ? HOST_WRITES : HOST_READS, word.start,
           word.size);
}

bool traps_take_trap(const siginfo_t *info, ucontext_t *context) {
  int watchpoint = watchpoints_sender(info);
  if (watchpoint >= 0) {
    aside_run(judge_word, &(struct trap){context, (uintptr_t)info->si_addr, 0, watchpoint});
    return true;
  }
  if (info->si_code <= 0 || info->si_code == SI_KERNEL || !stepped_count)
    return false;
  while (stepped_count)
    pages_pin(stepped[--stepped_count], 1, -1);
  set_stepping(context, false);
  return true;
}
