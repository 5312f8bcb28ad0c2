import pytest

from dls_core.lake.lake import create_lake
from tests.support.alerts import Clock


@pytest.fixture
def lake(tmp_path):
    return create_lake(tmp_path / "lake", Clock())
