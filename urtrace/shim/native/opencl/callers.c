/* Whose call it is: the program's, or that of UR's adapter for OpenCL. */
#include "opencl.h"

#include <errno.h>
#include <unwind.h>

static _Unwind_Reason_Code find_caller(struct _Unwind_Context *frame, void *found) {
  enum tier *tier = found;
  *tier = modules_tier_at(_Unwind_GetIP(frame));
  return *tier == FORWARDS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* An adapter also makes calls as it starts and ends, and in callbacks of its own. */
bool caller_is_adapter(void) {
  enum tier tier = call_is_in_adapter ? ADAPTS : OTHER_TIER;
  if (!call_is_in_adapter && modules_have_adapter()) {
    int error = errno;
    signals_defer();
    _Unwind_Backtrace(find_caller, &tier);
    signals_resume();
    errno = error;
  }
  adapter_calls += tier == ADAPTS;
  return tier == ADAPTS;
}
