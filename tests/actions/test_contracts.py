import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from dls_core.actions.contracts import write_contract
from dls_core.contracts.registry.catalog import registry_for
from dls_core.contracts.registry.replies import error_reply, reply_to
from dls_core.errors import NotAllowed, NotFound
from tests.support.contracts import contract_json, fields_of
from tests.support.feeds import OPERATOR, STEWARD, register


@pytest.fixture
def write(lake):
    register(lake)
    return lambda body, append=False: write_contract(lake, STEWARD, "shop", "orders", body, append=append)


def test_each_write_is_a_logged_version_and_a_stale_one_is_refused(lake, write):
    bodies = [contract_json(**{name: "Integer"}) for name in "abcdef"]
    statuses = [
        reply_to(partial(write, body | {"version": v})).status
        for body, v in zip(bodies, (1, 0, 0, 1, None, 2), strict=True)
    ]
    assert statuses == [409, 200, 409, 200, 200, 409]
    registry = registry_for(lake)
    history = registry.history("shop", "orders")
    assert [(one.version, one.contract.version, one.author) for one in history] == [
        (version, version, "steward") for version in (1, 2, 3)
    ]
    assert registry.many([("shop", "orders"), ("shop", "other")]) == {
        ("shop", "orders"): history[-1].contract
    }
    phases = [event.phase for event in lake.action_log.rows()]
    assert (phases.count("finished"), phases.count("failed")) == (3, 3)


def test_a_write_that_changes_nothing_makes_no_version(lake, write):
    assert [write(contract_json(id="Integer"), append).version for append in (False, False, True)] == [1] * 3
    assert len(registry_for(lake).history("shop", "orders")) == 1


def test_appends_at_the_same_time_all_count(lake, write):
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(lambda name: write(contract_json(**{name: "int"}), append=True).version, "abcd")
    assert sorted(versions) == [1, 2, 3, 4]
    assert len(fields_of(registry_for(lake).get("shop", "orders"))) == 4


def test_an_operator_and_an_unknown_source_file_are_refused(lake):
    body = contract_json(id="Integer")
    for actor, error, status in ((OPERATOR, NotAllowed, 403), (STEWARD, NotFound, 404)):
        with pytest.raises(error) as raised:
            write_contract(lake, actor, "shop", "orders", body, append=False)
        assert error_reply(raised.value).status == status


def test_names_of_types_and_paths_are_normalised(write):
    body = contract_json('$["lines"][]', a="nvarchar(50)", b="NUMBER(10, 2)", c="timestamp with time zone")
    [level] = json.loads(reply_to(lambda: write(body)).body)["levels"]
    assert level["path"] == "$.lines[]"
    assert [field["dataType"] for field in level["fields"]] == ["Varchar", "Decimal", "Timestamp"]


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (contract_json(id="blob"), ["levels", 0, "fields", 0, "dataType"]),
        (contract_json(id={"dataType": "text", "accepts": ["x"]}), ["levels", 0, "fields", 0, "accepts", 0]),
        (contract_json(id={"dataType": "Date", "format": "dd/MM"}), ["levels", 0, "fields", 0, "format"]),
        (contract_json(id={"dataType": "Date", "format": ","}), ["levels", 0, "fields", 0, "format"]),
        (contract_json(id={"dataType": "Date", "requierd": True}), ["levels", 0, "fields", 0, "requierd"]),
        (json.dumps(contract_json(**{"\ud800": "Date"})), ["levels", 0, "fields", 0, "name"]),
        (contract_json("lines[0]"), ["levels", 0, "path"]),
        ({"levels": [{"path": "$.a"}, {"path": '$["a"]'}]}, ["levels"]),
        (
            {"levels": [{"path": "$", "fields": [{"name": "a", "dataType": "int"}] * 2}]},
            ["levels", 0, "fields"],
        ),
        ({"levels": []}, ["levels"]),
        (contract_json() | {"system": "bank"}, ["system"]),
        ("{", []),
        ("[]", []),
        (b"\xff\xfe\xfd", []),
    ],
)
def test_a_wrong_contract_is_422_with_the_place(lake, write, body, place):
    reply = reply_to(lambda: write(body))
    assert reply.status == 422
    assert [mistake["place"] for mistake in json.loads(reply.body)["mistakes"]] == [place]
    assert registry_for(lake).get("shop", "orders") is None
