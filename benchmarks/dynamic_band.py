"""Scores the dynamic band: python benchmarks/dynamic_band.py [FOLDER_WITH_NAB_SERIES]"""

import csv
import json
import random
import sys
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from statistics import mode

from dls_core.quality.baselines.selection import Past, Sample
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.rules.rule import Rule
from dls_core.quality.rules.thresholds import exact
from dls_core.quality.runs.judging import judge
from dls_core.quality.runs.run import Verdict

RULE = Rule(name="learned", metric="row_count", baseline="dynamic")
SEEDS, DAYS = 50, 120


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data/nab")
    for name, labelled in json.loads((folder / "anomaly_windows.json").read_text()).items():
        score_nab(folder / name, labelled)
    for growth in (0, 0.01):
        score_quiet_weekends(growth)


def score_nab(path: Path, labelled: list[list[str]]) -> None:
    totals = daily_totals(path)
    red = judged_days(totals)
    windows = [{day for day in red if start[:10] <= str(day) <= end[:10]} for start, end in labelled]
    normal = red.keys() - set().union(*windows)
    print(
        f"{path.name}: {len(totals)} days, {len(red)} judged; "
        f"hits {sum(any(red[day] for day in days) for days in windows)} of {sum(map(bool, windows))} windows "
        f"({len(windows)} labelled); false alarms {sum(red[day] for day in normal)} of {len(normal)} days"
    )


def score_quiet_weekends(growth: float) -> None:
    counts: Counter[str] = Counter()
    for seed in range(SEEDS):
        series = quiet_weekends(seed, growth)
        for day, is_red in judged_days(series).items():
            kind = "weekend days" if day.weekday() >= 5 else "weekdays"
            counts[kind] += 1
            counts[f"{kind} flagged"] += is_red
        day = [day for day in series if day.weekday() < 5][-1]
        counts["halved weekdays"] += 1
        counts["halved weekdays caught"] += judged_days(series | {day: series[day] / 2})[day]
    print(f"quiet weekends, growing {growth:.0%} a day: {dict(counts)}")


def daily_totals(path: Path) -> dict[date, float]:
    """Leaves out the days that lack readings, whose totals say nothing about the labels."""
    readings = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            readings[date.fromisoformat(row["timestamp"][:10])].append(float(row["value"]))
    full = mode(map(len, readings.values()))
    return {day: sum(values) for day, values in readings.items() if len(values) == full}


def quiet_weekends(seed: int, growth: float) -> dict[date, float]:
    noise = random.Random(seed)
    days = [date(2026, 1, 1) + timedelta(days=number) for number in range(DAYS)]
    return {
        day: round((100 if day.weekday() >= 5 else 1000) * (1 + growth * number) * noise.gauss(1, 0.05))
        for number, day in enumerate(days)
    }


def judged_days(totals: dict[date, float]) -> dict[date, bool]:
    """Whether each day is red, knowing only the days before it."""
    samples, red = [], {}
    for day, total in sorted(totals.items()):
        at = datetime.combine(day, time(), UTC)
        verdict = judge(RULE, Measurement(total), Past(samples, at, UTC)).verdict
        if verdict is not Verdict.NO_BASELINE:
            red[day] = verdict is Verdict.RED
        samples.append(Sample(at, exact(total)))
    return red


if __name__ == "__main__":
    main()
