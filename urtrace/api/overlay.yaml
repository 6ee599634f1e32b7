# What ur_api.h leaves unsaid, for every release at once. The shim forwards and records
# a function whether or not it is named here.

# ---- How to copy arguments ----

# Pointers whose length the header does not annotate: the first sibling that exists holds it.
lengths:
  pGlobalWorkOffset: [workDim, numWorkDim]
  pGlobalWorkSize: [workDim, numWorkDim]
  pLocalWorkSize: [workDim]
  pSuggestedLocalWorkSize: [numWorkDim]
  pSyncPointWaitList: [numSyncPointsInWaitList]
  pBinaries: [NumBinaries]
  pSpecConstants: [count]
  pProperties: [PropCount]
  pPropValue: [propSize]
  pPattern: [patternSize]
  pArgValue: [argSize]
  pNewValueArg: [argSize]
  pValue: [size]
  value.value: [size]
  value.pData: [size]
  GlobalDim: [TensorRank]
  BoxDim: [TensorRank]
  ElementStrides: [TensorRank]

# Outputs that a call may fill only in part, and the output that says how far.
written:
  pPropValue: [pPropSizeRet]
  phAdapters: [pNumAdapters]
  phPlatforms: [pNumPlatforms]
  phDevices: [pNumDevices]
  phSubDevices: [pNumDevicesRet]

# A `void *` that really points to a pointer, and the API version that ended this.
indirect:
  ur_exp_command_buffer_update_pointer_arg_desc_t.pNewPointerArg: null
  urKernelSetArgPointer.pArgValue: [0, 10]

# The union member that each value of a `[tagged_by]` field selects.
union_members:
  UR_DEVICE_PARTITION_EQUALLY: equally
  UR_DEVICE_PARTITION_BY_COUNTS: count
  UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN: affinity_domain
  UR_EXP_KERNEL_ARG_TYPE_VALUE: value
  UR_EXP_KERNEL_ARG_TYPE_POINTER: pointer
  UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ: memObjTuple
  UR_EXP_KERNEL_ARG_TYPE_SAMPLER: sampler
  UR_EXP_LAUNCH_PROPERTY_ID_COOPERATIVE: cooperative
  UR_EXP_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION: clusterDim
  UR_EXP_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY: workgroup_mem_size
  UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE: cooperative
  UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION: clusterDim
  UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY: workgroup_mem_size
  UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE: opportunistic_queue_serialize
  UR_PROGRAM_METADATA_TYPE_UINT32: data32
  UR_PROGRAM_METADATA_TYPE_UINT64: data64
  UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY: pData
  UR_PROGRAM_METADATA_TYPE_STRING: pString

# ---- What calls mean ----
#
# Every call uses the handles that it is given, and creates those that it returns. Beyond that:
#
#   retains, releases    the parameter that gains or loses a reference
#   outputs              how returned handles are held: an `Ownership` of effects/kinds.py
#   creates_on_failure   a failed call may still return a handle
#   any_context          its handles may belong to different contexts
#   command              the role of the command that it submits: a `Role` of state/commands.py.
#                        Whatever takes a queue and can return an event submits one.
#   effects              classes of effects/kinds.py. An operand is a parameter, with `.member`
#                        to look inside and `a|b` where releases differ, or an `=constant`.
#                        `a|` may be missing. `each` repeats the effect for every struct of an
#                        array, and `when` asks for an enumerator.
#   shim                 C for the function's wrapper, declared in shim/native/hooks.h: run
#                        `before` the call, `skip_if` true, `retry_if` true after a failure,
#                        `after` success, or once it has `returned`
functions:
  # Adapters, platforms and devices
  urInit: {effects: [StartRuntime: {}]}
  urTearDown:
    effects: [StopRuntime: {}]
    shim: {before: "redzone_adapter_goes(); quarantine_drain(NULL)"}
  urAdapterGet:
    # The Level Zero adapters agree on who takes a GPU only while nothing is force-loaded.
    shim:
      before: char *injection = injection_hide()
      returned: injection_restore(injection)
      after: failure_got_adapters(phAdapters, NumEntries, pNumAdapters)
  urAdapterRetain: {retains: hAdapter, shim: {after: "failure_count_adapter(hAdapter, +1)"}}
  urAdapterRelease:
    releases: hAdapter
    shim:
      before: >-
        if (!failure_count_adapter(hAdapter, -1)) redzone_adapter_goes(); quarantine_drain(NULL)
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
  urContextCreate: {shim: {after: redzone_new_context(phContext)}}
  urContextRetain: {retains: hContext, shim: {after: "redzone_count_context(hContext, +1)"}}
  urContextRelease:
    releases: hContext
    shim: {before: "redzone_count_context(hContext, -1); quarantine_drain(hContext)"}
  urContextCreateWithNativeHandle:
    effects:
      - Import:
          <<: &wrap {is_owned: pProperties.isNativeHandleOwned|}
          handle: phContext
          native: hNativeContext
    shim: &native_work {after: pending_lose_track()}
  urContextGetNativeHandle:
    effects: [Export: {handle: hContext, native: phNativeContext}]
    shim: *native_work
  urQueueCreate:
    effects: [NewQueue: {queue: phQueue, device: hDevice, flags: pProperties.flags|}]
    shim: {after: "pending_new_queue(*phQueue, IS_IN_ORDER(pProperties))"}
  urQueueGetInfo:
    effects:
      - Await: {when: propName=EMPTY, queue: hQueue}
      - Awaited: {when: propName=EMPTY, answer: pPropValue}
    shim: {after: "if (SAYS_EMPTY(propName, pPropValue)) host_look()"}
  urDeviceWaitExp: {effects: [Await: {device: hDevice}, Awaited: {}], shim: {before: host_look()}}
  urQueueRetain: {retains: hQueue}
  urQueueRelease: {releases: hQueue}
  urQueueFinish:
    effects: [Await: {queue: hQueue}, Awaited: {}]
    shim: {before: host_look(), after: "pending_finished(&call, hQueue)"}
  urQueueCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phQueue, native: hNativeQueue}]
    shim: *native_work
  urQueueGetNativeHandle:
    effects: [Export: {handle: hQueue, native: phNativeQueue}]
    shim: *native_work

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
    shim: {before: "if (IS_COMPLETION(execStatus)) pfnNotify = callback_wrap(pfnNotify, hEvent)"}
  urEventCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phEvent, native: hNativeEvent}]
    shim: *native_work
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
  urProgramBuild: &build {shim: {returned: EXPLAIN_BUILD(hProgram)}}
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
          {<<: &slot {kernel: hKernel, index: argIndex}, kind: =VALUE, size: argSize, value: pArgValue}
  urKernelSetArgLocal: {effects: [SetArgument: {<<: *slot, kind: =LOCAL, size: argSize}]}
  urKernelSetArgPointer: {effects: [SetArgument: {<<: *slot, kind: =POINTER, pointer: pArgValue}]}
  urKernelSetArgMemObj:
    effects:
      - SetArgument: {<<: *slot, kind: =MEM_OBJ, handle: hArgValue, flags: pProperties.memoryAccess|}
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

  # USM: allocation
  urUSMHostAlloc:
    effects: [Allocate: {pointer: ppMem, size: size, kind: =host, pool: pool|}]
    shim: &allocation {before: PAD_ALLOCATION, retry_if: MAKE_ROOM, after: ALLOCATED(NULL)}
  urUSMDeviceAlloc:
    effects: &device_allocation
      - Allocate: {pointer: ppMem, size: size, kind: =device, pool: pool|, device: hDevice}
    shim: &away_from_host {<<: *allocation, after: ALLOCATED(hDevice)}
  urUSMSharedAlloc:
    effects: [Allocate: {pointer: ppMem, size: size, kind: =shared, pool: pool|}]
    shim: *away_from_host
  urUSMPitchedAllocExp:
    effects: [Allocate: {pointer: ppMem, size: pResultPitch, rows: height, kind: =device}]
    shim: &needs_memory {retry_if: quarantine_drain(NULL)}
  urUSMFree:
    effects: [Free: {pointer: pMem}]
    shim:
      before: redzone_freeing(pMem)
      skip_if: quarantine_hold((free_function)REAL(urUSMFree), hContext, pMem)
  urUSMGetMemAllocInfo:
    shim:
      before: quarantine_evict(pMem)
      after: if (propName == UR_USM_ALLOC_INFO_SIZE) redzone_hide(pMem, pPropValue)
  urEnqueueUSMHostAllocExp:
    command: allocation
    effects:
      - Allocate: &enqueued {pointer: ppMem, size: size, kind: =host, enqueued: true, pool: pPool}
  urEnqueueUSMDeviceAllocExp:
    {command: allocation, effects: [Allocate: {<<: *enqueued, kind: =device}]}
  urEnqueueUSMSharedAllocExp:
    {command: allocation, effects: [Allocate: {<<: *enqueued, kind: =shared}]}
  urEnqueueUSMFreeExp:
    command: free
    effects: [Free: {pointer: pMem, enqueued: true}]
    shim: {before: "redzone_freeing(pMem); quarantine_forget(pMem)"}
  urMemoryExportAllocExportableMemoryExp: {effects: *device_allocation, shim: *needs_memory}
  urMemoryExportFreeExportableMemoryExp: {effects: [Free: {pointer: pMem}]}
  urMemoryExportExportMemoryHandleExp: &names_memory {effects: [Access: {pointer: pMem}]}
  urIPCGetMemHandleExp: *names_memory
  urIPCOpenMemHandleExp: {effects: [Reveal: {pointer: ppMem}]}
  urUSMPoolRetain: {retains: pPool}
  urUSMPoolRelease: {releases: pPool, shim: &drain {before: quarantine_drain(NULL)}}
  urUSMPoolDestroyExp: {releases: hPool, shim: *drain}
  urUSMPoolGetInfo: {shim: *drain}
  urUSMPoolGetInfoExp: {shim: *drain}
  urUSMPoolTrimToExp: {shim: *drain}
  urUSMPoolGetDefaultDevicePoolExp: &borrowed {outputs: borrowed}
  urUSMPoolGetDevicePoolExp: *borrowed

  # USM: commands
  urUSMContextMemcpyExp: &copy
    command: copy
    effects:
      - Access: &to {pointer: pDst, width: size, other_side: pSrc, writes: true}
      - Access: &from {pointer: pSrc, width: size, other_side: pDst, reads: true}
  urEnqueueUSMMemcpy:
    <<: *copy
    shim: {after: "if (!blocking) host_watch(&call, pSrc, size), host_watch_frame(&call, pDst)"}
  urCommandBufferAppendUSMMemcpyExp: *copy
  urCommandBufferAppendMemcpyUSMExp: *copy
  urEnqueueUSMMemcpy2D:
    command: copy
    shim: {after: "if (!blocking) host_watch(&call, pSrc, width), host_watch_frame(&call, pDst)"}
    effects:
      - Access: {<<: *to, width: width, height: height, row_pitch: dstPitch}
      - Access: {<<: *from, width: width, height: height, row_pitch: srcPitch}
  urEnqueueUSMFill: &fill
    command: fill
    effects:
      - Access: {pointer: pMem|pMemory|ptr, width: size, writes: true}
      - Pattern: &pattern {size: patternSize, length: size}
  urCommandBufferAppendUSMFillExp: *fill
  urEnqueueUSMFill2D:
    command: fill
    effects: [Access: {pointer: pMem, width: width, height: height, row_pitch: pitch, writes: true}]
  urEnqueueUSMPrefetch: &hint {effects: [Access: {pointer: pMem|pMemory, width: size}]}
  urEnqueueUSMAdvise: *hint
  urCommandBufferAppendUSMPrefetchExp: *hint
  urCommandBufferAppendUSMAdviseExp: *hint
  urEnqueueDeviceGlobalVariableRead: &download
    command: copy
    shim: &reads_back {after: "if (!blockingRead) host_watch_frame(&call, pDst)"}
    effects: [Access: &to_host {pointer: pDst, width: count|size, host_side: true, writes: true}]
  urEnqueueDeviceGlobalVariableWrite: &upload
    command: copy
    shim: {after: "if (!blockingWrite) host_watch(&call, pSrc, count)"}
    effects: [Access: &from_host {pointer: pSrc, width: count|size, host_side: true, reads: true}]
  urEnqueueReadHostPipe: {<<: *download, shim: {}}
  urEnqueueWriteHostPipe: {<<: *upload, shim: {}}

  # Buffers
  urMemBufferCreate:
    effects:
      - Access: {pointer: pProperties.pHost, width: size, host_side: true}
      - Size: {handle: phBuffer, size: size, flags: flags, host_pointer: pProperties.pHost}
    shim: *needs_memory
  urMemBufferPartition:
    effects:
      - BufferAccess: {buffer: hBuffer, offset: pRegion.origin, width: pRegion.size}
      - Size:
          {handle: phMem, size: pRegion.size, flags: flags, part_of: hBuffer, offset: pRegion.origin}
  urMemRetain: {retains: hMem}
  urMemRelease: {releases: hMem}
  urMemBufferCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phMem, native: hNativeMem}]
  urMemGetNativeHandle: {effects: [Export: {handle: hMem, native: phNativeMem}]}
  urCommandBufferAppendMemBufferReadExp: &read
    command: copy
    effects:
      - BufferAccess: {<<: &bytes {buffer: hBuffer, offset: offset, width: size}, reads: true}
      - Access: *to_host
  urCommandBufferAppendMemBufferWriteExp: &write
    command: copy
    effects: [BufferAccess: {<<: *bytes, writes: true}, Access: *from_host]
  urEnqueueMemBufferRead: {<<: *read, shim: *reads_back}
  urEnqueueMemBufferWrite:
    <<: *write
    shim: {after: "if (!blockingWrite) host_watch(&call, pSrc, size)"}
  urCommandBufferAppendMembufferReadExp: *read
  urCommandBufferAppendMembufferWriteExp: *write
  urCommandBufferAppendMemBufferReadRectExp: &read_box
    command: copy
    effects:
      - BufferAccess:
          <<: &buffer_box
            buffer: hBuffer
            origin: bufferOrigin|bufferOffset
            <<: &region {width: region.width, height: region.height, depth: region.depth}
            row_pitch: bufferRowPitch
            slice_pitch: bufferSlicePitch
          reads: true
      - Access:
          pointer: pDst
          <<: &host_box
            origin: hostOrigin|hostOffset
            <<: *region
            row_pitch: hostRowPitch
            slice_pitch: hostSlicePitch
            host_side: true
          writes: true
  urCommandBufferAppendMemBufferWriteRectExp: &write_box
    command: copy
    effects:
      - BufferAccess: {<<: *buffer_box, writes: true}
      - Access: {pointer: pSrc, <<: *host_box, reads: true}
  urEnqueueMemBufferReadRect: {<<: *read_box, shim: *reads_back}
  urEnqueueMemBufferWriteRect:
    <<: *write_box
    shim:
      after: >-
        if (!blockingWrite)
        host_watch(&call, FIRST_ROW(pSrc, hostOrigin, region, hostRowPitch, hostSlicePitch), region.width)
  urCommandBufferAppendMembufferReadRectExp: *read_box
  urCommandBufferAppendMembufferWriteRectExp: *write_box
  urEnqueueMemBufferCopy: &buffer_copy
    command: copy
    effects:
      - BufferAccess: {buffer: hBufferSrc|hSrcMem, offset: srcOffset, width: size, reads: true}
      - BufferAccess: {buffer: hBufferDst|hDstMem, offset: dstOffset, width: size, writes: true}
  urCommandBufferAppendMemBufferCopyExp: *buffer_copy
  urCommandBufferAppendMembufferCopyExp: *buffer_copy
  urEnqueueMemBufferCopyRect: &box_copy
    command: copy
    effects:
      - BufferAccess:
          buffer: hBufferSrc|hSrcMem
          origin: srcOrigin
          <<: *region
          row_pitch: srcRowPitch
          slice_pitch: srcSlicePitch
          reads: true
      - BufferAccess:
          buffer: hBufferDst|hDstMem
          origin: dstOrigin
          <<: *region
          row_pitch: dstRowPitch
          slice_pitch: dstSlicePitch
          writes: true
  urCommandBufferAppendMemBufferCopyRectExp: *box_copy
  urCommandBufferAppendMembufferCopyRectExp: *box_copy
  urEnqueueMemBufferFill: &buffer_fill
    command: fill
    effects: [BufferAccess: {<<: *bytes, writes: true}, Pattern: {<<: *pattern, offset: offset}]
  urCommandBufferAppendMemBufferFillExp: *buffer_fill
  urEnqueueMemBufferMap:
    command: map
    shim:
      after: >-
        if (blockingMap && mapFlags == UR_MAP_FLAG_READ) host_watch(&call, HANDLE_AT(ppRetMap), size)
    effects:
      - BufferAccess: {<<: *bytes, map_flags: mapFlags}
      - Map: {buffer: hBuffer, pointer: ppRetMap, size: size, offset: offset, flags: mapFlags}
  urEnqueueMemUnmap:
    command: unmap
    effects: [Unmap: {buffer: hMem, pointer: pMappedPtr}]
    shim: {before: host_look()}

  # Images
  urMemImageCreate:
    effects:
      - &image_shape
        ImageShape:
          handle: phMem
          type: pImageDesc.type
          width: pImageDesc.width
          height: pImageDesc.height
          depth: pImageDesc.depth
          layers: pImageDesc.arraySize
          mip_levels: pImageDesc.numMipLevel
          channel_order: pImageFormat.channelOrder
          channel_type: pImageFormat.channelType
    shim: *needs_memory
  urMemImageCreateWithNativeHandle:
    effects: [Import: {<<: *wrap, handle: phMem, native: hNativeMem}, *image_shape]
  urEnqueueMemImageRead:
    command: copy
    shim: *reads_back
    effects:
      - ImageAccess:
          <<: &pixels
            image: hImage
            origin: origin
            region: region
            row_pitch: rowPitch
            slice_pitch: slicePitch
          host: pDst
  urEnqueueMemImageWrite:
    command: copy
    effects: [ImageAccess: {<<: *pixels, host: pSrc, writes: true}]
    shim: {after: "if (!blockingWrite) host_watch(&call, pSrc, region.width)"}
  urEnqueueMemImageCopy:
    command: copy
    effects:
      - ImageAccess: {image: hImageSrc, origin: srcOrigin, region: region}
      - ImageAccess: {image: hImageDst, origin: dstOrigin, region: region, writes: true}

  # Virtual memory
  urVirtualMemReserve: {effects: [Allocate: {pointer: ppStart, size: size, kind: =virtual}]}
  urVirtualMemFree:
    effects:
      - Access: &span {pointer: pStart, width: size}
      - ChangeVirtual: {<<: &range {pointer: pStart, size: size}, action: =free}
      - Free: {pointer: pStart}
  urVirtualMemMap:
    effects:
      - Access: *span
      - BufferAccess: {buffer: hPhysicalMem, offset: offset, width: size}
      - ChangeVirtual: {<<: *range, action: =map}
      - MapVirtual: {<<: *range, flags: flags}
  urVirtualMemUnmap:
    effects: [Access: *span, ChangeVirtual: {<<: *range, action: =unmap}, UnmapVirtual: *range]
  urVirtualMemSetAccess:
    effects:
      - Access: *span
      - ChangeVirtual: {<<: *range, action: =protect}
      - ProtectVirtual: {<<: *range, flags: flags}
  urVirtualMemGetInfo: {effects: [Access: *span]}
  urPhysicalMemCreate: {effects: [Size: {handle: phPhysicalMem, size: size}], shim: *needs_memory}
  urPhysicalMemRetain: {retains: hPhysicalMem}
  urPhysicalMemRelease: {releases: hPhysicalMem}
  urIPCClosePhysMemHandleExp: {releases: hPhysMem}

  # Command buffers and graphs
  urCommandBufferCreateExp:
    effects:
      - NewRecording: {recording: phCommandBuffer, is_in_order: pCommandBufferDesc.isInOrder|}
  urCommandBufferFinalizeExp: {effects: [Finalize: {recording: hCommandBuffer}]}
  urEnqueueCommandBufferExp: &replay
    command: replay
    effects: [Replay: {recording: hCommandBuffer|hGraph}]
  urCommandBufferEnqueueExp: *replay
  urEnqueueGraphExp: *replay
  urCommandBufferUpdateSignalEventExp: &rewire {effects: [UpdateCommand: {command: hCommand, rewires: true}]}
  urCommandBufferUpdateWaitEventsExp: *rewire
  urCommandBufferRetainExp: {retains: hCommandBuffer}
  urCommandBufferReleaseExp: {releases: hCommandBuffer}
  urCommandBufferRetainCommandExp: {retains: hCommand}
  urCommandBufferReleaseCommandExp: {releases: hCommand}
  urGraphCreateExp: *reusable
  urQueueBeginGraphCaptureExp: {effects: [BeginCapture: {queue: hQueue}]}
  urQueueBeginCaptureIntoGraphExp: {effects: [BeginCapture: {queue: hQueue, recording: hGraph}]}
  urQueueEndGraphCaptureExp:
    outputs: reused
    effects: [EndCapture: {queue: hQueue, recording: phGraph}]
  urGraphInstantiateGraphExp: {effects: [Instantiate: {recording: hGraph, executable: phExecGraph}]}
  urQueueGetGraphExp: *borrowed
  urGraphDestroyExp: {releases: hGraph}
  urGraphExecutableGraphDestroyExp: {releases: hExecutableGraph}

  # Bindless images and external memory
  # A pointer here may be an image handle, and the unit of a region differs between releases.
  urBindlessImagesImageCopyExp: {command: image copy}
  urBindlessImagesImageAllocateExp: {shim: *needs_memory}
  urBindlessImagesImageFreeExp: {releases: hImageMem}
  urBindlessImagesMipmapFreeExp: {releases: hMem}
  urBindlessImagesMipmapGetLevelExp: *uncounted
  urBindlessImagesMapExternalArrayExp: *uncounted
  urBindlessImagesMapExternalLinearMemoryExp: {effects: [Reveal: {pointer: ppRetMem}]}
  urBindlessImagesSampledImageHandleDestroyExp: {releases: hImage}
  urBindlessImagesUnsampledImageHandleDestroyExp: {releases: hImage}
  urBindlessImagesReleaseExternalMemoryExp: {releases: hExternalMem}
  urBindlessImagesReleaseExternalSemaphoreExp: {releases: hExternalSemaphore}
  urBindlessImagesReleaseInteropExp: {releases: hInteropMem}
  urBindlessImagesDestroyExternalSemaphoreExp: {releases: hInteropSemaphore}
  urTensorMapEncodeIm2ColExp: *uncounted
  urTensorMapEncodeTiledExp: *uncounted

# Using and creating handles is all that these do, or else their command only waits.
handles_only:
  - urAdapterGetLastError
  - urAdapterSetLoggerCallback
  - urAdapterSetLoggerCallbackLevel
  - urBindlessImagesGetImageMemoryHandleTypeSupportExp
  - urBindlessImagesGetImageSampledHandleSupportExp
  - urBindlessImagesGetImageUnsampledHandleSupportExp
  - urBindlessImagesImageGetInfoExp
  - urBindlessImagesImportExternalMemoryExp
  - urBindlessImagesImportExternalSemaphoreExp
  - urBindlessImagesImportExternalSemaphoreOpaqueFDExp
  - urBindlessImagesImportOpaqueFDExp
  - urBindlessImagesSupportsImportingHandleTypeExp
  - urBindlessImagesUnsampledImageCreateExp
  - urBindlessImagesWaitExternalSemaphoreExp
  - urCommandBufferCommandGetInfoExp
  - urCommandBufferGetInfoExp
  - urCommandBufferGetNativeHandleExp
  - urContextGetInfo
  - urContextSetExtendedDeleter
  - urDeviceGetGlobalTimestamps
  - urDevicePartition
  - urDeviceSelectBinary
  - urEnqueueTimestampRecordingExp
  - urEventGetProfilingInfo
  - urGraphDumpContentsExp
  - urGraphExecutableGraphGetNativeHandleExp
  - urGraphGetIdExp
  - urGraphGetNativeHandleExp
  - urGraphIsEmptyExp
  - urGraphSetDestructionCallbackExp
  - urIPCOpenPhysMemHandleExp
  - urKernelGetInfo
  - urKernelGetSubGroupInfo
  - urKernelGetSuggestedLocalWorkSize
  - urKernelGetSuggestedLocalWorkSizeWithArgs
  - urKernelSetSpecializationConstants
  - urKernelSuggestMaxCooperativeGroupCount
  - urKernelSuggestMaxCooperativeGroupCountExp
  - urMemGetInfo
  - urMemImageGetInfo
  - urPhysicalMemGetInfo
  - urPlatformGetApiVersion
  - urPlatformGetBackendOption
  - urPlatformGetLastError
  - urPlatformGetNativeHandle
  - urProgramCreateWithBinary
  - urProgramGetBuildInfo
  - urProgramGetFunctionPointer
  - urProgramGetInfo
  - urProgramSetSpecializationConstants
  - urQueueFlush
  - urQueueIsGraphCaptureEnabledExp
  - urSamplerGetInfo
  - urUSMPoolCreate
  - urUSMPoolCreateExp
  - urUSMPoolSetDevicePoolExp
  - urUSMPoolSetInfoExp
  - urUSMPoolSetThresholdExp
  - urVirtualMemGranularityGetInfo

# Their handles are checked like any others. What else they do is recorded and not modelled.
trace_only:
  # Memory that another process or API owns, and of which UR states no size.
  - urBindlessImagesFreeMappedLinearMemoryExp
  - urIPCCloseMemHandleExp
  - urIPCGetPhysMemHandleExp
  - urIPCPutEventHandleExp
  - urIPCPutMemHandleExp
  - urIPCPutPhysMemHandleExp
  # Hints. Using memory beyond what they name is no fault.
  - urKernelSetExecInfo
  - urUSMHostAllocRegisterExp
  - urUSMHostAllocUnregisterExp
  - urUSMImportExp
  - urUSMReleaseExp
