"""A lake with one source file, and small CSV files for it."""

from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from random import Random

from dls_core.contracts.contract import Contract
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake, create_lake

ORDER_TYPES = {
    "id": "Integer",
    "customer": "Integer",
    "zip": "Varchar",
    "status": "Varchar",
    "amount": "Decimal",
    "items": "Integer",
    "placed_on": "Date",
    "gift": "Boolean",
}
_HEADER = ",".join(ORDER_TYPES) + "\n"


def lake_with(folder: Path, *names: str, file_type: str = "csv") -> Lake:
    lake = create_lake(folder)
    described = {"system": "shop", "file_type": file_type, "expected_per_day": 0}
    sourcefiles = [
        SourceFile.model_validate(described | {"name": name, "pattern": f"{name}_*"}) for name in names
    ]
    lake.catalog.write([Change(Kind.SOURCEFILE, one.key, one) for one in sourcefiles], "bench")
    return lake


def put_contract(lake: Lake, name: str, types: Mapping[str, str]) -> None:
    fields = [{"name": field, "dataType": kind, "required": False} for field, kind in types.items()]
    stamp = {"system": "shop", "sourcefile": name, "version": 1}
    contract = Contract.model_validate({**stamp, "levels": [{"path": "$", "fields": fields}]})
    lake.catalog.write([Change(Kind.CONTRACT, f"shop/{name}", contract)], "bench")


def write_orders(folder: Path, files: int, rows: int = 200) -> None:
    """The ids count from 0, across the files."""
    dice = Random(1)
    rests = [
        f"{dice.randrange(10**5)},{dice.randrange(10**5):05},{dice.choice(['new', 'paid', 'sent'])},"
        f"{dice.randrange(10**5) / 100:.2f},{dice.randrange(20)},"
        f"{date(2026, 1, 1) + timedelta(dice.randrange(300))},"
        f"{dice.choice(['true', 'false'])}\n"
        for _ in range(20_000)
    ]
    for number in range(files):
        lines = (f"{number * rows + row},{rest}" for row, rest in enumerate(dice.choices(rests, k=rows)))
        (folder / f"orders_{number:05}.csv").write_text(_HEADER + "".join(lines))
