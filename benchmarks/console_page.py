"""Running a page's own script inside the shell, and reading its figures off the result."""

import json
import logging
import os
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from busy_lake import add_batch
from console_baseline import Shown
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from dls_core.lake.lake import create_lake

PROJECT = Path(__file__).parents[1]


def open_page(lake: Path, page: str) -> AppTest:
    """Ready for its first run. A run on another, tiny lake has made the page's imports."""
    logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").disabled = True
    with TemporaryDirectory() as tiny:
        add_batch(create_lake(tiny))
        page_on(Path(tiny), page).run()
    return page_on(lake, page)


def shown_on(app: AppTest, page: str) -> Shown:
    faults = [one.value for one in (*app.exception, *app.error) if "No worker is running" not in one.value]
    assert not faults, faults
    if page == "trace":
        boxes = "".join(element.proto.body for element in app.get("html"))
        figures, groups = _numbers(r'"funnel-count">([\d,]+)', boxes)[1:], _arrivals(app)
    else:
        figures = _numbers(r"([\d,]+)", " ".join(metric.value for metric in app.metric))
        groups = _numbers(r"error: ([\d,]+) file", " ".join(group.label for group in app.expander))
    [total] = _numbers(r"1–50 of ([\d,]+)", " ".join(caption.value for caption in app.caption))
    sourcefiles = len(app.multiselect("url_sourcefile").options)
    return Shown(sourcefiles, figures, groups, total, app.dataframe[0].value["file_key"].tolist())


def page_on(lake: Path, page: str) -> AppTest:
    os.environ["DLS_LAKE"] = str(lake)
    app = AppTest.from_function(_console, args=(PROJECT / "pages",), default_timeout=120)
    app.query_params["window"] = "30d"
    # AppTest.switch_page needs a first run on another page.
    app._page_hash = calc_hash(page)
    return app


def _console(pages):  # AppTest runs this function's text alone, where no type is imported.
    from dls_core.ui.shell import draw_console

    draw_console(pages)


def _arrivals(app: AppTest) -> list[int]:
    days: Counter[str] = Counter()
    for bars in json.loads(app.get("plotly_chart")[0].proto.spec)["data"]:
        days.update(dict(zip(bars["x"], bars["y"], strict=True)))
    return [days[day] for day in sorted(days)]


def _numbers(pattern: str, text: str) -> list[int]:
    return [int(found.replace(",", "")) for found in re.findall(pattern, text)]
