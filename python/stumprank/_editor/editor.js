// Draws the state that widget.py sends. Names and labels only ever become text nodes.

const DIRECTIONS = {
  where_supported: "one way, unless the data disagree",
  auto: "one way",
  increasing: "rises",
  decreasing: "falls",
  peak: "rises, then falls",
  valley: "falls, then rises",
  "": "any shape",
};
const Z_95 = 1.96;

function make(tag, { key, label, ...properties }, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  // Focus returns to the control of the same key after each redraw.
  if (key) node.dataset.key = key;
  // JupyterLab would take the arrows and letters for its own. It asks the focused node itself.
  node.dataset.lmSuppressShortcuts = "true";
  if (label) node.setAttribute("aria-label", label);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const text = (className, ...children) => make("span", { className }, ...children);
const signed = (number, digits) =>
  `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;

// A stretch of a track whose ends stand for `low` and `high`.
function mark(className, [low, high], from, to = from) {
  const place = (value) => (100 * (Math.min(Math.max(value, low), high) - low)) / (high - low);
  const node = text(className);
  node.style.left = `${place(Math.min(from, to))}%`;
  if (from !== to) node.style.width = `${Math.abs(place(to) - place(from))}%`;
  return node;
}

function tile({ name, now, first }, digits) {
  const shown = (value) => value?.toFixed(digits) ?? "none";
  const change = now === first ? "as at first" : `${signed(now - first, digits)} from ${shown(first)}`;
  return make("div", { className: "tile" }, text("quiet", name), make("b", {}, shown(now)), text("quiet", change));
}

function featureList(view, send) {
  const most = Math.max(...view.features.map((each) => each.importance)) || 1;
  const item = (name, ...extra) => {
    const onclick = () => send({ kind: "open", name });
    const button = make("button", { key: `open ${name}`, title: name, onclick }, name, extra);
    if (name === view.open.name) button.setAttribute("aria-current", "true");
    return button;
  };
  return make(
    "nav",
    { label: "Features" },
    text("quiet", "On the card"),
    view.features.map((each) => item(each.feature, mark("size", [0, most], 0, each.importance))),
    view.absent.length > 0 && text("quiet", "Left out"),
    view.absent.map((name) => item(name)),
  );
}

function binTable(view, chosen, onchange) {
  const { lines } = view.open;
  const reach = Math.max(1, ...lines.map((line) => Math.abs(line.points) + Z_95 * line.stderr));
  const highest = Math.max(0, ...lines.flatMap((line) => line.samples.map((own) => own.rate?.[0] ?? 0)));
  const points = [-reach, reach];
  const rates = [0, Math.min(1, 1.25 * highest) || 1];
  const cell = (className, ...children) => make("td", { className }, ...children);
  const heading = (name, colSpan = 1, className = "") => make("th", { colSpan, className }, name);

  function row(line, at) {
    const toggle = (event) => {
      event.target.checked ? chosen.add(at) : chosen.delete(at);
      onchange();
    };
    const box = make("input", { type: "checkbox", key: `line ${at}`, checked: chosen.has(at), onchange: toggle });
    const error = Z_95 * line.stderr;
    return make(
      "tr",
      {},
      make(
        "th",
        { scope: "row" },
        make("label", {}, box, text("name", line.text)),
        line.locked && text("tag", "locked"),
        line.tie && text("tag", `joined ${line.tie}`),
      ),
      line.samples.flatMap(({ rows, rate }) => [
        cell("", rows.toLocaleString("en")),
        cell("", rate && `${(100 * rate[0]).toFixed(1)}%`),
      ]),
      cell(
        "chart",
        line.samples.map(({ rate }, sample) =>
          text(`track sample-${sample}`, rate && [mark("whisker", rates, rate[1], rate[2]), mark("dot", rates, rate[0])]),
        ),
      ),
      cell("", make("b", {}, line.points), error > 0 && text("quiet", ` ±${error.toFixed(0)}`)),
      cell("quiet", line.first !== line.points && (line.first ?? "new")),
      cell(
        "chart",
        text(
          "track points",
          line.points !== 0 && mark(line.points > 0 ? "bar up" : "bar down", points, 0, line.points),
          error > 0 && mark("whisker", points, line.points - error, line.points + error),
        ),
      ),
    );
  }

  const head = [
    [heading(""), view.samples.map((name, at) => heading(name, 2, `legend sample-${at}`)), heading("", 4)],
    [
      heading("bin"),
      view.samples.flatMap(() => [heading("rows"), heading("bad")]),
      heading(`bad rate, 0 to ${(100 * rates[1]).toPrecision(rates[1] < 1 ? 2 : 3)}%`),
      heading("points"),
      heading("at first"),
      heading("with 95% intervals"),
    ],
  ];
  return make(
    "table",
    {},
    make("thead", {}, head.map((cells) => make("tr", {}, ...cells))),
    make("tbody", {}, lines.map(row)),
  );
}

// What can be done with the chosen lines.
function lineTools({ lines, is_main: isMain }, chosen, send) {
  const places = [...chosen].sort((a, b) => a - b);
  const picked = places.map((at) => lines[at]);
  const tool = (name, action, ...fields) => {
    const onsubmit = (event) => {
      event.preventDefault();
      send({ ...action(), lines: places });
    };
    return make("form", { onsubmit }, make("button", { key: name }, name), fields);
  };
  if (!picked.length) return [text("quiet", isMain ? "Tick bins to join, split or lock them." : "Tick a line to lock it.")];
  const [line, tools] = [picked[0], []];
  if (isMain && picked.length > 1) tools.push(tool("Join", () => ({ kind: "join" })));
  if (isMain && picked.length === 1) {
    if (line.kind === "interval") {
      const value = make("input", { key: "value", label: "Value to split at", value: line.middle ?? "" });
      tools.push(tool("Split at", () => ({ kind: "split", text: value.value }), value));
    } else if (line.labels.length > 1) {
      const options = line.labels.map((label) => make("option", {}, label));
      const size = Math.min(options.length, 5);
      const list = make("select", { key: "labels", label: "Labels to split off", multiple: true, required: true, size }, options);
      const labels = () => [...list.selectedOptions].map((option) => option.index);
      tools.push(tool("Split off", () => ({ kind: "split", labels: labels() }), list));
    }
    if (line.tie && line.kind !== "interval") tools.push(tool("Unjoin", () => ({ kind: "split" })));
  }
  const points = make("input", { key: "points", label: "Points to lock at", type: "number", required: true, value: line.points });
  tools.push(tool("Lock at", () => ({ kind: "lock", text: points.value }), points));
  if (picked.every((each) => each.locked)) tools.push(tool("Unlock", () => ({ kind: "unlock" })));
  if (picked.every((each) => each.kind === "rule")) tools.push(tool("Drop rule", () => ({ kind: "drop" })));
  return tools;
}

function directionTool(direction, send) {
  const options = Object.entries(DIRECTIONS).map(([value, words]) =>
    make("option", { value, selected: value === direction }, words),
  );
  const list = make("select", { key: "direction", label: "Direction of risk" }, options);
  // A button, since the arrow keys change a list at each press.
  const onclick = () => send({ kind: "direction", text: list.value });
  return text("direction", "Risk ", list, make("button", { key: "set", label: "Set direction", onclick }, "Set"));
}

function openFeature(view, chosen, send) {
  const { name, reason, direction } = view.open;
  const button = (words, kind) => make("button", { key: "presence", onclick: () => send({ kind }) }, words);
  const head = (...children) => make("header", {}, make("h4", {}, name), ...children);
  if (reason !== null)
    return make("section", {}, head(button("Add", "add")), make("p", {}, `It is left out: ${reason}.`));
  const tools = make("div", { className: "tools" });
  const update = () => tools.replaceChildren(...lineTools(view.open, chosen, send));
  update();
  return make(
    "section",
    {},
    head(direction !== null && directionTool(direction, send), button("Drop", "drop")),
    make("div", { className: "bins" }, binTable(view, chosen, update)),
    tools,
  );
}

function render({ model, el }) {
  const [body, status, code] = [make("div", {}), make("p", { role: "status" }), make("pre", {})];
  const root = make("div", { className: "sr-editor" }, body, status, make("details", {}, make("summary", {}, "Code"), code));
  const chosen = new Set();

  function send(action) {
    if (root.ariaBusy === "true") return;
    root.ariaBusy = "true";
    if (action.kind !== "open") status.textContent = "Fitting…";
    model.send({ ...action, serial: model.get("_view").serial });
  }

  function draw() {
    const view = model.get("_view");
    const focused = body.querySelector(":focus")?.dataset.key;
    const scrolled = body.querySelector("nav")?.scrollTop;
    if (!view.has_failed) chosen.clear();
    const undo = make("button", { key: "undo", disabled: !view.code, onclick: () => send({ kind: "undo" }) }, "Undo");
    const list = featureList(view, send);
    body.replaceChildren(
      make("div", { className: "top" }, view.ginis.map((each) => tile(each, 4)), tile(view.size, 0), undo),
      make("div", { className: "panes" }, list, openFeature(view, chosen, send)),
    );
    list.scrollTop = scrolled;
    status.textContent = view.message;
    status.className = view.has_failed ? "failed" : "";
    code.textContent = view.code || "# No edits yet.";
    root.ariaBusy = "false";
    if (focused) {
      const controls = [...body.querySelectorAll("[data-key]:enabled")];
      const keys = [focused, "line 0", "presence"];
      keys.map((key) => controls.find((each) => each.dataset.key === key)).find(Boolean).focus();
    }
  }

  draw();
  el.append(root);
  model.on("change:_view", draw);
  return () => model.off("change:_view", draw);
}

export default { render };
