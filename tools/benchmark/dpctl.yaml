# For dpctl 0.22's own suite, in which some tests meet leaks of dpctl's.
suppressions:
  - rule: usm-leak
    file: "dpctl/tests/test_sycl_usm.py"
    function: test_memory_construction_from_other_memory_objects
    reason: dpctl never frees the source of a MemoryUSM constructor that is given copy=True.
  - rule: handle-leak
    call: urQueueCreate
    file: "dpctl/tests/test_sycl_usm.py"
    function: test_suai_invalid_suai
    reason: dpctl keeps the queue of a __sycl_usm_array_interface__ whose shape it rejects.
  - rule: handle-leak
    call: clCreateKernel
    file: "dpctl/tests/test_sycl_program.py"
    reason: has_sycl_kernel makes an OpenCL kernel to see if it can, and never releases it.
  - rule: handle-leak
    call: clCreateProgramWithSource
    file: "dpctl/tests/test_sycl_program.py"
    function: test_create_program_from_invalid_src_ocl
    reason: dpctl keeps an OpenCL program whose build has failed.
