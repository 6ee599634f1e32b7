/* Programs that share objects with OpenCL. */
#include "harness.h"

#include <dlfcn.h>

typedef ur_native_handle_t cl_object;
#define CL(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(dlopen("libOpenCL.so.1", 1), #name))

static cl_object native_context(ur_context_handle_t c) {
  cl_object native = 0;
  TRY(urContextGetNativeHandle(c, &native));
  return native;
}

static cl_object native_queue(ur_queue_handle_t q) {
  cl_object native = 0;
  TRY(urQueueGetNativeHandle(q, NULL, &native));
  return native;
}

static cl_object new_user_event(void) {
  return CL(cl_object, clCreateUserEvent, cl_object, int *)(native_context(ctx), NULL);
}

static void *complete(void *event) {
  CL(int, clSetUserEventStatus, void *, int)(event, 0);
  return NULL;
}

CASE(freed_in_a_shared_context) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  native_context(ctx);
  char *p = new_usm();
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    TRY(urUSMFree(ctx, p));
  end_queue(q);
}

CASE(freed_beside_a_shared_queue) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  char *p = new_usm();
  copy_now(q, p, ones);
  native_queue(q);
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, NO_DEPS, NULL)); // usm-use-after-free
  if (!bug)
    TRY(urUSMFree(ctx, p));
  end_queue(q);
}

CASE(freed_twice_in_a_shared_context) {
  native_context(ctx);
  char *p = new_usm();
  if (bug)
    TRY(urUSMFree(ctx, p));
  TRY(urUSMFree(ctx, p)); // usm-double-free
}

CASE(another_context_is_still_checked) {
  ur_context_handle_t shared = new_context();
  native_context(shared);
  TRY(urContextRelease(shared));
  void *p = NULL;
  TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, N, &p)); // usm-leak
  if (!bug)
    TRY(urUSMFree(ctx, p));
}

/* Only the free waits for a native copy, which UR never saw. */
CASE(free_waits_for_native_work) {
  enum { BIG = 64 << 20 };
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = NULL, *host = calloc(BIG, 1);
  TRY(urUSMDeviceAlloc(ctx, dev, NULL, NULL, BIG, (void **)&p));
  TRY(urEnqueueUSMFill(q, p, 1, ones, BIG, NO_DEPS, NULL));
  cl_object queue = native_queue(q);
  TRY(urQueueFinish(q));
  /* The function comes straight from the driver, so that the shim does not see the copy. */
  int (*copy)(cl_object, int, void *, void *, size_t, int, void *, void *) =
      dlsym(dlopen("libintelocl.so", RTLD_LAZY), "clEnqueueMemcpyINTEL");
  failed |= copy(queue, false, host, p, BIG, 0, NULL, NULL);
  TRY(urUSMFree(ctx, p));
  expect(host + BIG - N, ones, N);
  end_queue(q);
  free(host);
}

/* The queue's native work can end only after the free, which it has nothing to do with. */
CASE(free_beside_a_blocked_native_queue) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  cl_object user_event = new_user_event();
  failed |= CL(int, clEnqueueMarkerWithWaitList, cl_object, int, cl_object *,
               void *)(native_queue(q), 1, &user_event, NULL);
  TRY(urUSMFree(ctx, p));
  complete((void *)user_event);
  end_queue(q);
  failed |= CL(int, clReleaseEvent, cl_object)(user_event);
}

CASE(shared_queues_of_two_contexts_take_turns) {
  ur_context_handle_t contexts[] = {new_context(), new_context()};
  for (int turn = 0; turn < 40; turn++) {
    ur_context_handle_t c = contexts[turn % 2];
    ur_queue_handle_t q = new_queue(c, IN_ORDER);
    void *p = NULL;
    native_queue(q);
    TRY(urUSMDeviceAlloc(c, dev, NULL, NULL, N, &p));
    copy_now(q, p, ones);
    end_queue(q);
    TRY(urUSMFree(c, p));
  }
  TRY(urContextRelease(contexts[0]));
  TRY(urContextRelease(contexts[1]));
}

/* The host fills the source, and then sets the user event that the copy waits for. */
CASE(source_filled_behind_a_user_event) {
  static char source[N];
  ur_event_native_properties_t owned = {UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES, NULL, true};
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_event_handle_t task = NULL;
  char *p = new_usm();
  cl_object user_event = new_user_event();
  TRY(urEventCreateWithNativeHandle(user_event, ctx, &owned, &task));
  TRY(urEnqueueEventsWait(q, AFTER(task), NULL));
  TRY(urEnqueueUSMMemcpy(q, false, p, source, N, NO_DEPS, NULL));
  memcpy(source, twos, N);
  complete((void *)user_event);
  copy_now(q, out, p);
  expect(out, twos, N);
  TRY(urEventRelease(task));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

static void fill_natively(ur_queue_handle_t q, char *p, cl_object *event) {
  cl_object platform = 0;
  CL(int, clGetPlatformIDs, int, cl_object *, void *)(1, &platform, NULL);
  int (*fill)(cl_object, void *, void *, size_t, size_t, int, void *, void *) = CL(
      void *, clGetExtensionFunctionAddressForPlatform, cl_object, char *)(platform,
                                                                           "clEnqueueMemFillINTEL");
  failed |= fill(native_queue(q), p, ones, 1, N, 0, NULL, event);
}

CASE(copy_beside_a_native_fill) {
  ur_queue_handle_t q = new_queue(ctx, OUT_OF_ORDER);
  ur_event_native_properties_t owned = {UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES, NULL, true};
  ur_event_handle_t filled = NULL;
  cl_object native = 0;
  char *p = new_usm();
  fill_natively(q, p, &native);
  TRY(urEventCreateWithNativeHandle(native, ctx, &owned, &filled));
  TRY(urEnqueueUSMMemcpy(q, true, out, p, N, ONLY_IF_OK(filled), NULL)); // data-race
  TRY(urEventRelease(filled));
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(native_finish_is_a_wait) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER), other = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  TRY(urEnqueueUSMFill(q, p, 1, ones, N, NO_DEPS, NULL));
  cl_object native = native_queue(q);
  failed |= !bug && CL(int, clFinish, cl_object)(native);
  TRY(urEnqueueUSMMemcpy(other, true, out, p, N, NO_DEPS, NULL)); // data-race
  end_queue(other);
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}
