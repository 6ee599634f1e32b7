# When the specification says that a call fails, as far as its arguments alone tell. The keys are a
# pattern for functions, and a result. A condition applies if the function has all its operands.
annotations:
  conditions:
    clEnqueue\w+:
      CL_INVALID_EVENT_WAIT_LIST:
        - event_wait_list == NULL && num_events_in_wait_list > 0
        - event_wait_list != NULL && num_events_in_wait_list == 0
      CL_INVALID_VALUE:
        - (map_flags & CL_MAP_WRITE_INVALIDATE_REGION) && (map_flags & (CL_MAP_READ | CL_MAP_WRITE))
    clEnqueue(Read|Write)(Buffer|BufferRect|Image):
      CL_INVALID_VALUE: [ptr == NULL]
    cl(Enqueue|Command)\w+:
      CL_INVALID_VALUE:
        - region == NULL
        - region->width == 0
        - region->height == 0
        - region->depth == 0
        - buffer_row_pitch != 0 && buffer_row_pitch < region->width
        - host_row_pitch != 0 && host_row_pitch < region->width
        - src_row_pitch != 0 && src_row_pitch < region->width
        - dst_row_pitch != 0 && dst_row_pitch < region->width
        - pattern == NULL
        - pattern_size == 0 || (pattern_size & (pattern_size - 1))
      CL_INVALID_WORK_DIMENSION: [work_dim == 0]
    clWaitForEvents:
      CL_INVALID_VALUE: [num_events == 0, event_list == NULL]
    clCreate(Buffer|Image)\w*:
      CL_INVALID_HOST_PTR:
        - host_ptr == NULL && (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR))
      CL_INVALID_VALUE:
        - (flags & CL_MEM_USE_HOST_PTR) && (flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR))
        - (flags & CL_MEM_READ_ONLY) && (flags & (CL_MEM_WRITE_ONLY | CL_MEM_READ_WRITE))
        - (flags & CL_MEM_WRITE_ONLY) && (flags & CL_MEM_READ_WRITE)
    clCreateBuffer(WithProperties)?:
      # With a host pointer and no flag to use or copy it, a vendor's flag may give the size.
      CL_INVALID_BUFFER_SIZE:
        - size == 0 && (host_ptr == NULL || (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
    clImportMemoryARM:
      CL_INVALID_VALUE: [memory == NULL]
    clCreateSubBuffer:
      CL_INVALID_VALUE:
        - flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)
        - buffer_create_info == NULL
      CL_INVALID_BUFFER_SIZE: [buffer_create_info->size == 0]
    clSetEventCallback:
      CL_INVALID_VALUE: [pfn_notify == NULL]
