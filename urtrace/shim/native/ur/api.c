/* The shim's own calls, in UR, and what it changes in the program's. */
#include "ur.h"
#include "ur_calls.h"

static bool retain(enum noun noun, void *handle) {
  return noun == CONTEXT   ? OWN(urContextRetain, handle)
         : noun == PROGRAM ? OWN(urProgramRetain, handle)
                           : noun == EVENT && OWN(urEventRetain, handle);
}

static bool release(enum noun noun, void *handle) {
  return noun == CONTEXT   ? OWN(urContextRelease, handle)
         : noun == QUEUE   ? OWN(urQueueRelease, handle)
         : noun == EVENT   ? OWN(urEventRelease, handle)
         : noun == PROGRAM ? OWN(urProgramRelease, handle)
                           : OWN(urKernelRelease, handle);
}

static bool query(enum query query, void *handle, size_t size, void *answer, size_t *size_answer) {
  switch (query) {
    ASK(DEVICE_PLATFORM, urDeviceGetInfo, UR_DEVICE_INFO_PLATFORM);
    ASK(PLATFORM_NAME, urPlatformGetInfo, UR_PLATFORM_INFO_NAME);
    ASK(CONTEXT_DEVICES, urContextGetInfo, UR_CONTEXT_INFO_DEVICES);
    ASK(QUEUE_CONTEXT, urQueueGetInfo, UR_QUEUE_INFO_CONTEXT);
    ASK(QUEUE_DEVICE, urQueueGetInfo, UR_QUEUE_INFO_DEVICE);
    ASK(EVENT_STATUS, urEventGetInfo, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS);
    ASK(MEMORY_SIZE, urMemGetInfo, UR_MEM_INFO_SIZE);
    ASK(PROGRAM_DEVICES, urProgramGetInfo, UR_PROGRAM_INFO_DEVICES);
    ASK(PROGRAM_BINARY_SIZES, urProgramGetInfo, UR_PROGRAM_INFO_BINARY_SIZES);
    ASK(PROGRAM_BINARIES, urProgramGetInfo, UR_PROGRAM_INFO_BINARIES);
    ASK(PROGRAM_REFERENCES, urProgramGetInfo, UR_PROGRAM_INFO_REFERENCE_COUNT);
    ASK(KERNEL_PROGRAM, urKernelGetInfo, UR_KERNEL_INFO_PROGRAM);
    ASK(KERNEL_NAME, urKernelGetInfo, UR_KERNEL_INFO_FUNCTION_NAME);
  }
  return false;
}

static bool build_log(void *program, void *device, size_t size, char *text, size_t *size_answer) {
  return OWN(urProgramGetBuildInfo, program, device, UR_PROGRAM_BUILD_INFO_LOG, size, text,
             size_answer);
}

static void *new_queue(void *context, void *device) {
  ur_queue_handle_t queue;
  return OWN(urQueueCreate, context, device, NULL, &queue) ? queue : NULL;
}

static bool copy(void *queue, void *to, const void *from, size_t size) {
  return OWN(urEnqueueUSMMemcpy, queue, true, to, from, size, 0, NULL, NULL);
}

#if IS_RECENT
static bool is_cpu(void *device) {
  ur_device_type_t type;
  return OWN(urDeviceGetInfo, device, UR_DEVICE_INFO_TYPE, sizeof type, &type, NULL) &&
         type == UR_DEVICE_TYPE_CPU;
}

static bool wait_for(void *event) { return OWN(urEventWait, 1, &(ur_event_handle_t){event}); }
static bool finish(void *queue) { return OWN(urQueueFinish, queue); }

static bool fill(void *queue, void *buffer, const void *pattern, size_t pattern_size, size_t size) {
  return OWN(urEnqueueMemBufferFill, queue, buffer, pattern, pattern_size, 0, size, 0, NULL, NULL);
}

static void *from_code(void *context, const void *code, size_t size) {
  ur_program_handle_t program;
  return OWN(urProgramCreateWithIL, context, code, size, NULL, &program) ? program : NULL;
}

static void *from_binary(void *context, void *device, const void *binary, size_t size) {
  ur_program_handle_t program = NULL;
#if UR_VERSION >= 11
  if (!OWN(urProgramCreateWithBinary, context, 1, &(ur_device_handle_t){device}, &size,
           &(const uint8_t *){binary}, NULL, &program))
    return NULL;
#endif
  return (void)context, (void)device, (void)binary, (void)size, program;
}

static bool build_program(void *context, void *program, const char *options) {
  return OWN(urProgramBuild, context, program, options);
}

static void *new_kernel(void *program, const char *name) {
  ur_kernel_handle_t kernel;
  bool is_on = true;
  if (!OWN(urKernelCreate, program, name, &kernel))
    return NULL;
  OWN(urKernelSetExecInfo, kernel, UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, sizeof is_on, NULL,
      &is_on);
  return kernel;
}

static void *variable(void *program, void *device, const char *name, size_t *size) {
  void *address;
  return OWN(urProgramGetGlobalVariablePointer, device, program, name, size, &address) ? address
                                                                                       : NULL;
}

static size_t subgroup_size(void *kernel, void *device, unsigned dimensions, const size_t *group) {
  (void)dimensions, (void)group;
  uint32_t size = 0;
  OWN(urKernelGetSubGroupInfo, kernel, device, UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE,
      sizeof size, &size, NULL);
  return size;
}

static bool sampler_flags(void *sampler, unsigned *flags) {
  bool is_normalized;
  ur_sampler_addressing_mode_t mode;
  ur_sampler_filter_mode_t filter;
  if (!OWN(urSamplerGetInfo, sampler, UR_SAMPLER_INFO_NORMALIZED_COORDS, sizeof is_normalized,
           &is_normalized, NULL) ||
      !OWN(urSamplerGetInfo, sampler, UR_SAMPLER_INFO_ADDRESSING_MODE, sizeof mode, &mode, NULL) ||
      !OWN(urSamplerGetInfo, sampler, UR_SAMPLER_INFO_FILTER_MODE, sizeof filter, &filter, NULL))
    return false;
  *flags = is_normalized * PIXEL_NORMALIZED |
           (filter == UR_SAMPLER_FILTER_MODE_LINEAR) * PIXEL_LINEAR |
           (mode == UR_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE) * PIXEL_CLAMP_TO_EDGE |
           (mode == UR_SAMPLER_ADDRESSING_MODE_CLAMP) * PIXEL_CLAMP |
           (mode == UR_SAMPLER_ADDRESSING_MODE_REPEAT) * PIXEL_REPEAT |
           (mode == UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT) * PIXEL_MIRRORED_REPEAT;
  return true;
}

/* Where the runtime has no such functions, `launch_arguments` passes them all with the launch. */
static bool set_argument(void *kernel, size_t index, struct argument given) {
#ifdef HAS_urKernelSetArgValue
  switch (given.kind) {
  case LOCAL_ARGUMENT:
    return OWN(urKernelSetArgLocal, kernel, index, given.size, NULL);
  case POINTER_ARGUMENT:
    return OWN(urKernelSetArgPointer, kernel, index, NULL, given.value);
  case MEMORY_ARGUMENT:
    return OWN(urKernelSetArgMemObj, kernel, index, NULL, given.value);
  case SAMPLER_ARGUMENT:
    return OWN(urKernelSetArgSampler, kernel, index, NULL, given.value);
  default:
    return !REAL(urKernelSetArgValue) ||
           OWN(urKernelSetArgValue, kernel, index, given.size, NULL, given.value);
  }
#endif
  return (void)kernel, (void)index, (void)given, true;
}

static bool set_last(void *kernel, size_t index, struct bytes value) {
  return set_argument(kernel, index,
                      (struct argument){VALUE_ARGUMENT, value.size, (void *)value.data, NULL});
}

static bool takes_spirv(void *device) {
  char versions[1024] = "";
  size_t size = 0;
  if (OWN(urDeviceGetInfo, device, UR_DEVICE_INFO_IL_VERSION, 0, NULL, &size) &&
      size < sizeof versions)
    OWN(urDeviceGetInfo, device, UR_DEVICE_INFO_IL_VERSION, size, versions, NULL);
  return strstr(versions, "SPIR-V");
}

static bool reaches_host(void *device) {
  ur_device_usm_access_capability_flags_t flags = 0;
  OWN(urDeviceGetInfo, device, UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT, sizeof flags, &flags,
      NULL);
  return flags;
}

static size_t largest_group(void *kernel, void *device) {
  size_t size = 0;
  OWN(urKernelGetGroupInfo, kernel, device, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE, sizeof size,
      &size, NULL);
  return size;
}

static struct shared_memory share_memory(const struct api *api, const struct call *call,
                                         void *context, void *device, size_t size) {
  void *host = NULL;
  (void)api, (void)call, (void)device;
  return OWN(urUSMHostAlloc, context, NULL, NULL, size, &host)
             ? (struct shared_memory){host, (uintptr_t)host, NULL}
             : (struct shared_memory){0};
}

static void free_shared(void *context, void *device, struct shared_memory memory) {
  (void)device, OWN(urUSMFree, context, memory.host);
}

void programs_note_metadata(void *program, const ur_program_properties_t *given) {
  if (!checks_bounds_on_gpus() || !given || !readable(given, sizeof *given) ||
      !readable_list(given->pMetadatas, given->count))
    return;
  for (const ur_program_metadata_t *each = given->pMetadatas;
       each < given->pMetadatas + given->count; each++)
    if (readable_text(each->pName) && strstr(each->pName, "@global_id_mapping"))
      variants_note_device_globals(program);
}

const ur_usm_desc_t *usm_description(const struct allocating *allocating,
                                     const ur_usm_desc_t *given, ur_usm_desc_t *aligned) {
  if (!allocating->has_pages || (given && !readable(given, sizeof *given)))
    return given;
  *aligned = given ? *given : (ur_usm_desc_t){.stype = UR_STRUCTURE_TYPE_USM_DESC};
  aligned->align = memory_alignment(allocating, aligned->align);
  return aligned;
}
#endif

#ifdef HAS_urEnqueueKernelLaunchWithArgsExp
void launch_note_arguments(void *kernel, uint32_t count, const launch_argument *given) {
  if (!kernel_checks() || !count || !readable(given, count * sizeof *given))
    return;
  signals_defer(); /* once, and not for each argument */
  for (const launch_argument *each = given; each < given + count; each++) {
    enum argument_kind kind = each->type == UR_EXP_KERNEL_ARG_TYPE_LOCAL     ? LOCAL_ARGUMENT
                              : each->type == UR_EXP_KERNEL_ARG_TYPE_POINTER ? POINTER_ARGUMENT
                              : each->type == UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ ? MEMORY_ARGUMENT
                              : each->type == UR_EXP_KERNEL_ARG_TYPE_SAMPLER ? SAMPLER_ARGUMENT
                                                                             : VALUE_ARGUMENT;
    void *value = each->value.memObjTuple.hMem; /* each member of the union begins alike */
    if (kind != VALUE_ARGUMENT || readable(value, each->size))
      kernels_set_argument(kernel, each->index, (struct argument){kind, each->size, value, NULL});
  }
  signals_resume();
}

/* If malloc fails, the instrumented kernel lacks an argument, and the driver refuses it. */
const launch_argument *launch_arguments(struct launching *launching, uint32_t *count,
                                        uint32_t given_count, const launch_argument *given) {
  size_t size = (*count = given_count) * sizeof *given;
  const struct run *run = &launching->run;
  launch_argument *longer;
  if (!run->last.size || !readable(given, size) ||
      !(longer = realloc(launching->arguments, size + sizeof *given)))
    return given;
  memcpy(longer, given ?: longer, size);
  longer[(*count)++] = (launch_argument){.stype = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES,
                                         .type = UR_EXP_KERNEL_ARG_TYPE_VALUE,
                                         .index = run->index,
                                         .size = run->last.size,
                                         .value.value = run->last.data};
  return launching->arguments = longer;
}
#endif

/* It has no flush: the OpenCL adapter turns that into a finish, and the CPU driver needs none. */
const struct api ur_api = {
    .retain = retain,
    .release = release,
    .query = query,
    .build_log = build_log,
    .new_queue = new_queue,
    .copy = copy,
#if IS_RECENT
    .is_cpu = is_cpu,
    .known_platforms = {INTEL_PLATFORM},
    .wait = wait_for,
    .finish = finish,
    .fill = fill,
    .from_code = from_code,
    .from_binary = from_binary,
    .build = build_program,
    .new_kernel = new_kernel,
    .variable = variable,
    .subgroup_size = subgroup_size,
    .sampler_flags = sampler_flags,
    .set_argument = set_argument,
    .set_last = set_last,
    .takes_spirv = takes_spirv,
    .reaches_host = reaches_host,
    .largest_group = largest_group,
    .share_memory = share_memory,
    .free_shared = free_shared,
#endif
};
