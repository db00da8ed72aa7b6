"""No test here leaves this machine, or touches the user's cache."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gpuperf_widgets.examples import downloads


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A loopback server in place of the real host. It serves `files`, and notes `requests`."""
    with HTTPServer(("127.0.0.1", 0), _Files) as running:
        running.files, running.requests, running.withheld = {}, [], 0
        thread = threading.Thread(target=running.serve_forever, args=(0.005,))
        thread.start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{running.server_port}")
        monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path / "cache")
        monkeypatch.delenv("GPUPERF_EXAMPLES", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield running
        running.shutdown()
        thread.join()
