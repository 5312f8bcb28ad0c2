"""Chooses a lake's object store and queue from its location and the environment."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from dls_core.config.environment import Environment
from dls_core.errors import InvalidInput
from dls_core.lake.queue.base import Queue
from dls_core.lake.queue.sqlite import SqliteQueue
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.storage.folder import FolderStore

if TYPE_CHECKING:
    from dls_core.lake.storage.s3 import S3Store


def store_and_queue(location: str, environment: Environment) -> tuple[ObjectStore, Queue]:
    """The store and queue for a location. boto3 is slow to import, so it is loaded only when needed."""
    store, queue_file = _bucket(location, environment) if "://" in location else _folder(location)
    if environment.queue:
        from dls_core.lake.queue.sqs import SqsQueue

        return store, SqsQueue(environment.queue, store, environment.lease_seconds)
    if store.is_remote:
        FolderStore(queue_file.parent).make_folder("")
    return store, SqliteQueue(queue_file)


def bucket_store(location: str, environment: Environment) -> "S3Store":
    from dls_core.lake.storage.s3 import S3Store

    return S3Store(location, _state_folder(environment), environment.lease_seconds)


def _folder(location: str) -> tuple[ObjectStore, Path]:
    store = FolderStore(Path(location))
    if "%" in store.url():
        raise InvalidInput(f"Delta tables cannot lie under a path with a % in it, as {store.url()} has.")
    return store, store.root / "meta" / "_queue.sqlite"


def _bucket(location: str, environment: Environment) -> tuple[ObjectStore, Path]:
    store = bucket_store(location, environment)
    # The same bucket name at another endpoint is another lake. At AWS, the region makes no difference.
    endpoint = "" if store.endpoint.endswith(".amazonaws.com") else store.endpoint
    name = hashlib.sha256(f"{endpoint} {store.url()}".encode()).hexdigest()[:16]
    return store, _state_folder(environment) / f"queue-{name}.sqlite"


def _state_folder(environment: Environment) -> Path:
    return (environment.state_folder or environment.state_home / "dls").expanduser()
