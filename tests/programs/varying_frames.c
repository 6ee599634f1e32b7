/* Leaks references from two lines, through a frame that has more sizes than the shim remembers. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <ur_api.h>

static __attribute__((noinline)) void retain(ur_context_handle_t context, int size) {
  volatile char bytes[64 * size];
  bytes[0] = (char)urContextRetain(context);
  (void)bytes[0];
}

int main(void) {
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  ur_context_handle_t context;
  urLoaderInit(0, NULL);
  urAdapterGet(1, &adapter, NULL);
  urPlatformGet(adapter, 1, &platform, NULL);
  urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
  urContextCreate(1, &device, NULL, &context);
  for (int i = 0; i < 60; i++) {
    retain(context, 1 + i % 6);
    if (i % 4 == 0)
      retain(context, 1 + i % 7);
  }
}
