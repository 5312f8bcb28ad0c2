"""Runs each workload beside its baseline. Exits 1 when a target is missed. Needs Linux, for /proc."""

import argparse
import compileall
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

# Each is a module with `results(folder)`, which fails if the two sides' answers differ.
WORKLOADS = (
    "console",
    "console_age",
    "console_stall",
    "loading",
    "gate",
    "quality_history",
    "worker",
    "sparse_json",
    "many_sources",
    "merge",
    "startup",
    "external",
    "profiles",
    "checks",
    "validation",
    "retrigger",
    "report",
    "large_file",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"Any of {', '.join(WORKLOADS)}.")
    chosen = parser.parse_args().workloads or WORKLOADS
    if unknown := set(chosen) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}")
    # As pip does for the peers. A checkout has no bytecode where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(Path(__file__).parents[1] / "dls_core", quiet=1)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Workload | Measured | Target | |\n|---|---|---|---|", flush=True)
    missed = False
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            for one in importlib.import_module(name).results(Path(folder)):
                missed |= not one.met
                verdict = "met" if one.met else "**missed**"
                print(f"| {one.workload} | {one.measured} | {one.target} | {verdict} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
