/* The calls and the queries that look alike in every API. */
#include "calls.h"

enum { MAX_DEVICES = 256 };

void *real_function(const char *name) {
  for (size_t i = 0; name && function_names[i]; i++)
    if (strcmp(function_names[i], name) == 0)
      return real_functions[i];
  return NULL;
}

struct invocation {
  uintptr_t (*function)(uintptr_t, ...);
  const uintptr_t *arguments;
  uintptr_t result;
};

/* LeakSanitizer's, if the program has it. What a driver leaks in a call that only the shim makes
   must not fail the program. */
__attribute__((weak)) void __lsan_disable(void), __lsan_enable(void);

static void invoke(void *given) {
  struct invocation *call = given;
  const uintptr_t *a = call->arguments;
  if (__lsan_disable)
    __lsan_disable();
  call->result = call->function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
  if (__lsan_enable)
    __lsan_enable();
}

uintptr_t real_invoke(void *function, const uintptr_t arguments[static MAX_REAL_ARGUMENTS]) {
  struct invocation call = {function, arguments, 0};
  aside_run_if_short(invoke, &call);
  return call.result;
}

bool real_call(const char *name, void *handle) { return handle && REAL_CALL(name, handle); }

bool api_ask(const struct api *api, enum query query, void *handle, void *answer, size_t size) {
  return handle && REAL_CALL(api->query_functions[query], handle, api->numbers->queries[query],
                             size, answer, NULL);
}

/* Older adapters refuse room that is larger than the answer. */
size_t api_ask_list(const struct api *api, enum query query, void *handle, void *answer,
                    size_t room) {
  size_t size = 0;
  bool fits = handle &&
              REAL_CALL(api->query_functions[query], handle, api->numbers->queries[query],
                        (size_t)0, NULL, &size) &&
              size && size <= room;
  return fits && api_ask(api, query, handle, answer, size) ? size : 0;
}

void *api_first_device(const struct api *api, void *context) {
  void *devices[MAX_DEVICES];
  return api_ask_list(api, CONTEXT_DEVICES, context, devices, sizeof devices) ? devices[0] : NULL;
}

bool api_is_cpu(const struct api *api, void *device) {
  uint64_t type = 0;
  return api->numbers->cpu && api_ask_list(api, DEVICE_TYPE, device, &type, sizeof type) &&
         (type & ~api->default_device) == api->numbers->cpu;
}
