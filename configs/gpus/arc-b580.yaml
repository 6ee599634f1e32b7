name: Intel(R) Arc(TM) B580 Graphics
source: first version, not yet checked
vendor: Intel(R) Corporation
vendor_id: 0x8086
device_id: 0xe20b
ip_version: 0x5004000
compute_units: 160
is_integrated: false
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 1024]
  local_memory: 131072
  constant_memory: 4294959104
  constant_arguments: 8
  argument_bytes: 2048
  allocation: 12168933376
  global_memory: 12168933376
  buffer_alignment: 128
images:
  width_2d: 16384
  height_2d: 16384
  width_3d: 16384
  height_3d: 16384
  depth_3d: 2048
  array_size: 2048
  buffer_size: 268434944
sub_group_sizes: [16, 32]
features: [fp16, fp64, atomic64]
usm:
  host: [access]
  device: [access, atomics]
  shared: [access, atomics]
svm: [coarse_buffer]
