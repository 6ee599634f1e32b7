# Buffers, images, SVM, and vendors' kinds of memory.
functions:
  # Buffers
  clCreateBuffer: &buffer
    NewBuffer:
      handle: returned
      size: size
      flags: flags
      host_pointer: host_ptr
      keeps_host_memory: flags=CL_MEM_USE_HOST_PTR
      accesses: [Access: {when: host_ptr, pointer: host_ptr, width: size, host_side: true}]
  clCreateBufferWithProperties: *buffer
  clCreateBufferWithPropertiesINTEL: *buffer
  clCreateSubBuffer:
    NewBuffer:
      handle: returned
      size: buffer_create_info.size
      flags: flags
      part_of: buffer
      offset: buffer_create_info.origin
      accesses:
        - BufferAccess:
            {buffer: buffer, offset: buffer_create_info.origin, width: buffer_create_info.size}
  clImportMemoryARM:
    NewBuffer:
      handle: returned
      size: size
      flags: flags
      host_pointer: memory
      keeps_host_memory: true
      is_coherent: true
      is_external: properties.import_type!=CL_IMPORT_TYPE_HOST_ARM
  clEnqueueAcquireGrallocObjectsIMG: &handover
    Submit: {accesses: [Handover: {objects: mem_objects}]}
  clEnqueueReleaseGrallocObjectsIMG: *handover
  clRetainMemObject: {Retain: memobj}
  clReleaseMemObject: {Release: memobj}
  clSetMemObjectDestructorCallback: &destructor {SetDestructor: {buffer: memobj}}
  clSetMemObjectDestructorAPPLE: *destructor
  clEnqueueReadBuffer:
    Submit:
      role: =copy
      accesses:
        - BufferAccess: {<<: &bytes {buffer: buffer, offset: offset, width: size}, reads: true}
        - Access: &to_host {<<: &host {pointer: ptr, width: size, host_side: true}, writes: true}
  clEnqueueWriteBuffer:
    Submit:
      role: =copy
      accesses: [BufferAccess: {<<: *bytes, writes: true}, Access: &from_host {<<: *host, reads: true}]
  clEnqueueReadHostPipeINTEL: {Submit: {role: =copy, accesses: [Access: *to_host]}}
  clEnqueueWriteHostPipeINTEL: {Submit: {role: =copy, accesses: [Access: *from_host]}}
  clEnqueueReadBufferRect:
    Submit:
      role: =copy
      accesses:
        - BufferAccess:
            <<: &buffer_box
              buffer: buffer
              origin: buffer_origin
              <<: &region {width: region.width, height: region.height, depth: region.depth}
              row_pitch: buffer_row_pitch
              slice_pitch: buffer_slice_pitch
            reads: true
        - Access:
            <<: &host_box
              pointer: ptr
              origin: host_origin
              <<: *region
              row_pitch: host_row_pitch
              slice_pitch: host_slice_pitch
              host_side: true
            writes: true
  clEnqueueWriteBufferRect:
    Submit:
      role: =copy
      accesses: [BufferAccess: {<<: *buffer_box, writes: true}, Access: {<<: *host_box, reads: true}]
  clEnqueueCopyBuffer: &buffer_copy
    Submit:
      role: =copy
      accesses:
        - BufferAccess: {buffer: src_buffer, offset: src_offset, width: size, reads: true}
        - BufferAccess: {buffer: dst_buffer, offset: dst_offset, width: size, writes: true}
  clCommandCopyBufferKHR: *buffer_copy
  clEnqueueCopyBufferRect: &box_copy
    Submit:
      role: =copy
      accesses:
        - BufferAccess:
            {<<: *region, buffer: src_buffer, origin: src_origin, reads: true,
             row_pitch: src_row_pitch, slice_pitch: src_slice_pitch}
        - BufferAccess:
            {<<: *region, buffer: dst_buffer, origin: dst_origin, writes: true,
             row_pitch: dst_row_pitch, slice_pitch: dst_slice_pitch}
  clCommandCopyBufferRectKHR: *box_copy
  clEnqueueFillBuffer: &buffer_fill
    Submit:
      role: =fill
      accesses: [BufferAccess: {<<: *bytes, writes: true}]
      action: {Pattern: {size: pattern_size, length: size, offset: offset}}
  clCommandFillBufferKHR: *buffer_fill
  clEnqueueMapBuffer:
    Submit:
      role: =map
      accesses: [BufferAccess: {<<: *bytes, is_mapped: map_flags!=CL_MAP_WRITE_INVALIDATE_REGION}]
      action:
        Map: {buffer: buffer, pointer: returned, size: size, offset: offset, flags: map_flags}
  clEnqueueUnmapMemObject:
    Submit: {role: =unmap, action: {Unmap: {buffer: memobj, pointer: mapped_ptr, closes_view: true}}}

  # Images
  clCreateImage: &described_image
    NewImage:
      <<: &format
        handle: returned
        host_pointer: host_ptr
        channels: image_format.image_channel_order
        channel_bytes: image_format.image_channel_data_type
        is_packed: "image_format.image_channel_data_type\
          =CL_UNORM_SHORT_565|CL_UNORM_SHORT_555|CL_UNORM_INT_101010"
      type: image_desc.image_type
      width: image_desc.image_width
      height: image_desc.image_height
      depth: image_desc.image_depth
      layers: image_desc.image_array_size
      mip_levels: image_desc.num_mip_levels
      part_of: image_desc.buffer
      row_pitch: image_desc.image_row_pitch
  clCreateImageWithProperties: *described_image
  clCreateImage2D: {NewImage: &flat {<<: *format, type: =2d, width: image_width, height: image_height}}
  clCreateImage3D: {NewImage: {<<: *flat, type: =3d, depth: image_depth}}
  clEnqueueReadImage:
    Submit:
      role: =copy
      accesses:
        - ImageAccess: &transfer
            <<: &pixels {image: image, origin: origin, region: region}
            host: ptr
            row_pitch: row_pitch|input_row_pitch
            slice_pitch: slice_pitch|input_slice_pitch
  clEnqueueWriteImage: {Submit: {role: =copy, accesses: [ImageAccess: {<<: *transfer, writes: true}]}}
  clEnqueueFillImage: &image_fill
    Submit: {role: =fill, accesses: [ImageAccess: {<<: *pixels, writes: true}]}
  clCommandFillImageKHR: *image_fill
  clEnqueueCopyImage: &image_copy
    Submit:
      role: =copy
      accesses:
        - ImageAccess: &from_image {image: src_image, origin: src_origin, region: region}
        - ImageAccess: &to_image {image: dst_image, origin: dst_origin, region: region, writes: true}
  clCommandCopyImageKHR: *image_copy
  clEnqueueCopyImageToBuffer: &to_buffer
    Submit:
      role: =copy
      accesses: [ImageAccess: {<<: *from_image, buffer: dst_buffer, offset: dst_offset}]
  clCommandCopyImageToBufferKHR: *to_buffer
  clEnqueueCopyBufferToImage: &from_buffer
    Submit:
      role: =copy
      accesses: [ImageAccess: {<<: *to_image, buffer: src_buffer, offset: src_offset}]
  clCommandCopyBufferToImageKHR: *from_buffer
  clEnqueueGenerateMipmapIMG: {Submit: {role: =image copy}}
  clEnqueueMapImage:
    Submit:
      role: =map
      accesses: [ImageAccess: *pixels]
      action: {Map: {buffer: image, pointer: returned, flags: map_flags}}

  # SVM
  clSVMAlloc: &svm
    Allocate:
      <<: &plain {pointer: returned, size: size, is_plain: true}
      kind: =shared virtual
      needs_map: flags!=CL_MEM_SVM_FINE_GRAIN_BUFFER|CL_MEM_SVM_FINE_GRAIN_BUFFER_ARM
    needs_memory: true
  clSVMFree: &free {Free: {pointer: svm_pointer, is_plain: true}}
  clEnqueueSVMFree: &free_each
    Submit: {role: =free, action: {FreeEach: {pointers: svm_pointers, function: pfn_free_func}}}
  clEnqueueSVMMemcpy: &copy
    Submit:
      role: =copy
      accesses:
        - Access: {pointer: dst_ptr, width: size, other_side: src_ptr, writes: true}
        - Access: {pointer: src_ptr, width: size, other_side: dst_ptr, reads: true}
  clCommandSVMMemcpyKHR: *copy
  clEnqueueSVMMemFill: &fill
    Submit:
      role: =fill
      accesses: [Access: &filled {pointer: svm_ptr|dst_ptr, width: size, writes: true}]
      action: {Pattern: {size: pattern_size, length: size}}
  clCommandSVMMemFillKHR: *fill
  clEnqueueSVMMap: &map
    Submit:
      role: =map
      accesses:
        - Access: {pointer: svm_ptr, width: size, reads: flags!=CL_MAP_WRITE_INVALIDATE_REGION}
      action: {Map: {pointer: svm_ptr, size: size, flags: flags}}
  clEnqueueSVMUnmap: &unmap {Submit: {role: =unmap, action: {Unmap: {pointer: svm_ptr}}}}
  # What the host and kernels may do with it depends on a type that is not followed.
  clSVMAllocWithPropertiesKHR:
    Allocate: {pointer: returned, size: size, kind: =shared virtual, needs_declaring: false}
    needs_memory: true
  clSVMFreeWithPropertiesKHR: {Free: {pointer: ptr}}

  # Arm's SVM
  clSVMAllocARM: *svm
  clSVMFreeARM: *free
  clEnqueueSVMFreeARM: *free_each
  clEnqueueSVMMemcpyARM: *copy
  clEnqueueSVMMemFillARM: *fill
  clEnqueueSVMMapARM: *map
  clEnqueueSVMUnmapARM: *unmap

  # Intel's USM
  clHostMemAllocINTEL: {Allocate: {<<: *plain, kind: =host}, needs_memory: true}
  clDeviceMemAllocINTEL: {Allocate: {<<: *plain, kind: =device, device: device}, needs_memory: true}
  clSharedMemAllocINTEL: {Allocate: {<<: *plain, kind: =shared}, needs_memory: true}
  clMemFreeINTEL: {Free: {pointer: ptr, is_plain: true}}
  clMemBlockingFreeINTEL: {Free: {pointer: ptr, is_plain: true, waits: true}}
  clGetMemAllocInfoINTEL:
    DescribeAllocation:
      {pointer: ptr, asks_size: param_name=CL_MEM_ALLOC_SIZE_INTEL, answer: param_value,
       asks_device: param_name=CL_MEM_ALLOC_DEVICE_INTEL}
  clEnqueueMemcpyINTEL: *copy
  clEnqueueMemFillINTEL: *fill
  clEnqueueMemsetINTEL: {Submit: {role: =fill, accesses: [Access: *filled]}}
  clEnqueueMemAdviseINTEL: &hint {Submit: {accesses: [Access: {pointer: ptr, width: size}]}}
  clEnqueueMigrateMemINTEL: *hint
