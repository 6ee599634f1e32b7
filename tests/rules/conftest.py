import pytest
from runtimes import NEWEST
from scenarios import lenient_rules

from urtrace.testing import Scenario


@pytest.fixture
def s(api_of):
    return Scenario(*lenient_rules(), api=api_of(NEWEST))


@pytest.fixture
def loose(s):
    return s.new_queue(out_of_order=True)


@pytest.fixture
def whole(api_of):
    return Scenario(api=api_of(NEWEST))


@pytest.fixture
def older(api_of):
    """The last release that sets arguments on kernels."""
    return Scenario(*lenient_rules(), api=api_of("2026.1.2"))
