"""Other tools, each in an environment of its own, and commands timed as whole processes."""

import compileall
import json
import os
import subprocess
import sys
import time
import venv
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from harness import Measured, peak_bytes

PROJECT = Path(__file__).parents[1]
DLS = Path(sys.executable).with_name("dls")

_FOLDER = Path(os.environ.get("DLS_BENCH_PEERS") or PROJECT / ".peers")
_RELEASE = "49ecf59"
_PINS = {
    "dlt": ("dlt[deltalake]==1.31.0", "deltalake==1.7.0", "pyarrow==27.0.0"),
    # pointblank imports importlib_resources without depending on it.
    "pointblank": ("pointblank==1.1.1", "polars==2.2.0", "importlib_resources==6.5.2"),
    "soda": ("soda-core==4.28.0", "soda-duckdb==4.28.0", "duckdb==2.0.1"),
}
# pointblank sends nothing unless it is given an exporter.
_NO_TELEMETRY = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "SODA_CORE_TELEMETRY_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
}


def peer_python(name: str) -> Path:
    """Installs the peer if its environment lacks the pinned versions."""
    python = _FOLDER / name / "bin" / "python"
    if not python.exists():
        venv.create(_FOLDER / name, with_pip=True)
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *_PINS[name]]
    subprocess.run(install, check=True, stdout=sys.stderr)
    return python


def released_code() -> Path:
    """Unpacks the last release from git, and compiles it as an installer would."""
    folder = _FOLDER / _RELEASE
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", _RELEASE, "dls_core"], cwd=PROJECT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    return folder


def whole_process(*command: str | Path) -> Measured:
    """From start to exit, with the memory of its children. The answer is the JSON that the command prints."""
    with TemporaryFile() as output, TemporaryFile() as log:
        start, peaks = time.perf_counter(), {}
        process = subprocess.Popen(command, stdout=output, stderr=log, env=os.environ | _NO_TELEMETRY)
        while process.poll() is None:
            with suppress(IndexError, OSError):  # a process that has just ended has no memory to report
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
                peaks |= {pid: peak_bytes(pid) for pid in (process.pid, *children)}
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.stderr.buffer.write(log.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(seconds, sum(peaks.values()), json.load(output))
