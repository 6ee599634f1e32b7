# Adapters, devices, contexts, queues, events, programs, kernels and samplers.
functions:
  # Adapters, platforms and devices
  urInit: {effects: [StartRuntime: {}]}
  urTearDown:
    unused: pParams  # which the runtime's own examples leave null
    effects: [StopRuntime: {}]
    shim: {before: "redzone_adapter_goes(); quarantine_drain(NULL)"}
  urAdapterGet:
    # The Level Zero adapters agree on who takes a GPU only while nothing is force-loaded.
    shim:
      before: char *injection = injection_hide()
      returned: injection_restore(injection)
      after: adapters_got(phAdapters, NumEntries, pNumAdapters)
  urAdapterRetain: {retains: hAdapter, shim: {after: "adapters_count(hAdapter, +1)"}}
  urAdapterRelease:
    releases: hAdapter
    shim:
      before: >-
        if (!adapters_count(hAdapter, -1)) redzone_adapter_goes(), native_queues_forget(NULL);
        quarantine_drain(NULL)
  urAdapterGetInfo:
    effects:
      - Answer:
          <<: &answer {query: propName, decoded: pPropValue}
          when: propName=BACKEND
          handle: hAdapter
  urPlatformGetInfo: {effects: [Answer: {<<: *answer, when: propName=BACKEND, handle: hPlatform}]}
  urUsmP2PEnablePeerAccessExp:
    effects: [Peer: &peer {device: commandDevice, peer: peerDevice, is_enabled: true}]
  urUsmP2PDisablePeerAccessExp: {effects: [Peer: {<<: *peer, is_enabled: false}]}
  urUsmP2PPeerAccessGetInfoExp:
    effects:
      - Answer:
          when: propName=UR_PEER_ACCESS_SUPPORT|UR_PEER_ACCESS_SUPPORTED
          query: =PEER_ACCESS
          decoded: pPropValue
          handle: commandDevice
          about: peerDevice
  urPlatformGet: &uncounted {outputs: uncounted}
  urPlatformCreateWithNativeHandle: *uncounted
  urDeviceGet: *uncounted
  urDeviceCreateWithNativeHandle:
    outputs: uncounted
    effects: [Import: {handle: phDevice, native: hNativeDevice}]
  urDeviceGetNativeHandle: {effects: [Export: {handle: hDevice, native: phNativeDevice}]}
  urDeviceRetain: {retains: hDevice}
  urDeviceRelease: {releases: hDevice}
  urDeviceGetInfo:
    effects:
      - Answer:
          <<: *answer
          when: propName=TYPE|MAX_WORK_GROUP_SIZE|MAX_WORK_ITEM_SIZES|USM_SYSTEM_SHARED_SUPPORT
          handle: hDevice
    shim: {before: "if (IS_FREE_MEMORY_QUERY(propName)) quarantine_drain(NULL)"}

  # Contexts and queues
  urContextCreate:
    shim: {after: "contexts_count(HANDLE_AT(phContext), +1), redzone_new_context(phContext)"}
  urContextRetain:
    retains: hContext
    shim: {after: "if (contexts_count(hContext, 0)) contexts_count(hContext, +1)"}
  urContextRelease:
    releases: hContext
    shim:
      before: >-
        if (!contexts_count(hContext, -1)) redzone_context_goes(hContext);
        quarantine_drain(hContext)
  urContextCreateWithNativeHandle:
    effects:
      - Import:
          <<: &wrap {is_owned: pProperties.isNativeHandleOwned|}
          handle: phContext
          native: hNativeContext
    shim:
      after: >-
        contexts_count(HANDLE_AT(phContext), +1);
        contexts_shared(HANDLE_AT(phContext), (void *)hNativeContext)
  urContextGetNativeHandle:
    effects: [Export: {handle: hContext, native: phNativeContext}]
    shim: {after: "contexts_shared(hContext, HANDLE_AT(phNativeContext))"}
  urQueueCreate:
    effects: [NewQueue: {queue: phQueue, device: hDevice, flags: pProperties.flags|}]
    shim: {after: "pending_new_queue(HANDLE_AT(phQueue), IS_IN_ORDER(pProperties))"}
  urQueueGetInfo:
    effects:
      - Await: {when: propName=EMPTY, queue: hQueue}
      - Awaited: {when: propName=EMPTY, answer: pPropValue}
    shim: {after: "if (SAYS_EMPTY(propName, pPropValue)) host_look(), pending_finished(&call, hQueue)"}
  urDeviceWaitExp: {effects: [Await: {device: hDevice}, Awaited: {}], shim: {before: host_look()}}
  urQueueRetain: {retains: hQueue}
  urQueueRelease: {releases: hQueue, shim: {before: "if (hQueue) native_queues_forget(hQueue)"}}
  urQueueFinish:
    effects: [Await: {queue: hQueue}, Awaited: {}]
    shim: {before: host_look(), after: "pending_finished(&call, hQueue)"}
  urQueueCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phQueue, native: hNativeQueue}]
    shim: {after: SHARE_QUEUE(HANDLE_AT(phQueue))}
  urQueueGetNativeHandle:
    effects: [Export: {handle: hQueue, native: phNativeQueue}]
    shim: {after: SHARE_QUEUE(hQueue)}

  # Events
  urEventCreateExp: &reusable {outputs: reusable}
  urIPCOpenEventHandleExp: *reusable
  urEventRetain: {retains: hEvent}
  urEventRelease: {releases: hEvent}
  urEventWait:
    any_context: true
    effects: [Await: {events: phEventWaitList}, Awaited: {}]
    shim: {before: host_look(), after: "pending_waited(numEvents, phEventWaitList)"}
  urEventGetInfo:
    effects: [Poll: {when: propName=COMMAND_EXECUTION_STATUS, event: hEvent, status: pPropValue}]
    shim:
      after: if (SAYS_COMPLETE(propName, pPropValue)) host_look(), pending_waited(1, &hEvent)
  urEventSetCallback:
    effects:
      - Pin: {handle: hEvent}
      - Subscribe: {when: execStatus=COMPLETE|EXECUTION_INFO_COMPLETE, event: hEvent}
    shim: {before: "pfnNotify = callback_wrap(pfnNotify, hEvent, execStatus)"}
  urEventCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phEvent, native: hNativeEvent}]
    shim: {after: "pending_submitted(&call, NULL, false, 0, NULL, phEvent)"}
  urEventGetNativeHandle: {effects: [Export: {handle: hEvent, native: phNativeEvent}]}
  urEnqueueEventsWait: &marker
    command: marker
    shim: {after: "if (!numEventsInWaitList) pending_finished(&call, hQueue)"}
  urEnqueueEventsWaitWithBarrier: &barrier {<<: *marker, command: barrier}
  urEnqueueEventsWaitWithBarrierExt: {<<: *barrier, outputs: reused}

  # Commands that run the program's own code, or that something outside UR can wait for
  urEnqueueHostTaskExp: &foreign {command: native command}
  urEnqueueNativeCommandExp: *foreign
  urCommandBufferAppendNativeCommandExp: *foreign
  urBindlessImagesSignalExternalSemaphoreExp: *foreign
  urIPCGetEventHandleExp: {effects: [Export: {handle: hEvent, native: ppIPCEventHandleData}]}

  # Programs, kernels and samplers
  urProgramRetain: {retains: hProgram}
  urProgramRelease: {releases: hProgram}
  urProgramCreateWithIL:
    effects: [Compile: {program: phProgram}]
    shim: {after: "code_record(phProgram, pIL, length)"}
  urProgramSetSpecializationConstants:
    effects:
      - Specialize:
          <<: &constants {each: pSpecConstants, id: id, value: pValue}
          handle: hProgram
  urKernelSetSpecializationConstants: {effects: [Specialize: {<<: *constants, handle: hKernel}]}
  urProgramBuild: &build
    effects: [Build: {program: hProgram}]
    shim: {returned: EXPLAIN_BUILD(hProgram)}
  urProgramBuildExp: *build
  urProgramCompile: *build
  urProgramCompileExp: *build
  urProgramDynamicLinkExp: {effects: [Link: {parts: phPrograms}]}
  urProgramLink: &link
    creates_on_failure: true
    shim:
      before: void *leftover = HANDLE_AT(phProgram)
      returned: "EXPLAIN_BUILD(HANDLE_AT(phProgram) == leftover ? NULL : HANDLE_AT(phProgram))"
    effects: [Link: {program: phProgram, parts: phPrograms}]
  urProgramLinkExp: *link
  urProgramCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phProgram, native: hNativeProgram}]
  urProgramGetNativeHandle: {effects: [Export: {handle: hProgram, native: phNativeProgram}]}
  urProgramGetGlobalVariablePointer: {effects: [Reveal: {pointer: ppGlobalVariablePointerRet}]}
  urKernelCreate: {effects: [NameKernel: {kernel: phKernel, name: pKernelName, program: hProgram}]}
  urKernelGetGroupInfo:
    effects:
      - Answer:
          <<: *answer
          when: propName=WORK_GROUP_SIZE|COMPILE_WORK_GROUP_SIZE
          handle: hKernel
          about: hDevice
  urKernelRetain: {retains: hKernel}
  urKernelRelease: {releases: hKernel}
  urKernelCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phKernel, native: hNativeKernel}]
  urKernelGetNativeHandle: {effects: [Export: {handle: hKernel, native: phNativeKernel}]}
  urKernelSetArgValue:
    effects:
      - SetArgument:
          <<: &slot {kernel: hKernel, index: argIndex}
          kind: =VALUE
          size: argSize
          value: pArgValue
  urKernelSetArgLocal: {effects: [SetArgument: {<<: *slot, kind: =LOCAL, size: argSize}]}
  urKernelSetArgPointer: {effects: [SetArgument: {<<: *slot, kind: =POINTER, pointer: pArgValue}]}
  urKernelSetArgMemObj:
    effects:
      - SetArgument:
          {<<: *slot, kind: =MEM_OBJ, handle: hArgValue, flags: pProperties.memoryAccess|}
  urKernelSetArgSampler: {effects: [SetArgument: {<<: *slot, kind: =SAMPLER, handle: hArgValue}]}
  urEnqueueKernelLaunch: &launch
    command: kernel
    effects:
      - Launch:
          kernel: hKernel
          sizes: pGlobalWorkSize|
          group: pLocalWorkSize|
          origin: pGlobalWorkOffset|
  urEnqueueKernelLaunchCustomExp: *launch
  urEnqueueCooperativeKernelLaunchExp: *launch
  urCommandBufferAppendKernelLaunchExp: *launch
  urEnqueueKernelLaunchWithArgsExp: &launch_with_arguments
    command: kernel
    effects:
      - Launch:
          kernel: hKernel
          sizes: pGlobalWorkSize
          group: pLocalWorkSize
          origin: pGlobalWorkOffset
          arguments: pArgs
  urCommandBufferAppendKernelLaunchWithArgsExp: *launch_with_arguments
  urCommandBufferUpdateKernelLaunchExp:
    effects:
      - PassPointer:
          {each: pUpdateKernelLaunch.pNewPointerArgList, pointer: pNewPointerArg, index: argIndex}
      - UpdateCommand: {each: pUpdateKernelLaunch, command: hCommand}
  urSamplerCreate:
    effects: [DescribeSampler: {settings: pDesc, is_normalized: pDesc.normalizedCoords}]
  urBindlessImagesSampledImageCreateExp:
    effects:
      - DescribeSampler: {settings: pSamplerDesc|, is_normalized: pSamplerDesc.normalizedCoords|}
  urSamplerRetain: {retains: hSampler}
  urSamplerRelease: {releases: hSampler}
  urSamplerCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phSampler, native: hNativeSampler}]
  urSamplerGetNativeHandle: {effects: [Export: {handle: hSampler, native: phNativeSampler}]}
