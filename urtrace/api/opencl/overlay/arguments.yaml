# How to copy the arguments, of which OpenCL's headers give only the C types.

# Pointers to several values: the first sibling that exists holds their number.
lengths:
  param_value: [param_value_size]
  input_value: [input_value_size]
  arg_value: [arg_size]
  spec_value: [spec_size]
  pattern: [pattern_size]
  platforms: [num_entries]
  devices: [num_entries, num_devices]
  out_devices: [num_entries, num_devices]
  device_list: [num_devices]
  image_formats: [num_entries]
  lengths: [count, num_devices]
  binary_status: [num_devices]
  input_headers: [num_input_headers]
  input_programs: [num_input_programs]
  kernels: [num_kernels]
  event_list: [num_events, num_events_in_list]
  event_wait_list: [num_events_in_wait_list]
  sync_point_wait_list: [num_sync_points_in_wait_list]
  global_work_offset: [work_dim]
  global_work_size: [work_dim]
  local_work_size: [work_dim]
  suggested_local_work_size: [work_dim]
  mem_objects: [num_mem_objects, num_objects]
  mem_list: [num_mem_objects]
  svm_pointers: [num_svm_pointers]
  sizes: [num_svm_pointers]
  queues: [num_queues]
  sema_objects: [num_sema_objects]
  handles: [num_handles]
  handles_ret: [num_handles]

# Outputs that a call may fill only in part, and the output that says how far.
written:
  param_value: [param_value_size_ret]
  platforms: [num_platforms]
  devices: [num_devices]
  out_devices: [num_devices_ret, num_devices]
  image_formats: [num_image_formats]
  kernels: [num_kernels_ret]

# Parameters whose bytes may be a handle, and the nouns of the handles.
untyped: {arg_value: [mem, sampler]}

annotations:
  # Types for what the headers pass as plain numbers.
  typedefs: |
    typedef cl_int cl_error;
    typedef cl_uint cl_execution_status;
    typedef cl_ulong cl_property_name;
    typedef cl_ulong cl_import_type;
    typedef struct cl_property cl_property;
    typedef struct { size_t x; size_t y; size_t z; } cl_origin;
    typedef struct { size_t width; size_t height; size_t depth; } cl_region;
  types:
    origin: cl_origin
    src_origin: cl_origin
    dst_origin: cl_origin
    buffer_origin: cl_origin
    host_origin: cl_origin
    region: cl_region
    buffer_create_info: cl_buffer_region
    command_exec_callback_type: cl_execution_status
    egldisplay: size_t
    eglimage: size_t

  # Pointers that are not const, and are only read.
  inputs: [queues, svm_pointers]
  # Handles that may be null, and in which functions.
  optional:
    platform: .*
    device: clGetKernel\w+|clSharedMemAllocINTEL|clGetSVM\w+|clGetSemaphore\w+
    in_device: clGetKernel\w+
    command_queue: clCommand\w+
    buffer: cl_image_desc
  # Its signature differs between versions, so it is forwarded as this many untyped words.
  padded: {clUpdateMutableCommandsKHR: 4}

  # Patterns for the comment above a type's constants, where that does not name the type.
  headings:
    cl_error: (?i).*error (code|type)s?.*
    cl_execution_status: command execution status
    cl_property_name: cl_(?!command_queue_p)\w+_properties\w*( .*)?|cl_(command_queue|sampler)_info
    cl_import_type: cl_import_properties_arm|.* for CL_IMPORT_TYPE_ARM property
    cl_svm_mem_flags_arm: cl_svm_mem_flags_arm|Flag values used by clSVMAllocARM.
    cl_kernel_exec_info_arm: cl_kernel_exec_info_arm|Used by clSetKernelExecInfoARM.
    cl_mem_info_intel: cl_mem_alloc_info_intel
    cl_kernel_sub_group_info: cl_kernel_sub_group_info

  # The members of a property, by its name.
  properties:
    CL_QUEUE_PROPERTIES: cl_command_queue_properties queue
    CL_IMPORT_TYPE_ARM: cl_import_type import_type
    CL_SAMPLER_NORMALIZED_COORDS: cl_bool normalized
    CL_SAMPLER_ADDRESSING_MODE: cl_addressing_mode addressing_mode
    CL_SAMPLER_FILTER_MODE: cl_filter_mode filter_mode

  # The types of queries' answers. The first match counts. An answer with none is shown as bytes.
  answers:
    cl_platform_id: DEVICE_PLATFORM
    cl_device_id: "DEVICE_PARENT_DEVICE|QUEUE_DEVICE|MEM_ALLOC_DEVICE_INTEL\
      |CURRENT_DEVICE_FOR_GL_CONTEXT_KHR"
    cl_device_id[]: (CONTEXT|PROGRAM)_DEVICES|DEVICES_FOR_GL_CONTEXT_KHR
    cl_context: (QUEUE|MEM|SAMPLER|PROGRAM|KERNEL|EVENT)_CONTEXT|COMMAND_BUFFER_CONTEXT_KHR
    cl_command_queue: EVENT_COMMAND_QUEUE|QUEUE_DEVICE_DEFAULT
    cl_command_queue[]: COMMAND_BUFFER_QUEUES_KHR
    cl_mem: MEM_ASSOCIATED_MEMOBJECT|IMAGE_BUFFER
    cl_program: KERNEL_PROGRAM
    cl_execution_status: EVENT_COMMAND_EXECUTION_STATUS
    cl_command_type: EVENT_COMMAND_TYPE
    cl_device_type: DEVICE_TYPE
    cl_device_svm_capabilities: DEVICE_SVM_CAPABILITIES
    cl_device_svm_capabilities_arm: DEVICE_SVM_CAPABILITIES_ARM
    cl_command_queue_properties: QUEUE_PROPERTIES|DEVICE_QUEUE(_ON_HOST|_ON_DEVICE)?_PROPERTIES
    cl_mem_flags: MEM_FLAGS
    cl_mem_object_type: MEM_TYPE
    cl_image_format: IMAGE_FORMAT
    void *: MEM_HOST_PTR|MEM_ALLOC_BASE_PTR_INTEL
    char *: "(PLATFORM|DEVICE)_(NAME|VENDOR|VERSION|PROFILE|EXTENSIONS)|DRIVER_VERSION\
      |DEVICE_(OPENCL_C_VERSION|IL_VERSION|BUILT_IN_KERNELS)|PROGRAM_(SOURCE|KERNEL_NAMES)\
      |PROGRAM_BUILD_(LOG|OPTIONS)|KERNEL_(FUNCTION_NAME|ATTRIBUTES|ARG_(TYPE_)?NAME)"
    size_t[]: DEVICE_MAX_WORK_ITEM_SIZES|KERNEL_COMPILE_WORK_GROUP_SIZE|PROGRAM_BINARY_SIZES
    size_t: "DEVICE_MAX_(WORK_GROUP|PARAMETER)_SIZE|KERNEL_(PREFERRED_)?WORK_GROUP_SIZE.*\
      |MEM_(SIZE|OFFSET)\
      |IMAGE_(WIDTH|HEIGHT|DEPTH|ARRAY_SIZE|ELEMENT_SIZE|\\w+_PITCH)|PROGRAM_NUM_KERNELS\
      |DEVICE_IMAGE\\dD_MAX_.*|MEM_ALLOC_SIZE_INTEL|KERNEL_\\w*SUB_GROUP_\\w+_FOR_NDRANGE(_KHR)?"
    cl_ulong: "PROFILING_COMMAND_.*|DEVICE_SHARED_SYSTEM_MEM_\\w+|\\w+_MEM_SIZE\
      |DEVICE_(MAX_MEM_ALLOC_SIZE|MAX_CONSTANT_BUFFER_SIZE|DOUBLE_FP_CONFIG)"
    cl_bool: DEVICE_(\w*AVAILABLE|\w+_SUPPORT|ENDIAN_LITTLE|HOST_UNIFIED_MEMORY)
    cl_uint: "\\w+_(REFERENCE_COUNT(_KHR)?|NUM_DEVICES|NUM_ARGS)|MEM_MAP_COUNT\
      |DEVICE_(MAX_COMPUTE_UNITS|MAX_WORK_ITEM_DIMENSIONS|MEM_BASE_ADDR_ALIGN|ADDRESS_BITS)\
      |DEVICE_(MAX_CONSTANT_ARGS|\\w+_VECTOR_WIDTH_\\w+)"
