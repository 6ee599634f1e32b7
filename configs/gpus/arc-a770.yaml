name: Intel(R) Arc(TM) A770 Graphics
source: >-
  Derived from Intel's driver, github.com/intel/compute-runtime at 25.35.35096.9. Its files are
  hw_info_dg2.cpp, device_caps.cpp, cl_device_caps.cpp, the product helpers and aot_config_headers.
  The compute units, the work-group and the memory, of the 16 GB model, are from the device list in
  docs/backend/SYCL.md of github.com/ggml-org/llama.cpp.
vendor: Intel(R) Corporation
vendor_id: 0x8086
device_id: 0x56a0
ip_version: 0x30dc008
compute_units: 512
limits:
  work_group_size: 1024
  work_item_sizes: [1024, 1024, 1024]
  local_memory: 65536
  constant_memory: 4294959104
  constant_arguments: 8
  argument_bytes: 2048
  allocation: 4294959104
  global_memory: 16225243136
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
features: [fp16, atomic64]
usm:
  host: [access]
  device: [access, atomics]
  shared: [access, atomics]
svm: [coarse_buffer]
extensions: [cl_ext_float_atomics, cl_intel_accelerator, cl_intel_bfloat16_conversions,
  cl_intel_command_queue_families, cl_intel_create_buffer_with_properties,
  cl_intel_device_attribute_query, cl_intel_driver_diagnostics, cl_intel_media_block_io,
  cl_intel_mem_force_host_memory, cl_intel_packed_yuv, cl_intel_planar_yuv,
  cl_intel_required_subgroup_size, cl_intel_spirv_media_block_io, cl_intel_spirv_subgroups,
  cl_intel_split_work_group_barrier, cl_intel_subgroup_local_block_io,
  cl_intel_subgroup_matrix_multiply_accumulate, cl_intel_subgroup_split_matrix_multiply_accumulate,
  cl_intel_subgroups, cl_intel_subgroups_char, cl_intel_subgroups_long, cl_intel_subgroups_short,
  cl_intel_unified_shared_memory, cl_khr_3d_image_writes, cl_khr_byte_addressable_store,
  cl_khr_create_command_queue, cl_khr_depth_images, cl_khr_device_uuid, cl_khr_expect_assume,
  cl_khr_extended_bit_ops, cl_khr_external_memory, cl_khr_fp16, cl_khr_global_int32_base_atomics,
  cl_khr_global_int32_extended_atomics, cl_khr_icd, cl_khr_il_program, cl_khr_image2d_from_buffer,
  cl_khr_int64_base_atomics, cl_khr_int64_extended_atomics, cl_khr_integer_dot_product,
  cl_khr_local_int32_base_atomics, cl_khr_local_int32_extended_atomics, cl_khr_mipmap_image,
  cl_khr_mipmap_image_writes, cl_khr_pci_bus_info, cl_khr_priority_hints, cl_khr_spir,
  cl_khr_spirv_linkonce_odr, cl_khr_spirv_no_integer_wrap_decoration, cl_khr_spirv_queries,
  cl_khr_subgroup_ballot, cl_khr_subgroup_clustered_reduce, cl_khr_subgroup_extended_types,
  cl_khr_subgroup_non_uniform_arithmetic, cl_khr_subgroup_non_uniform_vote, cl_khr_subgroup_shuffle,
  cl_khr_subgroup_shuffle_relative, cl_khr_suggested_local_work_size, cl_khr_throttle_hints]
language_features: [__opencl_c_3d_image_writes, __opencl_c_atomic_order_acq_rel,
  __opencl_c_atomic_order_seq_cst, __opencl_c_atomic_scope_all_devices,
  __opencl_c_atomic_scope_device, __opencl_c_ext_fp16_global_atomic_load_store,
  __opencl_c_ext_fp16_global_atomic_min_max, __opencl_c_ext_fp16_local_atomic_load_store,
  __opencl_c_ext_fp16_local_atomic_min_max, __opencl_c_ext_fp32_global_atomic_add,
  __opencl_c_ext_fp32_global_atomic_min_max, __opencl_c_ext_fp32_local_atomic_add,
  __opencl_c_ext_fp32_local_atomic_min_max, __opencl_c_generic_address_space, __opencl_c_images,
  __opencl_c_int64, __opencl_c_integer_dot_product_input_4x8bit,
  __opencl_c_integer_dot_product_input_4x8bit_packed, __opencl_c_program_scope_global_variables,
  __opencl_c_read_write_images, __opencl_c_subgroups, __opencl_c_work_group_collective_functions]
