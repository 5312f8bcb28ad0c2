"""Remakes docs/images/. Run `make screenshots`, with LAKE=FOLDER to use a demo lake that exists."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, launch, wait_until_idle
from tests.support.servers import free_port, is_listening, wait_for

IMAGES = Path(__file__).with_name("images")
WIDTH = 1440
# By page, how much of it is shown.
HEIGHTS = {"trace": 882, "checklist": 720, "publishes": 720, "validation": 875, "quality": 720, "hold": 720}
DLS = [sys.executable, "-m", "dls_core"]


def main():
    chromium = find_chromium() or sys.exit("The screenshots need Chromium on PATH or in CHROMIUM.")
    with TemporaryDirectory() as scratch:
        lake = Path(sys.argv[1] if sys.argv[1:] else Path(scratch, "demo-lake")).resolve()
        # Away from the developer's own settings and secrets, which could name a real queue or channel.
        variables = {name: value for name, value in os.environ.items() if not name.startswith("DLS_")}
        apart = {"cwd": scratch, "env": variables | {"LOGNAME": "demo"}}
        subprocess.run([*DLS, "demo", "--no-serve", "--lake", lake], check=True, **apart)
        with serving(lake, apart) as url, sync_playwright() as playwright:
            browser = launch(playwright, chromium)
            for name, height in HEIGHTS.items():
                page = browser.new_page(viewport={"width": WIDTH, "height": height})
                page.set_default_timeout(90_000)
                page.goto(f"{url}/{'publishes' if name == 'hold' else name}?refresh=off")
                if name == "hold":
                    page.locator("summary", has_text="warehouse/stock").click()
                if name == "validation":
                    page.get_by_role("button", name="Select all systems").click()
                    page.get_by_role("heading", name="Validation Summary").hover()
                save(page, name, lake)
                page.close()


@contextmanager
def serving(lake, apart):
    port = free_port()
    with subprocess.Popen([*DLS, "serve", "--lake", lake, "--port", str(port)], **apart) as server:
        try:
            wait_for(lambda: server.poll() is not None or is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def save(page, name, lake):
    wait_until_idle(page)
    page.wait_for_timeout(1500)  # Tables and charts are painted after the script has ended.
    if page.locator("[data-testid=stException]").count():
        sys.exit(f"The page {name} shows an exception.")
    for element in page.get_by_text(str(lake)).all():
        if (box := element.bounding_box()) and box["y"] < HEIGHTS[name]:
            sys.exit(f"The page {name} shows the lake's path.")
    page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
