"""Two workers, a stream of nested files and re-triggers, and kill -9. Needs Linux, for /proc."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from soak_feeds import TARGETS, Delivery, differences, plan_deliveries

from dls_core.lake.lake import create_lake
from dls_core.lake.messages import Command, Message, Request

_DLS = [sys.executable, "-m", "dls_core"]
_RETRIGGERS = [Command.LOAD_RAW, Command.LOAD_TRUSTED, Command.RESTART, Command.DETECT]
_SECONDS_TO_DRAIN = 900


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--most-waiting",
        type=int,
        default=sys.maxsize,
        help="Hold each kill until at most this many messages wait, to keep in step with the workers.",
    )
    options = parser.parse_args()
    folder, dice, started = Path(tempfile.mkdtemp(prefix="dls-soak-")), Random(options.seed), time.monotonic()
    deliveries = plan_deliveries(options.files, dice)
    soak = Soak(folder, deliveries, dice)
    try:
        soak.run(options.kills, options.most_waiting)
    finally:
        soak.stop_workers()
    rows, faults = differences(folder / "lake", deliveries), soak.faults + soak.faults_at_the_end()
    print(f"{options.files:,} files in {time.monotonic() - started:.0f} s")
    for what, count in sorted(soak.tally.items()):
        print(f"{what}: {count:,}")
    for method, (expected, lost, extra) in rows.items():
        print(f"{method}: {expected:,} rows expected, {lost:,} lost, {extra:,} doubled or stray")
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
        self._folder, self._deliveries, self._dice = folder, deliveries, dice
        self._lake = create_lake(folder / "lake")
        self._waiting: list[Delivery] = []
        self._dropped: Counter[str] = Counter()
        self._workers: list[subprocess.Popen] = []

    def run(self, kills: int, most_waiting: int) -> None:
        feeds = [
            {"system": "soak", "name": name, "pattern": f"soak/{name}_*.json", "target": target}
            | {"file_type": "json", "expected_per_day": 0}
            for name, target in TARGETS.items()
        ]
        self._dls("apply", self._saved({"sourcefiles": feeds}))
        self._workers = [self._start_worker() for _ in range(2)]
        for kill in range(kills):
            first, last = (len(self._deliveries) * n // kills for n in (kill, kill + 1))
            self._drop(self._deliveries[first:last])
            self._wait_for_the_backlog(most_waiting)
            while not self._kill_one(inside="target-" if kill % 2 else "scratch-"):
                self._retrigger()
            self._retrigger()
            print(f"Kill {kill + 1} of {kills}: {self._lake.queue.depth()}", file=sys.stderr)
            if kill == kills // 2:
                self._register_contracts()
            if kill % 25 == 12:
                self.faults += self._verify("Runs of verify beside the workers")
        self.tally["Files published by the last kill"] = len(self._published())
        self._drain()

    def stop_workers(self) -> None:
        for worker in self._workers:
            worker.kill()
            worker.wait()

    def faults_at_the_end(self) -> list[str]:
        lake = self._lake
        published = self._published()
        newest = {
            row.publish_id: row for row in sorted(lake.publish_events.rows(), key=lambda row: row.event_at)
        }
        self.tally["Files traced as published"] = len(published)
        faults = [
            f"{row.file_key} is {row.status}: {row.error}"
            for row in newest.values()
            if row.status != "published"
        ]
        if len(published) != len(self._deliveries):
            faults.append("Not every file is traced as published.")
        return faults + self._verify("Runs of verify at the end")

    def _published(self) -> set[str]:
        return {event.file_key for event in self._lake.file_events.rows("step = 'published'") if event.url}

    def _wait_for_the_backlog(self, most_waiting: int) -> None:
        give_up = time.monotonic() + 60
        while self._lake.queue.depth().waiting > most_waiting and time.monotonic() < give_up:
            time.sleep(0.2)

    def _drop(self, deliveries: list[Delivery]) -> None:
        """A path comes again only once it is archived, since an object that is replaced sooner is lost."""
        records = self._lake.deliveries.rows("sha256 is not null")
        archived = Counter({one.file_key: one.landing_path for one in records}.values())
        due, self._waiting = self._waiting + deliveries, []
        for one in due:
            if archived[one.path] < self._dropped[one.path]:
                self._waiting.append(one)
                continue
            unfinished = self._saved(one.records)
            os.utime(unfinished, (one.modified_at, one.modified_at))
            self._lake.store.make_folder("landing/soak")
            Path(unfinished).replace(self._lake.store.url(f"landing/{one.path}"))
            self._dropped[one.path] += 1

    def _retrigger(self) -> None:
        """Recent files, published or not, each with its button pressed twice."""
        trusted = self._lake.file_events.rows("step = 'trusted' and url is not null")
        recent = sorted(trusted, key=lambda event: event.detected_at)[-200:]
        for event in self._dice.sample(recent, min(3, len(recent))):
            request = Request(
                command=self._dice.choice(_RETRIGGERS), file_key=event.file_key, detected_at=event.detected_at
            )
            self._lake.queue.send([Message(event.url, self._lake.clock(), request).encode()] * 2)
            self.tally["Re-trigger messages"] += 2

    def _kill_one(self, inside: str) -> bool:
        """A worker is frozen first, and killed only if its open lock files show that it is still at work."""
        give_up = time.monotonic() + 5
        while time.monotonic() < give_up:
            time.sleep(0.005)
            worker = self._dice.choice(self._workers)
            if worker.poll() is not None:
                raise SystemExit(f"A worker ended by itself. See {self._folder / 'workers.log'}.")
            if not _has_lock(worker, inside):
                continue
            time.sleep(self._dice.uniform(0, 0.3))
            worker.send_signal(signal.SIGSTOP)
            os.waitpid(worker.pid, os.WUNTRACED)
            if not _has_lock(worker, inside):
                worker.send_signal(signal.SIGCONT)
                continue
            where = "at a target" if _has_lock(worker, "target-") else "elsewhere in a batch"
            self.tally[f"Kills {where}"] += 1
            worker.kill()
            worker.wait()
            self._workers[self._workers.index(worker)] = self._start_worker()
            return True
        return False

    def _register_contracts(self) -> None:
        """So that the tables are converted from text while the kills go on."""
        fields = {"$": "id", "$.customer": "delivery", "$.lines[]": "line", "$.lines[].parcels[]": "grams"}
        levels = [
            {"path": path, "fields": [{"name": name, "dataType": "Integer"}]} for path, name in fields.items()
        ]
        for name in TARGETS:
            self._dls("contract", "put", "soak", name, self._saved({"levels": levels}))

    def _drain(self) -> None:
        give_up = time.monotonic() + _SECONDS_TO_DRAIN
        while time.monotonic() < give_up:
            self._drop([])
            self.tally["Dead letters redriven"] += self._lake.queue.redrive()
            detected = {one.file_key for one in self._lake.deliveries.rows()}
            if len(detected) >= len(self._deliveries) and not any(vars(self._lake.queue.depth()).values()):
                return
            time.sleep(1)
        self.faults.append("The queue did not drain.")

    def _verify(self, when: str) -> list[str]:
        self.tally[when] += 1
        return [f"{when}: {finding}" for finding in json.loads(self._dls("verify", "--json", fine=(0, 1)))]

    def _start_worker(self) -> subprocess.Popen:
        with (self._folder / "workers.log").open("a") as log:
            return subprocess.Popen([*_DLS, "worker", "--lake", self._lake.store.url()], stderr=log)

    def _dls(self, *words: str, fine: tuple[int, ...] = (0,)) -> str:
        command = [*_DLS, *words, "--lake", self._lake.store.url()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in fine or "Traceback" in done.stderr:
            raise SystemExit(done.stderr)
        return done.stdout

    def _saved(self, document: object) -> str:
        (self._folder / "document.json").write_text(json.dumps(document))
        return str(self._folder / "document.json")


def _has_lock(worker: subprocess.Popen, prefix: str) -> bool:
    for link in Path(f"/proc/{worker.pid}/fd").iterdir():
        with suppress(OSError):
            if f"/_locks/{prefix}" in str(link.readlink()):
                return True
    return False


if __name__ == "__main__":
    sys.exit(main())
