import json

import pytest

from dls_core.cli.read_options import FileReader
from dls_core.contracts.deviations import grouped
from dls_core.contracts.generation import generate
from dls_core.lake.catalog.read_options import ReadOptions
from tests.support.contracts import contract_json
from tests.support.feeds import register


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return tmp_path / name

    return save


def test_generating_converting_and_checking(dls, saved):
    first, second = saved("1.csv", "id,price\n1,2\n"), saved("2.json", [{"id": 2, "price": 2.5}])
    contract = saved("contract.json", dls("contract", "generate", first, second).out)
    odcs = saved("contract.yaml", dls("contract", "convert", contract, "--to", "odcs").out)
    assert dls("contract", "convert", odcs, "--to", "json").out == contract.read_text()

    drifted = saved("3.csv", "ID,price\nx,1\n")
    for agreed in (contract, odcs):
        assert dls("contract", "check", agreed, first, second, "--json")[:2] == (0, "[]\n")
        found = dls("contract", "check", agreed, first, drifted, "--json")
        types = {"contract_type": "Integer", "found_type": "Varchar"}
        assert found.json == [{"kind": "type_mismatch", "level": "$", "field": "id", **types, "files": 1}]
        assert found.exit_code == 1
    assert "Data Type Mismatch" in dls("contract", "check", contract, drifted).out


def test_what_cannot_be_done_is_exit_2(dls, saved, tmp_path):
    delivery, wrong = saved("1.csv", "id\n1\n"), saved("wrong.json", contract_json(id="blob"))
    for words, cause in [
        (("check", wrong, delivery), "levels[0].fields[0].dataType"),
        (("check", delivery, wrong), "not a valid contract"),
        (("convert", tmp_path / "none.json", "--to", "odcs"), "cannot be read"),
        (("generate", delivery, saved("cut.json", '{"id": ')), "cut.json"),
    ]:
        outcome = dls("contract", *words)
        assert (outcome.exit_code, outcome.out, cause in outcome.err) == (2, "", True)


def test_putting_and_getting(dls, lake, saved):
    def contract(verb, *words):
        return dls("contract", verb, "shop", "orders", *words, lake=lake)

    first = saved("first.json", contract_json(id="int") | {"version": 9})  # as another lake gave it
    assert "There is no source file" in contract("put", first).err
    register(lake)
    assert contract("get").exit_code == 2
    assert contract("put", first, "--json").json["version"] == 1
    edited = saved("edited.json", contract("get").out)
    assert contract("put", edited, "--json").json["version"] == 1
    assert "take the version out" in contract("put", first).err
    assert contract("put", saved("more.json", contract_json(note="text")), "--append").exit_code == 0

    stale = contract("put", edited)
    assert (stale.exit_code, "409" in stale.err) == (2, True)
    assert [len(contract("get", *w).json["levels"][0]["fields"]) for w in ([], ["--version", 1])] == [2, 1]
    assert "kind: DataContract" in contract("get", "--to", "odcs").out


@pytest.mark.slow
def test_every_public_delivery_passes_its_own_contract_and_its_folders(shared_data):
    suffixes = {".csv", ".tsv", ".json", ".xml", ".parquet", ".xlsx"}
    folders = [folder for folder in shared_data.iterdir() if folder.is_dir() and folder.name != "odcs"]
    sets = [
        [p for p in folder.rglob("*") if p.suffix in suffixes and p.stem != "empty"] for folder in folders
    ]
    assert sum(map(len, sets)) >= 146
    reader = FileReader(None, ReadOptions())
    for files in filter(None, sets):
        profiles = [reader.profile(file) for file in files]
        for some in (profiles, *([profile] for profile in profiles)):
            assert grouped(generate(some), some) == [], files[0].parent
