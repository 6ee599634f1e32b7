# Command buffers, graphs, bindless images and external memory.
functions:
  # Command buffers and graphs
  urCommandBufferCreateExp:
    NewGraph: {graph: phCommandBuffer, is_in_order: pCommandBufferDesc.isInOrder|}
  urCommandBufferFinalizeExp: {Finalize: {graph: hCommandBuffer}}
  urEnqueueCommandBufferExp: &replay
    Submit: {role: =replay, graph: "", action: {Replay: {graph: hCommandBuffer|hGraph}}}
  urCommandBufferEnqueueExp: *replay
  urEnqueueGraphExp: *replay
  urCommandBufferUpdateSignalEventExp: &rewire {Rewire: hCommand}
  urCommandBufferUpdateWaitEventsExp: *rewire
  urCommandBufferUpdateKernelLaunchExp:
    UpdateLaunches:
      commands: pUpdateKernelLaunch.hCommand|hCommand
      pointers:
        Argument:
          each: pUpdateKernelLaunch.pNewPointerArgList
          index: argIndex
          pointer: pNewPointerArg
  urCommandBufferRetainExp: {Retain: hCommandBuffer}
  urCommandBufferReleaseExp: {Release: hCommandBuffer}
  urCommandBufferRetainCommandExp: {Retain: hCommand}
  urCommandBufferReleaseCommandExp: {Release: hCommand}
  urGraphCreateExp: {outputs: reusable}
  urQueueBeginGraphCaptureExp: {BeginCapture: {queue: hQueue}}
  urQueueBeginCaptureIntoGraphExp: {BeginCapture: {queue: hQueue, graph: hGraph}}
  urQueueEndGraphCaptureExp: {EndCapture: {queue: hQueue, graph: phGraph}, outputs: reused}
  urGraphInstantiateGraphExp: {Instantiate: {graph: hGraph, executable: phExecGraph}}
  urQueueGetGraphExp: {outputs: borrowed}
  urGraphDestroyExp: {Release: hGraph}
  urGraphExecutableGraphDestroyExp: {Release: hExecutableGraph}

  # Bindless images and external memory
  # A pointer here may be an image handle, and the unit of a region differs between releases.
  urBindlessImagesImageCopyExp: {Submit: {role: =image copy}}
  urBindlessImagesImageAllocateExp: {needs_memory: true}
  urBindlessImagesImageFreeExp: {Release: hImageMem}
  urBindlessImagesMipmapFreeExp: {Release: hMem}
  urBindlessImagesMipmapGetLevelExp: {outputs: uncounted}
  urBindlessImagesMapExternalArrayExp: {outputs: uncounted}
  urBindlessImagesMapExternalLinearMemoryExp: {Reveal: {pointer: ppRetMem}}
  urBindlessImagesSampledImageHandleDestroyExp: {Release: hImage}
  urBindlessImagesUnsampledImageHandleDestroyExp: {Release: hImage}
  urBindlessImagesReleaseExternalMemoryExp: {Release: hExternalMem}
  urBindlessImagesReleaseExternalSemaphoreExp: {Release: hExternalSemaphore}
  urTensorMapEncodeIm2ColExp: {outputs: uncounted}
  urTensorMapEncodeTiledExp: {outputs: uncounted}
