import shutil

from dls_core.contracts.contract import Contract
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.settings import Settings
from dls_core.pipeline import worker
from dls_core.profiling.stored import from_rows
from tests.support.faults import impatient
from tests.support.feeds import drop, published_rows, register, work
from tests.support.worker import events, reached


def test_a_batch_is_profiled_in_one_commit(lake):
    register(lake)
    register(lake, name="plain", profile=False)
    for name in ("orders_1.csv", "orders_2.csv", "plain_1.csv"):
        drop(lake, f"shop/{name}", "id\n1\n")
    work(lake)
    names = {stored.file_name for stored in from_rows(lake.profiles.rows())}
    assert names == reached(lake, "profile") == {"orders_1.csv", "orders_2.csv"}
    assert lake.profiles.version() == 1


def test_the_contract_hides_values(lake):
    source = register(lake)
    fields = [{"name": "ssn", "dataType": "Varchar", "excludeFromProfiling": True}]
    contract = Contract.model_validate({"levels": [{"path": "$", "fields": fields}]})
    lake.catalog.write([Change(Kind.CONTRACT, source.key, contract)], "test")
    drop(lake, "shop/orders_1.csv", "SSN\nsecret\n")
    work(lake)
    (row,) = lake.profiles.rows()
    assert "secret" not in repr(row)


def test_a_file_waits_while_its_contract_cannot_be_read(lake, monkeypatch):
    monkeypatch.setattr(worker, "_PATIENCE_SECONDS", 0)
    source = register(lake)
    lake.catalog.write([Change(Kind.CONTRACT, source.key, Settings())], "test")
    drop(lake, "shop/orders_1.csv", "ssn\nsecret\n")
    work(lake)
    assert any("keeps trying" in (event.error or "") for event in events(lake))
    assert lake.profiles.rows() == published_rows(lake) == []


def test_a_failed_profile_does_not_stop_publishing(lake, monkeypatch):
    monkeypatch.setattr(worker, "_PATIENCE_SECONDS", 0)
    register(lake)
    shutil.rmtree(lake.profiles.folder.url)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    assert [event.step for event in events(lake) if event.error] == ["profile"]
    assert len(published_rows(lake)) == 1

    lake.profiles.create()
    work(impatient(lake))
    assert lake.profiles.rows()
