name: NVIDIA H100 80GB HBM3
source: first version, not yet checked
vendor: NVIDIA Corporation
vendor_id: 0x10de
device_id: 0x0
ip_version: 0x0
compute_units: 132
is_integrated: false
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 64]
  work_groups: [2147483647, 65535, 65535]
  local_memory: 49152
  constant_memory: 65536
  constant_arguments: 9
  argument_bytes: 32764
  allocation: 21474836480
  global_memory: 85899345920
  buffer_alignment: 512
images:
  width_2d: 16384
  height_2d: 16384
  width_3d: 16384
  height_3d: 16384
  depth_3d: 2048
  array_size: 2048
  buffer_size: 268434944
sub_group_sizes: [32]
features: [fp16, fp64, atomic64]
usm:
  host: [access, atomics, concurrent_access, concurrent_atomics]
  device: [access, atomics]
  shared: [access, atomics, concurrent_access, concurrent_atomics]
svm: [coarse_buffer]
