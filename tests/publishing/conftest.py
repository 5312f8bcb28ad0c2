import pytest

from dls_core.lake.lake import create_lake


@pytest.fixture
def lake(tmp_path, publish_to):
    """Each test runs twice: with its targets in the lake, and in PostgreSQL."""
    return publish_to(create_lake(tmp_path / "lake"))
