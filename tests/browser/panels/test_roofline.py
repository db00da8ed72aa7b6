import pytest

pytestmark = pytest.mark.browser


def test_a_level_moves_the_points_and_a_click_selects_one(notebook):
    notebook.run("ds = gw.example(); panel = gw.Roofline(ds, precision='FP32'); panel")
    notebook.press("L2")
    points = notebook.columns("points")
    at = points["y"].index(max(points["y"]))
    notebook.click("points", points["x"][at], points["y"][at])

    (label,) = notebook.value("panel.kernels")
    own = f"gw.roofline(ds).sel(kernel={label}, precision='FP32', level='L2')"
    intensity, rate = notebook.value(f"[{own}[v].item() for v in ('intensity', 'performance')]")
    assert notebook.value("panel.level") == "L2"
    assert (points["x"][at], points["y"][at]) == pytest.approx((intensity, rate), rel=0.3)
    assert any(x == pytest.approx(intensity) for x in points["x"])
    assert f"#{label} " in notebook.text()


def test_a_drag_zooms_in_and_a_double_click_zooms_out(notebook):
    notebook.run("gw.Roofline(gw.example())")
    points, mouse = notebook.columns("points"), notebook.page.mouse

    def place():
        notebook.settle()
        return notebook.point("points", points["x"][0], points["y"][0])

    x, y = before = place()
    mouse.move(x - 20, y - 20)
    mouse.down()
    mouse.move(x + 60, y + 60, steps=3)
    mouse.up()
    assert place() != pytest.approx(before, abs=10)
    mouse.dblclick(x, y)
    assert place() == pytest.approx(before, abs=1)
