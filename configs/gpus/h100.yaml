name: NVIDIA H100 80GB HBM3
source: >-
  The output of `urtrace gpus --describe` on a real H100, with NVIDIA's driver 580.178.04. USM is
  derived from CUDA's attributes, as the CUDA adapter of github.com/oneapi-src/unified-runtime does.
vendor: NVIDIA Corporation
vendor_id: 0x10de
compute_units: 132
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 64]
  work_groups: [2147483647, 65535, 65535]
  local_memory: 49152
  constant_memory: 65536
  constant_arguments: 9
  argument_bytes: 32764
  allocation: 85017493504
  global_memory: 85017493504
  buffer_alignment: 512
images:
  width_2d: 32768
  height_2d: 32768
  width_3d: 16384
  height_3d: 16384
  depth_3d: 16384
  array_size: 2048
  buffer_size: 268435456
sub_group_sizes: [32]
features: [fp16, fp64, atomic64]
usm:
  host: [access, atomics, concurrent_access]
  device: [access, atomics, concurrent_access, concurrent_atomics]
  shared: [access, atomics, concurrent_access, concurrent_atomics]
svm: [coarse_buffer]
extensions: [cl_khr_global_int32_base_atomics, cl_khr_global_int32_extended_atomics,
  cl_khr_local_int32_base_atomics, cl_khr_local_int32_extended_atomics, cl_khr_fp64,
  cl_khr_3d_image_writes, cl_khr_byte_addressable_store, cl_khr_icd, cl_nv_compiler_options,
  cl_nv_device_attribute_query, cl_nv_pragma_unroll, cl_nv_copy_opts, cl_khr_gl_event,
  cl_nv_create_buffer, cl_khr_int64_base_atomics, cl_khr_int64_extended_atomics,
  cl_nv_kernel_attribute, cl_khr_device_uuid, cl_khr_pci_bus_info, cl_khr_external_semaphore,
  cl_khr_external_memory, cl_khr_external_semaphore_opaque_fd, cl_khr_external_memory_opaque_fd,
  cl_khr_semaphore]
language_features: [__opencl_c_fp64, __opencl_c_images, __opencl_c_int64,
  __opencl_c_3d_image_writes]
