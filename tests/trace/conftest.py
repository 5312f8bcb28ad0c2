import pytest

from dls_core.lake.lake import create_lake
from tests.support.events import NOW


@pytest.fixture
def lake(tmp_path):
    lake = create_lake(tmp_path / "lake", lambda: lake.now)
    lake.now = NOW
    return lake
