"""A real Jupyter server on loopback, and a browser to drive it.

GPUPERF_BROWSER picks `chromium` or `firefox`. GPUPERF_FRONT_END picks `lab`, `notebook` or `voila`.
"""

from pathlib import Path

from tests.browser.lab.browsers import BROWSER, TIMEOUT_MS, browser, executable, guarded_page
from tests.browser.lab.notebook import FRONT_END, Notebook
from tests.browser.lab.server import DEFAULT_WINDOWING, Server
from tests.browser.lab.voila import Dashboard

__all__ = [
    "BROWSER",
    "DEFAULT_WINDOWING",
    "FRONT_END",
    "ROOT",
    "TIMEOUT_MS",
    "Dashboard",
    "Notebook",
    "Server",
    "browser",
    "executable",
    "guarded_page",
]

ROOT = Path(__file__).parents[3]
