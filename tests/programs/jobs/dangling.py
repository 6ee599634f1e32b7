"""A dpctl program with a bug that it never notices."""

import dpctl.memory


class Window:
    """Shows a block of memory to other libraries, but forgets to keep it alive."""

    def __init__(self, memory):
        self.__sycl_usm_array_interface__ = memory.__sycl_usm_array_interface__


def make_scratch(size):
    memory = dpctl.memory.MemoryUSMDevice(size)
    return dpctl.memory.as_usm_memory(Window(memory))


scratch = make_scratch(4096)
scratch.copy_from_host(b"results" * 100)  # the memory is gone
print("stored the results")
