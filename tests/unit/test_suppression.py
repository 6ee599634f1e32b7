"""Which findings a suppression matches."""

import pytest

from urtrace.config.suppression import Suppression, plain_name
from urtrace.finding import Finding, Severity, Site
from urtrace.trace.location import Frame

OWN = (
    Frame("void app::upload<int>(int*)", "/project/src/io[2].cpp", 4, "/project/build/libio.so.1"),
    Frame("main", "/project/src/main.cpp", 9, "/project/build/app"),
)
SITE = Site("", "urUSMHostAlloc", 1, OWN)
TEST = "tests/test_io.py::TestIo::test_up[a/b-1]"
FINDING = Finding(
    "usm-leak", Severity.ERROR, "", "", SITE, None, [], None, 1, 2, 64, "leaks", {TEST: None}
)


@pytest.mark.parametrize(
    ("key", "fitting", "other"),
    [
        ("rule", "usm-leak", "handle-leak"),
        ("rule", "leaks", "bounds"),
        ("call", "urUSM*", "urMem*"),
        ("function", "app::upload", "app::up"),
        ("function", "*upload<int>*", "*upload<float>*"),
        ("library", "libio.so*", "io.so*"),
        ("file", "./src/main.cpp", "ain.cpp"),
        ("file", "/project/src/io[2].cpp", "/project/src/io[3].cpp"),
        ("test", TEST, TEST.replace("1", "2")),
        ("test", "test_up", "test_u"),
        ("test", "test_io.py", "io.py"),
        ("test", "TestIo::test_*", "TestOther::test_*"),
        ("stack", ("app::upload", "main"), ("main",)),
        ("max_count", 2, 1),
        ("max_bytes", 64, 63),
    ],
)
def test_each_key_narrows(key, fitting, other):
    assert Suppression(reason="r", **{key: fitting}).matches(FINDING, OWN)
    assert not Suppression(reason="r", **{key: other}).matches(FINDING, OWN)


def test_function_and_file_must_be_of_one_frame():
    assert not Suppression(reason="r", function="main", file="io*.cpp").matches(FINDING, OWN)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("<module>", "<module>"),
        ("upload.constprop.0", "upload"),
        ("std::vector<int, std::allocator<int> > app::get<int>(int) [clone .cold]", "app::get"),
        ("(anonymous namespace)::Io::size() const &", "Io::size"),
        ("main::{lambda(sycl::handler&)#2}::operator()(sycl::handler&) const", "main::operator"),
        ("main::'lambda3'(sycl::handler&)::operator()(sycl::handler&) const", "main::operator"),
        ("run() const::$_12::operator()() const", "run::operator"),
        (None, "?"),
    ],
)
def test_plain_name_drops_what_compilers_and_edits_change(name, plain):
    assert plain_name(name) == plain
