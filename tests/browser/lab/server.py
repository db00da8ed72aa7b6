"""A Jupyter server with settings of its own."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

from tests.browser.lab.browsers import TIMEOUT_MS

DEFAULT_WINDOWING = "default"
_FOLDERS = (
    "JUPYTER_CONFIG",
    "JUPYTER_DATA",
    "JUPYTER_RUNTIME",
    "JUPYTERLAB_SETTINGS",
    "JUPYTERLAB_WORKSPACES",
)
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/codemirror-extension/plugin": {"defaultConfig": {"cursorBlinkRate": 0}},
    "@jupyter-notebook/notebook-extension/scroll-output": {"autoScrollOutputs": False},
}
# Parts of JupyterLab that touch neither a cell's output nor the keys that it gets.
_UNUSED = (
    "celltags",
    "console",
    "csvviewer",
    "debugger",
    "extensionmanager",
    "help",
    "inspector",
    "lsp",
    "metadataform",
    "pluginmanager",
    "running",
    "settingeditor",
    "statusbar",
    "terminal",
    "toc",
)


def _write_json(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


class Server:
    """Serves JupyterLab, Notebook 7 and Voilà from a private folder.

    A `lean` one leaves out the parts of JupyterLab that the tests do not use.
    """

    def __init__(self, folder, python=sys.executable, command=None, lean=False):
        self.folder, self.token = Path(folder), secrets.token_hex(8)
        self.notebooks = self.folder / "notebooks"
        self.notebooks.mkdir(parents=True, exist_ok=True)
        self._configure(lean)
        env = {f"{name}_DIR": str(self.folder / name) for name in _FOLDERS}
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(
                command or [python, "-m", "jupyterlab", "--no-browser"],
                cwd=self.notebooks,
                env=os.environ | env | {"IPYTHONDIR": str(self.folder / "ipython")},
                stdout=log,
                stderr=log,
            )
        self.url = self._wait_for_address()

    def _configure(self, lean):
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
        folder = self.folder / "JUPYTER_CONFIG"
        if lean:
            config["ServerApp"]["jpserver_extensions"] = {"jupyter_lsp": False}
            unused = {f"@jupyterlab/{name}-extension": True for name in _UNUSED}
            _write_json(folder / "labconfig" / "page_config.json", {"disabledExtensions": unused})
        _write_json(folder / "jupyter_server_config.json", config)

    def _write_settings(self, plugin, values):
        _write_json(self.folder / "JUPYTERLAB_SETTINGS" / f"{plugin}.jupyterlab-settings", values)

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
