import os

import pytest

from tests.support import CORPUS


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """Take the downloadable examples from the corpus, or fail: never from the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUPERF_EXAMPLES", str(CORPUS or tmp_path_factory.mktemp("no-examples")))
        yield


def pytest_sessionfinish(session):
    """Where everything is installed, a skipped test is one that should have run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    allowed = os.environ.get("GPUPERF_ALLOWED_SKIPS")
    if allowed is None or reporter is None or hasattr(session.config, "workerinput"):
        return
    skipped = [
        report.nodeid
        for report in reporter.stats.get("skipped", [])
        if not (allowed and allowed in str(report.longrepr))
    ]
    if skipped:
        reporter.write_line(f"\nThese tests could have run, but were skipped: {skipped}", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
