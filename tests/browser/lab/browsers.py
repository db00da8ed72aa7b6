"""The browser that is installed, and pages that stay on loopback."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

BROWSER = os.environ.get("GPUPERF_BROWSER", "chromium")
TIMEOUT_MS = 45_000
WINDOW = {"width": 1100, "height": 1500}
_PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}
_LAUNCH_OPTIONS = {
    # With no GPU, Chromium would emulate one, which costs far more than drawing without.
    "chromium": {"args": ["--disable-gpu", "--disable-software-rasterizer"]},
    # This channel drives a stock Firefox, which without DNS cannot call its maker's services.
    "firefox": {"channel": "moz-firefox", "firefox_user_prefs": {"network.dns.disabled": True}},
}
_ELSEWHERE = re.compile(r"^https?://(?!127\.0\.0\.1[:/])")
# Notebook 7 throws the first while it starts, with no widget on the page. anywidget throws the
# second on a busy page, and our widgets recover.
_NOT_OUR_ERRORS = r"reading 'schema'.*notebook_core|\[anywidget\] Failed to initialize model"
# Voilà's own page asks for its icons and for MathJax. Those are refused too, but are no problem.
_NOT_OUR_REQUESTS = r"/@fortawesome/|/mathjax/"


def executable():
    """The path of the chosen browser, or None where it is not on PATH."""
    return next(filter(None, map(shutil.which, _PROGRAMS[BROWSER])), None)


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        kind = getattr(playwright, BROWSER)
        launched = kind.launch(executable_path=executable(), **_LAUNCH_OPTIONS[BROWSER])
        yield launched
        launched.close()


def guarded_page(browser, width=WINDOW["width"], height=WINDOW["height"], **options):
    """A page whose `problems` lists script errors, and requests that tried to leave loopback."""
    page = browser.new_context(viewport={"width": width, "height": height}, **options).new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.add_init_script(path=Path(__file__).with_name("activity.js"))
    page.problems = []

    def record(error):
        if not re.search(_NOT_OUR_ERRORS, text := f"{error}\n{error.stack}", re.DOTALL):
            page.problems.append(text)

    page.on("pageerror", record)
    page.on("dialog", lambda dialog: dialog.accept())

    def refuse(route):
        if not re.search(_NOT_OUR_REQUESTS, route.request.url):
            page.problems.append(f"request to {route.request.url}")
        route.abort()

    page.route(_ELSEWHERE, refuse)
    return page
