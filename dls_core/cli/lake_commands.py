"""Creating a lake, empty or with sample data, and running its worker."""

import logging
import os
import signal
import threading
from typing import Annotated

import typer

from dls_core.background import PeriodicTask, in_background
from dls_core.cli.options import JsonOption, LakeOption, open_lake
from dls_core.cli.output import StderrHandler, print_json, progress_bar, say

commands = typer.Typer()


@commands.command()
def demo(
    lake: Annotated[
        str | None, typer.Option(metavar="PATH", help="The lake. Default: DLS_LAKE, or else ./demo-lake.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The console's port.")] = 8501,
    no_serve: Annotated[bool, typer.Option("--no-serve", help="Build the lake, then exit.")] = False,
    external: Annotated[
        bool, typer.Option("--external", help="Show another pipeline's tables, in ./demo-external-lake.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Build a sample lake, or top it up, and serve it."""
    location = lake or os.environ.get("DLS_LAKE")
    if external:
        url, task = _external_demo(location or "./demo-external-lake")
    else:
        url, task = _own_demo(location or "./demo-lake")
    if no_serve:
        if as_json:
            print_json({"lake": url, "url": None})
    else:
        from dls_core.ui.serving.server import serve

        with in_background(task.repeat, wait=False):
            serve(url, port=port, open_browser=True, as_json=as_json)


def _own_demo(location: str) -> tuple[str, PeriodicTask]:
    from dls_core.demo.history import drop_due_files, fill
    from dls_core.lake.lake import create_lake

    lake = create_lake(location)
    say(f"Sending the sample business's files through the lake at {lake.store.url()}.")
    with progress_bar("Files") as progress:
        fill(lake, progress)
    say(f"Ready. To try a file of your own, drop it in {lake.store.url('landing')} and open Sources.")
    return lake.store.url(), PeriodicTask(lambda: drop_due_files(lake), 5, "No sample file could be dropped.")


def _external_demo(location: str) -> tuple[str, PeriodicTask]:
    from dls_core.config.environment import read_environment
    from dls_core.demo.external import build_pipeline, connect, require_local
    from dls_core.lake.lake import create_lake

    require_local(location, read_environment().queue)
    lake = create_lake(location)
    pipeline = build_pipeline(lake)
    connect(lake, pipeline)
    say(f"Ready. The console reads another pipeline's tables in {pipeline.files.parent}.")
    say("An outage has stranded files of pos/receipts. Find them on DLS Trace and choose Load Trusted.")

    def run() -> None:
        pipeline.consume(lake.queue, lake.clock())
        pipeline.deliver(lake.clock())

    return lake.store.url(), PeriodicTask(run, 1, "The sample pipeline failed.")


@commands.command()
def init(lake: LakeOption = None, as_json: JsonOption = False) -> None:
    """Create a lake and its empty tables."""
    from dls_core.lake.lake import create_lake

    store = create_lake(lake).store
    say(f"The lake at {store.url()} is ready. Sources drop their files in {store.url('landing')}.")
    if as_json:
        print_json({"lake": store.url(), "landing": store.url("landing")})


@commands.command()
def worker(
    lake: LakeOption = None,
    once: Annotated[bool, typer.Option("--once", help="Take all that is waiting, then exit.")] = False,
    watch_only: Annotated[
        bool,
        typer.Option("--watch-only", help="Run monitors, alerts and maintenance, and take no message."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a worker, which moves files through the zones."""
    from dls_core.config.environment import read_environment
    from dls_core.pipeline.worker import Worker

    logging.basicConfig(format="%(asctime)s worker: %(message)s", handlers=[StderrHandler()])
    logging.getLogger("dls_core").setLevel(logging.INFO)
    opened = open_lake(lake)
    running = Worker(opened, watch_only=watch_only, processes=read_environment().worker_processes)
    stop = threading.Event()
    if running.only_watches():
        say("The worker only watches: it runs monitors, alerts and maintenance, and takes no message.")
    elif not once:
        say(f"The worker is watching {opened.store.url('landing')}.")
    before = {
        number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        if once:
            with progress_bar("Files") as progress:
                running.run_once(progress, stop)
        else:
            running.run_forever(stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    say(f"The worker has stopped. Files handled: {running.files_handled:,}.")
    if as_json:
        print_json({"files": running.files_handled})
