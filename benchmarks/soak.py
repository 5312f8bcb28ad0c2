"""Two workers, a stream of files, re-triggers, withdrawals, rebuilds and kill -9. Needs Linux, for /proc."""

import argparse
import json
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from random import Random

from soak_feeds import LEVELS, MONITOR, TARGETS, Delivery, differences, plan_deliveries

from dls_core.actions.contracts import write_contract
from dls_core.actions.rebuild import find_target, start_rebuild
from dls_core.auth.roles import Actor, Role
from dls_core.cli import main as dls
from dls_core.lake.lake import create_lake
from dls_core.lake.queue.commands import Command
from dls_core.lake.queue.messages import Message, Request
from dls_core.lake.tables.rows import FileEvent
from dls_core.publishing.rebuild_requests import ended_rebuilds, open_rebuilds
from dls_core.trace.file_states import file_states
from dls_core.verifying.verify import verify

_ADMIN = Actor("soak", Role.ADMIN)
_RETRIGGERS = [Command.LOAD_RAW, Command.LOAD_TRUSTED, Command.RESTART, Command.DETECT]
# By the start of a lock file's name, where a worker that has it open is.
_PLACES = {"rebuilding-": "in a rebuild", "target-": "at a target", "scratch-": "elsewhere in a batch"}
_SECONDS_TO_DRAIN = 900

# Each command is forked from a process that has only imported the libraries, which takes longer than a batch.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["__main__", *(f"dls_core.pipeline.{name}" for name in ("worker", "batch", "tasks.rebuilds"))]
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--most-waiting",
        type=int,
        default=60,
        help="Hold each kill until the queue has at most this many messages, so that the workers keep up.",
    )
    options = parser.parse_args()
    folder, dice, started = Path(tempfile.mkdtemp(prefix="dls-soak-")), Random(options.seed), time.monotonic()
    print(f"The lake and the workers' log are in {folder}.", file=sys.stderr)
    deliveries = plan_deliveries(options.files, dice)
    soak = Soak(folder, deliveries, dice)
    try:
        soak.run(options.kills, options.most_waiting)
    finally:
        soak.stop_workers()
    rows = differences(folder / "lake", deliveries, soak.withdrawn.values())
    faults = soak.faults + soak.faults_at_the_end()
    print(f"{options.files:,} files in {time.monotonic() - started:.0f} s")
    for what, count in sorted(soak.tally.items()):
        print(f"{what}: {count:,}")
    for feed, (expected, lost, extra) in rows.items():
        print(f"{feed}: {expected:,} rows expected, {lost:,} lost, {extra:,} doubled or stray")
    if faults or any(lost or extra for _, lost, extra in rows.values()):
        print(*faults, f"FAILED. The lake and the workers' log are in {folder}.", sep="\n")
        return 1
    shutil.rmtree(folder)
    print("Passed.")
    return 0


class Soak:
    def __init__(self, folder: Path, deliveries: list[Delivery], dice: Random) -> None:
        self.tally: Counter[str] = Counter({"Dead letters redriven": 0})
        self.faults: list[str] = []
        # By file key, those whose last withdrawal was asked for after their last restart.
        self.withdrawn: dict[str, Delivery] = {}
        self._folder, self._deliveries, self._dice = folder, deliveries, dice
        self._lake = create_lake(folder / "lake")
        self._waiting: list[Delivery] = []
        self._dropped: Counter[str] = Counter()
        self._workers: list[BaseProcess] = []

    def run(self, kills: int, most_waiting: int) -> None:
        self._declare()
        self._workers = [self._start("worker") for _ in range(2)]
        for kill in range(kills):
            first, last = (len(self._deliveries) * n // kills for n in (kill, kill + 1))
            self._drop(self._deliveries[first:last])
            self._wait_for_the_backlog(most_waiting)
            if kill % 4 == 1:
                self._withdraw()
            if kill % 12 == 7:
                self._restart_a_withdrawn_file()
            if kill % 12 == 11:
                self._rebuild()
            if kill == kills // 2:
                self._register_contracts()
            self._retrigger()
            while not self._kill_one(inside=self._next_place(kill)):
                self._retrigger()
            print(f"Kill {kill + 1} of {kills}: {self._lake.queue.depth()}", file=sys.stderr)
            if kill % 25 == 12:
                self.faults += self._verify("beside the workers", quick=kill % 100 != 62)
        self.tally["Files published by the last kill"] = len(self._reached("published"))
        self._drain()

    def stop_workers(self) -> None:
        for worker in self._workers:
            worker.kill()
            worker.join()

    def faults_at_the_end(self) -> list[str]:
        sent = self._by_file_key()
        faults = [f"The rebuild of {one.key}: {one.error}" for one in ended_rebuilds(self._lake) if one.error]
        if len(sent) != len(self._deliveries):
            faults.append("Not every file is traced once.")
        for state in file_states(self._lake, [*sent]).to_pylist():
            key = state["file_key"]
            right = "blocked" if sent[key].is_bad else "withdrawn" if key in self.withdrawn else "published"
            self.tally[f"Files {right}"] += 1
            found = [name for name in ("blocked", "withdrawn", "published") if state[name]]
            if found != [right] or (right != "blocked" and state["outcome"] in ("failed", "in_progress")):
                faults.append(
                    f"{key} should be {right}, and is {found}, {state['outcome']}: {state['error']}"
                )
        return faults + self._verify("at the end", quick=False)

    def _declare(self) -> None:
        feeds = [
            {"system": "soak", "name": name, "pattern": f"soak/{name}_*.json", "target": target}
            | {"file_type": "json", "expected_per_day": 0}
            for name, target in TARGETS.items()
        ]
        (declared := self._folder / "lake.json").write_text(
            json.dumps({"sourcefiles": feeds, "monitors": [MONITOR]})
        )
        (command := self._start("apply", str(declared))).join()
        if command.exitcode:
            raise SystemExit("dls apply failed.")

    def _by_file_key(self) -> dict[str, Delivery]:
        sent = {(one.path, one.modified_at): one for one in self._deliveries}
        return {one.file_key: sent[one.landing_path, one.modified_at] for one in self._lake.deliveries.rows()}

    def _reached(self, step: str) -> list[FileEvent]:
        """One event for each file, the newest file last."""
        events = self._lake.file_events.rows(f"step = '{step}' and url is not null")
        return sorted({one.file_key: one for one in events}.values(), key=lambda one: one.detected_at)

    def _wait_for_the_backlog(self, most_waiting: int) -> None:
        give_up = time.monotonic() + _SECONDS_TO_DRAIN
        while (depth := self._lake.queue.depth()).waiting + depth.in_flight + depth.delayed > most_waiting:
            if time.monotonic() > give_up:
                raise SystemExit("The workers do not catch up.")
            self._check_workers()
            time.sleep(0.2)

    def _drop(self, deliveries: list[Delivery]) -> None:
        """A path comes again only once it is archived, since an object that is replaced sooner is lost."""
        records = self._lake.deliveries.read("sha256 is not null", ["file_key", "landing_path"]).to_pylist()
        archived = Counter({one["file_key"]: one["landing_path"] for one in records}.values())
        due, self._waiting = self._waiting + deliveries, []
        for one in due:
            if archived[one.path] < self._dropped[one.path]:
                self._waiting.append(one)
                continue
            # One record a line, so that a file which has grown begins with its earlier bytes.
            unfinished = self._folder / "unfinished"
            unfinished.write_text("".join(f"{json.dumps(record)}\n" for record in one.records))
            os.utime(unfinished, (one.modified_at.timestamp(),) * 2)
            self._lake.store.make_folder("landing/soak")
            unfinished.replace(self._lake.store.url(f"landing/{one.path}"))
            self._dropped[one.path] += 1

    def _retrigger(self) -> None:
        """A recent file, whether it is published, blocked, withdrawn or on its way."""
        if recent := self._reached("trusted")[-100:]:
            self._send(self._dice.choice(_RETRIGGERS), self._dice.choice(recent))

    def _withdraw(self) -> None:
        """A recent file, since an older one has often been replaced anyway."""
        if recent := self._reached("published")[-30:]:
            self._send(Command.WITHDRAW, self._dice.choice(recent))

    def _restart_a_withdrawn_file(self) -> None:
        if withdrawn := [one for one in self._reached("trusted") if one.file_key in self.withdrawn]:
            self._send(Command.RESTART, self._dice.choice(withdrawn))

    def _send(self, command: Command, file: FileEvent) -> None:
        """With its button pressed twice."""
        request = Request(command=command, file_key=file.file_key, detected_at=file.detected_at)
        self._lake.queue.send([Message(file.url or "", self._lake.clock(), request).encode()] * 2)
        if command is Command.WITHDRAW:
            self.withdrawn[file.file_key] = self._by_file_key()[file.file_key]
            self.tally["Withdrawals"] += 1
        elif command is Command.RESTART and self.withdrawn.pop(file.file_key, None):
            self.tally["Withdrawals taken back"] += 1
        else:
            self.tally["Re-triggers"] += 1

    def _rebuild(self) -> None:
        name = [*TARGETS][self.tally["Rebuilds asked for"] % len(TARGETS)]
        start_rebuild(self._lake, _ADMIN, find_target(self._lake, f"soak_{name}"))
        self.tally["Rebuilds asked for"] += 1

    def _register_contracts(self) -> None:
        """So that every table is rebuilt with types while the kills go on."""
        fields = {path: name for path, (_, name) in LEVELS.items()} | {"$.customer": "delivery"}
        levels = [
            {"path": path, "fields": [{"name": name, "dataType": "Integer"}]} for path, name in fields.items()
        ]
        for name in TARGETS:
            write_contract(self._lake, _ADMIN, "soak", name, {"levels": levels}, append=False)

    def _next_place(self, kill: int) -> str:
        if kill % 3 == 2 and open_rebuilds(self._lake):
            return "rebuilding-"
        return "target-" if kill % 2 else "scratch-"

    def _kill_one(self, inside: str) -> bool:
        """A worker is frozen first, and killed only if its open lock files show that it is still at work."""
        give_up = time.monotonic() + 5
        while time.monotonic() < give_up:
            time.sleep(0.01)
            self._check_workers()
            worker = self._dice.choice(self._workers)
            if inside not in _locks_of(worker):
                continue
            time.sleep(self._dice.uniform(0, 1.5 if inside == "rebuilding-" else 0.3))
            _freeze(worker)
            if inside not in (locks := _locks_of(worker)):
                os.kill(worker.pid, signal.SIGCONT)
                continue
            self.tally[f"Kills {_PLACES[locks[0]]}"] += 1
            worker.kill()
            worker.join()
            self._workers[self._workers.index(worker)] = self._start("worker")
            return True
        return False

    def _check_workers(self) -> None:
        if not all(worker.is_alive() for worker in self._workers):
            raise SystemExit("A worker ended by itself.")

    def _drain(self) -> None:
        give_up = time.monotonic() + _SECONDS_TO_DRAIN
        while time.monotonic() < give_up:
            self._drop([])
            self.tally["Dead letters redriven"] += self._lake.queue.redrive()
            is_detected = len(self._by_file_key()) >= len(self._deliveries)
            if (
                is_detected
                and not any(vars(self._lake.queue.depth()).values())
                and not open_rebuilds(self._lake)
            ):
                return
            time.sleep(1)
        self.faults.append("The queue did not drain.")

    def _verify(self, when: str, *, quick: bool) -> list[str]:
        self.tally[f"Runs of verify {when}"] += 1
        found = [f"Verify {when}: {finding}" for finding in verify(self._lake, quick=quick).findings]
        for finding in found:
            print(finding, file=sys.stderr)
        return found

    def _start(self, *words: str) -> BaseProcess:
        words = (*words, "--lake", self._lake.store.url())
        process = _PROCESSES.Process(target=_run_dls, args=(words, self._folder / "workers.log"))
        process.start()
        return process


def _run_dls(words: tuple[str, ...], log: Path) -> None:
    with log.open("a") as opened:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(opened.fileno(), stream.fileno())
    sys.argv = ["dls", *words]
    dls.run()


def _freeze(worker: BaseProcess) -> None:
    os.kill(worker.pid, signal.SIGSTOP)
    while Path(f"/proc/{worker.pid}/stat").read_text().rpartition(") ")[2][0] != "T":
        time.sleep(0.001)


def _locks_of(worker: BaseProcess) -> list[str]:
    """Those of `_PLACES` that it has open, in that order."""
    opened = []
    for link in Path(f"/proc/{worker.pid}/fd").iterdir():
        with suppress(OSError):
            opened.append(str(link.readlink()))
    return [prefix for prefix in _PLACES if any(f"/_locks/{prefix}" in path for path in opened)]


if __name__ == "__main__":
    sys.exit(main())
