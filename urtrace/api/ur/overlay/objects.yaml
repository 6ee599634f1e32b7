# Adapters, devices, contexts, queues, events, programs, kernels and samplers.
functions:
  # Adapters, platforms and devices
  urAdapterRetain: {Retain: hAdapter}
  urAdapterRelease: {Release: hAdapter}
  urAdapterGetInfo: {Answer: &answer {handle: hAdapter, query: propName, decoded: pPropValue}}
  urPlatformGetInfo: {Answer: {<<: *answer, handle: hPlatform}}
  urUsmP2PEnablePeerAccessExp:
    Peer: &peer {device: commandDevice, peer: peerDevice, is_enabled: true}
  urUsmP2PDisablePeerAccessExp: {Peer: {<<: *peer, is_enabled: false}}
  urUsmP2PPeerAccessGetInfoExp: {Answer: {<<: *answer, handle: commandDevice, about: peerDevice}}
  urPlatformGet: {outputs: uncounted}
  urPlatformCreateWithNativeHandle: {outputs: uncounted}
  urDeviceGet: {outputs: uncounted}
  urDeviceCreateWithNativeHandle:
    {Import: {handle: phDevice, native: hNativeDevice}, outputs: uncounted}
  urDeviceGetNativeHandle: {Export: {handle: hDevice, native: phNativeDevice}}
  urDeviceRetain: {Retain: hDevice}
  urDeviceRelease: {Release: hDevice}
  urDeviceGetInfo: {Answer: {<<: *answer, handle: hDevice}, counts_memory: propName=GLOBAL_MEM_FREE}

  # Contexts and queues
  urContextCreate: {NewContext: {context: phContext, devices: phDevices}}
  urContextRetain: {Retain: hContext}
  urContextRelease: {Release: hContext}
  urContextCreateWithNativeHandle:
    Import: &wrap
      {handle: phContext, native: hNativeContext, is_owned: pProperties.isNativeHandleOwned|}
  urContextGetNativeHandle: {Export: {handle: hContext, native: phNativeContext}}
  urQueueCreate:
    NewQueue:
      queue: phQueue
      device: hDevice
      is_out_of_order: pProperties.flags|=OUT_OF_ORDER_EXEC_MODE_ENABLE
  urQueueGetInfo: {Wait: {when: propName=EMPTY, queue: hQueue, is_over: pPropValue}}
  urDeviceWaitExp: {Wait: {device: hDevice}}
  urQueueRetain: {Retain: hQueue}
  urQueueRelease: {Release: hQueue}
  urQueueFinish: {Wait: {queue: hQueue}}
  urQueueCreateWithNativeHandle: {Import: {<<: *wrap, handle: phQueue, native: hNativeQueue}}
  urQueueGetNativeHandle: {Export: {handle: hQueue, native: phNativeQueue}}

  # Events
  urEventCreateExp: {outputs: reusable}
  urIPCOpenEventHandleExp: {outputs: reusable}
  urEventRetain: {Retain: hEvent}
  urEventRelease: {Release: hEvent}
  urEventWait: {Wait: {events: phEventWaitList}, any_context: true}
  urEventGetInfo:
    Poll:
      when: propName=COMMAND_EXECUTION_STATUS
      event: hEvent
      is_over: pPropValue!=QUEUED|SUBMITTED|RUNNING
  urEventSetCallback:
    SetCallback:
      {event: hEvent, function: pfnNotify, status: execStatus, is_for_end: execStatus=COMPLETE}
  urEventCreateWithNativeHandle: {Import: {<<: *wrap, handle: phEvent, native: hNativeEvent}}
  urEventGetNativeHandle: {Export: {handle: hEvent, native: phNativeEvent}}
  urEnqueueEventsWait: {Submit: {role: =marker}}
  urEnqueueEventsWaitWithBarrier: {Submit: {role: =barrier}}
  urEnqueueEventsWaitWithBarrierExt: {Submit: {role: =barrier}, outputs: reused}

  # Commands that run the program's own code, or that something outside UR can wait for
  urEnqueueHostTaskExp: &foreign {Submit: {role: =native command}}
  urEnqueueNativeCommandExp: *foreign
  urCommandBufferAppendNativeCommandExp: *foreign
  urBindlessImagesSignalExternalSemaphoreExp: *foreign
  urIPCGetEventHandleExp: {Export: {handle: hEvent, native: ppIPCEventHandleData}}

  # Programs, kernels and samplers
  urProgramRetain: {Retain: hProgram}
  urProgramRelease: {Release: hProgram}
  urProgramCreateWithIL: {NewProgram: {program: phProgram, code: pIL, size: length}}
  urProgramCreateWithBinary:
    NewProgram: {program: phProgram, form: =binary, code: ppBinaries|pBinary, size: pLengths|size}
  urProgramSetSpecializationConstants:
    Specialize: &constants
      {handle: hProgram, constants: {ConstantValue: {each: pSpecConstants, id: id, value: pValue}}}
  urKernelSetSpecializationConstants: {Specialize: {<<: *constants, handle: hKernel}}
  urProgramBuild: &build {Build: {program: hProgram, options: pOptions|, devices: phDevices|}}
  urProgramBuildExp: *build
  urProgramCompile: *build
  urProgramCompileExp: *build
  urProgramDynamicLinkExp: {Link: {inputs: phPrograms}}
  urProgramLink: &link
    Link: {program: phProgram, inputs: phPrograms, devices: phDevices|}
    creates_on_failure: true
  urProgramLinkExp: *link
  urProgramCreateWithNativeHandle: {Import: {<<: *wrap, handle: phProgram, native: hNativeProgram}}
  urProgramGetNativeHandle: {Export: {handle: hProgram, native: phNativeProgram}}
  urProgramGetGlobalVariablePointer: {Reveal: {pointer: ppGlobalVariablePointerRet}}
  urKernelCreate: {NewKernel: {kernel: phKernel, name: pKernelName, program: hProgram}}
  urKernelGetGroupInfo: {Answer: {<<: *answer, handle: hKernel, about: hDevice}}
  # The adapters ignore a value of false.
  urKernelSetExecInfo:
    Declare: {kernel: hKernel, what: propName, size: propSize, value: pPropValue, is_lasting: true}
  urKernelRetain: {Retain: hKernel}
  urKernelRelease: {Release: hKernel}
  urKernelCreateWithNativeHandle:
    Import: {<<: *wrap, handle: phKernel, native: hNativeKernel, program: hProgram|}
  urKernelGetNativeHandle: {Export: {handle: hKernel, native: phNativeKernel}}
  urKernelSetArgValue:
    SetArgument:
      {<<: &slot {kernel: hKernel, index: argIndex}, kind: =value, size: argSize, value: pArgValue}
  urKernelSetArgLocal: {SetArgument: {<<: *slot, kind: =local, size: argSize}}
  urKernelSetArgPointer: {SetArgument: {<<: *slot, kind: =pointer, pointer: pArgValue}}
  urKernelSetArgMemObj:
    SetArgument: {<<: *slot, kind: =memory, handle: hArgValue, flags: pProperties.memoryAccess|}
  urKernelSetArgSampler: {SetArgument: {<<: *slot, kind: =sampler, handle: hArgValue}}
  urEnqueueKernelLaunch: &launch
    Submit:
      role: =kernel
      action:
        Launch: &work
          {kernel: hKernel, sizes: pGlobalWorkSize|, group: pLocalWorkSize|,
           origin: pGlobalWorkOffset|}
  urEnqueueKernelLaunchCustomExp: *launch
  urEnqueueCooperativeKernelLaunchExp: *launch
  urCommandBufferAppendKernelLaunchExp: *launch
  urEnqueueKernelLaunchWithArgsExp: &launch_with_arguments
    Submit:
      role: =kernel
      action:
        Launch:
          <<: *work
          arguments:
            Argument:
              each: pArgs
              index: index
              kind: type
              size: size
              value: value.value
              pointer: value.pointer
              handle: value.memObjTuple.hMem or value.sampler
              flags: value.memObjTuple.flags
  urCommandBufferAppendKernelLaunchWithArgsExp: *launch_with_arguments
  urSamplerCreate: {NewSampler: {settings: pDesc, is_normalized: pDesc.normalizedCoords}}
  urBindlessImagesSampledImageCreateExp:
    NewSampler: {settings: pSamplerDesc|, is_normalized: pSamplerDesc.normalizedCoords|}
  urSamplerRetain: {Retain: hSampler}
  urSamplerRelease: {Release: hSampler}
  urSamplerCreateWithNativeHandle: {Import: {<<: *wrap, handle: phSampler, native: hNativeSampler}}
  urSamplerGetNativeHandle: {Export: {handle: hSampler, native: phNativeSampler}}
