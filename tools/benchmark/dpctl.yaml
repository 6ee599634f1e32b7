# For dpctl 0.22's own suite, in which two tests meet leaks of dpctl's.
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
