/* The functions of a driver that the loader's table lacks. */
#include "opencl.h"
#include "opencl_calls.h"

void *opencl_extension(void *device, const char *name) {
  void *platform = NULL, *function = NULL;
  if (device && OWN(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL))
    OWN(clGetExtensionFunctionAddressForPlatform, platform, name, &function);
  return function;
}
