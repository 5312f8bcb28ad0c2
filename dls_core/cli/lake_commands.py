"""Creating a lake and running its worker."""

import logging
import signal
import threading
from typing import Annotated

import typer

from dls_core.cli.options import JsonOption, LakeOption
from dls_core.cli.output import print_json, progress_bar, say

commands = typer.Typer()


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
    as_json: JsonOption = False,
) -> None:
    """Run a worker, which moves files through the zones."""
    from dls_core.lake.lake import open_lake
    from dls_core.pipeline.worker import Worker

    logging.basicConfig(format="%(asctime)s worker: %(message)s")
    opened = open_lake(lake)
    running, stop = Worker(opened), threading.Event()
    before = {
        number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        if once:
            with progress_bar("Files") as progress:
                running.run_once(progress, stop)
        else:
            say(f"The worker is watching {opened.store.url('landing')}.")
            running.run_forever(stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    say(f"The worker has stopped. Files handled: {running.files_handled:,}.")
    if as_json:
        print_json({"files": running.files_handled})
