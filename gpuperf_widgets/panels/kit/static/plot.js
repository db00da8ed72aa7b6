// The widget around `embed.js`, which is prepended to this file.

const REPORT_AFTER_MS = 120;

function render({ model, el }) {
  el.classList.add("gw-plot");
  let drawn = null;
  let dark = null;
  let applying = false;
  let queue = Promise.resolve();
  let wanted = 0;
  // Whether what is drawn is out of date, and whether that is because the plot is off the page.
  let stale = false;
  let postponed = false;

  const fetchScript = async () => {
    const id = model.get("runtime").replace("IPY_MODEL_", "");
    return (await model.widget_manager.get_model(id)).get("script");
  };
  const quietly = (change) => {
    applying = true;
    try {
      change();
    } finally {
      applying = false;
    }
  };
  const tell = (trait, name, value) => {
    model.set(trait, { ...model.get(trait), [name]: value });
    model.save_changes();
  };

  // Where glyphs overlap, the last is drawn on top.
  const tellClick = (source) => model.send({ source: source.name, glyph: Math.max(...source.selected.indices) });

  function listen(document, figure) {
    for (const name of Object.keys(model.get("columns"))) {
      const selected = document.get_model_by_name(name)?.selected;
      selected?.properties.indices.change.connect(() => {
        // A click beside every glyph changes nothing, so the outline must stay.
        if (!applying && !selected.indices.length) queueMicrotask(setSelection);
      });
    }
    for (const one of document.all_models) {
      // The tool's callback also hears a click on what is selected already.
      if (one.type === "TapTool") one.callback = { execute: (_, { source }) => tellClick(source) };
      if (!one.name || !one.tags.includes("report")) continue;
      const read = () =>
        one.data
          ? Object.fromEntries(Object.entries(one.data).map(([key, cells]) => [key, [...cells]]))
          : { start: one.start, end: one.end };
      let timer;
      one.change.connect(() => {
        if (applying) return;
        clearTimeout(timer);
        // A figure that is on its way out may get its successor's data, and must not answer for it.
        const report = () => model.get("figure") === figure && tell("reported", one.name, read());
        timer = setTimeout(report, REPORT_AFTER_MS);
      });
    }
  }

  // Puts a figure, or nothing, in place of the last figure or error.
  function show(figure, stage) {
    drawn?.remove();
    for (const node of [...el.childNodes]) if (node !== stage) node.remove();
    drawn = figure;
    el.bokehDocument = figure?.document;
  }

  // JupyterLab takes a cell that is off screen out of the page, and Bokeh cannot draw there.
  function postpone() {
    stale = postponed = true;
    shown.unobserve(el);
    shown.observe(el);
  }

  async function draw() {
    if (!model.get("figure").document) return show(null);
    const Bokeh = await loadBokeh(model.get("version"), fetchScript);
    if (stale) return; // a newer figure came meanwhile, and waits its turn
    if (!el.isConnected) return postpone();
    // The old figure stays until the new one is ready, so that the page does not jump.
    const stage = el.appendChild(window.document.createElement("div"));
    stage.className = "gw-pending";
    dark = isDark(el);
    const figure = model.get("figure");
    try {
      show(await drawFigure(Bokeh, stage, figure, model.get("columns"), model.get("selection"), dark), stage);
    } catch (error) {
      if (el.isConnected) throw error;
      stage.remove();
      return postpone();
    }
    listen(drawn.document, figure);
    stage.className = "";
  }

  const setColumns = () => quietly(() => drawn?.setColumns(model.get("columns")));

  function setSelection() {
    for (const [name, indices] of Object.entries(model.get("selection"))) {
      const source = drawn?.document.get_model_by_name(name);
      if (source) quietly(() => (source.selected.indices = [...indices]));
    }
  }

  // Changes apply in order, and a figure that is already out of date is never drawn.
  let waiting = 0;
  function enqueue(step) {
    el.dataset.state = "busy";
    waiting += 1;
    queue = queue
      .then(step)
      .catch((error) => {
        show(null);
        el.textContent = `The plot could not be drawn: ${error}`;
        console.error(error);
      })
      .then(() => {
        if (--waiting === 0) el.dataset.state = postponed ? "postponed" : "ready";
      });
  }
  function redraw() {
    const mine = ++wanted;
    stale = true;
    enqueue(() => {
      if (mine !== wanted) return;
      stale = postponed = false;
      return draw();
    });
  }
  // Data can be announced before the figure that it comes with, and is not for the one on its way out.
  const update = (step) => () => stale || enqueue(() => stale || step());

  model.on("change:figure", redraw);
  model.on("change:columns", update(setColumns));
  model.on("change:selection", update(setSelection));
  model.on("msg:custom", update(setSelection));

  // A theme's style sheet arrives some time after the attribute that names it.
  const checkTheme = () => drawn && el.isConnected && isDark(el) !== dark && redraw();
  const themes = new MutationObserver(() => [50, 400, 1500].forEach((ms) => setTimeout(checkTheme, ms)));
  for (const node of [document.body, document.documentElement]) themes.observe(node, { attributes: true });
  const shown = new ResizeObserver(() => (postponed && el.isConnected ? redraw() : checkTheme()));
  shown.observe(el);

  redraw();
  return () => {
    themes.disconnect();
    shown.disconnect();
    enqueue(() => show(null));
  };
}
