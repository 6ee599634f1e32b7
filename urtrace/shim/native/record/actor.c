/* For whom some code works: the first of its callers that is no mere system library.

   A program's copy of a helper, such as Intel's memcpy, also serves the driver and oneMKL. So its
   code is the program's only if none of the next few callers is theirs. */
#include "protect/protect.h"

#include <unwind.h>

enum { NEAR_CALLERS = 16 };

struct search {
  uintptr_t pc; /* of the interrupted frame, or 0 to begin at a stand-in */
  bool has_begun;
  enum actor actor;
  uintptr_t code; /* the actor's */
  unsigned callers;
};

/* The driver's kernels are the only code without a module that is common. */
static enum actor actor_at(uintptr_t code) {
  if (imports_is_stand_in(code))
    return SYSTEM;
  enum actor actor = modules_actor_at(code);
  return actor == NO_MODULE ? DEVICE : actor;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *given) {
  struct search *search = given;
  uintptr_t code = _Unwind_GetIP(frame);
  search->has_begun |= search->pc ? code == search->pc : imports_is_stand_in(code);
  enum actor actor = search->has_begun && code ? actor_at(code) : SYSTEM;
  if (search->actor == SYSTEM || actor == DEVICE || actor == LIBRARY)
    search->actor = actor, search->code = code;
  bool is_open =
      search->actor == PROGRAM ? search->callers++ < NEAR_CALLERS : search->actor == SYSTEM;
  return is_open ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind(void *search) { _Unwind_Backtrace(visit, search); }

static struct search search_from(ucontext_t *context) {
  struct search search = {context ? (uintptr_t)PC_OF(context) : 0, false, SYSTEM, 0, 0};
  aside_try(unwind, &search);
  return search;
}

/* What cannot be told is the device's, which can only hide a bug. */
enum actor stack_actor(ucontext_t *context) {
  modules_log();
  enum actor actor = context ? actor_at((uintptr_t)PC_OF(context)) : SYSTEM;
  if (actor == SYSTEM || actor == PROGRAM)
    actor = search_from(context).actor;
  return actor == SYSTEM ? DEVICE : actor;
}

bool stack_may_be_library(ucontext_t *context) {
  return modules_has_onemkl_at(search_from(context).code);
}
