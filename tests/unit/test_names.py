"""Shortening C++ names to fit a line."""

import pytest

from urtrace.terminal.names import short_name

KERNEL = "dpctl::tensor::kernels::add::add_inplace_kernel<float, float, (unsigned char)4>"
STEP = (
    "std::enable_if<((sizeof (float))>(2)), std::vector<float, std::allocator<float> > >::type "
    "app::detail::Solver<float>::step<double>(sycl::_V1::queue&, std::vector<float> const&) const"
)


@pytest.mark.parametrize(
    ("name", "room", "short"),
    [
        (STEP, 999, STEP),
        (STEP, 80, "app::detail::Solver<float>::step<double>(queue&, vector<float> const&) const"),
        (STEP, 50, "detail::Solver<float>::step<double>(...) const"),
        (KERNEL, 50, "add::add_inplace_kernel<float, float, 4>"),
        (KERNEL, 30, "add_inplace_kernel<...>"),
        (f"dpctl::no_loadstore_wrapper_krn<{KERNEL} >", 40, "add_inplace_kernel<float, float, 4>"),
        (
            f"sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, {KERNEL} >",
            40,
            "add_inplace_kernel<float, float, 4>",
        ),
        ("std::ostream& app::operator<<(std::ostream&, app::Grid<3>)", 20, "app::operator<<(...)"),
        (
            "Stream::triad()::{lambda(handler&)#1}::operator()(handler&) const::{lambda(id<1>)#1}",
            30,
            "Stream::triad()::{lambda}",
        ),
        ("first_word second_word third_word last_word", 30, "first_word ... last_word"),
    ],
)
def test_a_name_keeps_what_tells_it_from_others(name, room, short):
    assert short_name(name, room) == short


@pytest.mark.parametrize("part", ["<", ")", "a::", "wrapper<", "{lambda", "operator ", "a"])
def test_any_text_fits_its_room(part):
    assert len(short_name(part * 5000, 60)) <= 60
