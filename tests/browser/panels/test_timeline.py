"""The Timeline panel in JupyterLab."""

import numpy as np
import pytest

from tests.support.exports import launch, nsys, pushed

HOSTILE = '<img src=x onerror="window.hacked=1">@x{0} $$x^2$$'
SOURCE = "track active"
_VISIBLE = """(name) => [...document.querySelector(".gw-plot").bokehDocument.all_models]
  .find((one) => one.name === name).visible"""
_RANGE = """() => {
  const range = document.querySelector(".gw-plot").bokehDocument.get_model_by_name("window");
  return [range.start, range.end];
}"""

# Bokeh never quite wipes the first row of the layer that it draws a dragged box on.
_INK_ON_THE_TOP_EDGE = """() => {
  const { canvas, ctx } = [...Bokeh.index.all_views()].find((view) => view.overlays?.ctx).overlays;
  return ctx.getImageData(0, 0, canvas.width, 1).data.some(Boolean);
}"""


@pytest.mark.main
def test_dragging_measures_a_span_and_a_click_lets_it_go(notebook):
    notebook.run("panel = gw.Timeline(gw.example(), kernels=13); panel")
    end, mouse = notebook.columns(SOURCE)["x"][-1], notebook.page.mouse
    # Both are found first, because Bokeh takes a pause after the button goes down for a press.
    first, last = (notebook.point(SOURCE, share * end, 50) for share in (0.1, 0.3))
    mouse.move(*first)
    mouse.down()
    mouse.move(*last, steps=4)
    mouse.up()
    measured = notebook.page.get_by_text("Mean over the span")
    measured.wait_for()
    span = notebook.value("panel.span")
    assert span == pytest.approx([0.1 * end, 0.3 * end], abs=0.01 * end)
    active = notebook.value("panel.data['mean'].sel(signal='active/SMs active').item()")
    assert active > 95
    assert f"{active:.1f} %" in notebook.text(".gw-panel .gw-table:has-text('over the span')")
    notebook.press("Zoom in")
    assert notebook.value("panel.window") == span
    assert notebook.page.evaluate(_RANGE) == span
    notebook.click(SOURCE, 0.2 * end, 50)
    measured.wait_for(state="detached")
    assert notebook.value("panel.span") is None
    assert not notebook.page.evaluate(_INK_ON_THE_TOP_EDGE)


def test_the_wheel_brings_detail_back_and_names_stay_text(notebook, tmp_path):
    values = np.zeros(3000)
    values[1500] = 90
    samples = {0: (np.arange(3000) * 1000, {"SM Active": values})}
    kernels = [launch(1_400_000, 1_600_000, HOSTILE)]
    path = nsys(tmp_path / "run.sqlite", samples, kernels, [pushed(0, 2_000_000, HOSTILE)])
    notebook.run(f"panel = gw.Timeline(gw.open_profile({str(path)!r}, rows='trace')); panel")
    coarse, mouse = notebook.columns(SOURCE), notebook.page.mouse
    assert (max(coarse["mean0"]), max(coarse["most0"])) == (18, 90)

    mouse.move(*notebook.point("lanes", 1_500_000, 1))
    notebook.page.get_by_text(HOSTILE).first.wait_for()
    assert notebook.page.evaluate("window.hacked") is None

    mouse.move(*notebook.point(SOURCE, 1_500_000, 50))
    notebook.page.keyboard.down("Control")
    for _ in range(12):
        mouse.wheel(0, -120)
        notebook.page.wait_for_timeout(30)
    notebook.page.keyboard.up("Control")
    notebook.page.get_by_text("the pale band").wait_for(state="detached")
    window = notebook.value("panel.window")
    assert window[0] < 1_500_000 < window[1] < window[0] + 590_000
    assert max(notebook.columns(SOURCE)["mean0"]) == 90
    notebook.reload()
    assert notebook.page.evaluate(_RANGE) == window


def test_a_row_has_its_own_scale_and_tooltip_and_its_legend_hides_a_line(notebook):
    notebook.run("gw.Timeline(gw.example(), kernels=13)")
    page, steps = notebook.page, notebook.columns(SOURCE)
    step = int(np.abs(np.diff(steps["mean0"])).argmax())  # the next step differs most from this
    x, y = notebook.point(SOURCE, (steps["x"][step] + steps["x"][step + 1]) / 2, 50)
    title = page.locator(".gw-row-title", has_text="Active").bounding_box()
    labels = [one.bounding_box() for one in page.locator(".gw-row-label", has_text="50 %").all()]
    own = next(box for box in labels if box["y"] > title["y"])
    assert own["y"] + own["height"] / 2 == pytest.approx(y, abs=1.5)
    page.mouse.move(x, y)
    values = page.locator(".bk-tooltip-content", has_text="SMs active").locator("b")
    shown = [float(line.removesuffix(" %")) for line in values.inner_text().splitlines()]
    means = [column[step] for name, column in steps.items() if name.startswith("mean")]
    assert shown == pytest.approx(means, abs=0.006)

    entry = page.get_by_role("button", name="SMs active")
    for expected in (False, True):
        entry.click()
        assert page.evaluate(_VISIBLE, "active/SMs active") is expected


def test_a_longer_launch_is_shown_whole_after_a_zoom_on_a_shorter(notebook):
    notebook.run("panel = gw.Timeline(gw.example(), kernels=13); panel")
    notebook.execute("times = gw.metric(gw.example(), 'duration').to_series()")
    notebook.execute("panel.kernels = int(times.idxmin())")
    notebook.press("Zoom in")
    assert notebook.value("panel.window") is not None
    notebook.execute("panel.kernels = int(times.idxmax())")
    notebook.settle()
    assert notebook.value("panel.window") is None
    assert notebook.page.evaluate(_RANGE) == notebook.value("panel._tracks.extent")
