"""The object store for a lake in an S3 bucket."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from botocore.exceptions import ClientError

from dls_core.errors import InvalidInput, NotFound, PermanentError, Unavailable
from dls_core.lake import aws
from dls_core.lake.storage.base import Skips, StoredObject
from dls_core.lake.storage.folder import FolderStore
from dls_core.lake.storage.s3_leases import Leases

_LOCATION = re.compile(r"s3://([a-z0-9][a-z0-9.-]+[a-z0-9])((?:/[\w=-][\w.=-]*)*)/*", re.ASCII)
_AWS_ITSELF = re.compile(r"https://s3(?!-fips)([.-][a-z0-9-]+)?\.amazonaws\.com")
_PART_BYTES = 16 * 2**20
_PARTS_AT_ONCE = 8
_DOWNLOAD_TRIES = 3


class S3Store:
    is_remote = True

    def __init__(self, location: str, state_folder: Path, lease_seconds: float) -> None:
        if not (parts := _LOCATION.fullmatch(location)):
            raise InvalidInput(
                "The lake's address is wrong. Write s3://BUCKET or s3://BUCKET/PREFIX, "
                "with letters, digits and . _ = - in the prefix."
            )
        self._bucket, self._prefix = parts[1], f"{parts[2]}/"[1:]
        self._subject = f"The store {self.url()}"
        self._state_folder = state_folder
        self._session = aws.new_session(self._subject)
        aws.share_ca_bundle(state_folder / "certificates")
        self._quick = aws.new_client(self._session, "s3", aws.QUICK_SECONDS, attempts=2)
        self._patient = aws.new_client(self._session, "s3", 20, attempts=3)
        self._leases = Leases(self._quick, self._bucket, f"{self._prefix}meta/_locks/", lease_seconds)

    @property
    def endpoint(self) -> str:
        return self._quick.meta.endpoint_url

    def url(self, key: str = "") -> str:
        root = f"s3://{self._bucket}/{self._prefix}"
        return root + key if key else root[:-1]

    def key_of(self, url: str) -> str | None:
        key = url.removeprefix(f"{self.url()}/")
        return None if key == url or ".." in key.split("/") else key

    def make_folder(self, key: str) -> None:
        """Does nothing, since a bucket has no folders."""

    def stat(self, key: str) -> StoredObject | None:
        with self._reaching():
            try:
                return _described(key, self._quick.head_object(**self._at(key)))
            except ClientError as error:
                if aws.code_of(error) == "404":
                    return None
            # A refused HEAD gives no cause. A listing does, and also describes an unreadable object.
            page = self._quick.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + key, MaxKeys=1)
        found = [one for one in page.get("Contents", []) if one["Key"] == self._prefix + key]
        return _described(key, found[0]) if found else None

    def objects(
        self, folder: str, changed_since: datetime | None = None, skips: Skips | None = None
    ) -> Iterator[StoredObject]:
        for page in self._pages(folder):
            for one in page.get("Contents", []):
                if not one["Key"].endswith("/"):
                    yield _described(one["Key"].removeprefix(self._prefix), one)

    def folders(self, folder: str, prefix: str = "") -> list[str]:
        pages = self._pages(folder, prefix, Delimiter="/")
        return sorted(
            one["Prefix"].split("/")[-2] for page in pages for one in page.get("CommonPrefixes", [])
        )

    def read(self, key: str) -> bytes:
        with self._reaching(), self._expecting(key):
            return self._patient.get_object(**self._at(key))["Body"].read()

    def write(self, key: str, data: bytes) -> None:
        self._leases.check_held()
        with self._reaching(), self._expecting(key):
            self._patient.put_object(**self._at(key), Body=data)

    def download(self, key: str, to: Path) -> StoredObject:
        with self._reaching(), self._expecting(key):
            for _ in range(_DOWNLOAD_TRIES):
                try:
                    return self._download_one_version(key, to)
                except ClientError as error:
                    if aws.code_of(error) not in ("PreconditionFailed", "InvalidRange"):
                        raise
        raise Unavailable(f"{self.url(key)} keeps being replaced while it is read.")

    def upload(self, path: Path, key: str, *, durable: bool = False) -> None:
        if path.stat().st_size <= _PART_BYTES:
            self.write(key, path.read_bytes())
            return
        self._leases.check_held()
        with self._reaching():
            self._patient.upload_file(str(path), **self._at(key))

    def delete(self, key: str) -> None:
        self._leases.check_held()
        with self._reaching():
            for page in self._pages(key):
                if inside := [{"Key": one["Key"]} for one in page.get("Contents", [])]:
                    reply = self._patient.delete_objects(Bucket=self._bucket, Delete={"Objects": inside})
                    if refused := reply.get("Errors"):
                        raise ClientError({"Error": refused[0]}, "DeleteObjects")
            self._patient.delete_object(**self._at(key))

    def scratch(self) -> AbstractContextManager[Path]:
        local = FolderStore(self._state_folder)
        local.make_folder("")
        return local.scratch()

    def lock(self, name: str, wait_seconds: float = 60) -> AbstractContextManager[None]:
        return self._leases.hold(name, wait_seconds)

    def delta_options(self) -> dict[str, str]:
        self._leases.check_held()
        with self._reaching():
            # boto3 renews these well before they expire.
            credentials = self._session.get_credentials().get_frozen_credentials()
            options = {
                "aws_access_key_id": credentials.access_key,
                "aws_secret_access_key": credentials.secret_key,
                "aws_region": self._region,
                "conditional_put": "etag",
                "connect_timeout": f"{aws.QUICK_SECONDS}s",
                "timeout": "60s",
                "max_retries": "4",
                "retry_timeout": "15s",
            }
        if credentials.token:
            options["aws_session_token"] = credentials.token
        return options | self._addressing

    @cached_property
    def _addressing(self) -> dict[str, str]:
        """The options that make deltalake address the bucket as boto3 does, as FIPS endpoints require."""
        if _AWS_ITSELF.fullmatch(self.endpoint):
            return {}
        client = aws.new_client(self._session, "s3", aws.QUICK_SECONDS, 1, self._region)
        with self._reaching():
            # This sends nothing. Only its path is of use, since its host can be that of another region.
            signed = client.generate_presigned_url("head_object", {"Bucket": self._bucket, "Key": "key"})
        is_virtual, endpoint = urlsplit(signed).path == "/key", client.meta.endpoint_url
        return {
            "aws_endpoint_url": endpoint.replace("://", f"://{self._bucket}.", 1) if is_virtual else endpoint,
            "aws_virtual_hosted_style_request": str(is_virtual).lower(),
            "aws_allow_http": str(endpoint.startswith("http://")).lower(),
        }

    @cached_property
    def _region(self) -> str:
        """The bucket's region. boto3 follows a redirect to it, but deltalake does not."""
        page = self._quick.list_objects_v2(Bucket=self._bucket, Prefix=f"{self._prefix}meta/", MaxKeys=1)
        return page["ResponseMetadata"]["HTTPHeaders"].get(
            "x-amz-bucket-region", self._quick.meta.region_name
        )

    def _download_one_version(self, key: str, to: Path) -> StoredObject:
        whole = self._patient.get_object(**self._at(key))
        stored = _described(key, whole)
        with closing(whole["Body"]) as body:
            to.write_bytes(body.read() if stored.size <= _PART_BYTES else b"")

        def fetch(start: int) -> None:
            span = f"bytes={start}-{min(start + _PART_BYTES, stored.size) - 1}"
            part = self._patient.get_object(**self._at(key), Range=span, IfMatch=whole["ETag"])
            with to.open("r+b") as copy:
                copy.seek(start)
                copy.writelines(part["Body"].iter_chunks(2**20))

        if stored.size > _PART_BYTES:
            with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
                list(pool.map(fetch, range(0, stored.size, _PART_BYTES)))
        return stored

    def _pages(self, folder: str, start: str = "", **more: str) -> Iterator[dict[str, Any]]:
        with self._reaching():
            listing = self._patient.get_paginator("list_objects_v2")
            prefix = f"{self._prefix}{folder}/" if folder else self._prefix
            yield from listing.paginate(Bucket=self._bucket, Prefix=prefix + start, **more)

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _reaching(self) -> AbstractContextManager[None]:
        return aws.reaching(self._subject)

    @contextmanager
    def _expecting(self, key: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            match aws.code_of(error):
                case "NoSuchKey":
                    raise NotFound(f"{self.url(key)} is not there.") from None
                case "InvalidObjectState":
                    raise PermanentError(f"{self.url(key)} is in cold storage. Restore it first.") from None
                case "KeyTooLongError":
                    raise PermanentError(f"{self.url(key)} is too long for S3. Shorten the name.") from None
            raise


def _described(key: str, reply: dict[str, Any]) -> StoredObject:
    """A `StoredObject` from a listing, HEAD or GET reply. Its version is the time in seconds and the ETag."""
    modified_at = reply["LastModified"].astimezone(UTC).replace(microsecond=0)
    etag = reply["ETag"].strip('"')
    size = reply["Size"] if "Size" in reply else reply["ContentLength"]
    return StoredObject(key, size, modified_at, f"{modified_at.timestamp():.0f}-{etag}")
