"""The build options that give the kernels of a source one size of sub-group."""

import pytest

from urtrace.kernels.source.sub_groups import options_for_sub_groups

OWN = b"__attribute__((intel_reqd_sub_group_size(32)))"
PLAIN = b"kernel void plain(global int *to) {}"


@pytest.mark.parametrize("source", [PLAIN, OWN + PLAIN + PLAIN, b"// " + OWN + b"\n" + PLAIN])
def test_a_size_is_given_where_it_cannot_replace_a_kernels_own(source):
    assert b"intel_reqd_sub_group_size(8)" in options_for_sub_groups([source], 8)


def test_none_is_needed_if_each_kernel_has_its_own():
    assert options_for_sub_groups([b"__kernel " + OWN + b" void own() {}"], 8) == b""


def test_none_is_safe_if_only_some_have_their_own_after_the_keyword():
    assert options_for_sub_groups([b"kernel " + OWN + b" void own() {}", PLAIN], 8) is None


def test_a_large_size_is_only_for_code_that_can_tell():
    assert options_for_sub_groups([PLAIN], 32) == b""
    assert options_for_sub_groups([PLAIN, b"int lane() { return get_sub_group_local_id(); }"], 32)
