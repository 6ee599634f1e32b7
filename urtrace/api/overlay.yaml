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
#   effects              classes of effects/kinds.py. An operand is a parameter, with `.member`
#                        to look inside and `a|b` where releases differ, or an `=constant`.
#                        `each` repeats the effect for every struct of an array.
#   shim                 C for the function's wrapper, declared in shim/native/hooks.h: run
#                        `before` the call, `skip_if` true, `retry_if` true after a failure,
#                        `after` success, or once it has `returned`
functions:
  # Adapters, platforms and devices
  urInit: {effects: [StartRuntime: {}]}
  urTearDown:
    effects: [StopRuntime: {}]
    shim: &drain {before: quarantine_drain(NULL)}
  urAdapterGet:
    # The Level Zero adapters agree on who takes a GPU only while nothing is force-loaded.
    shim: {before: "char *injection = injection_hide()", returned: injection_restore(injection)}
  urAdapterRetain: {retains: hAdapter}
  urAdapterRelease: {releases: hAdapter, shim: *drain}
  urPlatformGet: &uncounted {outputs: uncounted}
  urPlatformCreateWithNativeHandle: *uncounted
  urDeviceGet: *uncounted
  urDeviceCreateWithNativeHandle:
    outputs: uncounted
    effects: [Import: {handle: phDevice, native: hNativeDevice}]
  urDeviceGetNativeHandle: {effects: [Export: {handle: hDevice, native: phNativeDevice}]}
  urDeviceRetain: {retains: hDevice}
  urDeviceRelease: {releases: hDevice}
  urDeviceGetInfo: {shim: {before: "if (IS_FREE_MEMORY_QUERY(propName)) quarantine_drain(NULL)"}}

  # Contexts and queues
  urContextRetain: {retains: hContext}
  urContextRelease: {releases: hContext, shim: {before: quarantine_drain(hContext)}}
  urContextCreateWithNativeHandle:
    effects: [Import: {handle: phContext, native: hNativeContext}]
    shim: &native_work {after: pending_lose_track()}
  urContextGetNativeHandle:
    effects: [Export: {handle: hContext, native: phNativeContext}]
    shim: *native_work
  urQueueCreate: {shim: {after: "pending_new_queue(*phQueue, IS_IN_ORDER(pProperties))"}}
  urQueueRetain: {retains: hQueue}
  urQueueRelease: {releases: hQueue}
  urQueueFinish: {shim: {after: "pending_finished(&call, hQueue)"}}
  urQueueCreateWithNativeHandle:
    effects: [Import: {handle: phQueue, native: hNativeQueue}]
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
    shim: {after: "pending_waited(numEvents, phEventWaitList)"}
  urEventGetInfo:
    shim: {after: "if (SAYS_COMPLETE(propName, pPropValue)) pending_waited(1, &hEvent)"}
  urEventSetCallback: {effects: [Pin: {handle: hEvent}]}
  urEventCreateWithNativeHandle:
    effects: [Import: {handle: phEvent, native: hNativeEvent}]
    shim: *native_work
  urEventGetNativeHandle: {effects: [Export: {handle: hEvent, native: phNativeEvent}]}
  urEnqueueEventsWait: &marker
    shim: {after: "if (!numEventsInWaitList) pending_finished(&call, hQueue)"}
  urEnqueueEventsWaitWithBarrier: *marker
  urEnqueueEventsWaitWithBarrierExt: {<<: *marker, outputs: reused}

  # Programs, kernels and samplers
  urProgramRetain: {retains: hProgram}
  urProgramRelease: {releases: hProgram}
  urProgramLink: &link {creates_on_failure: true}
  urProgramLinkExp: *link
  urProgramCreateWithNativeHandle: {effects: [Import: {handle: phProgram, native: hNativeProgram}]}
  urProgramGetNativeHandle: {effects: [Export: {handle: hProgram, native: phNativeProgram}]}
  urProgramGetGlobalVariablePointer: {effects: [Reveal: {pointer: ppGlobalVariablePointerRet}]}
  urKernelCreate: {effects: [NameKernel: {kernel: phKernel, name: pKernelName}]}
  urKernelRetain: {retains: hKernel}
  urKernelRelease: {releases: hKernel}
  urKernelCreateWithNativeHandle: {effects: [Import: {handle: phKernel, native: hNativeKernel}]}
  urKernelGetNativeHandle: {effects: [Export: {handle: hKernel, native: phNativeKernel}]}
  urKernelSetArgValue: &plain_argument {effects: [SetArgument: {kernel: hKernel, index: argIndex}]}
  urKernelSetArgLocal: *plain_argument
  urKernelSetArgPointer:
    effects: [SetArgument: {kernel: hKernel, index: argIndex, pointer: pArgValue}]
  urKernelSetArgMemObj: &handle_argument
    effects: [SetArgument: {kernel: hKernel, index: argIndex, handle: hArgValue}]
  urKernelSetArgSampler: *handle_argument
  urEnqueueKernelLaunch: &launch {effects: [Launch: {kernel: hKernel}]}
  urEnqueueKernelLaunchCustomExp: *launch
  urEnqueueCooperativeKernelLaunchExp: *launch
  urCommandBufferAppendKernelLaunchExp: *launch
  urEnqueueKernelLaunchWithArgsExp: &launch_with_arguments
    effects: [PassPointer: {each: pArgs, pointer: value.pointer, index: index}]
  urCommandBufferAppendKernelLaunchWithArgsExp: *launch_with_arguments
  urCommandBufferUpdateKernelLaunchExp:
    effects:
      - PassPointer:
          {each: pUpdateKernelLaunch.pNewPointerArgList, pointer: pNewPointerArg, index: argIndex}
  urSamplerRetain: {retains: hSampler}
  urSamplerRelease: {releases: hSampler}
  urSamplerCreateWithNativeHandle: {effects: [Import: {handle: phSampler, native: hNativeSampler}]}
  urSamplerGetNativeHandle: {effects: [Export: {handle: hSampler, native: phNativeSampler}]}

  # USM: allocation
  urUSMHostAlloc:
    effects: [Allocate: {pointer: ppMem, size: size, kind: =host}]
    shim: &allocation
      retry_if: quarantine_drain(NULL)
      after: "quarantine_allocated(hContext, *ppMem, size)"
  urUSMDeviceAlloc:
    effects: &device_allocation [Allocate: {pointer: ppMem, size: size, kind: =device}]
    shim: *allocation
  urUSMSharedAlloc:
    effects: [Allocate: {pointer: ppMem, size: size, kind: =shared}]
    shim: *allocation
  urUSMPitchedAllocExp:
    effects: [Allocate: {pointer: ppMem, size: pResultPitch, rows: height, kind: =device}]
    shim: &needs_memory {retry_if: quarantine_drain(NULL)}
  urUSMFree:
    effects: [Free: {pointer: pMem}]
    shim: {skip_if: "quarantine_hold((free_function)REAL(urUSMFree), hContext, pMem)"}
  urUSMGetMemAllocInfo: {shim: {before: quarantine_evict(pMem)}}
  urEnqueueUSMHostAllocExp:
    effects: [Allocate: &enqueued {pointer: ppMem, size: size, kind: =host, enqueued: true}]
  urEnqueueUSMDeviceAllocExp: {effects: [Allocate: {<<: *enqueued, kind: =device}]}
  urEnqueueUSMSharedAllocExp: {effects: [Allocate: {<<: *enqueued, kind: =shared}]}
  urEnqueueUSMFreeExp:
    effects: [Free: {pointer: pMem, enqueued: true}]
    shim: {before: quarantine_forget(pMem)}
  urMemoryExportAllocExportableMemoryExp: {effects: *device_allocation, shim: *needs_memory}
  urMemoryExportFreeExportableMemoryExp: {effects: [Free: {pointer: pMem}]}
  urMemoryExportExportMemoryHandleExp: &names_memory {effects: [Access: {pointer: pMem}]}
  urIPCGetMemHandleExp: *names_memory
  urIPCOpenMemHandleExp: {effects: [Reveal: {pointer: ppMem}]}
  urUSMPoolRetain: {retains: pPool}
  urUSMPoolRelease: {releases: pPool, shim: *drain}
  urUSMPoolDestroyExp: {releases: hPool, shim: *drain}
  urUSMPoolGetInfo: {shim: *drain}
  urUSMPoolGetInfoExp: {shim: *drain}
  urUSMPoolTrimToExp: {shim: *drain}
  urUSMPoolGetDefaultDevicePoolExp: &borrowed {outputs: borrowed}
  urUSMPoolGetDevicePoolExp: *borrowed

  # USM: commands
  urEnqueueUSMMemcpy: &copy
    effects:
      - Access: &to {pointer: pDst, width: size, other_side: pSrc, writes: true}
      - Access: &from {pointer: pSrc, width: size, other_side: pDst, reads: true}
  urUSMContextMemcpyExp: *copy
  urCommandBufferAppendUSMMemcpyExp: *copy
  urCommandBufferAppendMemcpyUSMExp: *copy
  urEnqueueUSMMemcpy2D:
    effects:
      - Access: {<<: *to, width: width, height: height, row_pitch: dstPitch}
      - Access: {<<: *from, width: width, height: height, row_pitch: srcPitch}
  urEnqueueUSMFill: &fill {effects: [Access: {pointer: pMem|pMemory|ptr, width: size, writes: true}]}
  urCommandBufferAppendUSMFillExp: *fill
  urEnqueueUSMFill2D:
    effects: [Access: {pointer: pMem, width: width, height: height, row_pitch: pitch, writes: true}]
  urEnqueueUSMPrefetch: &hint {effects: [Access: {pointer: pMem|pMemory, width: size}]}
  urEnqueueUSMAdvise: *hint
  urCommandBufferAppendUSMPrefetchExp: *hint
  urCommandBufferAppendUSMAdviseExp: *hint
  urEnqueueDeviceGlobalVariableRead: &download
    effects: [Access: &to_host {pointer: pDst, width: count|size, host_side: true, writes: true}]
  urEnqueueDeviceGlobalVariableWrite: &upload
    effects: [Access: &from_host {pointer: pSrc, width: count|size, host_side: true, reads: true}]
  urEnqueueReadHostPipe: *download
  urEnqueueWriteHostPipe: *upload

  # Buffers
  urMemBufferCreate:
    effects:
      - Access: {pointer: pProperties.pHost, width: size, host_side: true}
      - Size: {handle: phBuffer, size: size}
    shim: *needs_memory
  urMemBufferPartition:
    effects:
      - BufferAccess: {buffer: hBuffer, offset: pRegion.origin, width: pRegion.size}
      - Size: {handle: phMem, size: pRegion.size, part_of: hBuffer, offset: pRegion.origin}
  urMemRetain: {retains: hMem}
  urMemRelease: {releases: hMem}
  urMemBufferCreateWithNativeHandle: {effects: [Import: {handle: phMem, native: hNativeMem}]}
  urMemGetNativeHandle: {effects: [Export: {handle: hMem, native: phNativeMem}]}
  urEnqueueMemBufferRead: &read
    effects:
      - BufferAccess: {<<: &bytes {buffer: hBuffer, offset: offset, width: size}, reads: true}
      - Access: *to_host
  urEnqueueMemBufferWrite: &write
    effects: [BufferAccess: {<<: *bytes, writes: true}, Access: *from_host]
  urCommandBufferAppendMemBufferReadExp: *read
  urCommandBufferAppendMemBufferWriteExp: *write
  urCommandBufferAppendMembufferReadExp: *read
  urCommandBufferAppendMembufferWriteExp: *write
  urEnqueueMemBufferReadRect: &read_box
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
  urEnqueueMemBufferWriteRect: &write_box
    effects:
      - BufferAccess: {<<: *buffer_box, writes: true}
      - Access: {pointer: pSrc, <<: *host_box, reads: true}
  urCommandBufferAppendMemBufferReadRectExp: *read_box
  urCommandBufferAppendMemBufferWriteRectExp: *write_box
  urCommandBufferAppendMembufferReadRectExp: *read_box
  urCommandBufferAppendMembufferWriteRectExp: *write_box
  urEnqueueMemBufferCopy: &buffer_copy
    effects:
      - BufferAccess: {buffer: hBufferSrc|hSrcMem, offset: srcOffset, width: size, reads: true}
      - BufferAccess: {buffer: hBufferDst|hDstMem, offset: dstOffset, width: size, writes: true}
  urCommandBufferAppendMemBufferCopyExp: *buffer_copy
  urCommandBufferAppendMembufferCopyExp: *buffer_copy
  urEnqueueMemBufferCopyRect: &box_copy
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
  urEnqueueMemBufferFill: &buffer_fill {effects: [BufferAccess: {<<: *bytes, writes: true}]}
  urCommandBufferAppendMemBufferFillExp: *buffer_fill
  urEnqueueMemBufferMap:
    effects: [BufferAccess: *bytes, Map: {buffer: hBuffer, pointer: ppRetMap, size: size}]
  urEnqueueMemUnmap: {effects: [Unmap: {buffer: hMem, pointer: pMappedPtr}]}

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
    effects: [Import: {handle: phMem, native: hNativeMem}, *image_shape]
  urEnqueueMemImageRead:
    effects:
      - ImageAccess:
          <<: &pixels
            image: hImage
            origin: origin
            region: region
            row_pitch: rowPitch
            slice_pitch: slicePitch
          host: pDst
  urEnqueueMemImageWrite: {effects: [ImageAccess: {<<: *pixels, host: pSrc, writes: true}]}
  urEnqueueMemImageCopy:
    effects:
      - ImageAccess: {image: hImageSrc, origin: srcOrigin, region: region}
      - ImageAccess: {image: hImageDst, origin: dstOrigin, region: region, writes: true}

  # Virtual memory
  urVirtualMemReserve: {effects: [Allocate: {pointer: ppStart, size: size, kind: =virtual}]}
  urVirtualMemFree:
    effects: [Access: &span {pointer: pStart, width: size}, Free: {pointer: pStart}]
  urVirtualMemMap:
    effects:
      - Access: *span
      - BufferAccess: {buffer: hPhysicalMem, offset: offset, width: size}
      - MapVirtual: {pointer: pStart, size: size}
  urVirtualMemUnmap: {effects: [Access: *span, UnmapVirtual: {pointer: pStart, size: size}]}
  urVirtualMemSetAccess: {effects: [Access: *span]}
  urVirtualMemGetInfo: {effects: [Access: *span]}
  urPhysicalMemCreate: {effects: [Size: {handle: phPhysicalMem, size: size}], shim: *needs_memory}
  urPhysicalMemRetain: {retains: hPhysicalMem}
  urPhysicalMemRelease: {releases: hPhysicalMem}
  urIPCClosePhysMemHandleExp: {releases: hPhysMem}

  # Command buffers and graphs
  urCommandBufferRetainExp: {retains: hCommandBuffer}
  urCommandBufferReleaseExp: {releases: hCommandBuffer}
  urCommandBufferRetainCommandExp: {retains: hCommand}
  urCommandBufferReleaseCommandExp: {releases: hCommand}
  urGraphCreateExp: *reusable
  urQueueEndGraphCaptureExp: {outputs: reused}
  urQueueGetGraphExp: *borrowed
  urGraphDestroyExp: {releases: hGraph}
  urGraphExecutableGraphDestroyExp: {releases: hExecutableGraph}

  # Bindless images and external memory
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

# Using and creating handles is all that these do to lifetimes and bounds.
handles_only:
  - urAdapterGetInfo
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
  - urBindlessImagesSampledImageCreateExp
  - urBindlessImagesSignalExternalSemaphoreExp
  - urBindlessImagesSupportsImportingHandleTypeExp
  - urBindlessImagesUnsampledImageCreateExp
  - urBindlessImagesWaitExternalSemaphoreExp
  - urCommandBufferCommandGetInfoExp
  - urCommandBufferCreateExp
  - urCommandBufferEnqueueExp
  - urCommandBufferFinalizeExp
  - urCommandBufferGetInfoExp
  - urCommandBufferGetNativeHandleExp
  - urCommandBufferUpdateSignalEventExp
  - urCommandBufferUpdateWaitEventsExp
  - urContextCreate
  - urContextGetInfo
  - urContextSetExtendedDeleter
  - urDeviceGetGlobalTimestamps
  - urDevicePartition
  - urDeviceSelectBinary
  - urDeviceWaitExp
  - urEnqueueCommandBufferExp
  - urEnqueueGraphExp
  - urEnqueueTimestampRecordingExp
  - urEventGetProfilingInfo
  - urGraphDumpContentsExp
  - urGraphExecutableGraphGetNativeHandleExp
  - urGraphGetIdExp
  - urGraphGetNativeHandleExp
  - urGraphInstantiateGraphExp
  - urGraphIsEmptyExp
  - urGraphSetDestructionCallbackExp
  - urIPCOpenPhysMemHandleExp
  - urKernelGetGroupInfo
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
  - urPlatformGetInfo
  - urPlatformGetLastError
  - urPlatformGetNativeHandle
  - urProgramBuild
  - urProgramBuildExp
  - urProgramCompile
  - urProgramCompileExp
  - urProgramCreateWithBinary
  - urProgramCreateWithIL
  - urProgramDynamicLinkExp
  - urProgramGetBuildInfo
  - urProgramGetFunctionPointer
  - urProgramGetInfo
  - urProgramSetSpecializationConstants
  - urQueueBeginCaptureIntoGraphExp
  - urQueueBeginGraphCaptureExp
  - urQueueFlush
  - urQueueGetInfo
  - urQueueIsGraphCaptureEnabledExp
  - urSamplerCreate
  - urSamplerGetInfo
  - urUSMPoolCreate
  - urUSMPoolCreateExp
  - urUSMPoolSetDevicePoolExp
  - urUSMPoolSetInfoExp
  - urUSMPoolSetThresholdExp
  - urUsmP2PDisablePeerAccessExp
  - urUsmP2PEnablePeerAccessExp
  - urUsmP2PPeerAccessGetInfoExp
  - urVirtualMemGranularityGetInfo

# Their handles are checked like any others. What else they do is recorded and not modelled.
trace_only:
  # A pointer here may be an image handle, and the unit of a region differs between releases.
  - urBindlessImagesImageCopyExp
  # Memory that another process or API owns, and of which UR states no size.
  - urBindlessImagesFreeMappedLinearMemoryExp
  - urIPCCloseMemHandleExp
  - urIPCGetEventHandleExp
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
  # They run the program's own code.
  - urCommandBufferAppendNativeCommandExp
  - urEnqueueHostTaskExp
  - urEnqueueNativeCommandExp
