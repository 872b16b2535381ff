// Holds what is shown (a level, a colouring, a trace, a choice) and redraws when any of it changes.
// All of it is kept in the address, so that a view can be reloaded, gone back to and shared.

const LEVELS = { states: "States", agents: "Agents", tools: "Agents and tools" };

const nameOf = (item) => JSON.stringify(item.id == null ? [item.source, item.target] : [item.id]);

class App {
  level = "states";
  colour = "";
  trace = null;
  steps = [];
  chosen = null;

  constructor(graph) {
    this.graph = graph;
    this.panel = new Panel(this);
    const spent = (field) => graph.marks.some((mark) => mark.tally?.[field]);
    this.colours = [["", "Nothing"], spent("tokens") && ["tokens", "Tokens"], spent("nanodollars") && ["nanodollars", "Dollars"], ["failures", "Failure rate"]].filter(Boolean);
    this.tabs = Object.entries(LEVELS).map(([level, name]) => h("button", { value: level, onclick: () => this.showLevel(level) }, name));
    this.ambiguous = new Set(graph.traces.map((trace) => trace.id)).size < graph.traces.length;
    this.picker = h("select", { onchange: ({ target }) => this.overlay(target.value === "" ? null : +target.value) },
      h("option", { value: "" }, "None"),
      graph.traces.map((trace, index) => h("option", { value: index }, (trace.unexplained ? "departs: " : "") + this.traceName(trace))));
    this.palette = h("select", { onchange: ({ target }) => ((this.colour = target.value), this.choose(this.chosen)) },
      this.colours.map(([value, name]) => h("option", { value }, name)));
    this.viewport = new Viewport(() => this.choose(null));
    this.legend = h("div.legend");
    this.stage = h("main.stage", this.viewport.element, h("div.foot", this.legend, h("div.zoom", this.viewport.sight, this.viewport.buttons)));
    this.aside = h("aside", { tabindex: 0, "aria-label": "Details" });
    document.body.append(
      h("header.bar", h("span.brand", "mas"), h("h1", graph.title), h("div.group", this.tabs),
        h("label", h("span.muted", "Colour by"), this.palette),
        graph.traces.length > 0 && h("label", h("span.muted", "Overlay"), this.picker),
        h("button.theme", { onclick: toggleTheme }, "Theme")),
      this.stage, this.aside);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.choose(null));
    addEventListener("popstate", () => this.restore());
    this.restore();
  }

  traceName({ id, file }) {
    return this.ambiguous ? `${id} (${file})` : id;
  }

  address() {
    const { chosen } = this, step = this.steps.includes(chosen);
    const fields = {
      level: this.level !== "states" && this.level, colour: this.colour, trace: this.graph.traces[this.trace]?.digest,
      step: step && chosen.number, item: chosen && !step && nameOf(chosen),
    };
    return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  }

  // What the address names and this page lacks is left out.
  async restore() {
    const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const trace = this.graph.traces.findIndex(({ digest }) => digest === fields.trace);
    await this.load(trace < 0 ? null : trace);
    this.level = Object.hasOwn(LEVELS, fields.level) ? fields.level : "states";
    this.colour = this.colours.some(([value]) => value === fields.colour) ? fields.colour : "";
    const { nodes, lines } = this.graph.levels[this.level];
    this.show(this.steps.find((step) => step.number === +fields.step) ?? [...nodes, ...lines].find((item) => nameOf(item) === fields.item) ?? null);
    if (fields.trace && trace < 0) this.aside.prepend(h("p.banner.warn", "The address names a trace that is not in this page."));
  }

  showLevel(level) {
    this.level = level;
    this.choose(this.steps.includes(this.chosen) ? this.chosen : null);
  }

  showState(name) {
    this.level = "states";
    this.choose(this.graph.levels.states.nodes.find((node) => node.id === name));
  }

  async load(trace) {
    this.steps = trace == null ? [] : await unpack(`trace-${trace}`);
    this.trace = trace;
  }

  async overlay(trace, number) {
    await this.load(trace);
    this.choose(this.steps.find((step) => step.number === number) ?? null);
  }

  choose(item) {
    this.show(item);
    if (this.address() !== (location.hash || "#")) history.pushState(null, "", this.address());
  }

  // Drawing replaces the element that has the focus, so the focus is handed to what takes its place.
  show(item) {
    const focused = document.activeElement, inPanel = this.aside.contains(focused);
    const [node] = [...(this.canvas?.elements ?? [])].find(([, element]) => element === focused) ?? [];
    this.chosen = item;
    this.draw();
    this.aside.scrollTop = 0;
    if (node) this.canvas.focus(this.canvas.elements.get(node) ?? this.canvas.first);
    if (inPanel) ([...this.aside.querySelectorAll("button[name]:enabled")].find(({ name }) => name === focused.name) ?? this.aside).focus();
    const drawn = this.canvas.element;
    this.viewport.reveal(drawn.querySelector(".node.chosen") ?? drawn.querySelector(item ? ".line.chosen .head" : ".node.departs"));
  }

  sum(item, field) {
    return item.marks.reduce((total, number) => total + (this.graph.marks[number].tally?.[field] ?? 0), 0);
  }

  foreign(item) {
    return item.marks.every((number) => this.graph.marks[number].foreign);
  }

  // What only other traces have stays out of the drawing.
  hidden(item) {
    if (!this.foreign(item) || item.marks.some((number) => this.walked.has(number))) return false;
    return item.id == null || !this.graph.levels[this.level].lines.some((line) => [line.source, line.target].includes(item.id) && !this.hidden(line));
  }

  measure(item) {
    return this.colour === "failures" ? this.sum(item, "failures") / (this.sum(item, "count") || 1) : this.sum(item, this.colour);
  }

  spell(value) {
    return { failures: percent, nanodollars: dollars, tokens: compact }[this.colour](value);
  }

  look(item, { peak, busiest, departing }) {
    const { chosen } = this, step = this.steps.includes(chosen);
    const among = (numbers) => item.marks.some((number) => numbers.has(number));
    const walked = among(this.walked) || (this.trace != null && item.kind === "start");
    const near = chosen?.id != null && (item.source === chosen.id || item.target === chosen.id);
    const strange = item.marks.some((number) => this.walked.has(number) && this.graph.marks[number].foreign);
    const classes = {
      chosen: item === chosen || (step && among(new Set([...chosen.marks, chosen.agent]))), walked, near,
      departs: strange || (item.id != null && this.level === "states" && among(departing)),
      foreign: this.foreign(item),
      faded: this.trace != null ? !walked && !near && item !== chosen : chosen?.at != null && item.id == null && !near,
    };
    const value = this.colour ? this.measure(item) : 0;
    const count = this.trace == null ? this.sum(item, "count") : item.marks.reduce((total, number) => total + (this.walked.get(number) ?? 0), 0);
    return {
      hidden: this.hidden(item),
      classes: Object.keys(classes).filter((name) => classes[name]),
      heat: peak ? value / peak : 0,
      note: this.colour ? (value ? this.spell(value) : "") : count ? `×${compact(count)}` : "",
      weight: 1 + 1.4 * Math.sqrt(this.sum(item, "count") / busiest),
    };
  }

  draw() {
    const level = this.graph.levels[this.level];
    this.walked = new Map();
    for (const step of this.steps) for (const number of step.marks) this.walked.set(number, (this.walked.get(number) ?? 0) + 1);
    const scale = {
      peak: this.colour ? Math.max(0, ...level.nodes.map((node) => this.measure(node))) : 0,
      busiest: Math.max(1, ...level.lines.map((line) => this.sum(line, "count"))),
      departing: new Set(this.steps.flatMap((step) => (step.reasons.length ? step.marks : []))),
    };
    const looks = new Map([...level.nodes, ...level.lines].map((item) => [item, this.look(item, scale)]));
    this.canvas = new Canvas(level, (item) => looks.get(item), (item, { type }) => (type === "click" && this.viewport.dragged) || this.choose(item));
    this.stage.className = `stage ${this.colour === "failures" ? "bad" : "teal"}`;
    this.picker.value = this.trace ?? "";
    this.palette.value = this.colour;
    for (const tab of this.tabs) tab.setAttribute("aria-pressed", tab.value === this.level);
    const unit = this.level === "states" ? "messages or spans" : `${this.graph.agentUnit}s${this.level === "tools" ? " or calls" : ""}`;
    replace(this.legend, !this.colour && h("span", `× ${unit}${this.trace == null ? "" : " in this trace"}`), h("span", h("i.back"), "return or loop"), this.level === "states" && h("span", "● may end here"),
      this.trace != null && h("span", h("i.off"), "unexplained"),
      scale.peak > 0 && h("span", "0", h("i.scale"), this.spell(scale.peak)));
    const { chosen, panel } = this;
    replace(this.aside, this.steps.includes(chosen) ? panel.step(chosen) : chosen ? panel.item(chosen) : this.trace == null ? panel.overview() : panel.trace());
    this.viewport.show(this.canvas, level !== this.drawn);
    this.drawn = level;
  }
}

unpack("graph").then((graph) => new App(graph));
