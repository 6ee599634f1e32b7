import pytest
from scenario import Scenario
from world import NEWEST


@pytest.fixture
def s(api_of):
    return Scenario(api_of(NEWEST))


@pytest.fixture
def older(api_of):
    """The last release that sets arguments on kernels."""
    return Scenario(api_of("2026.1.2"))
