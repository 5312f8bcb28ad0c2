"""Run by dlt's own Python: loads a folder of CSV files into the Delta table `lake/shop/orders`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import dlt
import pyarrow as pa
import pyarrow.csv
from dlt.common.storages.fsspec_filesystem import FileItemDict
from dlt.sources.filesystem import filesystem

files, folder = map(Path, sys.argv[1:])


@dlt.transformer(table_format="delta")
def orders(items: Iterable[FileItemDict]) -> Iterator[pa.Table]:
    for item in items:
        with item.open() as file:
            yield pyarrow.csv.read_csv(file)


pipeline = dlt.pipeline(
    "bench",
    pipelines_dir=str(folder / "pipelines"),
    destination=dlt.destinations.filesystem(str(folder / "lake")),
    dataset_name="shop",
)
pipeline.run(filesystem(str(files), file_glob="*.csv") | orders)
print("{}")
