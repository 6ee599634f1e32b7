/* What UR adds to a played GPU. OpenCL's layer plays it, below UR's adapter for OpenCL. */
#include "ur.h"
#include "ur_calls.h"

#include <dlfcn.h>
#include <stdio.h>

void played_prepare(void) {
  const char *layers = getenv("OPENCL_LAYERS") ?: "", *selector = getenv("ONEAPI_DEVICE_SELECTOR");
  char *entry;
  Dl_info shim;
  /* SYCL has read it already. `urtrace run` replaces it, unless the command sets it again. */
  if (plays_gpu() && selector && strcmp(selector, "opencl:*") != 0 && stderr_is_open())
    dprintf(STDERR_FILENO, "urtrace: ONEAPI_DEVICE_SELECTOR may hide the played GPU, which is an "
                           "OpenCL device. If no device is found, unset it.\n");
  if ((plays_gpu() || settings.sub_group_size) && dladdr(played_prepare, &shim) &&
      !strstr(layers, basename(shim.dli_fname)) &&
      asprintf(&entry, "OPENCL_LAYERS=%s%s%s", layers, *layers ? ":" : "", shim.dli_fname) >= 0)
    put_variable(keep_text(entry)), free(entry);
}

#if IS_RECENT
enum { BACKEND_OPENCL = 2 }; /* its name differs between releases */

void played_hide_devices(struct call *call, ur_platform_handle_t platform, uint32_t *count) {
  uint32_t backend;
  if (!plays_gpu() ||
      !OWN(urPlatformGetInfo, platform, UR_PLATFORM_INFO_BACKEND, sizeof backend, &backend, NULL))
    return;
  if (backend == BACKEND_OPENCL && !played)
    refuse("--gpu needs an OpenCL loader that loads urtrace's layer. `urtrace doctor` says why "
           "this one does not.");
  if (backend != BACKEND_OPENCL) {
    call->is_due = false, call->result = count ? 0 : UR_RESULT_ERROR_DEVICE_NOT_FOUND;
    if (count)
      *count = 0;
  }
}

void played_answer(ur_device_info_t query, void *answer) {
  if (!plays_gpu() || !played || !answer)
    return;
  if (query == UR_DEVICE_INFO_MAX_WORK_GROUPS_3D)
    memcpy(answer, played_at(played->work_groups), played->work_groups.size);
  if (query == UR_DEVICE_INFO_ESIMD_SUPPORT)
    *(ur_bool_t *)answer = false;
}

static bool is_for(const ur_device_binary_t *binary, const char *target) {
  return binary->pDeviceTargetSpec && strcmp(binary->pDeviceTargetSpec, target) == 0;
}

void played_select_binary(struct call *call, const ur_device_binary_t *binaries, uint32_t count,
                          uint32_t *selected) {
  if (!plays_gpu() || !is_for(&binaries[*selected], UR_DEVICE_BINARY_TARGET_SPIRV64_GEN))
    return;
  for (*selected = 0; *selected < count; ++*selected)
    if (is_for(&binaries[*selected], UR_DEVICE_BINARY_TARGET_SPIRV64))
      return;
  call->result = UR_RESULT_ERROR_INVALID_BINARY;
}
#endif
