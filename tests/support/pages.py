"""Running a page inside the shell, without a browser."""

import re

import pytest
from streamlit.testing.v1 import AppTest

from tests.support.browser import APP


@pytest.fixture
def open_page(monkeypatch):
    """`open_page(lake, "trace", window="today")` gives an AppTest that has run once."""

    def opened(lake, path, **parameters):
        monkeypatch.setenv("DLS_LAKE", lake.store.url())
        app = AppTest.from_function(_console, args=(APP.parent / "pages",), default_timeout=60)
        app.query_params.update(parameters)
        app._page_hash = _page_hash(path)
        return app.run()

    return opened


def shown_text(app):
    """All the prose on the page, without Markdown's escapes."""
    kinds = ("title", "subheader", "markdown", "caption", "text", "error", "warning", "info", "success")
    prose = "\n".join(element.value for kind in kinds for element in getattr(app, kind))
    return re.sub(r"\\(.)|:gray\[\]", r"\1", prose)


def errors_of(app):
    """Apart from the notice that no worker runs, which is true of nearly every test's lake."""
    return [one.value for one in app.error if "No worker is running" not in one.value]


def _console(pages_folder):
    from dls_core.ui.shell import draw_console

    draw_console(pages_folder)


def _page_hash(path):
    # AppTest.switch_page needs a first run on another page, and cannot tell /trace from /.
    from streamlit.util import calc_hash

    return calc_hash(path)
