"""Orders as one large file. Every value is a hash of its row's number, so each run writes the same."""

from pathlib import Path

import duckdb

ROWS = 2_000_000
FLAT_TYPES = {
    "id": "Integer",
    "customer": "Integer",
    "status": "Varchar",
    "amount": "Decimal",
    "items": "Integer",
    "email": "Varchar",
    "note": "Varchar",
    "placed": "Timestamp",
    "price": "Decimal",
    "due": "Date",
    "gift": "Boolean",
    "zip": "Varchar",
}

_MACROS = """
    create macro dice(row, seed, sides) as (hash(row * 64 + seed) % sides)::integer;
    create macro one_of(row, seed, choices) as choices[dice(row, seed, len(choices)) + 1];
"""
_FLAT = """
    select range as id,
           dice(range, 0, 200000) as customer,
           one_of(range, 1, ['new', 'paid', 'sent', 'lost']) as status,
           dice(range, 2, 100000) / 100 as amount,
           dice(range, 3, 20) as items,
           'u' || dice(range, 4, 500000) || '@example.com' as email,
           case when dice(range, 5, 17) > 0 then 'note ' || dice(range, 6, 1000) end as note,
           timestamp '2025-01-01' + to_seconds(dice(range, 7, 30000000)) as placed,
           (dice(range, 8, 1000) / 10)::decimal(9, 2) as price,
           date '2025-01-01' + dice(range, 9, 400) as due,
           dice(range, 10, 5) = 0 as gift,
           printf('%05d', dice(range, 11, 40000)) as zip
    from range($rows)"""
_NESTED = """
    select range as id,
           timestamp '2025-01-01' + to_seconds(dice(range, 0, 30000000)) as placed,
           one_of(range, 1, ['new', 'paid', 'sent', 'lost']) as status,
           dice(range, 2, 5) = 0 as gift,
           {'email': 'u' || dice(range, 3, 500000) || '@example.com',
            'address': {'city': 'City ' || dice(range, 4, 900), 'zip': printf('%05d', dice(range, 5, 40000))}
           } as customer,
           ['tag' || dice(range, 6 + tag, 30) for tag in range(dice(range, 9, 3))] as tags,
           [{'sku': 'S' || dice(range, 10 + line, 5000),
             'quantity': dice(range, 14 + line, 9) + 1,
             'price': dice(range, 18 + line, 100000) / 100,
             'discounts': [
                 {'code': 'D' || dice(range, 22 + 2 * line + one, 50),
                  'percent': dice(range, 30 + 2 * line + one, 40)}
                 for one in range(dice(range, 38 + line, 3))]
            } for line in range(dice(range, 42, 4) + 1)] as lines
    from range($rows)"""


def write_flat(path: Path, rows: int = ROWS) -> Path:
    """Twelve columns, as CSV or Parquet by the suffix."""
    return _write(_FLAT, path, rows)


def write_nested(path: Path, records: int) -> Path:
    """Thirteen leaves, as JSON Lines."""
    return _write(_NESTED, path, records)


def _write(query: str, path: Path, rows: int) -> Path:
    with duckdb.connect() as db:
        db.execute(f"set enable_progress_bar = false; {_MACROS}")
        db.execute(f"copy ({query}) to '{path}'", {"rows": rows})
    return path
