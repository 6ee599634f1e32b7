/* An access to a protected page or a watched word. The device's own is let through. The host's is
   logged for the checker to judge, and then let through. */
#include "protection.h"

#include <unwind.h>

enum { DEAD_STACK = 1 << 20 };

struct fault {
  ucontext_t *context;
  uintptr_t address;
  bool writes;
  unsigned watchpoint;
  bool stops; /* in the debugger */
};

static bool is_host(enum actor actor) { return actor == ACTOR_PROGRAM || actor == ACTOR_LIBRARY; }

/* A thread that a library such as oneMKL has started has no line of the program on its stack. So
   its accesses are blamed on the last runtime call that the program made through such a library. */
static _Atomic bool is_from_library[1 << 16];
static _Atomic uint32_t library_call;
#define IS_FROM_LIBRARY(stack) is_from_library[(stack) % COUNT(is_from_library)]

static void note_stack(uint32_t stack, const uintptr_t *addresses, size_t count) {
  if (!protection.has_begun)
    return;
  while (count && modules_actor_at(addresses[count - 1]) != ACTOR_LIBRARY)
    count--;
  IS_FROM_LIBRARY(stack) = count;
}
ON(stack_logged, note_stack);

static void note_call(const struct call *call) {
  if (protection.has_begun && IS_FROM_LIBRARY(call->stack) && !threads_is_worker())
    library_call = call->stack;
}
ON(call_entered, note_call);

/* True if the debugger is to stop at the access. */
static bool report(enum actor actor, uint32_t stack, enum host_use use, uintptr_t start,
                   size_t size) {
  if (actor == ACTOR_LIBRARY && (threads_is_worker() || !this_thread.number))
    stack = library_call ?: stack;
  copies_check_frames(); /* the memory may be a later function's by now */
  LOG(trapped, .thread = this_thread.number, .stack = stack, .address = start, .size = size,
      .use = use, .actor = actor);
  if (!settings.break_on_error)
    return false;
  struct reply reply = request_if_checked(TOPIC_ACCESS, NULL, 0);
  reply_free(reply);
  return reply.data;
}

/* The signal stays blocked until the handler returns, so the debugger shows the access itself. */
static void judge(void (*step)(void *), struct fault fault) {
  alternate_stack_run(step, &fault);
  if (!fault.stops)
    return;
  sigset_t trap;
  sigemptyset(&trap), sigaddset(&trap, SIGTRAP);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &trap, NULL, NSIG / 8);
  syscall(SYS_tgkill, getpid(), task_id(), SIGTRAP);
}

void accesses_report_call(enum host_use use, uintptr_t start, size_t size) {
  enum actor actor = stack_actor(NULL);
  if (is_host(actor) && report(actor, stack_current(), use, start, size))
    raise(SIGTRAP);
}

/* The C library's string functions read whole vectors, before and after the bytes that they are
   asked about. Its copies do not. */
static bool may_read_around(ucontext_t *context, uintptr_t address) {
  uintptr_t pc = (uintptr_t)PC_OF(context);
  return modules_actor_at(pc) == ACTOR_SYSTEM && !is_argument(context, address) &&
         _Unwind_FindEnclosingFunction((void *)(pc + 1)) != (void *)memmove;
}

static bool is_freed(uintptr_t address) {
  return allocations_find((const void *)page_start(address)).is_quarantined;
}

static void judge_fault(void *given) {
  struct fault *fault = given;
  uintptr_t address = fault->address, sp = (uintptr_t)SP_OF(fault->context);
  struct page page = pages_at(address);
  if (page.owner == PLAIN_MEMORY && sp + sizeof sp - address < DEAD_STACK)
    return pages_abandon(address, sp + sizeof sp - address); /* its function has returned */
  enum actor actor = stack_actor(fault->context);
  if (!is_host(actor))
    return pages_unprotect(address, FOR_ALL);

  bool is_forbidden = page.owner == FORBIDDEN_USM && protection.scope == SCOPE_ALL;
  /* With oneMKL linked statically, the program's own accesses to device USM pass as oneMKL's. */
  if (is_forbidden && actor == ACTOR_PROGRAM && !is_freed(address) &&
      stack_may_be_library(fault->context)) {
    static _Atomic bool is_counted;
    if (!atomic_exchange(&is_counted, true))
      log_skipped(UNCHECKED_PROCESSES_WITH_STATIC_ONEMKL);
    actor = ACTOR_LIBRARY;
  }
  if (is_forbidden && actor == ACTOR_LIBRARY && !page.exemption && !is_freed(address))
    return pages_unprotect(address, FOR_LIBRARY);
  fault->stops = report(actor, stack_of(fault->context, false),
                        fault->writes ? HOST_USE_WRITES : HOST_USE_READS, address, 1);
  pages_unprotect(address, FOR_ALL);
}

static bool take_fault(const siginfo_t *info, ucontext_t *context) {
  struct fault fault = {context, (uintptr_t)info->si_addr,
                        .writes = fault_traits(context) & FAULT_WRITES};
  if (info->si_code != SEGV_ACCERR || fault_traits(context) & FAULT_FETCHES ||
      !protection.has_begun)
    return false;
  for (int look = 0; look < 2; look++) { /* another thread may be opening or closing it */
    if (forbids(pages_at(fault.address).access, fault.writes))
      return judge(judge_fault, fault), true;
    if (fault.writes ? page_writable(info->si_addr) : page_readable(fault.address))
      return true;
  }
  return false;
}

/* A watchpoint's signal comes after the access, and does not say whether it read or wrote. */
static void judge_word(void *given) {
  struct fault *fault = given;
  struct word word = watchpoints_word(fault->watchpoint);
  if (!word.size || word.start != fault->address)
    return;
  uint64_t value = 0;
  copy_quietly(&value, (const void *)word.start, word.size);
  bool has_changed = value != word.value, writes = has_changed || !word.is_closed;
  watchpoints_disable(fault->watchpoint);
  enum actor actor = stack_actor(fault->context);
  if (!is_host(actor))
    return;
  if (!has_changed && (instruction_may_be_masked((uintptr_t)PC_OF(fault->context)) ||
                       (!writes && may_read_around(fault->context, word.start))))
    return log_skipped(UNCHECKED_WORDS_NOT_WATCHED);
  fault->stops = report(actor, stack_of(fault->context, true),
                        writes ? HOST_USE_WRITES : HOST_USE_READS, word.start, word.size);
}

/* If the signal was blocked it comes late, and its context no longer shows who made the access. */
static bool take_watchpoint(const siginfo_t *info, ucontext_t *context) {
  int watchpoint = watchpoints_sender(info);
  if (watchpoint >= 0 && watchpoints_is_late(info))
    log_skipped(UNCHECKED_WORDS_NOT_WATCHED);
  else if (watchpoint >= 0)
    judge(judge_word, (struct fault){context, (uintptr_t)info->si_addr, .watchpoint = watchpoint});
  return watchpoint >= 0;
}

static bool take_signal(const siginfo_t *info, ucontext_t *context) {
  return info->si_signo == SIGTRAP ? take_watchpoint(info, context)
                                   : info->si_signo == SIGSEGV && take_fault(info, context);
}
ON(signal_is_own, take_signal);
