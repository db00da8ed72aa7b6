// Keeps count of the work that a page has begun, so that a test can wait for just that long.
(() => {
  const LONGEST_DELAY_MS = 250; // a longer timer is no part of the answer to a click
  const QUIET_FRAMES = 2;
  const pending = new Map();
  let ended = 0;
  const begin = (key, what) => pending.set(key, what);
  const end = (key) => (ended += pending.delete(key));
  const { setTimeout, clearTimeout } = window;

  // Widgets' modules come from blobs, and so does the BokehJS that they run.
  window.setTimeout = (action, ms, ...rest) => {
    const ours = ms > 0 && ms <= LONGEST_DELAY_MS && new Error().stack.includes("blob:");
    if (!ours) return setTimeout(action, ms, ...rest);
    const timer = setTimeout(() => (end(timer), action(...rest)), ms);
    begin(timer, `the timer ${action}`);
    return timer;
  };
  window.clearTimeout = (timer) => (end(timer), clearTimeout(timer));

  const { createObjectURL, revokeObjectURL } = URL;
  URL.createObjectURL = (blob) => {
    const url = createObjectURL(blob);
    if (blob.type === "text/javascript") begin(url, "a widget's module");
    return url;
  };
  URL.revokeObjectURL = (url) => (end(url), revokeObjectURL(url));

  const { arrayBuffer } = Blob.prototype;
  Blob.prototype.arrayBuffer = function () {
    begin(this, "a file");
    return arrayBuffer.call(this).finally(() => end(this));
  };

  // A message to the kernel is dealt with once the page has handled the idle status that follows it.
  function watch(kernel) {
    window.activity.kernel = kernel;
    kernel.anyMessage.connect((_, { msg, direction }) => {
      if (direction === "send" && msg.channel === "shell") begin(msg.header.msg_id, msg.header.msg_type);
    });
    kernel.iopubMessage.connect((_, msg) => {
      if (msg.content.execution_state === "idle") end(msg.parent_header.msg_id);
    });
  }

  // A plot that was off the page when its turn came is not drawn until it is scrolled into view.
  function sleeps(plot) {
    const { top, bottom } = plot.getBoundingClientRect();
    return plot.dataset.state === "postponed" && (bottom <= 0 || top >= innerHeight);
  }

  function unfinished() {
    const plots = [...document.querySelectorAll(".gw-plot")].filter((el) => el.offsetParent && !sleeps(el));
    const undrawn = plots.map((el) => el.dataset.state).filter((state) => state !== "ready");
    const unpainted = [...(window.Bokeh?.index ?? [])].filter((view) => !view.has_finished());
    return [
      ...pending.values(),
      ...undrawn.map((state) => `a plot that is ${state}`),
      ...unpainted.map((view) => `Bokeh to paint ${view}`),
    ];
  }

  async function settled(timeout) {
    const deadline = performance.now() + timeout;
    for (let quiet = 0; quiet < QUIET_FRAMES; ) {
      if (performance.now() > deadline) throw new Error(`Still waiting for ${unfinished().join(", ")}`);
      const before = ended;
      // Frames cost the browser work, so none is asked for while there is something to wait for.
      if (pending.size) await new Promise((resolve) => setTimeout(resolve, 10));
      else await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      quiet = ended === before && !unfinished().length ? quiet + 1 : 0;
    }
  }

  window.activity = { watch, settled };
})();
