# USM, buffers, images and virtual memory.
functions:
  # USM: allocation
  urUSMHostAlloc:
    Allocate: &plain {pointer: ppMem, size: size, kind: =host, pool: pool|, is_plain: true}
    needs_memory: true
  urUSMDeviceAlloc: {Allocate: {<<: *plain, kind: =device, device: hDevice}, needs_memory: true}
  urUSMSharedAlloc: {Allocate: {<<: *plain, kind: =shared}, needs_memory: true}
  urUSMPitchedAllocExp:
    Allocate: {pointer: ppMem, size: pResultPitch, rows: height, kind: =device}
    needs_memory: true
  urUSMFree: {Free: {pointer: pMem, is_plain: true}}
  urUSMGetMemAllocInfo:
    DescribeAllocation: {pointer: pMem, asks_size: propName=SIZE, answer: pPropValue}
  urEnqueueUSMHostAllocExp:
    Submit:
      role: =allocation
      action: {Allocate: &enqueued {pointer: ppMem, size: size, kind: =host, pool: pPool}}
    needs_memory: true
  urEnqueueUSMDeviceAllocExp:
    Submit: {role: =allocation, action: {Allocate: {<<: *enqueued, kind: =device}}}
    needs_memory: true
  urEnqueueUSMSharedAllocExp:
    Submit: {role: =allocation, action: {Allocate: {<<: *enqueued, kind: =shared}}}
    needs_memory: true
  urEnqueueUSMFreeExp: {Submit: {role: =free, action: {Free: {pointer: pMem}}}}
  urMemoryExportAllocExportableMemoryExp:
    Allocate: {pointer: ppMem, size: size, kind: =device, device: hDevice}
    needs_memory: true
  urMemoryExportFreeExportableMemoryExp: {Free: {pointer: pMem}}
  urMemoryExportExportMemoryHandleExp: {Access: {pointer: pMem}}
  urIPCGetMemHandleExp: {Access: {pointer: pMem}}
  urIPCOpenMemHandleExp: {Reveal: {pointer: ppMem}}
  urUSMHostAllocRegisterExp: {Register: {pointer: pHostMem, size: size}}
  urUSMHostAllocUnregisterExp: {Unregister: {pointer: pHostMem}}
  urUSMPoolRetain: {Retain: pPool}
  urUSMPoolRelease: {Release: pPool}
  urUSMPoolDestroyExp: {Release: hPool}
  urUSMPoolGetInfo: {counts_memory: true}
  urUSMPoolGetInfoExp: {counts_memory: true}
  urUSMPoolTrimToExp: {counts_memory: true}
  urUSMPoolGetDefaultDevicePoolExp: {outputs: borrowed}
  urUSMPoolGetDevicePoolExp: {outputs: borrowed}

  # USM: commands
  urEnqueueUSMMemcpy: &copy
    Submit:
      role: =copy
      accesses:
        - Access: &to {pointer: pDst, width: size, other_side: pSrc, writes: true}
        - Access: &from {pointer: pSrc, width: size, other_side: pDst, reads: true}
  urCommandBufferAppendUSMMemcpyExp: *copy
  urUSMContextMemcpyExp: *copy
  urEnqueueUSMMemcpy2D:
    Submit:
      role: =copy
      accesses:
        - Access: {<<: *to, width: width, height: height, row_pitch: dstPitch}
        - Access: {<<: *from, width: width, height: height, row_pitch: srcPitch}
  urEnqueueUSMFill: &fill
    Submit:
      role: =fill
      accesses: [Access: {pointer: pMem|pMemory, width: size, writes: true}]
      action: {Pattern: {size: patternSize, length: size}}
  urCommandBufferAppendUSMFillExp: *fill
  urEnqueueUSMFill2D:
    Submit:
      role: =fill
      accesses:
        - Access: {pointer: pMem, width: width, height: height, row_pitch: pitch, writes: true}
  urEnqueueUSMPrefetch: &hint {Submit: {accesses: [Access: {pointer: pMem|pMemory, width: size}]}}
  urEnqueueUSMAdvise: *hint
  urCommandBufferAppendUSMPrefetchExp: *hint
  urCommandBufferAppendUSMAdviseExp: *hint
  urEnqueueReadHostPipe:
    Submit:
      role: =copy
      accesses: [Access: &to_host {pointer: pDst, width: count|size, host_side: true, writes: true}]
  urEnqueueWriteHostPipe:
    Submit:
      role: =copy
      accesses:
        - Access: &from_host {pointer: pSrc, width: count|size, host_side: true, reads: true}
  urEnqueueDeviceGlobalVariableRead:
    Submit:
      role: =copy
      accesses:
        - VariableAccess:
            <<: &variable {program: hProgram, name: name, offset: offset, width: count}
            reads: true
        - Access: *to_host
  urEnqueueDeviceGlobalVariableWrite:
    Submit:
      role: =copy
      accesses: [VariableAccess: {<<: *variable, writes: true}, Access: *from_host]

  # Buffers
  urMemBufferCreate:
    NewBuffer:
      handle: phBuffer
      size: size
      flags: flags
      host_pointer: pProperties.pHost
      keeps_host_memory: flags=USE_HOST_POINTER
      copies_host_memory: flags=ALLOC_COPY_HOST_POINTER
      accesses: [Access: {pointer: pProperties.pHost, width: size, host_side: true}]
    needs_memory: true
  urMemBufferPartition:
    NewBuffer:
      handle: phMem
      size: pRegion.size
      flags: flags
      part_of: hBuffer
      offset: pRegion.origin
      accesses: [BufferAccess: {buffer: hBuffer, offset: pRegion.origin, width: pRegion.size}]
  urMemRetain: {Retain: hMem}
  urMemRelease: {Release: hMem}
  urMemBufferCreateWithNativeHandle: &import
    Import: {handle: phMem, native: hNativeMem, is_owned: pProperties.isNativeHandleOwned|}
  urMemGetNativeHandle: {Export: {handle: hMem, native: phNativeMem}}
  urEnqueueMemBufferRead: &read
    Submit:
      role: =copy
      accesses:
        - BufferAccess: {<<: &bytes {buffer: hBuffer, offset: offset, width: size}, reads: true}
        - Access: *to_host
  urCommandBufferAppendMemBufferReadExp: *read
  urEnqueueMemBufferWrite: &write
    Submit: {role: =copy, accesses: [BufferAccess: {<<: *bytes, writes: true}, Access: *from_host]}
  urCommandBufferAppendMemBufferWriteExp: *write
  urEnqueueMemBufferReadRect: &read_box
    Submit:
      role: =copy
      accesses:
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
  urCommandBufferAppendMemBufferReadRectExp: *read_box
  urEnqueueMemBufferWriteRect: &write_box
    Submit:
      role: =copy
      accesses:
        - BufferAccess: {<<: *buffer_box, writes: true}
        - Access: {pointer: pSrc, <<: *host_box, reads: true}
  urCommandBufferAppendMemBufferWriteRectExp: *write_box
  urEnqueueMemBufferCopy: &buffer_copy
    Submit:
      role: =copy
      accesses:
        - BufferAccess: {buffer: hBufferSrc|hSrcMem, offset: srcOffset, width: size, reads: true}
        - BufferAccess: {buffer: hBufferDst|hDstMem, offset: dstOffset, width: size, writes: true}
  urCommandBufferAppendMemBufferCopyExp: *buffer_copy
  urEnqueueMemBufferCopyRect: &box_copy
    Submit:
      role: =copy
      accesses:
        - BufferAccess:
            {<<: *region, buffer: hBufferSrc|hSrcMem, origin: srcOrigin, reads: true,
             row_pitch: srcRowPitch, slice_pitch: srcSlicePitch}
        - BufferAccess:
            {<<: *region, buffer: hBufferDst|hDstMem, origin: dstOrigin, writes: true,
             row_pitch: dstRowPitch, slice_pitch: dstSlicePitch}
  urCommandBufferAppendMemBufferCopyRectExp: *box_copy
  urEnqueueMemBufferFill: &buffer_fill
    Submit:
      role: =fill
      accesses: [BufferAccess: {<<: *bytes, writes: true}]
      action: {Pattern: {size: patternSize, length: size, offset: offset}}
  urCommandBufferAppendMemBufferFillExp: *buffer_fill
  urEnqueueMemBufferMap:
    Submit:
      role: =map
      accesses: [BufferAccess: {<<: *bytes, is_mapped: mapFlags!=WRITE_INVALIDATE_REGION}]
      action:
        Map: {buffer: hBuffer, pointer: ppRetMap, size: size, offset: offset, flags: mapFlags}
  urEnqueueMemUnmap: {Submit: {role: =unmap, action: {Unmap: {buffer: hMem, pointer: pMappedPtr}}}}

  # Images
  urMemImageCreate:
    NewImage: &image
      handle: phMem
      host_pointer: pHost|
      type: pImageDesc.type
      width: pImageDesc.width
      height: pImageDesc.height
      depth: pImageDesc.depth
      layers: pImageDesc.arraySize
      mip_levels: pImageDesc.numMipLevel
      channels: pImageFormat.channelOrder
      channel_bytes: pImageFormat.channelType
      is_packed: pImageFormat.channelType=UNORM_SHORT_565|UNORM_SHORT_555|INT_101010
    needs_memory: true
  urMemImageCreateWithNativeHandle: {NewImage: {<<: *image, imported: *import}}
  urEnqueueMemImageRead:
    Submit:
      role: =copy
      accesses:
        - ImageAccess: &pixels
            {image: hImage, origin: origin, region: region, host: pDst,
             row_pitch: rowPitch, slice_pitch: slicePitch}
  urEnqueueMemImageWrite:
    Submit: {role: =copy, accesses: [ImageAccess: {<<: *pixels, host: pSrc, writes: true}]}
  urEnqueueMemImageCopy:
    Submit:
      role: =copy
      accesses:
        - ImageAccess: {image: hImageSrc, origin: srcOrigin, region: region}
        - ImageAccess: {image: hImageDst, origin: dstOrigin, region: region, writes: true}

  # Virtual memory
  urVirtualMemReserve: {Allocate: {pointer: ppStart, size: size, kind: =virtual}}
  urVirtualMemFree:
    ChangeVirtual:
      <<: &range {pointer: pStart, size: size, accesses: [&span {Access: {pointer: pStart, width: size}}]}
      change: =free
      free: {Free: {pointer: pStart}}
  urVirtualMemMap:
    ChangeVirtual:
      <<: *range
      change: =map
      flags: flags
      accesses: [*span, BufferAccess: {buffer: hPhysicalMem, offset: offset, width: size}]
  urVirtualMemUnmap: {ChangeVirtual: {<<: *range, change: =unmap}}
  urVirtualMemSetAccess: {ChangeVirtual: {<<: *range, change: =protect, flags: flags}}
  urVirtualMemGetInfo: *span
  urPhysicalMemCreate:
    NewBuffer: {handle: phPhysicalMem, size: size, is_shared: pProperties.flags|=ENABLE_IPC}
    needs_memory: true
  urPhysicalMemRetain: {Retain: hPhysicalMem}
  urPhysicalMemRelease: {Release: hPhysicalMem}
  urIPCClosePhysMemHandleExp: {Release: hPhysMem}
