/* Traps: an access to a protected page or a watched word. The device's own is let in, and the
   host's is reported and then let in. */
#include "hooks/hooks.h"

#include <unwind.h>

enum { DEAD_STACK = 1 << 20 };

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
  report(actor, stack_of(trap->context, false), trap->writes ? HOST_WRITES : HOST_READS, address,
         1);
  pages_lift(address, FOR_ALL);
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
  bool has_changed = value != word.value, writes = has_changed || !word.is_closed;
  watchpoints_lift(trap->watchpoint);
  enum actor actor = stack_actor(trap->context);
  if (!is_host(actor))
    return;
  if (!has_changed && (instruction_may_be_masked((uintptr_t)PC_OF(trap->context)) ||
                       (!writes && may_read_around(trap->context, word.start))))
    return log_skipped("words_not_watched");
  report(actor, stack_of(trap->context, true), writes ? HOST_WRITES : HOST_READS, word.start,
         word.size);
}

/* Where the signal was blocked, it comes late, and no longer tells whose access that was. */
bool traps_take_trap(const siginfo_t *info, ucontext_t *context) {
  int watchpoint = watchpoints_sender(info);
  if (watchpoint >= 0 && watchpoints_is_late(info))
    log_skipped("words_not_watched");
  else if (watchpoint >= 0)
    aside_run(judge_word, &(struct trap){context, (uintptr_t)info->si_addr, 0, watchpoint});
  return watchpoint >= 0;
}
