import pytest

from urtrace.check.frames import own_frames, package_frames
from urtrace.trace.location import Frame

SHIM = Frame(None, None, None, "/cache/liburtrace.so")
SYCL = Frame("sycl::_V1::queue::wait()", None, None, "/opt/lib/libsycl.so.9")
INLINED = Frame("copy<int>", "/opt/include/sycl/queue.hpp", 9, "/home/app")
OWN = Frame("upload(sycl::_V1::queue&)", "/src/app.cpp", 42, "/home/app")
RETURNS_STD = Frame("std::vector<int> download<int>()", "/src/app.cpp", 7, "/home/app")
EXTENSION = Frame(None, None, None, "/env/lib/python3.12/site-packages/dpnp/_impl.so")
LIBRARY = Frame("sum", "/env/lib/python3.12/site-packages/dpnp/sum.py", 3, None)
SCRIPT = Frame("<module>", "/src/script.py", 5, None)
PYTHON = Frame(None, None, None, "/usr/bin/python3.12")


@pytest.mark.parametrize(
    ("stack", "shown"),
    [
        ((SHIM, SYCL, INLINED, OWN), (OWN,)),
        ((SHIM, SYCL, RETURNS_STD, OWN), (RETURNS_STD, OWN)),
        ((SHIM, SYCL, EXTENSION, LIBRARY, SCRIPT, PYTHON), (SCRIPT,)),
        ((SHIM, SYCL, EXTENSION, LIBRARY, PYTHON), (LIBRARY,)),
        ((SHIM, SYCL), (SYCL,)),
        ((), ()),
    ],
)
def test_the_runtimes_frames_fold_away(stack, shown):
    assert own_frames(stack) == shown


def test_a_package_is_shown_up_to_the_programs_line_unless_it_is_the_projects():
    onemkl = Frame("gemm", None, None, "/env/lib/libmkl_sycl_blas.so.6")
    stack = (SHIM, SYCL, onemkl, EXTENSION, LIBRARY, SCRIPT, LIBRARY, PYTHON)
    assert package_frames(stack, own_frames(stack)) == (EXTENSION, LIBRARY)
    own = own_frames(stack, ["dpnp"])
    assert (own[:4], package_frames(stack, own)) == (stack[2:6], ())
