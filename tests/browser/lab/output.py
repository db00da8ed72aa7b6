"""What a test does with the panels on a page, whichever front end shows them."""

import json
import time

from tests.browser.lab.browsers import TIMEOUT_MS

PREAMBLE = "import gpuperf_widgets as gw"
_DOUBLE_CLICK_S = 0.35
_EXECUTE = """async ([code, value]) => {
  const future = activity.kernel.requestExecute({ code, user_expressions: { value } });
  return (await future.done).content;
}"""
_PLOTS = "[...document.querySelectorAll('.gw-plot')].filter((el) => el.offsetParent)"
_SOURCE = f"(name) => {_PLOTS}.map((el) => el.bokehDocument?.get_model_by_name(name)).find(Boolean)"
_TO_SCREEN = f"""([name, x, y]) => {{
  const source = ({_SOURCE})(name);
  const view = [...Bokeh.index.all_views()].find(
    (v) => v.frame && v.model.renderers?.some((r) => r.data_source === source));
  const drawn = view.model.renderers.find((r) => r.data_source === source);
  const {{ x_scale, y_scale }} = Bokeh.index.get_one(drawn).coordinates;
  view.el.scrollIntoView({{ block: "center" }});
  const box = view.canvas_view.el.getBoundingClientRect();
  return [box.left + x_scale.compute(x), box.top + y_scale.compute(y)];
}}"""


class Output:
    """A page of panels, and the kernel behind it."""

    _last_click = 0

    def __init__(self, page):
        self.page = page

    def _wait_for_kernel(self, kernel):
        """Wait until the kernel that a script expression gives is ready, and follow its work."""
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'", polling=50)
        self.page.evaluate(f"{kernel}.info")
        self.page.evaluate(f"activity.watch({kernel})")

    def _wait_for_panel(self):
        errors = self.page.locator(
            ".jp-OutputArea [data-mime-type$='stderr']:has-text('Traceback')"
        )
        self.settle()
        self.page.locator(".gw").or_(errors).first.wait_for()
        assert not errors.count(), errors.first.inner_text()
        self.settle()

    def execute(self, code, expression="None"):
        """Run `code` in the kernel, out of sight, and return `expression` through JSON."""
        wrapped = (
            f"__import__('json').dumps({expression}, default=lambda x: x.tolist()).encode().hex()"
        )
        reply = self.page.evaluate(_EXECUTE, [code, wrapped])
        outcome = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert outcome["status"] == "ok", "\n".join(outcome["traceback"])
        return json.loads(bytes.fromhex(outcome["data"]["text/plain"].strip("'")))

    def value(self, expression):
        """Evaluate in the kernel, after it has dealt with what the page sent."""
        self.settle()
        return self.execute("", expression)

    def settle(self):
        """Wait until the kernel has answered the page, and every plot is drawn."""
        self.page.evaluate(f"activity.settled({TIMEOUT_MS})")

    def columns(self, source):
        """The data that the browser holds for a named source."""
        self.settle()
        entries = f"Object.entries(({_SOURCE})(name).data).map(([k, v]) => [k, [...v]])"
        return self.page.evaluate(f"(name) => Object.fromEntries({entries})", source)

    def point(self, source, x, y):
        """Where data coordinates lie on the page, in the figure that draws a named source."""
        return self.page.evaluate(_TO_SCREEN, [source, x, y])

    def click(self, source, x, y):
        """Click at data coordinates, and not so soon that Bokeh would see a double click."""
        time.sleep(max(0, self._last_click + _DOUBLE_CLICK_S - time.monotonic()))
        self.page.mouse.click(*self.point(source, x, y))
        self._last_click = time.monotonic()
        self.settle()

    def press(self, label):
        """Click a button or tab."""
        self.page.locator(".gw button", has_text=label).first.click()
        self.settle()

    def enter(self, box, text):
        """Put text in a box, and press Enter."""
        box.fill(text[:-1])
        box.press_sequentially(text[-1:])  # Firefox sees no change unless a key was pressed
        box.press("Enter")
        self.settle()

    def text(self, selector=".gw-headline"):
        self.settle()
        return self.page.locator(selector).first.inner_text()

    def screenshot(self, path, margin=0):
        self.settle()
        self.page.mouse.move(0, 0)
        panel = self.page.locator(".gw").first
        panel.evaluate(f"(el) => (el.style.padding = '{margin}px')")
        self.settle()
        panel.screenshot(path=path)
