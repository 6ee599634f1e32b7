/* The shim as a layer: what a loader calls, as the extension cl_loader_layers specifies. */
#include "opencl.h"

enum { QUERY_API_VERSION = 0x4240, QUERY_NAME = 0x4241, API_VERSION = 100 };

EXPORTED cl_int clGetLayerInfo(cl_uint query, size_t room, void *answer, size_t *size_answer) {
  static const cl_uint version = API_VERSION;
  static const char name[] = "urtrace";
  if (query != QUERY_NAME && query != QUERY_API_VERSION)
    return CL_INVALID_VALUE;
  struct bytes given = {&version, sizeof version};
  return give_answer(query == QUERY_NAME ? (struct bytes){name, sizeof name} : given, room, answer,
                     size_answer);
}

/* The loader's table may be longer or shorter than the header's. The copy is never freed, since
   exit handlers may make calls after the loader has ended its layers. It is not on the heap, where
   LeakSanitizer would report it. */
EXPORTED cl_int clInitLayer(cl_uint count, void *const *target, cl_uint *filled, void ***table) {
  if (!target || !filled || !table)
    return CL_INVALID_VALUE;
  void **slots = map_pages(larger(count * sizeof *slots, sizeof(cl_icd_dispatch)));
  if (!slots)
    return CL_OUT_OF_HOST_MEMORY;
  memcpy(slots, target, count * sizeof *slots);
  if (log_ready()) {
    modules_log();
    protection_start();
  }
  if (plays_gpu() || settings.sub_group_size) {
    cl_icd_dispatch *functions = (void *)slots;
    play_device(functions), play_programs(functions), play_kernels(functions);
  }
  for (const struct routed *each = opencl_functions; each->real; each++)
    if (each->slot != NO_SLOT && (cl_uint)each->slot < count && slots[each->slot])
      if (!(slots[each->slot] = routes_entry(each, slots[each->slot])))
        refuse("this process has more than %d OpenCL loaders. Link it to fewer.", ROUTES);
  *filled = count;
  *table = slots;
  return CL_SUCCESS;
}

EXPORTED cl_int clInitLayerWithProperties(cl_uint count, void *const *target, cl_uint *filled,
                                          void ***table, const void *properties) {
  (void)properties;
  return clInitLayer(count, target, filled, table);
}

EXPORTED cl_int clDeinitLayer(void) { return CL_SUCCESS; }
