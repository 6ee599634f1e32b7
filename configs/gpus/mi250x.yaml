name: AMD Instinct MI250X
source: >-
  One of the card's two dies. The output of clinfo in github.com/openmm/openmm/issues/3940, and
  rocdevice.cpp and rocsettings.cpp of github.com/ROCm/clr at f9f995c6d, which has since raised the
  alignment from 128. The compute units are from gpu-arch-specs.rst of github.com/ROCm/ROCm. USM and
  the bytes of arguments are derived from the HIP adapter of github.com/oneapi-src/unified-runtime.
  The language's features are those of OpenCL C 2.0, which the driver states. The layers of an image
  array are a gfx900's, from github.com/ROCm/clr/issues/55.
vendor: Advanced Micro Devices, Inc.
vendor_id: 0x1002
device_id: 0x7408
compute_units: 110
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 1024]
  local_memory: 65536
  constant_memory: 58397294592
  constant_arguments: 8
  argument_bytes: 4000
  allocation: 58397294592
  global_memory: 68702699520
  buffer_alignment: 256
images:
  width_2d: 16384
  height_2d: 16384
  width_3d: 16384
  height_3d: 16384
  depth_3d: 8192
  array_size: 8192
  buffer_size: 134217728
sub_group_sizes: [64]
features: [fp16, fp64, atomic64]
usm:
  host: [access, atomics, concurrent_access, concurrent_atomics]
  device: [access, atomics, concurrent_access, concurrent_atomics]
  shared: [access, atomics, concurrent_access, concurrent_atomics]
svm: [coarse_buffer, fine_buffer]
extensions: [cl_amd_assembly_program, cl_amd_copy_buffer_p2p, cl_amd_device_attribute_query,
  cl_amd_media_ops, cl_amd_media_ops2, cl_khr_3d_image_writes, cl_khr_byte_addressable_store,
  cl_khr_depth_images, cl_khr_fp16, cl_khr_fp64, cl_khr_gl_sharing,
  cl_khr_global_int32_base_atomics, cl_khr_global_int32_extended_atomics,
  cl_khr_image2d_from_buffer, cl_khr_int64_base_atomics, cl_khr_int64_extended_atomics,
  cl_khr_local_int32_base_atomics, cl_khr_local_int32_extended_atomics, cl_khr_subgroups]
language_features: [__opencl_c_3d_image_writes, __opencl_c_atomic_order_acq_rel,
  __opencl_c_atomic_order_seq_cst, __opencl_c_atomic_scope_all_devices,
  __opencl_c_atomic_scope_device, __opencl_c_device_enqueue, __opencl_c_fp64,
  __opencl_c_generic_address_space, __opencl_c_images, __opencl_c_int64, __opencl_c_pipes,
  __opencl_c_program_scope_global_variables, __opencl_c_read_write_images, __opencl_c_subgroups,
  __opencl_c_work_group_collective_functions]
