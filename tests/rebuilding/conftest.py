import pytest

from tests.support.lakes import new_lake


@pytest.fixture
def lake(tmp_path, publish_to):
    """Each test runs twice: with its targets in the lake, and in PostgreSQL."""
    return publish_to(new_lake(tmp_path / "lake"))
