import pytest

from tests.support.mixes import launch, written

pytestmark = pytest.mark.browser

# Each arrow's length along its own direction, and the texts that leave the chart or meet a box.
_LAYOUT = """() => {
  const rect = (el) => el.getBoundingClientRect();
  const all = (selector) => [...document.querySelectorAll(`.gw-memory ${selector}`)];
  const meet = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const whole = rect(document.querySelector(".gw-memory"));
  const texts = all(".gw-lane > span");
  const clashes = (el) =>
    rect(el).left < whole.left - 1 || rect(el).right > whole.right + 1 ||
    [...all(".gw-level"), ...texts].some((other) => other !== el && meet(rect(el), rect(other)));
  const arrows = all(".gw-lanes .gw-arrow > i").map(rect);
  const sideways = arrows.map((one) => one.width > one.height);
  return [sideways, texts.filter(clashes).map((el) => el.innerText)];
}"""


@pytest.mark.main
def test_the_memory_chart_follows_the_row_and_fits_any_width(notebook):
    notebook.run("ds = gw.example(); panel = gw.MemoryTraffic(ds); panel")
    notebook.execute("panel.kernels = [6]")
    read = notebook.value("gw.metric(ds, 'dram_read_bytes').sel(kernel=6).item()")
    number, unit = notebook.text("[data-link=dram_to_l2] b").split()
    assert float(number) * {"kB": 1e3, "MB": 1e6}[unit] == pytest.approx(read, rel=0.01)
    for width, sideways in ((900, True), (680, True), (600, False), (340, False)):
        notebook.page.locator(".gw-memory").evaluate(f"(el) => (el.style.width = '{width}px')")
        directions, clashing = notebook.page.evaluate(_LAYOUT)
        assert (set(directions), clashing) == ({sideways}, []), width


def test_a_click_on_a_category_lists_its_opcodes(notebook, tmp_path):
    first = launch("a", {"DFMA": 50, "IMAD": 50}, ns=2e3)
    written(tmp_path, first, launch("b", {"DADD": 40, "LDG": 160}))
    path = str(tmp_path / "mix.ncu-rep")
    notebook.run(f"panel = gw.InstructionMix(gw.open_profile({path!r})); panel")
    notebook.click("mix", 10, 1)
    assert notebook.text() == "#1 b: FP64 is 20.0 % of 200 warp instructions."
    assert "LDG" not in notebook.text(".gw-ranked")
    notebook.click("mix", 10, 1)
    assert "LDG" in notebook.text(".gw-ranked")
    notebook.press("Count")
    assert max(notebook.columns("mix")["right"]) == 200
    notebook.page.locator(".gw-controls select").select_option(label="Global memory")
    assert notebook.value("panel.category") == "global_memory"
