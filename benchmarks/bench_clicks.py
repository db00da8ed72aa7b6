"""The slowest new tab or selection in `explore`, in JupyterLab, beside an earlier release's.

The earlier release comes from this repository's history. Each click's time goes to stderr.
"""

import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import CHECKOUT, Figure
from benchmarks.inputs import FULL_SET, MANY_LAUNCHES, corpus_report
from tests.browser import lab

_EARLIER = "9cea39b"
_REPEATS = 3
_TABS, _ROWS = ".gw-tabs button", ".gw-list tbody tr"
# Clicks, and returns the seconds until the frame that shows the last change to the page. That
# includes drawing on a canvas, which BokehJS begins by clearing it.
_TIMED_CLICK = """async (target) => {
  const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
  const drawing = () => document.querySelector(".gw-plot[data-state=busy]");
  let [changed, answered] = [true, false];
  const changes = new MutationObserver(() => (changed = true));
  const panel = target.closest(".gw-panel");
  changes.observe(panel, { subtree: true, childList: true, attributes: true });
  const canvas = CanvasRenderingContext2D.prototype;
  const { clearRect } = canvas;
  canvas.clearRect = function (...box) {
    changed = true;
    clearRect.apply(this, box);
  };
  const start = performance.now();
  target.click();
  const answer = () => (answered = changed = true);
  setTimeout(() => kernel.requestExecute({ code: "" }).done.then(answer));
  let end = start;
  while (!answered || performance.now() - end < 500) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (changed || drawing()) end = performance.now();
    changed = false;
  }
  changes.disconnect();
  canvas.clearRect = clearRect;
  return (end - start) / 1000;
}"""


def clicks(notebook: lab.Notebook, report: str) -> Iterator[tuple[str, Any]]:
    """Open a report, and yield what to click: each tab for the first time, then another row."""
    notebook.run(f"gw.explore(gw.open_profile({str(corpus_report(report))!r}))")
    rows = notebook.page.locator(_ROWS)
    for place, tab in enumerate(notebook.page.locator(_TABS).all()):
        title = tab.inner_text().strip()
        if place:
            yield f"the tab {title}", tab
        yield f"a row in {title}", rows.nth((place + 1) % rows.count())


def server_of(package: Path, folder: Path) -> lab.Server:
    """Start a server whose kernels import the package from this folder."""
    jupyter = [sys.executable, "-m", "jupyterlab", "--no-browser"]
    return lab.Server(folder, command=["env", f"PYTHONPATH={package}", *jupyter])


def _earlier_release(scratch: Path) -> Path:
    archive = ["git", "archive", _EARLIER, "gpuperf_widgets"]
    packed = subprocess.run(archive, cwd=lab.ROOT, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "x"], cwd=scratch, check=True, input=packed)
    return scratch


def _slowest(browser: Any, package: Path, folder: Path) -> tuple[str, float]:
    """Return the click whose median time is the longest, and that time."""
    server, times = server_of(package, folder), defaultdict(list)
    try:
        for report in (FULL_SET, MANY_LAUNCHES) * _REPEATS:
            notebook = lab.Notebook(server, lab.guarded_page(browser))
            for name, target in clicks(notebook, report):
                times[f"{name} ({report.split('-')[0]})"].append(target.evaluate(_TIMED_CLICK))
            notebook.close()
    finally:
        server.close()
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"{folder.name}: {seconds:.3f} s for {name}", file=sys.stderr)
    return max(medians.items(), key=lambda item: item[1])


def figures(scratch: Path) -> Iterator[Figure]:
    with lab.browser() as browser:
        click, ours = _slowest(browser, CHECKOUT, scratch / "now")
        then, peer = _slowest(browser, _earlier_release(scratch), scratch / _EARLIER)
    yield Figure(
        f"`explore`'s slowest click: {click}", "s", ours, f"{_EARLIER}'s: {then}", peer, 1 / 3
    )
