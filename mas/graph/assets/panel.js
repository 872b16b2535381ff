// What the panel says about the graph, a trace, a step, or a node or line.

const percent = (share) => `${+(share * 100).toFixed(share < 0.1 ? 1 : 0)}%`;
const dollars = (nano) => `$${+(nano / 1e9).toPrecision(2)}`;
const duration = (seconds) => (seconds < 1 ? `${+(seconds * 1000).toPrecision(2)} ms` : `${+seconds.toPrecision(3)} s`);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const section = (title, ...children) => children.flat().some(Boolean) && h("section", h("h2", title), children);
const figures = (pairs) => h("div.figures", pairs.filter(Boolean).map(([name, value]) => h("div", h("b", String(value)), name)));
const heading = (text, back) => h("div.title", h("h1", text), back && h("button", { onclick: back }, "Back"));

const UNITS = {
  visit: "A visit lasts from when the work reaches this agent until it hands the work on.",
  step: "This graph is from an earlier mas, which counted each message or span. Infer it again to count visits.",
};

function template(text) {
  const parts = text.split(/(\{\{|\}\}|\{[\p{L}\p{N}_]+\})/u);
  return h("pre", parts.map((part, index) => (index % 2 === 0 ? part : /^(\{\{|\}\})$/.test(part) ? part[0] : h("mark", part))));
}

function tallyFigures(tally, agentUnit) {
  return tally && figures([
    [tally.of === "agent" ? `${agentUnit}s` : "times", tally.count.toLocaleString("en")],
    ["traces", tally.traces.toLocaleString("en")],
    tally.of !== "handover" && ["had an error", `${tally.failures.toLocaleString("en")} of ${tally.count.toLocaleString("en")}`],
    tally.tokens && ["tokens", compact(tally.tokens)],
    tally.nanodollars && ["cost", dollars(tally.nanodollars)],
    tally.microseconds && ["mean time", duration(tally.microseconds / 1e6 / tally.count)],
  ]);
}

class Panel {
  constructor(app) {
    this.app = app;
  }

  overview() {
    const { graph } = this.app;
    const own = (family) => graph.marks.filter((mark) => mark.of === family && !mark.foreign);
    const ranked = (field) => own("state").filter((mark) => mark.tally?.[field]).sort((a, b) => b.tally[field] - a.tally[field]).slice(0, 5);
    const list = (marks, note) => marks.length > 0 && h("div.rows", marks.map((mark) =>
      h("button.row", { onclick: () => this.app.showState(mark.key[0]) }, h("span", mark.key[0]), h("span.muted", note(mark.tally)))));
    const departing = graph.traces.map((trace, index) => ({ ...trace, index })).filter((trace) => trace.unexplained);
    return [
      heading(graph.title),
      figures([["states", own("state").length], ["transitions", own("transition").length], ["agents", own("agent").length], ["traces", graph.counted]]),
      graph.traces.length === 0
        ? h("p.muted", "Choose a state or a line to see its evidence. To overlay traces, name them after the graph in ", h("code", "mas graph view"), ".")
        : h(`p.banner.${departing.length ? "bad" : "good"}`, `The graph explains ${graph.traces.length - departing.length} of the ${plural(graph.traces.length, "trace")} in this page.`),
      section("Traces that depart", departing.length > 0 && h("div.rows", departing.map((trace) =>
        h("button.row", { onclick: () => this.app.overlay(trace.index), title: trace.file }, h("span", this.app.traceName(trace)), h("span.muted", `${plural(trace.unexplained, "step")} unexplained`))))),
      section("Memory", Object.entries(graph.memory).map(([key, value]) => h("p", h("b", key), " ", value))),
      section("Names that vary by run", graph.names.map(template)),
      section("Most tokens", list(ranked("tokens"), (tally) => compact(tally.tokens))),
      section("Most failures", list(ranked("failures"), (tally) => `${tally.failures} of ${tally.count}`)),
    ];
  }

  trace() {
    const { steps } = this.app, trace = this.app.graph.traces[this.app.trace];
    const first = steps.find((step) => step.reasons.length);
    return [
      heading(trace.id, () => this.app.overlay(null)),
      h("p.place", trace.file),
      first ? h("p.banner.bad", h("strong", `Departs at step ${first.number}, ${first.state}: `), first.reasons[0])
        : h("p.banner.good", "The graph explains every move."),
      this.steps(steps),
    ];
  }

  steps(steps) {
    return steps.length > 0 && h("div.rows", steps.map((step) =>
      h(`button.row${step.reasons.length ? ".bad" : ""}`, { onclick: () => this.app.choose(step) },
        h("span.count", String(step.number)), h("span", step.state), step.errors.length > 0 && h("span.badge.warn", "failed"),
        h("span.muted", step.subject + (step.receiver && ` → ${step.receiver}`)))));
  }

  step(step) {
    const { steps } = this.app;
    const move = (name, other) => h("button", { name, disabled: !other, onclick: () => this.app.choose(other) }, name);
    return [
      heading(`${step.number}. ${step.state}`, () => this.app.choose(null)),
      h("div.group", move("Previous step", steps[steps.indexOf(step) - 1]), move("Next step", steps[steps.indexOf(step) + 1])),
      h("p.place", step.place),
      step.name && !step.state.includes(step.name) && h("p", h("span.muted", "Named in the trace: "), step.name),
      step.reasons.map((reason) => h("p.banner.bad", h("strong", "Unexplained: "), reason)),
      step.errors.map((error) => h("p.banner.warn", h("strong", "Failed: "), error)),
      figures([["subject", step.subject], step.receiver && ["receiver", step.receiver], step.tokens && ["tokens", compact(step.tokens)], step.seconds && ["time", duration(step.seconds)]]),
      section("Tools", step.tools.length > 0 && h("p", step.tools.join(", "))),
      [["Data", step.data], ["System prompt", step.system], ["Instruction", step.instruction]].map(([title, text]) => section(title, text && h("pre", text))),
    ];
  }

  item(item) {
    const { graph, level, steps } = this.app;
    const marks = item.marks.map((number) => graph.marks[number]);
    const lines = graph.levels[level].lines.filter((line) => !this.app.hidden(line));
    const neighbours = (near, far) => {
      const found = lines.filter((line) => line[near] === item.id);
      return found.length > 0 && h("div.rows", found.map((line) => h("button.row", { onclick: () => this.app.choose(line) },
        h("span", line[far]), line.shape !== "forward" && h("span.badge.warn", line.shape), h("span.muted", `×${this.app.sum(line, "count")}`))));
    };
    const title = item.label == null ? `${item.source} → ${item.target}` : item.owner == null ? item.label : `${item.owner}: ${item.label}`;
    return [
      heading(title, () => this.app.choose(null)),
      marks.map((mark) => this.mark(mark, marks.length === 1)),
      section("In this trace", this.steps(steps.filter((step) => step.marks.some((number) => item.marks.includes(number))))),
      section("From", neighbours("target", "source")),
      section("To", neighbours("source", "target")),
    ];
  }

  mark({ of, key, own, tally, foreign, opens }, alone) {
    const by = (subject, receiver) => `by ${subject}${receiver && ` to ${receiver}`}`;
    const instruction = own.instruction_prompt || tally?.instruction;
    const body = [
      foreign && h("p.banner.bad", "This is not in the graph."),
      own.description && h("p", own.description),
      tallyFigures(tally, this.app.graph.agentUnit),
      of === "agent" && h("p.muted", UNITS[this.app.graph.agentUnit]),
      own.ends?.length > 0 && h("p.muted", `A branch may end here, with ${own.ends.join(" or ")}.`),
      section("Always comes with", (own.together ?? []).map(([state, ...who]) => h("p", `${state} ${by(...who)}`))),
      section("System prompt", own.system_prompt && template(own.system_prompt)),
      section(own.instruction_prompt ? "Instruction" : "Instruction, from one trace", instruction && template(instruction)),
      section("Evidence", tally?.links.length > 0 && h("div.rows", tally.links.map((link, index) => this.link(link, opens[index])))),
    ];
    if (of !== "transition") return body;
    return h("details", { open: alone }, h("summary", by(key[2], key[3]), " ", h("span.muted", tally ? `×${tally.count}` : "")), h("div", body));
  }

  // `opens` is the trace and step in this page that have the link's content, if any do.
  link({ place, trace, failed }, opens) {
    const content = h("span", trace, " ", failed && h("span.badge.warn", "failed"), h("div.place", place));
    return opens
      ? h("button.row.evidence", { onclick: () => this.app.overlay(...opens) }, content)
      : h("div.row", content, h("span.badge", "not in this page"));
  }
}
