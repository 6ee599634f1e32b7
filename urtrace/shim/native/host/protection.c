/* When protection starts and stops, and how much may be protected in this process. */
#include "protection.h"

enum { LOOK_NANOSECONDS = 100000000 };

static void narrow(enum scope to) {
  protection.scope = to;
  pages_review();
  if (to == SCOPE_NONE)
    watchpoints_stop();
}

static void narrow_if(bool condition, enum scope to, const char *kind) {
  if (condition && to < protection.scope)
    narrow(to), log_skipped(kind);
}

/* A debugger would stop at each fault. MPI lets other processes use this one's memory. */
void protection_refresh(void) {
  static _Atomic uint64_t looked;
  uint64_t now = clock_now();
  if (now - looked > LOOK_NANOSECONDS) {
    looked = now;
    narrow_if(protection.scope && !settings.passes_faults && threads_have_debugger(), SCOPE_NONE,
              UNCHECKED_PROCESSES_NOT_PROTECTED);
  }
  if (!protection.scope)
    return;
  modules_log();
  narrow_if(modules_have_mpi(), SCOPE_PENDING, UNCHECKED_PROCESSES_PARTLY_PROTECTED);
  signals_take(SIGSEGV);
  signals_take(SIGTRAP);
  unblock_fault_signals();
}

void protection_start(void) {
  if (protection.has_begun || !CAN_PROTECT || !(settings.deep & DEEP_CHECK_HOST))
    return;
  protection.has_begun = protection.is_on = true;
  protection.scope = SCOPE_ALL;
  signals_prepare_thread();
  /* A thread that blocks the signals may be the driver's, which a fault would kill. Valgrind cannot
     resume an instruction that has faulted. */
  narrow_if(is_on_valgrind || threads_block_fault_signals(), SCOPE_NONE,
            UNCHECKED_PROCESSES_NOT_PROTECTED);
  protection_refresh();
  interceptors_install();
  if (protection.scope && !settings.passes_faults) /* a debugger keeps each SIGTRAP for itself */
    watchpoints_start();
}

void protection_stop(void) {
  if (!protection.is_on)
    return;
  protection.is_on = false;
  narrow(SCOPE_NONE);
}
ON(exit_begins, protection_stop);

/* A forked child has no checker that could say when a range ends. */
IN_CHILD() { protection_stop(); }
