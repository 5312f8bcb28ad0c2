"""The protocol of a contract registry."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from dls_core.contracts.contract import Contract
from dls_core.contracts.registry.replies import Written

# A system and a source file.
Source = tuple[str, str]

# A console answers a request with this header from its own catalog, so requests cannot go round in a circle.
FORWARDED_HEADER = "X-DLS-Registry-Client"


@dataclass(frozen=True)
class ContractVersion:
    version: int
    # None from a server that keeps no history.
    author: str | None
    written_at: datetime | None
    contract: Contract


@dataclass(frozen=True)
class Write:
    system: str
    sourcefile: str
    contract: Contract
    append: bool
    author: str


# From the registered contract to the one that a write makes of it. It raises to refuse the write.
Outcome = Callable[[Contract | None], Contract]


class Registry(Protocol):
    def get(self, system: str, sourcefile: str) -> Contract | None: ...

    def many(self, sources: Iterable[Source]) -> dict[Source, Contract]:
        """The contracts of these source files, where they exist. Each is fetched once per version."""

    def history(self, system: str, sourcefile: str) -> list[ContractVersion]:
        """Every version of a contract, oldest first."""

    def versions(self) -> dict[Source, int] | None:
        """The newest version of every contract. None from a server that lists none."""

    def write(self, write: Write, outcome: Outcome) -> Written:
        """Stores a contract. Only `actions.contracts.write_contract` calls this, to authorise and log it."""
