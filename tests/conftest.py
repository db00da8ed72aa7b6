import os
import re

import pytest

from tests.support import CORPUS


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """Take the downloadable examples from the corpus, or fail: never from the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUPERF_EXAMPLES", str(CORPUS or tmp_path_factory.mktemp("no-examples")))
        yield


def pytest_sessionfinish(session):
    """With GPUPERF_ALLOWED_SKIPS set, fail on any skip whose reason that pattern does not match."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    allowed = os.environ.get("GPUPERF_ALLOWED_SKIPS")
    if allowed is None or reporter is None or hasattr(session.config, "workerinput"):
        return
    skipped = [
        report.nodeid
        for report in reporter.stats.get("skipped", [])
        if not (allowed and re.search(allowed, str(report.longrepr)))
    ]
    if skipped:
        reporter.write_line(f"\nThese tests could have run, but were skipped: {skipped}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
