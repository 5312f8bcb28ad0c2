"""Data quality assertions to call from Airflow or pytest."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from dls_core.alerts.sending import send_pending
from dls_core.config.validation_errors import validated
from dls_core.errors import InvalidInput, NotFound
from dls_core.lake.lake import Lake, open_lake
from dls_core.quality.logic_tests import run_logic_tests
from dls_core.quality.measuring.custom_sql import query_value
from dls_core.quality.rules.rule import Metric, Rule, Strength
from dls_core.quality.runs.assertion_runs import run_assertion
from dls_core.quality.runs.run import Verdict
from dls_core.quality.runs.running import record

__all__ = ["assert_logic", "assert_query_value", "get_value_from_aggregate_query", "include_file"]

_DATE = re.compile(r"(?<!\d)(19|20)\d\d[-/]?[01]\d[-/]?[0-3]\d([T ]?\d\d[\d:.+Z-]*)?")


def assert_query_value(
    context: Lake | str | Path,
    query: str,
    query_params: Mapping[str, object] | None = None,
    *,
    expected_result: int | float | Decimal,
    tolerance_percent: float = 0,
    failed_message: str = "",
    name: str | None = None,
    figure: bool = False,
) -> None:
    """Checks the number that a query returns, and records the run.

    Raises `AssertionError` when the value is off, and `DlsError` when the query cannot be run. Runs with the
    same `name` share a history, and alert once. The name defaults to a digest of the query. With `figure`,
    operators and alerts get the numbers too.
    """
    if expected_result is None:
        raise InvalidInput("expected_result must be a number.")
    lake, params = _lake(context), query_params or {}
    described = {
        "name": name or _default_name(query, params),
        "metric": Metric.SQL,
        "strength": Strength.STRONG,
        "figure": figure,
    }
    expected = {"expected_value": expected_result, "tolerance_percent": tolerance_percent}
    rule = validated(Rule, described | expected | {"sql": query, "message": failed_message})
    run = run_assertion(lake, rule, params)
    record(lake, [run])
    send_pending(lake)
    (result,) = run.results
    if result.verdict is Verdict.ERROR:
        raise InvalidInput(result.message)
    if result.verdict is not Verdict.PASS:
        # The stored run and the alert leave a value of the table out. The caller can read the table anyway.
        value = "" if figure else f"The query gave {result.measurement.value}, expected {expected_result}. "
        raise AssertionError(value + result.message)


def get_value_from_aggregate_query(
    context: Lake | str | Path, query: str, query_params: Mapping[str, object] | None = None
) -> int | float | Decimal:
    """Runs a Jinja SQL query over the lake's published tables, and returns its single number."""
    return query_value(_lake(context), query, query_params)


def assert_logic(path: str | Path) -> None:
    """Runs the logic tests in a YAML file or a folder, and raises `AssertionError` with their row diffs."""
    if failed := [result for result in run_logic_tests(_beside_caller(path)) if not result.passed]:
        raise AssertionError("\n\n".join(result.report() for result in failed))


def include_file(path: str | Path) -> str:
    """The text of a SQL file. A relative path starts beside the calling file, or else in this folder."""
    try:
        return _beside_caller(path).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{path} cannot be read as UTF-8 text: {error}.") from None


def _default_name(query: str, params: Mapping[str, object]) -> str:
    """A rule name from a digest of the query and its parameters, without dates, which change on each run."""
    steady = sorted((key, _DATE.sub("", str(value))) for key, value in params.items())
    return f"assertion {hashlib.sha256(f'{query}{steady}'.encode()).hexdigest()[:8]}"


def _beside_caller(path: str | Path) -> Path:
    caller = Path(inspect.stack(0)[2].filename).parent
    for found in (caller / path, Path(path)):
        if found.exists():
            return found
    raise NotFound(f"{path} is neither in {caller.resolve()} nor in {Path.cwd()}.")


def _lake(context: Lake | str | Path) -> Lake:
    return context if isinstance(context, Lake) else open_lake(context)
