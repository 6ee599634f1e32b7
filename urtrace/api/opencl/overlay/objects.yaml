# Platforms, devices, contexts, queues, events, programs, kernels and samplers.
functions:
  clGetPlatformIDs: {outputs: uncounted}
  clIcdGetPlatformIDsKHR: {outputs: uncounted}
  clGetDeviceIDs: {outputs: uncounted}
  clGetDeviceInfo: {Answer: &answer {handle: device, query: param_name, decoded: param_value}}
  clRetainDevice: {Retain: device}
  clReleaseDevice: {Release: device}
  clRetainDeviceEXT: {Retain: device}
  clReleaseDeviceEXT: {Release: device}
  clCreateContext: {NewContext: {context: returned, devices: devices}}
  clCreateContextFromType: {NewContext: {context: returned, device_type: device_type}}
  clRetainContext: {Retain: context}
  clReleaseContext: {Release: context}
  # On some drivers, SVM holds a reference to its context.
  clGetContextInfo: {counts_memory: param_name=CL_CONTEXT_REFERENCE_COUNT}

  # Queues
  clCreateCommandQueue:
    NewQueue: &queue
      queue: returned
      device: device
      is_out_of_order: properties=CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
      needs_flush: true
  clCreateCommandQueueWithProperties: &with_properties
    NewQueue: {<<: *queue, is_out_of_order: properties.queue=CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}
  clCreateCommandQueueWithPropertiesKHR: *with_properties
  clSetCommandQueueProperty:
    NewQueue:
      when: properties=CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
      queue: command_queue
      is_out_of_order: enable
      needs_flush: true
  clRetainCommandQueue: {Retain: command_queue}
  clReleaseCommandQueue: {Release: command_queue}
  clFlush: {Flush: {queue: command_queue}}
  clFinish: {Wait: {queue: command_queue}}

  # Events
  clRetainEvent: {Retain: event}
  clReleaseEvent: {Release: event}
  clWaitForEvents: {Wait: {events: event_list}}
  clGetEventInfo:
    Poll:
      when: param_name=CL_EVENT_COMMAND_EXECUTION_STATUS
      event: event
      is_over: param_value!=CL_QUEUED|CL_SUBMITTED|CL_RUNNING
  # This call succeeds only once the command is complete.
  clGetEventProfilingInfo: {Poll: {event: event, is_over: true}}
  clCreateUserEvent: {NewUserEvent: {event: returned}}
  clSetUserEventStatus: {CompleteUserEvent: {event: event, status: execution_status}}
  clSetEventCallback:
    SetCallback:
      event: event
      function: pfn_notify
      status: command_exec_callback_type
      is_for_end: command_exec_callback_type=CL_COMPLETE
  clEnqueueMarkerWithWaitList: {Submit: {role: =marker}}
  clEnqueueBarrierWithWaitList: {Submit: {role: =barrier}}
  clEnqueueMarker: {Submit: {role: =marker, is_blocking: false}}
  clEnqueueBarrier: {Submit: {role: =barrier, is_blocking: false}}
  clEnqueueWaitForEvents: {Submit: {role: =barrier, is_blocking: false}}

  # Commands that run the program's own code, or that something outside OpenCL can wait for
  clEnqueueNativeKernel: &foreign {Submit: {role: =native command}}
  clEnqueueSignalSemaphoresKHR: *foreign
  clRetainSemaphoreKHR: {Retain: sema_object}
  clReleaseSemaphoreKHR: {Release: sema_object}
  clRetainAcceleratorINTEL: {Retain: accelerator}
  clReleaseAcceleratorINTEL: {Release: accelerator}

  # Programs
  clCreateProgramWithSource: {NewProgram: {program: returned, form: =source}}
  clCreateProgramWithBinary: {NewProgram: {program: returned, form: =binary}}
  clCreateProgramWithIL: &code {NewProgram: {program: returned, code: il, size: length}}
  clCreateProgramWithILKHR: *code
  clSetProgramSpecializationConstant:
    Specialize: {handle: program, constants: [ConstantValue: {id: spec_id, value: spec_value}]}
  clBuildProgram: &build {Build: {program: program, options: options, devices: device_list}}
  clCompileProgram: *build
  clLinkProgram:
    Link: {program: returned, inputs: input_programs, devices: device_list}
    creates_on_failure: true
  clRetainProgram: {Retain: program}
  clReleaseProgram: {Release: program}

  # Kernels and samplers
  clCreateKernel: {NewKernel: {kernel: returned, name: kernel_name, program: program}}
  clCreateKernelsInProgram: {NewKernels: {kernels: kernels, program: program}}
  clCloneKernel: {CloneKernel: {kernel: returned, original: source_kernel}}
  clGetKernelWorkGroupInfo: {Answer: {<<: *answer, handle: kernel, about: device}}
  clRetainKernel: {Retain: kernel}
  clReleaseKernel: {Release: kernel}
  clSetKernelArg:
    SetArgument:
      {<<: &slot {kernel: kernel, index: arg_index}, kind: =untyped, size: arg_size, value: arg_value}
  clSetKernelArgSVMPointer: &pointer {SetArgument: {<<: *slot, kind: =pointer, pointer: arg_value}}
  clSetKernelArgMemPointerINTEL: *pointer
  clSetKernelArgSVMPointerARM: *pointer
  # No call that is followed tells which buffer has this address.
  clSetKernelArgDevicePointerEXT: {SetArgument: {<<: *slot, kind: =unknown, pointer: arg_value}}
  clSetKernelExecInfo: &declare
    Declare: {kernel: kernel, what: param_name, size: param_value_size, value: param_value}
  clSetKernelExecInfoARM: *declare
  clEnqueueNDRangeKernel: &launch
    Submit:
      role: =kernel
      action:
        Launch:
          {kernel: kernel, sizes: global_work_size, group: local_work_size, origin: global_work_offset}
  clCommandNDRangeKernelKHR: *launch
  clEnqueueTask: {Submit: {role: =kernel, action: {Launch: {kernel: kernel, sizes: [1], group: [1]}}}}
  clCreateSampler: {NewSampler: {settings: addressing_mode, is_normalized: normalized_coords}}
  clCreateSamplerWithProperties:
    NewSampler: {settings: sampler_properties, is_normalized: sampler_properties.normalized}
  clRetainSampler: {Retain: sampler}
  clReleaseSampler: {Release: sampler}

  # Command buffers. What they record is in memory.yaml.
  clCreateCommandBufferKHR: {NewGraph: {graph: returned, queue: queues}}
  clFinalizeCommandBufferKHR: {Finalize: {graph: command_buffer}}
  clEnqueueCommandBufferKHR:
    Submit: {role: =replay, queue: queues, graph: "", action: {Replay: {graph: command_buffer}}}
  clCommandBarrierWithWaitListKHR: {Submit: {role: =barrier}}
  clRemapCommandBufferKHR:
    Instantiate: {graph: command_buffer, executable: returned, queue: queues}
  clUpdateMutableCommandsKHR: {Rewire: command_buffer}
  clRetainCommandBufferKHR: {Retain: command_buffer}
  clReleaseCommandBufferKHR: {Release: command_buffer}
