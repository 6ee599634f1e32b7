/* Routes: which entry to a wrapper stands for which real function. */
#include "opencl.h"
#include "opencl_calls.h"

#include <dlfcn.h>

enum { MAX_EXTENSIONS = 256, MAX_NAME = 256 };
enum { QUERY_EXTENSIONS_WITH_VERSION = 0x1060, FIRST_WITH_PROPERTIES = 9 << 12 | 5 };

static bool is_loaded(const void *code) {
  Dl_info library;
  return code && dladdr(code, &library);
}

void *routes_entry(const struct routed *routed, void *real) {
  for (size_t i = 0; i < ROUTES; i++) {
    void *old = LOAD(routed->real[i]);
    if (!is_loaded(old))
      __sync_bool_compare_and_swap(&routed->real[i], old, real);
    if (routed->real[i] == real) {
      real_functions[routed->function] = real;
      return routed->entries[i];
    }
  }
  return NULL;
}

/* Before version 0.9.5 of cl_khr_command_buffer, each command takes one parameter fewer. */
static bool has_early_command_buffers(cl_platform_id platform) {
  cl_device_id devices[MAX_DEVICES];
  cl_uint count = 0;
  if (!platform || !OWN(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count))
    return false;
  struct {
    cl_uint version;
    char name[64];
  } *extensions = malloc(MAX_EXTENSIONS * sizeof *extensions);
  cl_uint version = 0;
  for (cl_uint i = 0; extensions && !version && i < count && i < MAX_DEVICES; i++) {
    size_t size = 0;
    if (OWN(clGetDeviceInfo, devices[i], QUERY_EXTENSIONS_WITH_VERSION,
            MAX_EXTENSIONS * sizeof *extensions, extensions, &size))
      for (size_t e = 0; e < size / sizeof *extensions; e++)
        if (strcmp(extensions[e].name, "cl_khr_command_buffer") == 0)
          version = extensions[e].version;
  }
  free(extensions);
  return version && version < FIRST_WITH_PROPERTIES;
}

static void *entry_for(cl_platform_id platform, const char *name, void *real) {
  void *entry = NULL;
  for (const struct routed *each = opencl_functions; each->real && !entry; each++) {
    if (strcmp(function_names[each->function], name) != 0)
      continue;
    /* The loader's own entry leads to the shim anyway, through its table. */
    if (each->slot != NO_SLOT && modules_caller_at((uintptr_t)real) == CALLER_FORWARDS)
      return real;
    if (!each->is_early || has_early_command_buffers(platform))
      entry = routes_entry(each, real) ?: real;
  }
  if (!entry || entry == real) {
    if (strstr(name, "SetKernel")) /* an instrumented kernel would not get what it sets */
      instrument_stop();
    LOG(unknown_function, .name = {name, strnlen(name, MAX_NAME)});
  }
  return entry ?: real;
}

/* A function that the driver lacks is no failure of the call. */
void routes_extension(struct call *call, cl_platform_id platform, const char *name,
                      void **function) {
  if (!call->result)
    *function = entry_for(platform, name, *function);
  call->result = CL_SUCCESS;
}
