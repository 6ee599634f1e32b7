# Command buffers, graphs, bindless images and external memory.
functions:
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
  urCommandBufferUpdateSignalEventExp: &rewire
    effects: [UpdateCommand: {command: hCommand, rewires: true}]
  urCommandBufferUpdateWaitEventsExp: *rewire
  urCommandBufferRetainExp: {retains: hCommandBuffer}
  urCommandBufferReleaseExp: {releases: hCommandBuffer}
  urCommandBufferRetainCommandExp: {retains: hCommand}
  urCommandBufferReleaseCommandExp: {releases: hCommand}
  urGraphCreateExp: {outputs: reusable}
  urQueueBeginGraphCaptureExp: {effects: [BeginCapture: {queue: hQueue}]}
  urQueueBeginCaptureIntoGraphExp: {effects: [BeginCapture: {queue: hQueue, recording: hGraph}]}
  urQueueEndGraphCaptureExp:
    outputs: reused
    effects: [EndCapture: {queue: hQueue, recording: phGraph}]
  urGraphInstantiateGraphExp: {effects: [Instantiate: {recording: hGraph, executable: phExecGraph}]}
  urQueueGetGraphExp: {outputs: borrowed}
  urGraphDestroyExp: {releases: hGraph}
  urGraphExecutableGraphDestroyExp: {releases: hExecutableGraph}

  # Bindless images and external memory
  # A pointer here may be an image handle, and the unit of a region differs between releases.
  urBindlessImagesImageCopyExp: {command: image copy}
  urBindlessImagesImageAllocateExp: {shim: {retry_if: quarantine_drain(NULL)}}
  urBindlessImagesImageFreeExp: {releases: hImageMem}
  urBindlessImagesMipmapFreeExp: {releases: hMem}
  urBindlessImagesMipmapGetLevelExp: {outputs: uncounted}
  urBindlessImagesMapExternalArrayExp: {outputs: uncounted}
  urBindlessImagesMapExternalLinearMemoryExp: {effects: [Reveal: {pointer: ppRetMem}]}
  urBindlessImagesSampledImageHandleDestroyExp: {releases: hImage}
  urBindlessImagesUnsampledImageHandleDestroyExp: {releases: hImage}
  urBindlessImagesReleaseExternalMemoryExp: {releases: hExternalMem}
  urBindlessImagesReleaseExternalSemaphoreExp: {releases: hExternalSemaphore}
  urBindlessImagesReleaseInteropExp: {releases: hInteropMem}
  urBindlessImagesDestroyExternalSemaphoreExp: {releases: hInteropSemaphore}
  urTensorMapEncodeIm2ColExp: {outputs: uncounted}
  urTensorMapEncodeTiledExp: {outputs: uncounted}
