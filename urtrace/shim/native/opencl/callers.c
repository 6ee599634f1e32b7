/* Whose call it is: the program's, or that of UR's adapter for OpenCL. */
#include "opencl.h"

#include <unwind.h>

static _Unwind_Reason_Code find_caller(struct _Unwind_Context *frame, void *found) {
  enum caller_kind *kind = found;
  *kind = modules_caller_at(_Unwind_GetIP(frame));
  return *kind == CALLER_FORWARDS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* An adapter also makes calls as it starts and ends, and in callbacks of its own. Where the shim
   has no part for UR, nothing else would check them, so they count as the program's. */
bool caller_is_adapter(void) {
  enum caller_kind kind = this_thread.is_in_adapter ? CALLER_ADAPTER : CALLER_OTHER;
  if (!this_thread.is_in_adapter && build.loader && modules_have_adapter()) {
    int error = errno;
    signals_defer();
    _Unwind_Backtrace(find_caller, &kind);
    signals_resume();
    errno = error;
  }
  this_thread.adapter_calls += kind == CALLER_ADAPTER;
  return kind == CALLER_ADAPTER;
}
