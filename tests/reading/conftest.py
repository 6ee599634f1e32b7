import functools

import pytest
from commands import URTRACE, execute
from recording import Recording, pipeline
from runtimes import NEWEST


@pytest.fixture
def record(api_of):
    return functools.partial(Recording, api_of(NEWEST))


@pytest.fixture
def read(record, tmp_path):
    """Runs urtrace in a folder that holds the traces `good`, `bad` and `timed`."""
    pipeline(record()).save(tmp_path / "good")
    pipeline(record(), forgets=True).save(tmp_path / "bad")
    pipeline(record(), device_times=True).save(tmp_path / "timed")
    return functools.partial(execute, URTRACE, cwd=tmp_path)
