name: Intel(R) UHD Graphics 620
source: first version, not yet checked
vendor: Intel(R) Corporation
vendor_id: 0x8086
device_id: 0x5917
ip_version: 0x2404009
compute_units: 24
is_integrated: true
limits:
  work_group_size: 256
  work_item_sizes: [256, 256, 256]
  local_memory: 65536
  constant_memory: 4294959104
  constant_arguments: 8
  argument_bytes: 2048
  allocation: 4294959104
  global_memory: 17179869184
  buffer_alignment: 128
images:
  width_2d: 16384
  height_2d: 16384
  width_3d: 16384
  height_3d: 16384
  depth_3d: 2048
  array_size: 2048
  buffer_size: 268434944
sub_group_sizes: [8, 16, 32]
features: [fp16, fp64, atomic64]
usm:
  host: [access]
  device: [access, atomics]
  shared: [access, atomics]
svm: [coarse_buffer]
