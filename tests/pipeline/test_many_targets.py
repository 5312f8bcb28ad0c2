import pytest

from dls_core.errors import Unavailable
from dls_core.publishing.targets.delta import DeltaTarget
from tests.support.feeds import drop, published_rows, register, work
from tests.support.worker import errors

NAMES = [f"feed{number}" for number in range(5)]


def ids(lake, name):
    return sorted(row["id"] for row in published_rows(lake, f"shop_{name}"))


def test_the_targets_of_a_batch_share_one_commit_of_claims(lake):
    for name in NAMES:
        register(lake, name=name)
        drop(lake, f"shop/{name}_1", "id\n1\n")
    before = lake.claims.version()
    work(lake)
    assert [ids(lake, name) for name in NAMES] == [["1"]] * 5
    assert lake.claims.version() == before + 1


@pytest.mark.slow
def test_a_target_with_an_obstacle_holds_back_no_other(lake, monkeypatch):
    register(lake, name="copied")
    register(lake, name="merged", target={"method": "merge", "keys": ["id"]})
    register(lake, name="flaky")
    for name in ("east", "west"):
        register(lake, name=name, target={"table": "shop_both"})
    drop(lake, "shop/copied_1", "id\n1\n")
    drop(lake, "shop/merged_1", "id,name\n1,old\n")
    work(lake)
    write, failed = DeltaTarget._write, []

    def lose_the_first_reply(target, *others):
        write(target, *others)
        if target.name == "shop_flaky" and not failed:
            failed.append(True)
            raise Unavailable("The store did not answer.")

    monkeypatch.setattr(DeltaTarget, "_write", lose_the_first_reply)
    files = {"copied_2": "1", "copied_3": "3", "flaky_1": "1", "east_1": "1", "west_1": "2"}
    for name, value in files.items():
        drop(lake, f"shop/{name}", f"id\n{value}\n")
    drop(lake, "shop/merged_2", "id,name\n1,new\n")
    work(lake)

    assert failed and errors(lake).keys() == {"copied_2"} and "same rows" in errors(lake)["copied_2"]
    assert [ids(lake, name) for name in ("copied", "flaky", "both")] == [["1", "3"], ["1"], ["1", "2"]]
    assert [row["name"] for row in published_rows(lake, "shop_merged")] == ["new"]
