"""From a finding to its line, in JupyterLab and in the report."""

import pytest

import gpuperf_widgets as gw
from tests.browser import lab
from tests.support.cubin_writer import large_report, small

IN_VIEW = """(row) => {
  const [inner, outer] = [row, row.closest(".gw-listing")].map((el) => el.getBoundingClientRect());
  return inner.top > outer.top && inner.bottom < outer.bottom;
}"""


def test_a_finding_leads_to_its_line(notebook, tmp_path):
    gw.save(small(), path := tmp_path / "small.gpuperf")
    notebook.run(f"explorer = gw.explore(gw.open_profile({str(path)!r})); explorer")
    notebook.page.locator(".gw-finding [data-gw]", has_text="kernel.cu:90").click()
    assert notebook.value("explorer.tab") == "Hotspots"
    assert "step_90(); // <b>90</b>" in notebook.text("tr.gw-chosen")
    notebook.page.locator(".gw-listing th [data-gw]", has_text="Stall samples").press("Enter")
    assert "step_11" in notebook.text("tr.gw-chosen")


@pytest.mark.main
def test_a_long_listing_opens_on_its_line_and_stays_put_when_clicked(notebook, tmp_path):
    (path := tmp_path / "large.ncu-rep").write_bytes(large_report(2000))
    notebook.run(f"explorer = gw.explore(gw.open_profile({str(path)!r})); explorer")
    notebook.press("Hotspots")
    listing, chosen = (notebook.page.locator(name) for name in (".gw-listing", "tr.gw-chosen"))
    assert chosen.evaluate(IN_VIEW)
    row = notebook.page.locator("tr[data-line][data-gw]").nth(30)
    row.scroll_into_view_if_needed()
    line, top = row.get_attribute("data-line"), listing.evaluate("(el) => el.scrollTop")
    row.click()
    assert line == f"kernel.cu:{notebook.value('explorer.panel.line')}"
    assert notebook.page.locator("tr.gw-inside").count() == 4
    assert top > 0
    assert listing.evaluate("(el) => el.scrollTop") == pytest.approx(top, abs=1)


def test_a_finding_leads_to_its_line_in_the_report(browser, tmp_path):
    page = lab.guarded_page(browser)
    page.goto(gw.report(small(), tmp_path / "small.html").as_uri())
    page.locator("#findings [data-gw]", has_text="kernel.cu:90").click()
    page.wait_for_selector("tr.gw-chosen[data-line='kernel.cu:90']")
    page.get_by_role("button", name="Warp stalls").click()
    page.wait_for_selector("#panel[data-state=ready] .gw-ranked")
    assert page.locator("#panel [data-gw]").count() == 0
    assert page.problems == []
    page.context.close()
