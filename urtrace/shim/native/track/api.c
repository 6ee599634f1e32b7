/* The calls and the queries that look alike in every API. */
#include "track.h"

/* LeakSanitizer's, if the program has it. What a driver leaks in a call that only the shim makes
   must not fail the program. */
__attribute__((weak)) void __lsan_disable(void), __lsan_enable(void);

bool own_call(void (*run)(void *), struct own_call *call) {
  if (!call->real)
    return false;
  if (__lsan_disable)
    __lsan_disable();
  alternate_stack_run_if_short(run, call);
  if (__lsan_enable)
    __lsan_enable();
  return !call->result;
}

void api_release(const struct api *api, enum noun noun, void *handle) {
  if (handle)
    api->release(noun, handle);
}

bool api_ask(const struct api *api, enum query query, void *handle, void *answer, size_t size) {
  return handle && api->query(query, handle, size, answer, NULL);
}

/* Older adapters refuse a buffer that is larger than the answer, so its size is asked first. */
size_t api_ask_list(const struct api *api, enum query query, void *handle, void *answer,
                    size_t room) {
  size_t size = 0;
  bool fits = handle && api->query(query, handle, 0, NULL, &size) && size && size <= room;
  return fits && api_ask(api, query, handle, answer, size) ? size : 0;
}

void *api_ask_handle(const struct api *api, enum query query, void *handle) {
  void *answer;
  return api_ask(api, query, handle, &answer, sizeof answer) ? answer : NULL;
}

void *api_first_device(const struct api *api, void *context) {
  void *devices[MAX_DEVICES];
  return api_ask_list(api, CONTEXT_DEVICES, context, devices, sizeof devices) ? devices[0] : NULL;
}

bool api_platform_name(const struct api *api, void *device, char name[PLATFORM_NAME_SIZE]) {
  void *platform = api_ask_handle(api, DEVICE_PLATFORM, device);
  size_t size = api_ask_list(api, PLATFORM_NAME, platform, name, PLATFORM_NAME_SIZE - 1);
  return name[size] = 0, size;
}

bool api_is_cpu(const struct api *api, void *device) {
  return device && api->is_cpu && (plays_gpu() || api->is_cpu(device));
}

bool api_is_nvidia(const struct api *api, void *device) {
  char name[PLATFORM_NAME_SIZE];
  return api_platform_name(api, device, name) &&
         strncmp(name, NVIDIA_PLATFORM, strlen(NVIDIA_PLATFORM)) == 0;
}
