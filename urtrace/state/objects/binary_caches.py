"""Binary caches: the libraries that keep kernels' binaries on disk, and how to turn that off."""

import re

from urtrace.state.stacks import Stacks

# Each key matches the path of a library's code.
_SWITCHES = {
    rb"/pyopencl/": "PYOPENCL_NO_CACHE=1",
    rb"/cv2\.[^/]*$|/libopencv_": "OPENCV_OPENCL_CACHE_ENABLE=0",
    rb"/tinygrad/": "CCACHE=0",
    rb"/pyclesperanto/|/libCLIc\.": "CLESPERANTO_NO_CACHE=1",
}


def switches_in(stacks: Stacks, number: int) -> set[str]:
    """The variable, with its value, for each such library that has a frame in this stack."""
    stack = stacks.find(number)
    paths = {module.path for module in stacks.modules_of(number)}
    # Python may store a path with two or four bytes for each character.
    paths |= {frame.file.replace(b"\0", b"") for frame in (stack.python if stack else ())}
    return {switch for key, switch in _SWITCHES.items() for path in paths if re.search(key, path)}
