import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dls_core.formats.reading import read_file
from dls_core.lake.read_options import ReadOptions
from dls_core.profiling.profiler import profile_file


@pytest.fixture
def parse(tmp_path):
    """Reads text, bytes, an Arrow table as Parquet, or a list as the CSV column `x`."""

    def run(content, name="delivery", **options):
        path = tmp_path / name
        if isinstance(content, list):
            text = io.StringIO()
            csv.writer(text, quoting=csv.QUOTE_ALL).writerows([("row", "x"), *enumerate(content)])
            content = text.getvalue()
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, tmp_path, options=ReadOptions(**options))

    return run


@pytest.fixture
def profile(parse):
    def run(content, name="delivery", hints=None, **options):
        return profile_file(parse(content, name, **options), ReadOptions(**options), hints or {})

    return run


@pytest.fixture
def field(profile):
    """The profile of the field `x`."""

    def run(content, **more):
        return next(f for level in profile(content, **more).levels for f in level.fields if f.name == "x")

    return run
