"""Open…, in `explore`."""

import pytest

from tests.support import CASES, exports


@pytest.mark.main
def test_files_and_pasted_text(notebook, tmp_path):
    page = notebook.page
    notebook.run("explorer = gw.explore(); explorer")

    def upload(files):
        notebook.press("Open…")
        page.locator(".gw-drop input[type=file]").set_input_files(files)
        page.locator(".gw-drop").wait_for(state="hidden")

    page.get_by_label("Pasted profile").fill("nothing of the kind")
    notebook.press("Open pasted text")
    assert "pasted text" in notebook.text(".gw-drop .gw-refusal[role=alert]")

    page.get_by_label("Pasted profile").fill((CASES / "partial-stalls-summary.txt").read_text())
    notebook.press("Open pasted text")
    assert notebook.value("explorer.ds.launches.values") == [3]

    # Larger than one message to the server may be.
    log = tmp_path / "job.log"
    log.write_text(
        "step done, all is well\n" * 500_000 + (CASES / "nvtx-operators.csv").read_text()
    )
    upload(log)
    assert notebook.value("gw.metric(explorer.ds, 'duration').sum().item()") == pytest.approx(4e5)
    assert not page.get_by_role("button", name="Whole capture").is_visible()

    kernels = [exports.launch(1000, 2000), exports.launch(5000, 7000)]
    samples = {0: ([0, 4000, 8000], {"SM Active": [20, 50, 0]})}
    upload(exports.nsys(tmp_path / "run.sqlite", samples, kernels))
    assert "the button “Whole capture”" in notebook.text(".gw-top")
    notebook.press("Whole capture")
    assert notebook.value("explorer.ds.kind.values") == ["trace"]

    upload(list(exports.gpu_trace(tmp_path / "export").iterdir()))
    assert notebook.value("explorer.ds.kind.values") == ["frame"]
    notebook.press("Open…")
    page.locator(".gw-drop select").first.select_option(label="ranges")
    notebook.press("Open again")
    assert "post" in notebook.value("explorer.ds.nvtx.values")
