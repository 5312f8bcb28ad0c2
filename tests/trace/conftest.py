import pytest

from tests.support.events import NOW
from tests.support.lakes import new_lake


@pytest.fixture
def lake(tmp_path):
    lake = new_lake(tmp_path / "lake", lambda: lake.now)
    lake.now = NOW
    return lake
