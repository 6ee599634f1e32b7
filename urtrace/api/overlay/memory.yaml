# USM, buffers, images and virtual memory.
functions:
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
    shim: *needs_memory
  urEnqueueUSMDeviceAllocExp:
    {command: allocation, effects: [Allocate: {<<: *enqueued, kind: =device}], shim: *needs_memory}
  urEnqueueUSMSharedAllocExp:
    {command: allocation, effects: [Allocate: {<<: *enqueued, kind: =shared}], shim: *needs_memory}
  urEnqueueUSMFreeExp:
    command: free
    effects: [Free: {pointer: pMem, enqueued: true}]
    shim: {before: "redzone_freeing(pMem); quarantine_forget(pMem)"}
  urMemoryExportAllocExportableMemoryExp: {effects: *device_allocation, shim: *needs_memory}
  urMemoryExportFreeExportableMemoryExp: {effects: [Free: {pointer: pMem}]}
  urMemoryExportExportMemoryHandleExp: &names_memory {effects: [Access: {pointer: pMem}]}
  urIPCGetMemHandleExp: *names_memory
  urIPCOpenMemHandleExp: {effects: [Reveal: {pointer: ppMem}]}
  urUSMHostAllocRegisterExp: {effects: [Register: {pointer: pHostMem, size: size}]}
  urUSMHostAllocUnregisterExp: {effects: [Unregister: {pointer: pHostMem}]}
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
          handle: phMem
          size: pRegion.size
          flags: flags
          part_of: hBuffer
          offset: pRegion.origin
  urMemRetain: {retains: hMem}
  urMemRelease: {releases: hMem}
  urMemBufferCreateWithNativeHandle:
    effects:
      - &import
        Import: {handle: phMem, native: hNativeMem, is_owned: pProperties.isNativeHandleOwned|}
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
        host_watch(&call, FIRST_ROW(pSrc, hostOrigin, region, hostRowPitch, hostSlicePitch),
        region.width)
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
        if (blockingMap && mapFlags == UR_MAP_FLAG_READ)
        host_watch(&call, HANDLE_AT(ppRetMap), size)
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
    effects: [*import, *image_shape]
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
