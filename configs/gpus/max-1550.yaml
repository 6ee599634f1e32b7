name: Intel(R) Data Center GPU Max 1550
source: first version, not yet checked
vendor: Intel(R) Corporation
vendor_id: 0x8086
device_id: 0xbd5
ip_version: 0x30f0007
compute_units: 512
is_integrated: false
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 1024]
  local_memory: 131072
  constant_memory: 4294959104
  constant_arguments: 8
  argument_bytes: 2048
  allocation: 65267564544
  global_memory: 65267564544
  buffer_alignment: 128
sub_group_sizes: [16, 32]
features: [fp16, fp64, atomic64]
usm:
  host: [access]
  device: [access, atomics]
  shared: [access, atomics, concurrent_access, concurrent_atomics]
svm: [coarse_buffer]
