name: AMD Instinct MI250X
source: first version, not yet checked
vendor: Advanced Micro Devices, Inc.
vendor_id: 0x1002
device_id: 0x7408
ip_version: 0x0
compute_units: 110
is_integrated: false
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 1024]
  local_memory: 65536
  constant_memory: 4294959104
  constant_arguments: 8
  argument_bytes: 4096
  allocation: 57982058496
  global_memory: 68719476736
  buffer_alignment: 128
sub_group_sizes: [64]
features: [fp16, fp64, atomic64]
usm:
  host: [access, atomics, concurrent_access, concurrent_atomics]
  device: [access, atomics]
  shared: [access, atomics, concurrent_access, concurrent_atomics]
svm: [coarse_buffer]
