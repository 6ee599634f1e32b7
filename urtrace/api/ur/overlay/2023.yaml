# What only the API of 2023 needs. No shipped release has any of it.
functions:
  urInit: {StartRuntime: {}}
  urTearDown: {StopRuntime: {}, unused: pParams}  # which the runtime's own examples leave null
  urBindlessImagesReleaseInteropExp: {Release: hInteropMem}
  urBindlessImagesDestroyExternalSemaphoreExp: {Release: hInteropSemaphore}

handles_only:
  - urBindlessImagesImportExternalSemaphoreOpaqueFDExp
  - urBindlessImagesImportOpaqueFDExp
  - urPlatformGetLastError

# Functions, parameters and enumerators, each with its current name.
renamed:
  urCommandBufferAppendMemcpyUSMExp: urCommandBufferAppendUSMMemcpyExp
  urCommandBufferAppendMembufferCopyExp: urCommandBufferAppendMemBufferCopyExp
  urCommandBufferAppendMembufferCopyRectExp: urCommandBufferAppendMemBufferCopyRectExp
  urCommandBufferAppendMembufferReadExp: urCommandBufferAppendMemBufferReadExp
  urCommandBufferAppendMembufferReadRectExp: urCommandBufferAppendMemBufferReadRectExp
  urCommandBufferAppendMembufferWriteExp: urCommandBufferAppendMemBufferWriteExp
  urCommandBufferAppendMembufferWriteRectExp: urCommandBufferAppendMemBufferWriteRectExp
  ptr: pMem
  EXECUTION_INFO_COMPLETE: COMPLETE

indirect:
  urKernelSetArgPointer.pArgValue: [0, 10]  # until this version of the API
