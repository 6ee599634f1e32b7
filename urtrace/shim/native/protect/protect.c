/* When protection starts and stops, and how far it may go in this process. */
#include "protect.h"

#include "deep/deep.h"

#include <stdlib.h>

enum { LOOK_NANOSECONDS = 100000000 };

static _Atomic bool has_begun, is_on;
static _Atomic enum reach reach;

bool protect_is_on(void) { return is_on && log_is_checked(); }

bool protect_has_begun(void) { return has_begun; }

enum reach protect_reach(void) { return reach; }

static void narrow(enum reach to) {
  reach = to;
  pages_review();
  if (to == NOTHING)
    watchpoints_stop();
}

static void narrow_if(bool condition, enum reach to, const char *kind) {
  if (condition && to < reach)
    narrow(to), log_skipped(kind);
}

/* A debugger would stop at each trap. MPI lets other processes read and write this one's memory. */
void protect_refresh(void) {
  static _Atomic uint64_t looked;
  uint64_t now = clock_now();
  if (now - looked > LOOK_NANOSECONDS) {
    looked = now;
    narrow_if(reach && threads_have_debugger(), NOTHING, "processes_not_protected");
  }
  if (!reach)
    return;
  modules_log();
  narrow_if(modules_have_mpi(), LEASES, "processes_partly_protected");
  signals_take(SIGSEGV);
  signals_take(SIGTRAP);
  handlers_unblock_traps();
}

void protect_start(void) {
  if (has_begun || !CAN_PROTECT || !(atoi(setting("URTRACE_DEEP") ?: "0") & HOST))
    return;
  has_begun = is_on = true;
  reach = EVERYTHING;
  signals_prepare_thread();
  /* A thread that blocks the traps may be the driver's, which a trap would kill. Valgrind cannot
     resume an instruction that has trapped. */
  narrow_if(is_on_valgrind || threads_block_traps(), NOTHING, "processes_not_protected");
  protect_refresh();
  imports_redirect();
  if (reach)
    watchpoints_start();
}

void protect_stop(void) {
  if (!is_on)
    return;
  is_on = false;
  narrow(NOTHING);
}
