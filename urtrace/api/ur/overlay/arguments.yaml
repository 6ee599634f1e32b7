# How to copy the arguments that the header does not describe well enough.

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

# A `void *` that really points to a pointer.
indirect:
  ur_exp_command_buffer_update_pointer_arg_desc_t.pNewPointerArg: null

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
