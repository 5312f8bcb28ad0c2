"""Locks in a bucket, as leases: small objects acquired, renewed and released with conditional writes."""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from botocore.exceptions import ClientError

from dls_core.background import backoff, in_background
from dls_core.errors import Unavailable
from dls_core.lake import aws
from dls_core.lake.storage.base import LockBusy

_LOST_THE_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


@dataclass
class _Lease:
    name: str
    # Unique to each acquisition, so that two threads of a process exclude each other too.
    holder: str
    etag: str | None = None
    # The expiry on the monotonic clock, counted from before the write was sent.
    sure_until: float = 0


class _Held(threading.local):
    def __init__(self) -> None:
        self.leases: list[_Lease] = []


class Leases:
    def __init__(self, client: Any, bucket: str, prefix: str, seconds: float) -> None:
        self._client = client
        self._bucket = bucket
        self._prefix = prefix
        self._seconds = seconds
        self._held = _Held()

    @contextmanager
    def hold(self, name: str, wait_seconds: float) -> Iterator[None]:
        lease = _Lease(name, uuid.uuid4().hex)
        self._take(lease, wait_seconds)
        held = self._held.leases
        held.append(lease)
        try:
            with in_background(partial(self._keep, lease)):
                yield
        finally:
            held.remove(lease)
            with suppress(Unavailable):  # the lease then expires by itself
                self._rewrite(lease, 0)

    def check_held(self) -> None:
        """Raises if a lease of this thread may have expired, so that it stops writing without the lock."""
        for lease in self._held.leases:
            if time.monotonic() > lease.sure_until:
                raise Unavailable(f"The lock on {lease.name} could not be renewed in time. Try again.")

    def _take(self, lease: _Lease, wait_seconds: float) -> None:
        give_up_at, retries = time.monotonic() + wait_seconds, 0
        with self._reaching():
            while not (self._is_open_to(lease) and self._write(lease, self._seconds)):
                if time.monotonic() >= give_up_at:
                    raise LockBusy(f"Another process is still working on {lease.name}.")
                time.sleep(random.uniform(0.5, 1) * backoff(retries, 0.02, 0.5))
                retries += 1

    def _keep(self, lease: _Lease, done: threading.Event) -> None:
        while not done.wait(self._seconds / 5):
            with suppress(Unavailable):
                if not self._rewrite(lease, self._seconds):
                    lease.sure_until = 0
                    return

    def _rewrite(self, lease: _Lease, seconds: float) -> bool:
        with self._reaching():
            if self._write(lease, seconds):
                return True
            # A write whose reply was lost has left an ETag that we do not know.
            found = self._look(lease)
            if found is None or found["Metadata"].get("holder") != lease.holder:
                return False
            lease.etag = found["ETag"]
            return self._write(lease, seconds)

    def _is_open_to(self, lease: _Lease) -> bool:
        found = self._look(lease)
        lease.etag = found["ETag"] if found else None
        if found is None or found["Metadata"].get("holder") == lease.holder:
            return True
        # Both times are the store's own, in whole seconds, so the workers' clocks do not matter.
        now = parsedate_to_datetime(found["ResponseMetadata"]["HTTPHeaders"]["date"])
        seconds = float(found["Metadata"].get("seconds", 0))
        return not seconds or (now - found["LastModified"]).total_seconds() >= seconds + 1

    def _look(self, lease: _Lease) -> dict[str, Any] | None:
        try:
            return self._client.head_object(**self._at(lease))
        except ClientError as error:
            # A refused HEAD gives no cause, and the conditional write that follows does.
            if aws.code_of(error) in ("404", "403"):
                return None
            raise

    def _write(self, lease: _Lease, seconds: float) -> bool:
        condition = {"IfMatch": lease.etag} if lease.etag else {"IfNoneMatch": "*"}
        sent_at = time.monotonic()
        try:
            reply = self._client.put_object(
                **self._at(lease),
                **condition,
                Body=uuid.uuid4().hex.encode(),  # so that no two writes have the same ETag
                Metadata={"holder": lease.holder, "seconds": str(seconds)},
            )
        except ClientError as error:
            if aws.code_of(error) in _LOST_THE_RACE:
                return False
            raise
        lease.etag, lease.sure_until = reply["ETag"], sent_at + seconds
        return True

    def _at(self, lease: _Lease) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + quote(lease.name, safe="")}

    def _reaching(self) -> AbstractContextManager[None]:
        return aws.reaching(f"The store s3://{self._bucket}")
