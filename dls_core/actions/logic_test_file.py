"""Logic tests as YAML files."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from dls_core.actions.mistakes import Mistakes, validated
from dls_core.actions.yaml_document import read_yaml
from dls_core.errors import InvalidInput, NotFound
from dls_core.quality.logic_tests import LogicResult, LogicTest, run_logic_test


class _TestFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tests: list[LogicTest]


def run_logic_tests(path: Path) -> list[LogicResult]:
    """Of one file, or of every YAML file below a folder that has the key `tests`."""
    files = sorted(one for one in path.rglob("*.y*ml") if _has_tests(one)) if path.is_dir() else [path]
    tests = [test for file in files for test in _read(file)]
    if not tests:
        raise NotFound(f"{path} holds no logic test. Write them under the key tests, in a YAML file.")
    return [run_logic_test(test) for test in tests]


def _has_tests(file: Path) -> bool:
    values = read_yaml(file).values
    return isinstance(values, dict) and "tests" in values


def _read(file: Path) -> list[LogicTest]:
    document = read_yaml(file)
    try:
        if document.mistakes:
            raise Mistakes(document.mistakes)
        tests = validated(_TestFile, document.values).tests
    except Mistakes as wrong:
        lines = (f"{file}, line {document.line_of(one.place)}: {one}" for one in wrong.found)
        raise InvalidInput("\n".join(lines)) from None
    return [test.model_copy(update={"sql": _sql(test.sql, file)}) for test in tests]


def _sql(given: str, file: Path) -> str:
    if not given.lower().endswith(".sql") or "\n" in given:
        return given
    try:
        return (file.parent / given).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InvalidInput(f"{file}: {given} cannot be read as UTF-8 text: {error}.") from None
