# Known leaks of SYCL, dpctl and dpnp. A program cannot release any of it.
suppressions:
  - rule: handle-leak
    call: urDevicePartition
    library: libsycl.so.8*
    max_references: 1
    reason: SYCL 2025 retains each sub-device, and never releases the partition's own reference.
  - rule: handle-leak
    call: urContextCreateWithNativeHandle
    library: libsycl*.so*
    function: "*make_context*"
    max_references: 1
    reason: SYCL retains the handle that wraps an OpenCL context, and never releases that reference.
  - rule: handle-leak
    call: urContextCreate
    library: libsycl*.so*
    function: "*platform*_get_default_context*"
    reason: SYCL's default context lives while anything holds it, as dpctl's device cache does.
  - rule: handle-leak
    call: urEnqueueUSMDeviceAllocExp
    library: libsycl*.so*
    function: "*async_malloc*"
    max_references: 1
    reason: SYCL asks for the event of each async_malloc, and drops it if the program wants none.

  # dpctl4pybind11.hpp gives each extension module a queue and one byte, and never frees them.
  - &module_queue
    rule: handle-leak
    call: "*Queue*"  # of UR, or of OpenCL where only that is seen
    function: "*::detail::dp*_capi::*"
    reason: Each extension module that is built on dpctl keeps one queue.
  - &module_byte
    rule: usm-leak
    call: "*Host*Alloc*"
    function: "*::detail::dp*_capi::*"
    max_bytes: 1
    reason: Each extension module that is built on dpctl keeps a 1-byte host allocation.
  # Their own modules ship without symbols.
  - {<<: *module_queue, function: null, library: "dpctl/utils/*.so", max_count: 1}
  - {<<: *module_queue, function: null, library: "dpctl/tensor/_tensor_*.so", max_count: 1}
  - {<<: *module_queue, function: null, library: "dpnp/*_impl.*.so", max_count: 1}
  - {<<: *module_byte, function: null, library: "dpctl/utils/*.so"}
  - {<<: *module_byte, function: null, library: "dpctl/tensor/_tensor_*.so"}
  - {<<: *module_byte, function: null, library: "dpnp/*_impl.*.so"}
