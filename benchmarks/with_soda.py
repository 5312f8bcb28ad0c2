"""Run by Soda's own Python: verifies a contract on a Parquet file, and prints each check's value."""

import json
import sys

import duckdb
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource

contract, table, at = sys.argv[1:]
db = duckdb.connect()
db.execute(f"set enable_progress_bar = false; set timezone = 'UTC'; create view orders as from '{table}'")
session = verify_contract_locally(
    data_sources=[DuckDBDataSource.from_existing_cursor(db, "bench")],
    contract_file_path=contract,
    data_timestamp=at,
)
(verified,) = session.contract_verification_results
print(json.dumps({one.check.name: float(one.threshold_value) for one in verified.check_results}))
