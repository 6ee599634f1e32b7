/* The actor: whose work a thread is doing, going by its first frame outside the system's libraries.

   The driver and oneMKL may call a helper that is linked into the program, such as Intel's memcpy.
   So a frame is the program's only if none of its next few callers is theirs. */
#include "record.h"

#include <unwind.h>

enum { NEAR_CALLERS = 16 };

struct search {
  uintptr_t pc; /* of the interrupted frame, or 0 to begin at an interceptor */
  bool has_begun;
  enum actor actor;
  uintptr_t code; /* the actor's */
  unsigned callers;
};

static enum actor actor_at(uintptr_t code) {
  return ASK_ANY(code_is_interceptor, code) ? ACTOR_SYSTEM : modules_actor_at(code);
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *given) {
  struct search *search = given;
  uintptr_t code = _Unwind_GetIP(frame);
  search->has_begun |= search->pc ? code == search->pc : ASK_ANY(code_is_interceptor, code);
  enum actor actor = search->has_begun && code ? actor_at(code) : ACTOR_SYSTEM;
  if (search->actor == ACTOR_SYSTEM || actor == ACTOR_DEVICE || actor == ACTOR_LIBRARY)
    search->actor = actor, search->code = code;
  bool is_open = search->actor == ACTOR_PROGRAM ? search->callers++ < NEAR_CALLERS
                                                : search->actor == ACTOR_SYSTEM;
  return is_open ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind(void *search) { _Unwind_Backtrace(visit, search); }

static struct search search_from(ucontext_t *context) {
  struct search search = {context ? (uintptr_t)PC_OF(context) : 0, false, ACTOR_SYSTEM, 0, 0};
  run_until_fault(unwind, &search);
  return search;
}

/* If no actor is found, it is taken for the device. That can hide a bug, but invents none. */
enum actor stack_actor(ucontext_t *context) {
  modules_log();
  enum actor actor = context ? actor_at((uintptr_t)PC_OF(context)) : ACTOR_SYSTEM;
  if (actor == ACTOR_SYSTEM || actor == ACTOR_PROGRAM)
    actor = search_from(context).actor;
  return actor == ACTOR_SYSTEM ? ACTOR_DEVICE : actor;
}

bool stack_may_be_library(ucontext_t *context) {
  return modules_has_onemkl_at(search_from(context).code);
}

static _Unwind_Reason_Code find_caller(struct _Unwind_Context *frame, void *found) {
  uintptr_t *code = found;
  *code = _Unwind_GetIP(frame);
  return modules_caller_at(*code) == CALLER_OTHER ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool stack_caller_is_sycl(void) {
  uintptr_t code = 0;
  signals_defer(); /* the unwinder takes locks of its own */
  _Unwind_Backtrace(find_caller, &code);
  signals_resume();
  return modules_actor_at(code) == ACTOR_RUNTIME;
}
