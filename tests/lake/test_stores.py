"""One suite for the folder and the bucket, and then what only a bucket has."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from dls_core.config.environment import read_environment
from dls_core.errors import InvalidInput, NotFound, Unavailable
from dls_core.lake.back_ends import store_and_queue
from dls_core.lake.lake import create_lake
from dls_core.lake.storage import s3 as s3_store
from dls_core.lake.storage.base import LockBusy
from dls_core.lake.tables.delta import stream
from tests.support.feeds import register

HOLD_A_LOCK = """
import sys
from dls_core.lake.back_ends import store_and_queue
from dls_core.config.environment import read_environment
with store_and_queue(sys.argv[1], read_environment())[0].lock("a/b"):
    print(flush=True)
    input()
"""


def open_store(location):
    return store_and_queue(str(location), read_environment())[0]


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def store(request, tmp_path_factory):
    if request.param == "folder":
        return open_store(tmp_path_factory.mktemp("store"))
    return open_store(request.getfixturevalue("aws").location)


@pytest.mark.parametrize("data", [b"", b"id\n1\n"])
def test_a_listing_a_look_and_a_download_agree(store, tmp_path, data):
    key = "landing/kund år+1 %41#?.csv"
    store.write(key, data)
    assert list(store.objects("landing")) == [store.stat(key)] == [store.download(key, tmp_path / "copy")]
    assert (tmp_path / "copy").read_bytes() == store.read(key) == data
    assert (store.key_of(store.url(key)), store.key_of(f"{store.url()}2/{key}")) == (key, None)


def test_the_same_bytes_written_again_are_another_version(store):
    store.write("a", b"1")
    first = store.stat("a")
    time.sleep(1.05 if store.is_remote else 0.02)
    store.write("a", b"1")
    assert store.stat("a").version != first.version


def test_what_is_not_there(store, tmp_path):
    assert (store.stat("a"), list(store.objects("a")), store.folders("a")) == (None, [], [])
    for fetch in (store.read, lambda key: store.download(key, tmp_path / "copy")):
        with pytest.raises(NotFound):
            fetch("a")


def test_deleting_a_folder_spares_its_neighbours(store):
    for key in ("z/a/1", "z/a/b/2", "z/ab/3", "z/c", "z/d"):
        store.write(key, b"")
    assert store.folders("z") == store.folders("z", prefix="a") == ["a", "ab"]
    assert store.folders("z", prefix="ab") == ["ab"]
    for key in ("z/a", "z/c", "z/nothing"):
        store.delete(key)
    assert sorted(one.key for one in store.objects("z")) == ["z/ab/3", "z/d"]


def test_a_big_file_comes_back_as_it_went(store, tmp_path):
    data = random.Random(1).randbytes(17 * 2**20)
    with store.scratch() as scratch:
        (scratch / "big").write_bytes(data)
        store.upload(scratch / "big", "raw/big")
    assert store.download("raw/big", tmp_path / "copy") == store.stat("raw/big")
    assert (tmp_path / "copy").read_bytes() == data and not scratch.exists()


def test_a_lock_excludes_other_threads(store):
    count = [0]

    def add_one(_):
        with store.lock("count"):
            before = count[0]
            time.sleep(0.02)
            count[0] = before + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(12)))
    assert count == [12]


def test_a_lock_lasts_as_long_as_its_holder(store, monkeypatch):
    monkeypatch.setenv("DLS_LEASE_SECONDS", "1.5")
    command = [sys.executable, "-c", HOLD_A_LOCK, store.url()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(LockBusy), store.lock("a/b", wait_seconds=3.5 if store.is_remote else 0):
            pass
        holder.kill()
    with store.lock("a/b", wait_seconds=30), pytest.raises(LockBusy), store.lock("a/b", wait_seconds=0):
        pass


def test_a_holder_that_was_cut_off_stops_writing(aws, monkeypatch):
    other = open_store(aws.location)
    monkeypatch.setenv("DLS_LEASE_SECONDS", "1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "cut-off")
    store = open_store(aws.location)
    with store.lock("a"):
        aws.front.expired_keys.add("cut-off")
        with other.lock("a"):
            aws.front.expired_keys.clear()
            for write in (store.delta_options, lambda: store.write("b", b"")):
                with pytest.raises(Unavailable, match="could not be renewed"):
                    write()


def test_a_listing_goes_past_its_first_page(aws):
    from moto.s3.models import s3_backends

    bucket = s3_backends["123456789012"]["aws"]
    for name in ["", *range(1005)]:
        bucket.put_object(aws.bucket, f"team/lake/landing/{name}", b"")
    assert len({one.key for one in open_store(aws.location).objects("landing")}) == 1005


def test_a_download_never_mixes_two_versions(aws, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_store, "_PART_BYTES", 4)
    monkeypatch.setattr(s3_store, "_PARTS_AT_ONCE", 1)
    store, newer = open_store(aws.location), [b"B" * 12]
    store.write("a", b"A" * 12)

    def replace_midway(call, environ):
        if environ.get("HTTP_RANGE") == "bytes=4-7" and newer:
            store.write("a", newer.pop())

    aws.front.intercept = replace_midway
    assert store.download("a", tmp_path / "copy") == store.stat("a")
    assert (tmp_path / "copy").read_bytes() == b"B" * 12


def test_credentials_that_expire_are_renewed_and_never_shown(aws, tmp_path, monkeypatch):
    def issue(key):
        expires = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        issued = {
            "AccessKeyId": key,
            "SecretAccessKey": "hush",
            "SessionToken": "hush",
            "Expiration": expires,
        }
        (tmp_path / "issued").write_text(json.dumps({"Version": 1, **issued}))

    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path / 'issued'}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("DLS_QUEUE", aws.queue)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    issue("first")
    lake = create_lake(aws.location)
    register(lake, name="a")
    with pytest.raises(Unavailable) as in_delta, lake.catalog.table.latest() as table:
        aws.front.expired_keys.add("first")
        stream(table).read_all()
    with pytest.raises(Unavailable, match="ExpiredToken") as in_store:
        lake.check_reachable()
    assert "hush" not in f"{in_delta.value} {in_store.value}"

    issue("second")
    register(lake, name="b")
    assert (len(lake.sourcefiles()), lake.queue.send(["a"])) == (2, [True])


@pytest.mark.parametrize(
    "location", ["s3://", "gs://bucket", "s3://me:secret@bucket", "s3://bucket/a b/../c"]
)
def test_a_wrong_address_is_refused(location):
    with pytest.raises(InvalidInput, match="s3://BUCKET"):
        open_store(location)


def test_a_missing_bucket_gets_one_message(aws, dls):
    outcome = dls("init", "--lake", "s3://no-such-bucket")
    assert (outcome.exit_code, outcome.err.count("\n"), "NoSuchBucket" in outcome.err) == (2, 1, True)
