"""After any mix of deliveries and actions, the tables are what a model in plain Python says."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from itertools import count, groupby
from random import Random

import pytest

from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.actions.rebuild import find_target, start_rebuild
from dls_core.actions.retrigger import plan_keys
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.trace.file_states import file_states
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json
from tests.support.faults import impatient
from tests.support.feeds import ADMIN, drop, published_rows, register, work
from tests.support.holds import put_contract
from tests.support.tables import edit

pytestmark = pytest.mark.slow

TARGETS = {
    "append": {"method": "append", "keys": [], "on_resend": None},
    "append-replacing": {"method": "append", "keys": [], "on_resend": "replace"},
    "append-adding": {"method": "append", "keys": [], "on_resend": "append"},
    "overwrite": {"method": "overwrite", "keys": [], "on_resend": None},
    "merge": {"method": "merge", "keys": ["id"], "on_resend": None},
    "replace_day": {"method": "replace_day", "keys": [], "on_resend": None},
}
# Few days and hours, so that deliveries tie and overtake each other.
TIMES = [datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=6 * step) for step in range(12)]


@pytest.mark.parametrize("target", TARGETS)
def test_the_tables_follow_the_model(lake, target):
    Scenario(lake, TARGETS[target], Random(target)).play()


@dataclass(eq=False)
class File:
    name: str
    named_day: date | None
    modified_at: datetime
    records: list[dict]
    key: str = ""
    # Whether it has ever been published, and whether it is now.
    was_taken: bool = False
    is_published: bool = False
    # Until a restart, even one that ends in a hold.
    is_withdrawn: bool = False

    @property
    def business_date(self):
        return self.named_day or self.modified_at.date()


@dataclass
class Model:
    target: dict
    # In the order of their detection.
    files: list[File] = field(default_factory=list)
    type_of_v: type = str

    def publish(self, file):
        was_taken, was_published = file.was_taken, file.is_published
        file.was_taken = file.is_published = not file.is_withdrawn or was_published
        file.was_taken |= was_taken
        if not was_published and self._is_held(file):
            file.was_taken, file.is_published = was_taken, False

    def rows(self):
        """Each record, with its file's name and business date."""
        records = [(file, record) for file in self.in_force() for record in file.records]
        if self.target["method"] == "merge":
            records = {record["id"]: (file, record) for file, record in records}.values()
        return Counter(
            (
                file.name,
                file.business_date,
                str(record["id"]),
                self.type_of_v(record["v"]),
                tuple(sorted(line["note"] for line in record["lines"])),
            )
            for file, record in records
        )

    def in_force(self):
        """Oldest first."""
        files = [one for name in {file.name for file in self.files} for one in self._new_data(name)]
        files.sort(key=lambda file: (file.business_date, file.modified_at, self.files.index(file)))
        if self.target["method"] == "overwrite":
            return files[-1:]
        if self.target["method"] == "replace_day":
            return [*{file.business_date: file for file in files}.values()]
        if self.target["on_resend"] == "replace":
            return [*{file.name: file for file in files}.values()]
        return files

    def _new_data(self, name):
        """A touch of a withdrawn file is no new data, and neither is a return to the bytes before it."""
        versions = _without_repeats(file for file in self.files if file.name == name and file.was_taken)
        versions = _without_repeats(file for file in versions if file.is_published)
        if self.target["on_resend"] == "append":
            return versions
        return [
            file
            for file, later in zip(versions, [*versions[1:], None], strict=False)
            if not later or later.records[: len(file.records)] != file.records
        ]

    def _is_held(self, file):
        others = self.in_force()
        if self.target["method"] != "append" or file not in others:
            return False
        others.remove(file)
        if self.target["on_resend"] is None and any(one.name == file.name for one in others):
            return True
        return any(
            one.records == file.records and one.name != file.name
            for one in others
            if one.named_day == file.named_day or None in (one.named_day, file.named_day)
        )


def _without_repeats(versions):
    return [next(same) for _, same in groupby(versions, lambda file: file.records)]


class Scenario:
    """Takes each step on the lake and on the model. Every run has every kind of step, in its own order."""

    def __init__(self, lake, target, dice):
        self.lake, self.model, self.dice = impatient(lake), Model(target), dice
        self.story, self.serial, self.landing, self.dropped = [], count(100), {}, []
        register(self.lake, file_type="json", target=target)

    def play(self, rounds=1):
        arrivals = [self.touch, self.grow, self.rewrite, self.copy, self.several]
        actions = [self.withdraw, self.withdraw, self.restart, self.load_trusted, self.rebuild, self.retype]
        steps = [*arrivals, *actions] * rounds
        self.dice.shuffle(steps)
        for step in (self.several, *steps, self.restart, self.change_method):
            step()
            if step in (self.withdraw, self.rebuild, self.retype) and self.dice.random() < 0.4:
                self.new()  # while the worker has yet to make the table again
            self.settle()
        assert verify(self.lake).findings == [], self.told()

    def new(self, records=None):
        day = self.dice.choice([None, self.dice.choice(TIMES).date()])
        self.deliver(f"orders_{day or 'any'}_n{next(self.serial)}", day, records or self.records())

    def several(self):
        for _ in range(3):
            self.new()
        if len(self.landing) > len(self.dropped):
            self.dice.choice([self.touch, self.grow, self.rewrite])()

    def touch(self):
        file = self.landed()
        self.deliver(file.name, file.named_day, file.records)

    def grow(self):
        file = self.landed()
        self.deliver(file.name, file.named_day, file.records + self.records(beside=file.records))

    def rewrite(self):
        """With other rows, or with those of an earlier version."""
        file = self.landed()
        earlier = [one.records for one in self.model.files if one.name == file.name and one is not file]
        self.deliver(file.name, file.named_day, self.dice.choice([self.records(), *earlier]))

    def copy(self):
        self.new(self.landed().records)

    def withdraw(self):
        published = [file for file in self.model.files if file.is_published]
        for file in self.act(WITHDRAW, self.dice.choice([published, self.model.in_force()])):
            file.is_withdrawn, file.is_published = True, False

    def restart(self):
        for file in self.act(
            RESTART, [one for one in self.model.files if not one.is_published] or self.model.files
        ):
            file.is_withdrawn = False
            self.model.publish(file)

    def load_trusted(self):
        for file in self.act(LOAD_TRUSTED, self.model.files):
            self.model.publish(file)

    def rebuild(self):
        self.story.append("rebuild")
        start_rebuild(self.lake, ADMIN, find_target(self.lake, "shop_orders"))

    def retype(self):
        self.model.type_of_v, name = (int, "Integer") if self.model.type_of_v is str else (str, "Varchar")
        self.story.append(f"v becomes {name}")
        levels = (
            contract_json(id="Varchar", v=name)["levels"]
            + contract_json("$.lines[]", note="Varchar")["levels"]
        )
        put_contract(self.lake, {"levels": levels})

    def change_method(self):
        self.model.target = self.dice.choice([one for one in TARGETS.values() if one != self.model.target])
        self.story.append(f"the target becomes {self.model.target}")
        edit(self.lake, target=self.model.target)

    def records(self, beside=()):
        free = [key for key in range(6 + len(beside)) if key not in {record["id"] for record in beside}]
        return [
            {
                "id": key,
                "v": next(self.serial),
                "lines": [{"note": f"n{next(self.serial)}"} for _ in range(self.dice.randint(0, 2))],
            }
            for key in self.dice.sample(free, self.dice.randint(1, 3))
        ]

    def landed(self):
        """Mostly a path that has come more than once, where the rules meet."""
        names = [file.name for file in self.model.files if self.landing[file.name] not in self.dropped]
        return self.landing[self.dice.choices(names, [names.count(name) for name in names])[0]]

    def deliver(self, name, day, records):
        """A path's time is new for it. Files that are detected together have no order to break a tie."""
        taken = {one.modified_at for one in self.model.files if one.name == name or one in self.dropped}
        free = [time for time in TIMES if time not in taken] or [max(taken) + timedelta(hours=1)]
        file = File(name, day, self.dice.choice(free), records)
        drop(self.lake, f"shop/{name}", "".join(f"{json.dumps(one)}\n" for one in records), file.modified_at)
        self.story.append(f"#{len(self.model.files)} {name} of {file.modified_at:%d %Hh}: {records}")
        self.landing[name] = file
        self.model.files.append(file)
        self.dropped.append(file)

    def act(self, kind, among):
        """On one of them, if there is any."""
        files = self.dice.sample(among, min(1, len(among)))
        self.story += [f"{kind.name} #{self.model.files.index(file)}" for file in files]
        plan = replace(plan_keys(self.lake, kind, [file.key for file in files]), reason="It is wrong")
        assert not plan.left_out, self.told()
        apply_plan(self.lake, ADMIN, plan)
        return files

    def settle(self):
        self.story.append("a worker runs")
        work(self.lake)
        keys = {(one.landing_path, one.modified_at): one.file_key for one in self.lake.deliveries.rows()}
        for file in sorted(self.dropped, key=lambda file: (file.business_date, file.modified_at)):
            file.key = keys[f"shop/{file.name}", file.modified_at]
            self.model.publish(file)
        self.dropped = []
        assert self.rows() == self.model.rows(), self.told()
        states = file_states(self.lake, [file.key for file in self.model.files]).to_pylist()
        published = {state["file_key"] for state in states if state["published"]}
        wrong = [file for file in self.model.files if file.is_published != (file.key in published)]
        assert not wrong, self.told()

    def rows(self):
        tops, lines = (published_rows(self.lake, name) for name in ("shop_orders", "shop_orders__lines"))
        assert {line["_parent_id"] for line in lines} <= {row["_row_id"] for row in tops}, self.told()
        return Counter(
            (
                row["_file_name"],
                row["_business_date"],
                row["id"],
                row["v"],
                tuple(sorted(line["note"] for line in lines if line["_parent_id"] == row["_row_id"])),
            )
            for row in tops
        )

    def told(self):
        return "\n".join(self.story)
