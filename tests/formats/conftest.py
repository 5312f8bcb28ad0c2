import pytest

from dls_core.formats.csv import reader as csv_reader
from dls_core.formats.json import reader as json_reader
from dls_core.formats.reading import read_file
from dls_core.formats.request import FIRST_DELIVERY
from dls_core.lake.catalog.read_options import ReadOptions


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file: `read("a;b", "x.csv", delimiter=";")`."""

    def run(
        content, name="delivery", *, file_type=None, nested_as_json=False, known=FIRST_DELIVERY, **options
    ):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(
            path,
            tmp_path,
            file_type=file_type,
            options=ReadOptions(**options),
            nested_as_json=nested_as_json,
            known=known,
        )

    return run


@pytest.fixture(params=["whole", "in small blocks"])
def any_block_size(request, monkeypatch):
    """Makes a small file take the paths of a large one."""
    if request.param != "whole":
        monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 23)
        monkeypatch.setattr(json_reader, "BLOCK_BYTES", 64)
        monkeypatch.setattr(json_reader, "FIRST_BYTES", 16)
        monkeypatch.setenv("DLS_MAX_MEMORY_BYTES", "300")
