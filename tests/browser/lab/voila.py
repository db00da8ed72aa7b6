"""A notebook as Voilà serves it: run to its end first, and only then shown, with no cells."""

import secrets

from tests.browser.lab.notebook import write_notebook
from tests.browser.lab.output import PREAMBLE, Output


class Dashboard(Output):
    """Stands in for a `Notebook`, in a test that starts by running its one cell."""

    def __init__(self, server, page):
        super().__init__(page)
        self.server = server

    def run(self, code):
        """Serve `code` as a notebook, in a new kernel, and wait until its plots are drawn."""
        name, server = f"n{secrets.token_hex(4)}.ipynb", self.server
        write_notebook(server.notebooks / name, [PREAMBLE, code])
        self.page.goto(f"{server.url}/voila/render/{name}?token={server.token}")
        self._wait_for_kernel("window.jupyterapp?.widgetManager?.kernel")
        self._wait_for_panel()

    def close(self):
        kernel, server = self.page.evaluate("window.activity?.kernel?.id"), self.server
        self.page.goto("about:blank")
        if kernel:
            self.page.request.delete(f"{server.url}/api/kernels/{kernel}?token={server.token}")
        self.page.context.close()
