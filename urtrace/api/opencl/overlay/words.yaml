# How OpenCL's names and results map to the vocabulary that all APIs share.
handle_types: cl_(?:command_(?=queue))?(\w+?)(?:_id|_khr|_intel)?
traits:
  has_unseen_calls: true
  counts_references: true
  allows_empty_launches: true
  allows_late_arguments: true  # in a mutable command. The driver refuses any other that lacks one.
  allows_writes_behind_buffers: true

# What findings say to an OpenCL programmer. The rules hold the wording for SYCL.
phrases:
  usm: SVM or USM
  implementation: a driver
  as_dependency: in the wait list
  wait: clWaitForEvents on {event}, or clFinish on {queue}
  flush: clFlush
  complete_user_event: Call clSetUserEventStatus
  free_usm: Free SVM with clSVMFree, and USM with clMemFreeINTEL.
  declare_svm: List it with clSetKernelExecInfo and CL_KERNEL_EXEC_INFO_SVM_PTRS. Each call replaces
    the whole list.
  declare_usm: List it with clSetKernelExecInfo and CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, or set
    CL_KERNEL_EXEC_INFO_INDIRECT_{kind}_ACCESS_INTEL.
  map_svm: Call clEnqueueSVMMap first, or allocate it with CL_MEM_SVM_FINE_GRAIN_BUFFER.
  access_buffer: Map the buffer, and wait for the map, before the host uses its memory.
  access_device_memory: Copy the bytes with clEnqueueMemcpyINTEL, or use clSharedMemAllocINTEL.
  pin: Keep the host's side in a mapped buffer that has CL_MEM_ALLOC_HOST_PTR.
  align_origin: &align_origin
    Make the origin a multiple of the device's CL_DEVICE_MEM_BASE_ADDR_ALIGN, which counts bits.
  query_group_size: CL_KERNEL_WORK_GROUP_SIZE or CL_DEVICE_MAX_WORK_GROUP_SIZE
  query_item_sizes: CL_DEVICE_MAX_WORK_ITEM_SIZES
  query_local_memory: CL_DEVICE_LOCAL_MEM_SIZE
  query_constant_memory: CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE
  query_constant_arguments: CL_DEVICE_MAX_CONSTANT_ARGS
  query_argument_bytes: CL_DEVICE_MAX_PARAMETER_SIZE
  query_allocation: CL_DEVICE_MAX_MEM_ALLOC_SIZE
  query_alignment: CL_DEVICE_MEM_BASE_ADDR_ALIGN, which counts bits
  query_image: CL_DEVICE_{name}
  query_fp16: cl_khr_fp16 in CL_DEVICE_EXTENSIONS
  query_fp64: CL_DEVICE_DOUBLE_FP_CONFIG
  query_atomic64: cl_khr_int64_base_atomics in CL_DEVICE_EXTENSIONS
  query_sub_group_sizes: CL_DEVICE_SUB_GROUP_SIZES_INTEL
  query_host_atomics: CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
  query_concurrent_access: CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
  query_system_memory: CL_DEVICE_SVM_CAPABILITIES
  dropped_parameters: ""
  python_wait: call finish() on its queue
  python_order: Pass its event in wait_for
  python_pin: ""
  python_pass_queue: ""

commands: [[event, event_wait_list], [sync_point]]
command:
  queue: command_queue|
  graph: command_buffer|
  events: event_wait_list|event_list|
  sync_points: sync_point_wait_list|
  is_blocking: blocking|blocking_read|blocking_write|blocking_map|blocking_copy|
  event: event|
  sync_point: sync_point|
  handle: mutable_handle|

words:
  cl_mem_flags:
    {CL_MEM_READ_WRITE: read-write, CL_MEM_READ_ONLY: read-only, CL_MEM_WRITE_ONLY: write-only}
  cl_map_flags: {CL_MAP_READ: read, CL_MAP_WRITE: write, CL_MAP_WRITE_INVALIDATE_REGION: discard}
  cl_addressing_mode: {CL_ADDRESS_REPEAT: repeat, CL_ADDRESS_MIRRORED_REPEAT: repeat}
  cl_device_info:
    CL_DEVICE_TYPE: device type
    CL_DEVICE_MAX_WORK_GROUP_SIZE: max group size
    CL_DEVICE_MAX_WORK_ITEM_SIZES: max item sizes
    CL_DEVICE_MEM_BASE_ADDR_ALIGN: part alignment
    CL_DEVICE_LOCAL_MEM_SIZE: local memory
    CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: constant memory
    CL_DEVICE_MAX_CONSTANT_ARGS: constant arguments
    CL_DEVICE_MAX_PARAMETER_SIZE: argument bytes
    CL_DEVICE_EXTENSIONS: extensions
    CL_DEVICE_DOUBLE_FP_CONFIG: double support
    CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE: double support
    CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: double support
    CL_DEVICE_SVM_CAPABILITIES: system memory access
    CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL: system memory access
    CL_DEVICE_SVM_CAPABILITIES_ARM: system memory access
  cl_kernel_work_group_info:
    CL_KERNEL_WORK_GROUP_SIZE: max group size
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE: required group size
  cl_kernel_exec_info:
    CL_KERNEL_EXEC_INFO_SVM_PTRS: svm pointers
    CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM: system
    CL_KERNEL_EXEC_INFO_SVM_INDIRECT_ACCESS_KHR: any
    CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT: buffer pointers
    CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL: usm pointers
    CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL: host
    CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL: device
    CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL: shared
  cl_kernel_exec_info_arm:
    CL_KERNEL_EXEC_INFO_SVM_PTRS_ARM: svm pointers
    CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM_ARM: system
  cl_device_type: {CL_DEVICE_TYPE_GPU: gpu}
  cl_device_svm_capabilities: {CL_DEVICE_SVM_FINE_GRAIN_SYSTEM: 1}
  cl_device_svm_capabilities_arm: {CL_DEVICE_SVM_FINE_GRAIN_SYSTEM_ARM: 1}
  cl_mem_object_type:
    CL_MEM_OBJECT_IMAGE1D: 1d
    CL_MEM_OBJECT_IMAGE1D_BUFFER: 1d
    CL_MEM_OBJECT_IMAGE1D_ARRAY: 1d array
    CL_MEM_OBJECT_IMAGE2D: 2d
    CL_MEM_OBJECT_IMAGE2D_ARRAY: 2d array
    CL_MEM_OBJECT_IMAGE3D: 3d
  # The number of channels, not counting padding.
  cl_channel_order:
    {CL_RG: 2, CL_RA: 2, CL_RGx: 2, CL_RGB: 3, CL_RGBx: 3, CL_sRGB: 3, CL_sRGBx: 3,
     CL_RGBA: 4, CL_BGRA: 4, CL_ARGB: 4, CL_ABGR: 4, CL_sRGBA: 4, CL_sBGRA: 4}
  # Bytes: of a channel, or of a packed pixel.
  cl_channel_type:
    {CL_SNORM_INT8: 1, CL_UNORM_INT8: 1, CL_SIGNED_INT8: 1, CL_UNSIGNED_INT8: 1,
     CL_SNORM_INT16: 2, CL_UNORM_INT16: 2, CL_SIGNED_INT16: 2, CL_UNSIGNED_INT16: 2,
     CL_HALF_FLOAT: 2, CL_SIGNED_INT32: 4, CL_UNSIGNED_INT32: 4, CL_FLOAT: 4,
     CL_UNORM_SHORT_565: 2, CL_UNORM_SHORT_555: 2, CL_UNORM_INT_101010: 4}

results:
  expected: "CL_(DEVICE_NOT_FOUND|PLATFORM_NOT_FOUND_KHR|IMAGE_FORMAT_NOT_SUPPORTED\
    |(PROFILING|KERNEL_ARG)_INFO_NOT_AVAILABLE)"
  expected_of_query: CL_INVALID.*
  bad_value: CL_INVALID_VALUE
  no_memory: CL_(OUT_OF_(HOST_MEMORY|RESOURCES)|MEM_OBJECT_ALLOCATION_FAILURE)
  has_build_log: CL_(BUILD|COMPILE|LINK)_PROGRAM_FAILURE
  bad_handle: {mem: CL_INVALID_MEM_OBJECT, queue: CL_INVALID_COMMAND_QUEUE, "": "CL_INVALID_{}"}
  # Errors that prove a bug. One for a size or a feature that another driver would accept does not.
  breach: "CL_(MISALIGNED_SUB_BUFFER_OFFSET|MEM_COPY_OVERLAP|IMAGE_FORMAT_MISMATCH\
    |GRALLOC_RESOURCE_NOT_ACQUIRED_IMG|INVALID_(HOST_PTR|GRALLOC_OBJECT_IMG\
    |ARG_(INDEX|VALUE|SIZE)|KERNEL(_ARGS)?|WORK_DIMENSION|EVENT(_WAIT_LIST)?|CONTEXT|COMMAND_QUEUE\
    |MEM_OBJECT|SAMPLER|PROGRAM(_EXECUTABLE)?|SYNC_POINT_WAIT_LIST_KHR))"
  breach_of_command: CL_INVALID_VALUE
  uneven_groups: CL_INVALID_WORK_GROUP_SIZE
  cures:
    CL_MISALIGNED_SUB_BUFFER_OFFSET: *align_origin
    CL_GRALLOC_RESOURCE_NOT_ACQUIRED_IMG: Call clEnqueueAcquireGrallocObjectsIMG before this.
    CL_INVALID_KERNEL_ARGS: Set every argument of the kernel before its launch.
    CL_INVALID_ARG_SIZE: Give the size of the kernel's parameter.
    CL_INVALID_PROGRAM_EXECUTABLE: Build the program first, and check that this succeeds.
    CL_INVALID_HOST_PTR: Give a host pointer if, and only if, the flags say to use or to copy it.
  refusals:
    ERROR_MISALIGNED_SUB_BUFFER_OFFSET: CL_MISALIGNED_SUB_BUFFER_OFFSET
    ERROR_OUT_OF_RESOURCES: CL_OUT_OF_RESOURCES
    ERROR_INVALID_BUFFER_SIZE: CL_INVALID_BUFFER_SIZE
    ERROR_INVALID_OPERATION: CL_INVALID_OPERATION
    ERROR_INVALID_CONTEXT: CL_INVALID_CONTEXT
    ERROR_INVALID_WORK_GROUP_SIZE: CL_INVALID_WORK_GROUP_SIZE
    ERROR_INVALID_KERNEL_ARGUMENT_SIZE: CL_INVALID_ARG_SIZE
    ERROR_INVALID_KERNEL_ARGUMENT_INDEX: CL_INVALID_ARG_INDEX
    ERROR_OVERLAPPING_REGIONS: CL_MEM_COPY_OVERLAP
  # The headers list no errors, so these are the specification's. A function that returns nothing
  # cannot fail.
  forced:
    clSVMFree(ARM)?|clUnloadCompiler|clLogMessages\w+: []
    clCreate(Buffer|SubBuffer|Image|Pipe)\w*: [CL_MEM_OBJECT_ALLOCATION_FAILURE]
    clBuildProgram: [CL_BUILD_PROGRAM_FAILURE]
    clCompileProgram: [CL_COMPILE_PROGRAM_FAILURE]
    clLinkProgram: [CL_LINK_PROGRAM_FAILURE]
    clEnqueue\w+|clFinish|clWaitForEvents|cl(Device|Shared)MemAllocINTEL: [CL_OUT_OF_RESOURCES]
    .*: [CL_OUT_OF_HOST_MEMORY]

purposes:
  poll: clGetEvent(Profiling)?Info
  query: clGet\w*(Info|ExtensionFunction)\w*
  flush: clFlush
  clock: clGet\w*Timer
  wait: clWaitForEvents
  finish: clFinish
  build: cl(Build|Compile|Link)Program
  housekeeping: cl(Retain|Release)\w+|clSVMFree\w*|clMem\w*FreeINTEL

comparing:
  wait_lists: num_events_in_wait_list|event_wait_list|num_events
  exact_bytes: pattern
  unsteady_queries: .*(REFERENCE_COUNT|FREE|CURRENT).*
