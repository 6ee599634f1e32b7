/* Waits for a user event that nobody sets, and ignores SIGINT. */
#include "../ur/harness.h"

#include <dlfcn.h>
#include <signal.h>

CASE(never_set) {
  ur_native_handle_t (*create)(ur_native_handle_t, int *) =
      dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clCreateUserEvent");
  ur_native_handle_t native = 0;
  ur_event_handle_t user_event = NULL;
  TRY(urContextGetNativeHandle(ctx, &native));
  TRY(urEventCreateWithNativeHandle(create(native, NULL), ctx, NULL, &user_event));
  signal(SIGINT, SIG_IGN);
  puts("waiting"), fflush(stdout);
  TRY(urEventWait(1, &user_event));
}
