// Draws a figure from `embedding.py`. Notebook widgets and offline reports both use it.

const ARRAYS = { float32: Float32Array, float64: Float64Array };

function toBytes(data) {
  if (typeof data === "string") return Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
  // JupyterLab passes a DataView and Colab a Uint8Array. The copy also aligns the bytes.
  if (!ArrayBuffer.isView(data)) return new Uint8Array(data);
  return new Uint8Array(data.buffer.slice(data.byteOffset, data.byteOffset + data.byteLength));
}

function inflate(data) {
  const stream = new Blob([toBytes(data)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).text();
}

// One promise for each Bokeh version on the page, however many plots ask.
function loadBokeh(version, fetchScript) {
  const loading = (globalThis.gpuperfBokeh ??= {});
  const present = () => [globalThis.Bokeh, globalThis.Bokeh?.[version]].find((b) => b?.version === version);
  loading[version] ??= (async () => {
    if (!present()) new Function(await inflate(await fetchScript())).call(globalThis);
    return present() ?? globalThis.Bokeh;
  })().catch((error) => {
    delete loading[version];
    throw error;
  });
  return loading[version];
}

function decodeColumn(Bokeh, column) {
  if (Array.isArray(column)) return column;
  if (column.parts) return column.parts.map((part) => decodeColumn(Bokeh, part));
  const cells = new ARRAYS[column.dtype](toBytes(column.bytes).buffer);
  return column.shape ? Bokeh.require("core/util/ndarray").ndarray(cells, column) : cells;
}

function decodeColumns(Bokeh, columns) {
  return Object.entries(columns).map(([name, column]) => [name, decodeColumn(Bokeh, column)]);
}

function isDark(element) {
  const [r, g, b] = (getComputedStyle(element).color.match(/[\d.]+/g) ?? [0, 0, 0]).map(Number);
  return 0.3 * r + 0.59 * g + 0.11 * b > 140;
}

// Lays a figure's HTML over it. Python has escaped that.
function addOverlay(host, html, document) {
  const overlay = Object.assign(host.ownerDocument.createElement("div"), { className: "gw-overlay", innerHTML: html });
  for (const button of overlay.querySelectorAll("[data-hides]")) {
    button.setAttribute("aria-pressed", true);
    button.onclick = () => {
      const visible = button.getAttribute("aria-pressed") === "false";
      button.setAttribute("aria-pressed", visible);
      for (const one of document.all_models) if (one.name === button.dataset.hides) one.visible = visible;
    };
  }
  host.prepend(overlay);
}

// Bokeh frames the plot that has the focus, which is of no use to someone who has just clicked it.
function hideFocus(event) {
  event.composedPath().find((node) => node.matches?.(".bk-events"))?.style.setProperty("outline", "none");
}

// Returns the Bokeh document, and functions that replace its data and that take the figure down again.
async function drawFigure(Bokeh, host, figure, columns, selection, dark) {
  // Python numbers every figure's models from 0, and Bokeh wants ids that are unique on the page.
  const prefix = `gw${(globalThis.gpuperfFigures = (globalThis.gpuperfFigures ?? 0) + 1)}`;
  const doc = JSON.parse(figure.document, (key, item) => {
    if (key === "id") return prefix + item;
    if (dark && typeof item === "string" && Object.hasOwn(figure.dark, item)) return figure.dark[item];
    const own = item?.name === "ColumnDataSource" && columns[item.attributes?.name];
    if (own) {
      const { name } = item.attributes;
      item.attributes.data = { type: "map", entries: decodeColumns(Bokeh, own) };
      const attributes = { indices: [...selection[name]] };
      item.attributes.selected = { type: "object", name: "Selection", id: `${item.id}s`, attributes };
    }
    return item;
  });
  const views = await Bokeh.embed.embed_item({ doc, root_id: doc.roots[0].id }, host);
  const roots = [...views.roots];
  const document = roots[0].model.document;
  if (figure.overlay) addOverlay(host, figure.overlay, document);
  host.addEventListener("pointerdown", hideFocus, { capture: true });
  const remove = () => {
    document.clear();
    for (const view of roots) view.remove();
    const at = Bokeh.documents.indexOf(document);
    if (at >= 0) Bokeh.documents.splice(at, 1);
    host.remove();
  };
  const setColumns = (sources) => {
    for (const [name, own] of Object.entries(sources)) {
      const source = document.get_model_by_name(name);
      if (source) source.data = Object.fromEntries(decodeColumns(Bokeh, own));
    }
  };
  return { document, setColumns, remove };
}
