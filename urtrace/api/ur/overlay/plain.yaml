# Functions that need no description of their own.

# These only use and create handles, or submit a command that touches no memory.
handles_only:
  - urAdapterGet
  - urAdapterGetLastError
  - urAdapterSetLoggerCallback
  - urAdapterSetLoggerCallbackLevel
  - urBindlessImagesGetImageMemoryHandleTypeSupportExp
  - urBindlessImagesGetImageSampledHandleSupportExp
  - urBindlessImagesGetImageUnsampledHandleSupportExp
  - urBindlessImagesImageGetInfoExp
  - urBindlessImagesImportExternalMemoryExp
  - urBindlessImagesImportExternalSemaphoreExp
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
  - urKernelSuggestMaxCooperativeGroupCount
  - urKernelSuggestMaxCooperativeGroupCountExp
  - urMemGetInfo
  - urMemImageGetInfo
  - urPhysicalMemGetInfo
  - urPlatformGetApiVersion
  - urPlatformGetBackendOption
  - urPlatformGetNativeHandle
  - urProgramGetBuildInfo
  - urProgramGetFunctionPointer
  - urProgramGetInfo
  - urQueueFlush
  - urQueueIsGraphCaptureEnabledExp
  - urSamplerGetInfo
  - urUSMPoolCreate
  - urUSMPoolCreateExp
  - urUSMPoolSetDevicePoolExp
  - urUSMPoolSetInfoExp
  - urUSMPoolSetThresholdExp
  - urVirtualMemGranularityGetInfo
  # Hints. It is not a bug to use memory outside the range that they name.
  - urUSMImportExp
  - urUSMReleaseExp

# Their handles are checked like any others. What else they do is recorded, and counted as unchecked.
trace_only:
  # Memory that another process or API owns, and of which UR states no size.
  - urBindlessImagesFreeMappedLinearMemoryExp
  - urIPCCloseMemHandleExp
  - urIPCGetPhysMemHandleExp
  - urIPCPutEventHandleExp
  - urIPCPutMemHandleExp
  - urIPCPutPhysMemHandleExp
