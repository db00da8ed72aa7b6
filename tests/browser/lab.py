"""A real Jupyter server on loopback, and Chromium to drive it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

ROOT = Path(__file__).parents[2]
TIMEOUT_MS = 90_000
DEFAULT_WINDOWING = "default"
PREAMBLE = "import gpuperf_widgets as gw"
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyter-notebook/notebook-extension/scroll-output": {"autoScrollOutputs": False},
}
# Notebook 7 throws the first while it starts, with no widget on the page. anywidget throws the
# second on a busy page, and our widgets recover.
_NOT_OURS = r"reading 'schema'.*notebook_core|\[anywidget\] Failed to initialize model"
_EXECUTE = """async (code) => {
  const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
  const future = kernel.requestExecute({ code: code[0], user_expressions: { value: code[1] } });
  return (await future.done).content;
}"""
_PLOTS = "[...document.querySelectorAll('.gw-plot')].filter((el) => el.offsetParent)"
_SOURCE = f"(name) => {_PLOTS}.map((el) => el.bokehDocument?.get_model_by_name(name)).find(Boolean)"
_TO_SCREEN = f"""([name, x, y]) => {{
  const source = ({_SOURCE})(name);
  const view = [...Bokeh.index.all_views()].find(
    (v) => v.frame && v.model.renderers?.some((r) => r.data_source === source));
  const drawn = view.model.renderers.find((r) => r.data_source === source);
  const {{ x_scale, y_scale }} = Bokeh.index.get_one(drawn).coordinates;
  view.el.scrollIntoView({{ block: "center" }});
  const box = view.canvas_view.el.getBoundingClientRect();
  return [box.left + x_scale.compute(x), box.top + y_scale.compute(y)];
}}"""


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium())
        yield launched
        launched.close()


def guarded_page(browser, width=1100, height=1500, **options):
    """A page whose `problems` lists script errors, and requests that tried to leave loopback."""
    page = browser.new_context(viewport={"width": width, "height": height}, **options).new_page()
    page.set_default_timeout(TIMEOUT_MS)
    page.problems = []

    def record(error):
        if not re.search(_NOT_OURS, text := f"{error}\n{error.stack}", re.DOTALL):
            page.problems.append(text)

    page.on("pageerror", record)
    page.on("dialog", lambda dialog: dialog.accept())

    def refuse(route):
        page.problems.append(f"request to {route.request.url}")
        route.abort()

    page.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), refuse)
    return page


class Server:
    """Serves JupyterLab and Notebook 7 from a private folder."""

    def __init__(self, folder, python=sys.executable, command=None):
        self.folder, self.token = Path(folder), secrets.token_hex(8)
        self.notebooks = self.folder / "notebooks"
        self.notebooks.mkdir(parents=True, exist_ok=True)
        names = (
            "JUPYTER_CONFIG",
            "JUPYTER_DATA",
            "JUPYTER_RUNTIME",
            "JUPYTERLAB_SETTINGS",
            "JUPYTERLAB_WORKSPACES",
        )
        env = {f"{name}_DIR": str(self.folder / name) for name in names}
        for plugin, values in _SETTINGS.items():
            self._write_settings(plugin, values)
        config = {
            "ServerApp": {"ip": "127.0.0.1", "port": 0, "allow_root": True},
            "IdentityProvider": {"token": self.token},
            "LabApp": {
                "expose_app_in_browser": True,
                "news_url": None,
                "extension_manager": "readonly",
            },
            "JupyterNotebookApp": {"expose_app_in_browser": True},
        }
        (self.folder / "JUPYTER_CONFIG").mkdir(exist_ok=True)
        (self.folder / "JUPYTER_CONFIG" / "jupyter_server_config.json").write_text(
            json.dumps(config)
        )
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(
                command or [python, "-m", "jupyterlab", "--no-browser"],
                cwd=self.notebooks,
                env=os.environ | env | {"IPYTHONDIR": str(self.folder / "ipython")},
                stdout=log,
                stderr=log,
            )
        self.url = self._wait_for_address()

    def _write_settings(self, plugin, values):
        path = self.folder / "JUPYTERLAB_SETTINGS" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))

    def set_windowing(self, mode):
        """Choose how the pages that load from now on treat cells that are off screen."""
        values = {} if mode == DEFAULT_WINDOWING else {"windowingMode": mode}
        self._write_settings("@jupyterlab/notebook-extension/tracker", values)

    def _wait_for_address(self):
        for _ in range(TIMEOUT_MS // 100):
            for path in (self.folder / "JUPYTER_RUNTIME").glob("jpserver-*.json"):
                if (text := path.read_text()).endswith("}"):
                    return f"http://127.0.0.1:{json.loads(text)['port']}"
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        self.close()
        raise RuntimeError((self.folder / "server.log").read_text())

    def close(self):
        self.process.terminate()
        self.process.wait(30)


class Notebook:
    """One open notebook. `front_end` is `lab` or `notebook`, unless an `address` is given."""

    def __init__(self, server, page, front_end="lab", name=None, windowing="none", address=None):
        server.set_windowing(windowing)
        self.page, self.name = page, name or f"n{secrets.token_hex(4)}.ipynb"
        self.path = server.notebooks / self.name
        if not self.path.exists():
            spec = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            cells = [nbformat.v4.new_code_cell("")]
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=spec), self.path)
        route = (
            f"lab/workspaces/w{secrets.token_hex(4)}/tree" if front_end == "lab" else "notebooks"
        )
        page.goto(address or f"{server.url}/{route}/{self.name}?token={server.token}")
        self._wait_for_kernel()
        if front_end == "lab":
            page.evaluate("jupyterapp.shell.collapseLeft()")
        self.execute(PREAMBLE)

    def _wait_for_kernel(self):
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")
        self.page.evaluate(f"{kernel}.info")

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
        errors = self.page.locator(
            ".jp-OutputArea [data-mime-type$='stderr']:has-text('Traceback')"
        )
        self.page.locator(".gw").or_(errors).first.wait_for()
        assert not errors.count(), errors.first.inner_text()
        self.settle()

    def execute(self, code, expression="None"):
        """Run `code` in the kernel, out of sight, and return `expression` through JSON."""
        wrapped = (
            f"__import__('json').dumps({expression}, default=lambda x: x.tolist()).encode().hex()"
        )
        reply = self.page.evaluate(_EXECUTE, [code, wrapped])
        outcome = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert outcome["status"] == "ok", "\n".join(outcome["traceback"])
        return json.loads(bytes.fromhex(outcome["data"]["text/plain"].strip("'")))

    def value(self, expression):
        """Evaluate in the kernel, after it has dealt with what the page sent."""
        self.settle()
        return self.execute("", expression)

    def settle(self):
        """Wait until the kernel has answered the page, and every plot is drawn."""
        for _ in range(2):
            self.page.wait_for_timeout(200)
            self.execute("")
            self.page.wait_for_function(
                f"{_PLOTS}.every((el) => el.dataset.state === 'ready')"
                " && [...(window.Bokeh?.index ?? [])].every((view) => view.has_finished())"
            )

    def columns(self, source):
        """The data that the browser holds for a named source."""
        self.settle()
        entries = f"Object.entries(({_SOURCE})(name).data).map(([k, v]) => [k, [...v]])"
        return self.page.evaluate(f"(name) => Object.fromEntries({entries})", source)

    def point(self, source, x, y):
        """Where data coordinates lie on the page, in the figure that draws a named source."""
        return self.page.evaluate(_TO_SCREEN, [source, x, y])

    def click(self, source, x, y):
        self.page.mouse.click(*self.point(source, x, y))
        self.settle()

    def press(self, label):
        """Click a button or tab."""
        self.page.locator(".gw button", has_text=label).first.click()
        self.settle()

    def text(self, selector=".gw-headline"):
        self.settle()
        return self.page.locator(selector).first.inner_text()

    def dark(self, on=True):
        self.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if on else 'Light'}")
        themed = f"body[data-jp-theme-light={str(not on).lower()}]"
        self.page.wait_for_selector(themed, state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")
        self.page.wait_for_timeout(600)
        self.settle()

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self._wait_for_kernel()
        self.page.wait_for_selector(".gw-plot[data-state=ready]", state="attached")
        self.settle()

    def reload_with_a_new_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.command("docmanager:save")
        self.page.reload()
        self._wait_for_kernel()

    def screenshot(self, path, margin=0):
        self.settle()
        self.page.mouse.move(0, 0)
        panel = self.page.locator(".gw").first
        panel.evaluate(f"(el) => (el.style.padding = '{margin}px')")
        self.settle()
        panel.screenshot(path=path)

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.context.close()
