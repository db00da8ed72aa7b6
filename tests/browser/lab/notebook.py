"""A notebook in JupyterLab or Notebook 7."""

import os
import secrets

import nbformat

from tests.browser.lab.browsers import WINDOW
from tests.browser.lab.output import PREAMBLE, Output

FRONT_END = os.environ.get("GPUPERF_FRONT_END", "lab")
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_REMEMBER = """
import os, sys
sys.as_started = os.getcwd(), dict(os.environ)
"""
_FORGET = """
import ipywidgets, os, sys
ipywidgets.Widget.close_all()
os.chdir(sys.as_started[0])
os.environ.clear()
os.environ.update(sys.as_started[1])
get_ipython().reset(new_session=False)
"""
_ONE_EMPTY_CELL = """() => {
  const notebook = jupyterapp.shell.currentWidget.content;
  const cells = notebook.model.sharedModel;
  cells.insertCell(0, { cell_type: "code", source: "" });
  notebook.activeCellIndex = 0;
  cells.deleteCellRange(1, cells.cells.length);
  getSelection().removeAllRanges();
}"""


def write_notebook(path, sources):
    spec = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=spec), path)


class Notebook(Output):
    """One open notebook. `front_end` is `lab` or `notebook`, unless an `address` is given."""

    def __init__(self, server, page, front_end="lab", name=None, windowing="none", address=None):
        super().__init__(page)
        self.server, self.windowing = server, windowing
        self.name = name or f"n{secrets.token_hex(4)}.ipynb"
        self.path = server.notebooks / self.name
        if not self.path.exists():
            write_notebook(self.path, [""])
        workspace = f"lab/workspaces/w{secrets.token_hex(4)}/tree"
        route = {"lab": workspace, "notebook": "notebooks"}[front_end]
        server.set_windowing(windowing)
        page.goto(address or f"{server.url}/{route}/{self.name}?token={server.token}")
        self._wait_for_kernel(_KERNEL)
        if front_end == "lab":
            page.evaluate("jupyterapp.shell.collapseLeft()")
        self.execute(_REMEMBER)
        self.execute(PREAMBLE)

    def clear(self):
        """Take away the cells, names, widgets and settings that a test has left."""
        self.page.evaluate(_ONE_EMPTY_CELL)
        self.page.set_viewport_size(WINDOW)
        self.page.mouse.move(0, 0)
        self.execute(_FORGET)
        self.execute(PREAMBLE)
        self.settle()

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.page.evaluate(script, [name, arguments])

    def run(self, code):
        """Run `code` as the notebook's only cell, and wait until its plots are drawn."""
        self.page.evaluate(
            """(code) => {
              const notebook = jupyterapp.shell.currentWidget.content;
              notebook.activeCellIndex = 0;
              notebook.activeCell.model.sharedModel.setSource(code);
            }""",
            code,
        )
        self.command("notebook:run-cell")
        self._wait_for_panel()

    def dark(self, on=True):
        self.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if on else 'Light'}")
        themed = f"body[data-jp-theme-light={str(not on).lower()}]"
        self.page.wait_for_selector(themed, state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")
        self.page.wait_for_timeout(600)
        self.settle()

    def _save_and_reload(self):
        self.command("docmanager:save")
        self.server.set_windowing(self.windowing)
        self.page.reload()
        self._wait_for_kernel(_KERNEL)

    def reload(self):
        self._save_and_reload()
        self.page.wait_for_selector(".gw-plot[data-state=ready]", state="attached")
        self.settle()

    def reload_with_a_new_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self._save_and_reload()
        self.execute(_REMEMBER)

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.context.close()
