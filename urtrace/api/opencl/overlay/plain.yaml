# Functions that need no description of their own.

# These only use and create handles, or submit a command that matters only for ordering.
handles_only:
  - clCreateAcceleratorINTEL
  - clCreateEventFromEGLSyncKHR
  - clCreateEventFromGLsyncKHR
  - clCreateFromEGLImageKHR
  - clCreateFromGLBuffer
  - clCreateFromGLRenderbuffer
  - clCreateFromGLTexture
  - clCreateFromGLTexture2D
  - clCreateFromGLTexture3D
  - clCreatePipe
  - clCreateProgramWithBuiltInKernels
  - clCreateSemaphoreWithPropertiesKHR
  - clCreateSubDevices
  - clCreateSubDevicesEXT
  - clEnqueueAcquireEGLObjectsKHR
  - clEnqueueAcquireExternalMemObjectsKHR
  - clEnqueueAcquireGLObjects
  - clEnqueueMigrateMemObjectEXT
  - clEnqueueMigrateMemObjects
  - clEnqueueReleaseEGLObjectsKHR
  - clEnqueueReleaseExternalMemObjectsKHR
  - clEnqueueReleaseGLObjects
  - clEnqueueSVMMigrateMem
  - clEnqueueWaitSemaphoresKHR
  - clGetAcceleratorInfoINTEL
  - clGetCommandBufferInfoKHR
  - clGetCommandQueueInfo
  - clGetDeviceAndHostTimer
  - clGetExtensionFunctionAddress
  - clGetExtensionFunctionAddressForPlatform
  - clGetGLContextInfoKHR
  - clGetGLObjectInfo
  - clGetGLTextureInfo
  - clGetHostTimer
  - clGetImageInfo
  - clGetImageRequirementsInfoEXT
  - clGetKernelArgInfo
  - clGetKernelInfo
  - clGetKernelSubGroupInfo
  - clGetKernelSubGroupInfoKHR
  - clGetKernelSuggestedLocalWorkSize
  - clGetKernelSuggestedLocalWorkSizeKHR
  - clGetMemObjectInfo
  - clGetMutableCommandInfoKHR
  - clGetPipeInfo
  - clGetPlatformInfo
  - clGetProgramBuildInfo
  - clGetProgramInfo
  - clGetSamplerInfo
  - clGetSemaphoreHandleForTypeKHR
  - clGetSemaphoreInfoKHR
  - clGetSupportedGLTextureFormatsINTEL
  - clGetSupportedImageFormats
  - clGetSVMPointerInfoKHR
  - clGetSVMSuggestedTypeIndexKHR
  - clReImportSemaphoreSyncFdKHR
  - clSetContextDestructorCallback
  - clSetDefaultDeviceCommandQueue
  - clSetProgramReleaseCallback
  - clUnloadCompiler
  - clUnloadPlatformCompiler

# Their handles are checked like any others. What else they do is recorded, and counted as unchecked.
trace_only: [clSetContentSizeBufferPoCL, clTerminateContextKHR]
