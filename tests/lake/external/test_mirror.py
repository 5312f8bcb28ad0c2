import json
import random
import shutil
import struct
import zlib
from datetime import UTC, datetime, timedelta

import pytest
from deltalake import DeltaTable
from pydantic import ValidationError

from dls_core.errors import NotAllowed, Unavailable
from dls_core.lake.external.mapping import External
from dls_core.lake.lake import TrialLake, create_lake, open_lake
from dls_core.profiling.browsing.profile_list import list_profiles
from dls_core.trace.files import file_page, find_file
from dls_core.trace.funnel import funnel
from dls_core.trace.publishes import publish_metrics
from dls_core.trace.window import Window
from tests.support.external import FILE_COLUMNS, audit_row, connect, files_mapping, write

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
MARCH = Window(NOON - timedelta(days=13), NOON + timedelta(days=13))
STEP_COLUMNS = {
    "file_key": "id",
    "system": "sys",
    "sourcefile": "feed",
    "event_at": "at",
    "step": "stage",
    "url": "path",
    "error": "why",
}
STEPS = {"landing": "IN", "raw": ["ARCHIVED", "COPIED"], "published": "DONE"}


def counts(lake, window=MARCH):
    return [box.count for box in funnel(lake, window).boxes[1:]]


def step_row(key, stage, at, why=None):
    return {"id": key, "sys": "shop", "feed": "orders", "at": at, "stage": stage, "why": why} | {
        "path": f"s3://theirs/{stage}/{key}.csv"
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def theirs(tmp_path):
    return tmp_path / "their lake" / "files"


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"partition_by": ["SourceFile"]},
        {"partition_by": ["DetectedUtc"]},
        {"configuration": {"delta.columnMapping.mode": "name"}},
        {"configuration": {"delta.enableDeletionVectors": "true"}},
    ],
)
def test_a_table_that_is_updated_in_place_is_followed_and_never_written(lake, theirs, options):
    rows = [audit_row("a", NOON), audit_row("b", NOON - timedelta(days=3), 2, "Bad header")]
    write(theirs, [*rows, audit_row("c", NOON, 1, sourcefile="returns")], **options)
    before = contents(theirs.parent)
    connect(lake, files=files_mapping(theirs))
    assert counts(lake) == [3, 2, 1, 1]
    stopped = find_file(lake, "b")
    assert (stopped.file_name, stopped.last_seen_on, stopped.error) == ("b.csv", "raw", "Bad header")
    assert contents(theirs.parent) == before

    mended = {"TrustedUrl": "'t'", "PublishedUrl": "'p'"}
    DeltaTable(theirs).update(mended, predicate="\"FileKey\" = 'b'")
    assert (counts(lake), find_file(lake, "b").error) == ([3, 2, 2, 2], None)
    DeltaTable(theirs).delete("\"FileKey\" = 'a'")
    assert counts(lake) == [2, 1, 1, 1]
    DeltaTable(theirs).delete()
    assert counts(lake) == [0, 0, 0, 0]


def test_a_row_that_a_deletion_vector_removes_is_gone(lake, theirs):
    features = {"delta.enableDeletionVectors": "true"}
    write(theirs, [audit_row(key, NOON) for key in "abc"], configuration=features)
    connect(lake, files=files_mapping(theirs))
    assert counts(lake) == [3] * 4
    # A 64-bit roaring bitmap that holds the row 1.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)
    vector = theirs.parent.parent / "deleted.bin"
    vector.write_bytes(
        b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    log = theirs / "_delta_log"
    (added,) = (json.loads(line)["add"] for line in (log / f"{0:020}.json").open() if '"add"' in line)
    deleted = {"storageType": "p", "pathOrInlineDv": vector.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    actions = [
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": deleted | {"cardinality": 1}}},
    ]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert sorted(one.file_key for one in file_page(lake, MARCH).files) == ["a", "c"]


def test_a_file_whose_steps_cross_midnight_in_later_commits_is_one_file(lake, theirs):
    evening = NOON + timedelta(hours=11, minutes=59)
    write(theirs, [step_row("a", "in ", evening), step_row("b", "IN", evening)])
    connect(lake, files={"table": str(theirs), "columns": STEP_COLUMNS, "steps": STEPS})
    assert counts(lake) == [2, 0, 0]  # Trusted is not named, and has no row yet
    later = evening + timedelta(days=3)
    steps = [step_row("a", stage, later) for stage in ("copied", "Trusted", "DONE", "NOTIFIED")]
    write(theirs, [*steps, step_row("b", "ARCHIVED", later, "Disk full")])
    assert counts(lake) == counts(lake, Window(NOON, NOON + timedelta(hours=12))) == [2, 1, 1, 1]
    failed = find_file(lake, "b")
    assert (failed.detected_at, failed.file_name, failed.error) == (evening, "b.csv", "Disk full")


@pytest.mark.parametrize(
    ("value", "more"),
    [
        (NOON.replace(tzinfo=None), {}),
        (datetime(2026, 3, 14, 13), {"timezone": "Europe/Stockholm"}),
        ("2026-03-14T12:00:00Z", {"timezone": "Europe/Stockholm"}),
        ("2026-03-14 12:00:00.0000000", {}),
        ("2026-03-15 01:00:00 +13:00", {}),
        ("2026/03/14 08:00", {"timezone": "America/New_York"}),
        ("14.03.2026 12:00", {"time_format": "%d.%m.%Y %H:%M"}),
    ],
)
def test_times_as_timestamps_or_text(lake, theirs, value, more):
    write(theirs, [audit_row("a", value)])
    connect(lake, files=files_mapping(theirs, **more))
    assert find_file(lake, "a").detected_at == NOON
    write(theirs, [audit_row("b", value)])
    assert find_file(lake, "b").detected_at == NOON


@pytest.mark.parametrize(
    ("value", "cause"),
    [("01-02-26 10:00:00", "DetectedUtc.*time_format"), (17, "DetectedUtc.*no timestamps")],
)
def test_times_that_cannot_be_read_name_their_column(lake, theirs, value, cause):
    write(theirs, [audit_row("a", value)])
    connect(lake, files=files_mapping(theirs))
    with pytest.raises(Unavailable, match=cause):
        counts(lake)


def test_rows_without_a_key_or_time_are_counted(lake, theirs):
    write(theirs, [audit_row("a", NOON), audit_row("b", None), audit_row(None, NOON)])
    connect(lake, files=files_mapping(theirs))
    write(theirs, [audit_row("c", NOON + timedelta(days=2))])
    assert (counts(lake), lake.file_events.unplaced_rows()) == ([2] * 4, 2)


def test_a_wrong_or_vanished_column_is_named(lake, theirs):
    write(theirs, [audit_row("a", NOON)])
    connect(lake, files=files_mapping(theirs) | {"columns": FILE_COLUMNS | {"error": "LastErorr"}})
    with pytest.raises(Unavailable, match=r"no column LastErorr.* to error\. Is it LastError\?"):
        counts(lake)
    connect(lake, files=files_mapping(theirs) | {"columns": FILE_COLUMNS | {"error": "lasterror"}})
    assert counts(lake) == [1] * 4
    narrower = {name: value for name, value in audit_row("a", NOON).items() if name != "RawUrl"}
    write(theirs, [narrower], mode="overwrite", schema_mode="overwrite")
    with pytest.raises(Unavailable, match=r"no column RawUrl.*the zone raw"):
        counts(lake)


def test_a_table_that_is_gone_is_never_shown_as_it_was(lake, theirs):
    write(theirs, [audit_row("a", NOON)])
    connect(lake, files=files_mapping(theirs))
    assert counts(lake) == [1] * 4
    shutil.rmtree(theirs)
    with pytest.raises(Unavailable, match="no Delta table at"):
        counts(lake)
    write(theirs, [audit_row("b", NOON, 2), audit_row("c", NOON, 2)])
    assert counts(lake) == [2, 2, 0, 0]


def test_another_process_sees_a_connection_come_and_go(lake, theirs):
    write(theirs, [audit_row("a", NOON)])
    other = open_lake(lake.store.url())
    assert counts(other) == [0] * 4
    connect(lake, files=files_mapping(theirs))
    assert counts(other) == counts(lake) == [1] * 4
    with pytest.raises(NotAllowed):
        lake.file_events.update({"error": "x"}, "true")
    connect(lake)
    assert counts(other) == [0] * 4
    assert not list((lake.store.root / "meta/_external").rglob("*.parquet"))


def test_publishes_and_profiles_take_what_they_lack_from_the_files(lake, theirs):
    write(theirs, [audit_row("a", NOON), audit_row("b", NOON, 3)])
    loads, stats, later = theirs.with_name("loads"), theirs.with_name("stats"), NOON + timedelta(days=1)
    write(loads, [{"k": k, "state": s, "n": "7", "at": later} for k, s in (("a", "OK"), ("b", "Error"))])
    write(stats, [{"k": "a", "col": name, "type": "BIGINT", "at": later} for name in ("id", "qty")])
    publishes = {"file_key": "k", "status": "state", "rows_inserted": "n", "event_at": "at"}
    profiles = {"file_key": "k", "field": "col", "data_type": "type", "profiled_at": "at"}
    connect(
        lake,
        files=files_mapping(theirs),
        publishes={"table": str(loads), "columns": publishes, "statuses": {"published": "ok"}},
        profiles={"table": str(stats), "columns": profiles},
    )
    metrics = publish_metrics(lake, MARCH)
    assert (metrics.published, metrics.failed, metrics.rows_inserted) == (1, 1, 7)
    (profile,) = list_profiles(lake, "shop", "orders", MARCH)
    assert (profile.file_name, profile.detected_at, profile.fields) == ("a.csv", NOON, 2)


@pytest.mark.slow
def test_a_commit_rewrites_only_its_days_and_old_copies_are_removed(lake, theirs, monkeypatch):
    monkeypatch.setattr("dls_core.lake.external.mirror._MOST_FILES_OF_A_DAY", 1)
    write(theirs, [audit_row("old", NOON - timedelta(days=9))])
    connect(lake, files=files_mapping(theirs))
    counts(lake)
    mirror = lake.store.root / "meta/_external/meta/file_events"
    old = set(mirror.glob("day=2026-03-05/*/*.parquet"))
    for number in range(32):
        write(theirs, [audit_row(str(number), NOON)])
        lake.file_events.version()
    assert counts(lake) == [33] * 4
    assert set(mirror.glob("day=2026-03-05/*/*.parquet")) == old != set()
    assert len(list(mirror.glob("day=2026-03-14/*/*.parquet"))) <= 21


@pytest.mark.slow
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_after_any_commits_each_file_has_its_steps_and_its_first_time(lake, theirs, seed, as_text):
    chance, rows = random.Random(seed), []
    connect(lake, files={"table": str(theirs), "columns": STEP_COLUMNS, "steps": STEPS})
    for _ in range(12):
        key = chance.choice("abcde")
        if rows and chance.random() < 0.25:
            DeltaTable(theirs).delete(f"id = '{key}' and stage = 'IN'")
            rows = [row for row in rows if row[:2] != (key, "IN")]
        elif rows and chance.random() < 0.15:
            DeltaTable(theirs).optimize.compact()
        else:
            at = NOON + timedelta(hours=chance.randrange(-200, 200))
            rows.append((key, chance.choice(["IN", "COPIED", "DONE"]), at))
            write(theirs, [step_row(key, rows[-1][1], at.isoformat() if as_text else at)])
        first = {key: min(at for other, _, at in rows if other == key) for key, _, _ in rows}
        mirrored = [(one.file_key, one.event_at, one.detected_at) for one in lake.file_events.rows()]
        assert sorted(mirrored) == sorted((key, at, first[key]) for key, _, at in rows)


def test_files_that_move_on_only_add_their_new_events(lake, theirs):
    write(theirs, [audit_row("a", NOON, 2), audit_row("b", NOON)])
    connect(lake, files=files_mapping(theirs))
    with lake.file_events.latest() as table:
        before = set(table.file_uris())
    DeltaTable(theirs).update({"TrustedUrl": "'t'"}, predicate="\"FileKey\" = 'a'")
    with lake.file_events.latest() as table:
        assert before < set(table.file_uris()) and table.count() == 2 + 4 + 1


@pytest.mark.slow
@pytest.mark.parametrize("as_text", [False, True])
def test_after_any_changes_in_place_the_copy_equals_a_new_one(lake, theirs, tmp_path, as_text):
    def row(key):
        at = NOON + timedelta(hours=chance.randrange(-40, 40))
        return audit_row(
            key, at.isoformat() if as_text else at, chance.randrange(5), chance.choice([None, "No"])
        )

    chance = random.Random(as_text)
    write(theirs, [*map(row, "abcd")])
    connect(lake, files=files_mapping(theirs))
    lake.file_events.version()
    for number, change in enumerate(chance.sample([*range(7)] * 2, 14)):
        table, some = DeltaTable(theirs), f"\"FileKey\" = '{chance.choice('abcd')}'"
        match change:
            case 0:
                write(theirs, [row(chance.choice("abcd"))] * 2 + [row(None)])
            case 1:
                table.delete(some)
            case 2:
                table.optimize.compact()
                table.vacuum(0, dry_run=False, enforce_retention_duration=False)
            case 3:
                table.update(new_values={"DetectedUtc": row("")["DetectedUtc"]}, predicate=some)
            case _:
                column = ("LastError", "RawUrl", "PublishedUrl")[change - 4]
                table.update({column: chance.choice(["null", f"'{number}'"])}, predicate=some)
        fresh = TrialLake(
            create_lake(tmp_path / "other"), lake.external(), tmp_path / str(number)
        ).file_events
        assert sorted(lake.file_events.rows(), key=repr) == sorted(fresh.rows(), key=repr)
        assert lake.file_events.unplaced_rows() == fresh.unplaced_rows()


def test_a_table_in_a_bucket_is_only_read(lake, aws):
    from dls_core.lake.external.mirror import external_folder

    address = f"s3://{aws.bucket}/audit/files"
    options = {"storage_options": external_folder(address).store.delta_options()}
    write(address, [audit_row("a", NOON)], **options)
    connect(lake, files=files_mapping(address.replace("s3:", "s3a:")))
    assert counts(lake) == [1] * 4
    write(address, [audit_row("b", NOON, 1)], **options)
    aws.front.calls.clear()
    assert counts(lake) == [2, 1, 1, 1]
    assert {call.action for call in aws.front.calls} == {"GET", "HEAD"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"columns": {"FileKey": "file_key"}}, "FileKey is not a public column"),
        ({"columns": {"file_key": "k"}}, "must also map system, sourcefile, detected_at or event_at"),
        ({"zones": {}}, "must also map step, url"),
        ({"steps": {"raw": "R"}}, "leave out step"),
        ({"table": "abfss://x/y"}, "a folder's path or s3://"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(change, cause):
    with pytest.raises(ValidationError, match=cause):
        External.model_validate({"files": files_mapping("/t") | change})


@pytest.mark.parametrize(
    ("stages", "more", "expected"),
    [
        ("IN raw trusted", {"steps": {"landing": "IN"}}, [1, 1, 1, 0]),
        ("IN raw trusted published", {"steps": {"landing": "IN"}}, [1, 1, 1, 1]),
        ("landing raw", {"steps": {"trusted": "raw"}}, [1, 1, 0]),
        ("landing raw trusted", {"last_zone": "trusted"}, [1, 1, 1]),
        ("landing raw", {"last_zone": "trusted"}, [1, 1, 0]),
    ],
)
def test_only_the_last_zone_counts_as_published(lake, theirs, stages, more, expected):
    write(theirs, [step_row("a", stage, NOON) for stage in stages.split()])
    connect(lake, files={"table": str(theirs), "columns": STEP_COLUMNS, **more})
    assert counts(lake) == expected
    assert any(one.step == "published" for one in lake.file_events.rows()) == bool(expected[-1])


@pytest.mark.parametrize(
    ("statuses", "published"), [({"failed": "failed"}, 2), ({"failed": "failed", "succeeded": "OK"}, 1)]
)
def test_a_step_is_done_only_if_its_status_says_so(lake, theirs, statuses, published):
    rows = []
    for key in ("OK", "FAILED", "RUNNING"):
        rows += [step_row(key, "landing", NOON) | {"state": "OK"}]
        rows += [step_row(key, "published", NOON + timedelta(minutes=1)) | {"state": key}]
    write(theirs, rows)
    columns = STEP_COLUMNS | {"status": "state"}
    connect(lake, files={"table": str(theirs), "columns": columns, "statuses": statuses})
    assert counts(lake) == [3, published]
    assert "The step failed" in find_file(lake, "FAILED").error
    assert find_file(lake, "RUNNING").error is None


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"steps": {"raw": "X", "trusted": ["Y", "x"]}}, "raw and trusted have a value in common"),
        ({"steps": STEPS, "last_zone": "trusted"}, "published, which comes after"),
        ({"statuses": {"failed": "KO"}}, "map status"),
        ({"columns": STEP_COLUMNS | {"status": "state"}}, "needs its values"),
    ],
)
def test_steps_that_contradict_themselves_are_refused(more, cause):
    with pytest.raises(ValidationError, match=cause):
        External.model_validate({"files": {"table": "/t", "columns": STEP_COLUMNS, **more}})


@pytest.mark.parametrize("later", [["c"], ["c", "d"]], ids=["the same version", "a later version"])
def test_a_table_that_is_restored_from_a_backup_is_followed(lake, theirs, tmp_path, later):
    write(theirs, [audit_row("a", NOON)])
    connect(lake, files=files_mapping(theirs))
    shutil.copytree(theirs, tmp_path / "backup")
    write(theirs, [audit_row("b", NOON)])
    assert sorted({row.file_key for row in lake.file_events.rows()}) == ["a", "b"]
    shutil.rmtree(theirs)
    shutil.copytree(tmp_path / "backup", theirs)
    for key in later:
        write(theirs, [audit_row(key, NOON)])
    assert sorted({row.file_key for row in lake.file_events.rows()}) == ["a", *later]
