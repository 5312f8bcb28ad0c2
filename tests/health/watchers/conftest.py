import pytest

from tests.support.alerts import Clock
from tests.support.lakes import new_lake


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake", Clock())
