"""The contract registry in the lake's catalog, and the choice between it and a remote one."""

from collections.abc import Iterable
from typing import cast

from dls_core.config.environment import read_environment
from dls_core.contracts.contract import Contract
from dls_core.contracts.registry.base import ContractVersion, Outcome, Registry, Source, Write
from dls_core.errors import Conflict
from dls_core.lake.catalog.documents import Catalog, Change, Kind
from dls_core.lake.catalog.sourcefiles import sourcefile_key
from dls_core.lake.lake import Lake


def registry_for(lake: Lake) -> Registry:
    """The lake's registry: the server at DLS_CONTRACT_API if set, or else the catalog. Cheap to call."""
    environment = read_environment()
    if environment.contract_api is None:
        return CatalogRegistry(lake.catalog)
    # Importing `requests` is slow, and most lakes never need it.
    from dls_core.contracts.registry.remote import RemoteRegistry

    server = environment.contract_api, environment.contract_token
    # Kept, so that its connections and contracts are reused.
    return lake.cache((RemoteRegistry, server), lambda: RemoteRegistry(*server))


class CatalogRegistry:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def get(self, system: str, sourcefile: str) -> Contract | None:
        return self._catalog.document(Kind.CONTRACT, sourcefile_key(system, sourcefile), Contract)

    def many(self, sources: Iterable[Source]) -> dict[Source, Contract]:
        wanted = {sourcefile_key(*source): source for source in sources}
        stored = self._catalog.documents(Kind.CONTRACT, Contract, [*wanted])
        return {wanted[key]: contract for key, contract in stored.items()}

    def history(self, system: str, sourcefile: str) -> list[ContractVersion]:
        return [
            ContractVersion(entry.version, entry.author, entry.written_at, Contract.model_validate_json(body))
            for entry in self._catalog.history(Kind.CONTRACT, sourcefile_key(system, sourcefile))
            if (body := entry.body)
        ]

    def versions(self) -> dict[Source, int]:
        entries = self._catalog.entries(Kind.CONTRACT).values()
        return {(name[0], name[2]): entry.version for entry in entries if (name := entry.name.partition("/"))}

    def write(self, write: Write, outcome: Outcome) -> Contract:
        # The lock keeps two appends from starting out from the same version.
        with self._catalog.table.folder.store.lock("contract-editing"):
            current = self.get(write.system, write.sourcefile)
            newest = (current.version or 0) if current else 0
            key = sourcefile_key(write.system, write.sourcefile)
            if write.contract.version not in (None, newest):
                raise Conflict(
                    f"The contract of {key} is at version {newest}, but this change is based on version "
                    f"{write.contract.version}. Load it again and redo the change."
                )
            change = self.change_to(key, outcome(current))
            if change.document is not current:
                self._catalog.write([change], write.author)
        return cast(Contract, change.document)

    def change_to(self, key: str, contract: Contract) -> Change:
        """The change that stores a contract as the next version. An equal one stays as it is."""
        current = self._catalog.document(Kind.CONTRACT, key, Contract)
        newest = (current.version or 0) if current else 0
        if current and contract.model_dump()["levels"] == current.model_dump()["levels"]:
            return Change(Kind.CONTRACT, key, current, newest)
        # Versions go on after a removal, since readers cache a contract by its version.
        is_removed = key in self._catalog.removed_names(Kind.CONTRACT)
        last = self._catalog.history(Kind.CONTRACT, key)[-1].version if is_removed else newest
        system, _, name = key.partition("/")
        stamp = {"system": system, "sourcefile": name, "version": last + 1}
        return Change(Kind.CONTRACT, key, contract.model_copy(update=stamp), newest)
