"""Reading a contract from a file: our JSON, or ODCS as YAML or JSON."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dls_core.actions.contracts import read_contract
from dls_core.contracts.contract import Contract
from dls_core.contracts.odcs.importing import from_odcs, is_odcs
from dls_core.errors import InvalidInput


@dataclass(frozen=True)
class ContractFile:
    contract: Contract
    # The parts of an ODCS document that a contract has no place for.
    unused: tuple[str, ...] = ()


def read_contract_file(path: Path, object_name: str | None = None) -> ContractFile:
    """Reads and validates a contract file. `object_name` picks a schema object of an ODCS document."""
    try:
        document = _parsed(path.read_bytes())
        if not isinstance(document, dict):
            raise InvalidInput("A contract is a JSON object with levels, or an ODCS document with a schema.")
        if not is_odcs(document):
            return ContractFile(read_contract(document))
        imported = from_odcs(document, object_name)
        return ContractFile(read_contract(imported.values), imported.unused)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except RecursionError:
        raise InvalidInput(f"{path} nests too deep. Check its brackets and aliases.") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path} is not a valid contract.\n{error}") from None


class _TextLoader(yaml.SafeLoader):
    """Loads scalars as text. YAML's own typing would make a field called `no` false, and `007` seven."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def _parsed(content: bytes) -> Any:
    with suppress(ValueError):
        return json.loads(content)
    try:
        return yaml.load(content, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidInput(f"Line {line} is neither JSON nor YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError):
        raise InvalidInput("It is not JSON or YAML text. Save it as UTF-8.") from None
