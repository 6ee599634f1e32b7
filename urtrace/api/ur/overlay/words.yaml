# How UR's names and results map to the vocabulary that all APIs share.
handle_types: ur_(?:exp_)?(\w+)_handle_t
traits: {has_bare_nouns: true, has_limited_groups: true}
phrases:
  declare_usm: Set UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS with urKernelSetExecInfo.
  import_unowned: Set isNativeHandleOwned to false

# A function with all the parameters of one of these lists submits a command. If any other function
# has a Submit, its command is complete when the call returns.
commands: [[hQueue, phEvent], [pSyncPoint]]
# Every command has these operands, beside its own.
command:
  queue: hQueue|
  graph: hCommandBuffer|
  events: phEventWaitList|
  sync_points: pSyncPointWaitList|
  is_blocking: blocking|blockingRead|blockingWrite|blockingMap|
  event: phEvent|
  sync_point: pSyncPoint|
  handle: phCommand|

# Enumerators, by type. effects/kinds.py lists the words. Others give a field its default.
words:
  ur_mem_flags_t: &access
    {READ_WRITE: read-write, READ_ONLY: read-only, WRITE_ONLY: write-only}
  ur_virtual_mem_access_flags_t: *access
  ur_map_flags_t: {READ: read, WRITE: write, WRITE_INVALIDATE_REGION: discard}
  ur_exp_kernel_arg_type_t:
    {VALUE: value, POINTER: pointer, MEM_OBJ: memory, LOCAL: local, SAMPLER: sampler}
  ur_kernel_exec_info_t: {USM_INDIRECT_ACCESS: any, USM_PTRS: usm pointers}
  ur_sampler_addressing_mode_t: {REPEAT: repeat, MIRRORED_REPEAT: repeat}
  ur_adapter_info_t: {BACKEND: backend}
  ur_platform_info_t: {BACKEND: backend}
  ur_device_info_t:
    TYPE: device type
    MAX_WORK_GROUP_SIZE: max group size
    MAX_WORK_ITEM_SIZES: max item sizes
    MAX_WORK_GROUPS_3D: max groups
    LOCAL_MEM_SIZE: local memory
    MAX_CONSTANT_BUFFER_SIZE: constant memory
    MAX_CONSTANT_ARGS: constant arguments
    MAX_PARAMETER_SIZE: argument bytes
    USM_SYSTEM_SHARED_SUPPORT: system memory access
  ur_kernel_group_info_t:
    {WORK_GROUP_SIZE: max group size, COMPILE_WORK_GROUP_SIZE: required group size}
  ur_exp_peer_info_t: {UR_PEER_ACCESS_SUPPORT: peer access, UR_PEER_ACCESS_SUPPORTED: peer access}
  ur_backend_t: &backends {OPENCL: opencl}
  ur_adapter_backend_t: *backends
  ur_platform_backend_t: *backends
  ur_device_type_t: {GPU: gpu}
  ur_mem_type_t:
    IMAGE1D: 1d
    IMAGE1D_BUFFER: 1d
    IMAGE1D_ARRAY: 1d array
    IMAGE2D: 2d
    IMAGE2D_ARRAY: 2d array
    IMAGE3D: 3d
  # The number of channels, not counting padding.
  ur_image_channel_order_t:
    {RG: 2, RA: 2, RGX: 2, RGB: 3, RGBX: 3, RGBA: 4, BGRA: 4, ARGB: 4, ABGR: 4, SRGBA: 4}
  # Bytes: of a channel, or of a packed pixel.
  ur_image_channel_type_t:
    {SNORM_INT8: 1, UNORM_INT8: 1, SIGNED_INT8: 1, UNSIGNED_INT8: 1,
     SNORM_INT16: 2, UNORM_INT16: 2, SIGNED_INT16: 2, UNSIGNED_INT16: 2, HALF_FLOAT: 2,
     SIGNED_INT32: 4, UNSIGNED_INT32: 4, FLOAT: 4,
     UNORM_SHORT_565: 2, UNORM_SHORT_555: 2, INT_101010: 4}

results:
  prefix: UR_RESULT_
  expected: "ERROR_(UNSUPPORTED_(FEATURE|ENUMERATION|VERSION)|DEVICE_NOT_FOUND\
    |(PROFILING_INFO|FUNCTION_ADDRESS)_NOT_AVAILABLE)"
  expected_of_query: ERROR_INVALID.*
  bad_value: ERROR_INVALID_(VALUE|MEM_OBJECT)
  # The OpenCL adapter turns CL_MEM_OBJECT_ALLOCATION_FAILURE into UNKNOWN.
  no_memory: ERROR_(OUT_OF_(HOST_MEMORY|DEVICE_MEMORY|RESOURCES)|MEM_OBJECT_ALLOCATION_FAILURE|UNKNOWN)
  adapter_specific: ERROR_ADAPTER_SPECIFIC
  has_build_log: ERROR_PROGRAM_(BUILD|LINK)_FAILURE
  bad_handle: {mem: ERROR_INVALID_MEM_OBJECT, "": "ERROR_INVALID_{}"}
  forced:
    urEventWait|urQueueFinish|urDeviceWaitExp: [ERROR_DEVICE_LOST]
    urUSMHostAlloc: [ERROR_OUT_OF_HOST_MEMORY]
    .*: [ERROR_PROGRAM_BUILD_FAILURE, ERROR_PROGRAM_LINK_FAILURE, ERROR_OUT_OF_DEVICE_MEMORY,
         ERROR_OUT_OF_RESOURCES, ERROR_OUT_OF_HOST_MEMORY, ERROR_DEVICE_LOST]

# What each function is for, which the checker, the hooks and the views ask. The first match counts.
purposes:
  poll: urEventGet(Profiling)?Info
  query: ur\w+Get\w*Info(Exp)?
  flush: urQueueFlush
  clock: urDeviceGetGlobalTimestamps
  wait: urEventWait
  finish: urQueueFinish|urDeviceWaitExp
  build: urProgram(Build|Compile|Link|DynamicLink)(Exp)?
  housekeeping: ur\w+(Retain|Release)(Command)?(Exp)?|urUSMFree

comparing:
  wait_lists: numEventsInWaitList|phEventWaitList|numEvents
  exact_bytes: pPattern|pIL
  native_values: .*Native.*
  unsteady_queries: .*(REFERENCE_COUNT|FREE|CURRENT|FAN_SPEED|POWER).*
  polling_queries: EMPTY
