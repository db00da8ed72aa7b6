// A text box with a list under it. Python does the searching, and answers each `typed` message.

function render({ model, el }) {
  el.innerHTML = `<div class="gw-picker" data-lm-suppress-shortcuts="true">
    <span class="gw-muted"></span>
    <input type="text" role="combobox" aria-autocomplete="list" autocomplete="off" spellcheck="false">
    <div class="gw-found" hidden><div class="gw-note" role="status"></div><div role="listbox" tabindex="-1"></div></div>
  </div>`;
  const [label, box, popup] = el.firstChild.children;
  const [note, list] = popup.children;
  list.id = `gw-found-${Math.random().toString(36).slice(2)}`;
  box.setAttribute("aria-controls", list.id);
  label.textContent = model.get("label");
  label.hidden = !label.textContent;
  box.placeholder = model.get("placeholder");
  box.ariaLabel = label.textContent || box.placeholder;

  // `asked` is the text that is being searched for, and null while the box is not in use.
  let asked = null;
  let answered = null;
  let cursor = -1;

  function ask(text) {
    asked = text;
    model.send({ typed: text });
  }

  function rest() {
    asked = answered = null;
    popup.hidden = true;
    box.ariaExpanded = "false";
    box.value = model.get("value");
  }

  function moveTo(place) {
    cursor = place;
    [...list.children].forEach((line, at) => (line.ariaSelected = String(at === place)));
    box.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  function makeLine([name, description], at) {
    const line = document.createElement("div");
    line.innerHTML = `<code></code><div class="gw-muted"></div>`;
    line.firstChild.textContent = name;
    line.lastChild.textContent = description;
    line.role = "option";
    line.id = `${list.id}-${at}`;
    line.onclick = () => finish({ picked: name });
    return line;
  }

  function show(answer) {
    if (answer.typed !== asked) return;
    answered = asked;
    note.textContent = answer.note;
    note.hidden = !answer.note;
    list.replaceChildren(...answer.lines.map(makeLine));
    popup.hidden = false;
    box.ariaExpanded = "true";
    list.scrollTop = 0;
    moveTo(answer.leads ? 0 : -1);
  }

  function finish(message) {
    model.send(message);
    rest();
    box.select();
  }

  function step(by) {
    if (asked === null) return ask("");
    moveTo(Math.max(0, Math.min(cursor + by, list.children.length - 1)));
    const line = list.children[cursor];
    if (!line) return;
    const least = line.offsetTop + line.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, least), line.offsetTop);
  }

  function enter() {
    if (asked === null) return;
    // The list may still be that of fewer letters. Then Python finds the best match itself.
    const isCurrent = answered === asked;
    if (isCurrent && list.children[cursor]) list.children[cursor].click();
    else if (asked.trim() && (!isCurrent || model.get("takes_any"))) finish({ entered: asked });
  }

  const keys = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Enter: enter, Escape: rest };
  box.onkeydown = (event) => {
    if (!keys[event.key] || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    keys[event.key]();
  };
  box.onfocus = box.onclick = () => {
    if (asked !== null) return;
    box.select();
    ask("");
  };
  box.oninput = () => ask(box.value);
  box.onblur = rest;
  popup.onmousedown = (event) => event.preventDefault(); // the box keeps the focus
  model.on("msg:custom", show);
  model.on("change:value", () => asked === null && rest());
  rest();
}
