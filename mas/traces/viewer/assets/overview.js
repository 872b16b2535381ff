// The list of a run's tasks.

const naturally = new Intl.Collator("en", { numeric: true }).compare;
const COLUMNS = [
  { name: "Task", key: (row) => row.task_id },
  { name: "Question and answer", key: (row) => row.question ?? "" },
  { name: "Status", key: (row) => row.status },
  { name: "Confidence", key: (row) => row.team_confidence?.overall ?? -1 },
  { name: "Calls", key: (row) => row.usage?.model_calls ?? -1, number: true },
  { name: "Tokens", key: (row) => tokensOf(row.usage), number: true },
  { name: "Time", key: (row) => row.seconds ?? -1, number: true },
];

// A task's answer in one line.
function gistOf({ question, answer, report, first_row: first, final_summary: summary, reason }) {
  if (report) return dotted(plural(report.findings.length, "finding"), summary !== question && summary);
  if (!answer) return reason ?? "";
  const cells = first?.map((cell) => cell ?? "NULL").join(", ");
  const size = answer.rows !== 1 && `${plural(answer.rows, "row")}${cells ? ": " : ""}`;
  return [size, cells, answer.rows > 1 && " …"];
}

class Overview {
  element = h("main.overview");
  status = null;
  order = { column: COLUMNS[0], sign: 1 };
  current = null;
  rows = [];
  searched = new Map(); // for each task, how many steps hold the query, and in which version of its journal
  searching = false;

  constructor(app) {
    this.app = app;
    const setup = () => card("Set-up", null, showValue({ ...app.index.header, digest: app.index.digest }));
    this.setup = disclosure(muted("How this run was set up"), null, setup);
  }

  // Each task is followed by its children.
  sorted() {
    const { column, sign } = this.order;
    const compare = (a, b) => (typeof a === "number" ? a - b : naturally(a, b));
    const branch = (rows) =>
      rows
        .toSorted((a, b) => sign * compare(column.key(a), column.key(b)) || naturally(a.task_id, b.task_id))
        .flatMap((row) => [row, ...branch(this.app.childrenOf(row))]);
    return branch(this.app.roots);
  }

  found(row) {
    const { q, deep } = this.app.place;
    const searched = this.searched.get(row.task_id);
    return deep && searched?.q === q ? searched.steps : 0;
  }

  // The tasks whose journals have yet to be searched, or have grown since.
  get unsearched() {
    const { q, deep, task } = this.app.place;
    const isDone = (row, done = this.searched.get(row.task_id)) =>
      done?.q === q && done.version === row.version;
    return deep && q && !task ? this.app.index.tasks.filter((row) => !isDone(row)) : [];
  }

  draw() {
    const { index, place } = this.app;
    const text = (r) =>
      Search.textOf([
        r.task_id,
        r.question,
        r.status,
        words(r.status),
        r.reason,
        r.doubts,
        r.caveats?.map((caveat) => caveat.text),
        r.final_summary,
        r.answer?.code,
        r.first_row,
      ]);
    const wanted = (row) => !this.status || row.status === this.status;
    this.rows = this.sorted().filter((row) => wanted(row) && (Search.matches(text(row)) || this.found(row)));
    const damaged = index.tasks.filter((row) => row.damage.length).map((row) => row.task_id);
    const deeper = place.q && !place.deep;
    const reading = this.unsearched.length > 0;
    const nothing = reading ? "Searching the journals…" : "No task matches.";
    replace(
      this.element,
      damageBanner([...index.damage, ...(damaged.length ? [`see ${damaged.join(", ")}`] : [])]),
      this.heading(),
      h(
        "div.toolbar",
        this.filters(),
        h("span.spacer"),
        deeper &&
          h(
            "button",
            { onclick: () => this.submitSearch() },
            "Search inside the journals too ",
            h("kbd", "Enter"),
          ),
      ),
      h(
        "div.card.tasks",
        h(
          "table",
          h(
            "thead",
            h(
              "tr",
              COLUMNS.map((c) => this.header(c)),
            ),
          ),
          h(
            "tbody",
            this.rows.map((r) => this.line(r)),
          ),
        ),
        !this.rows.length && h("p.nothing", index.tasks.length ? nothing : "No task has started yet."),
      ),
      this.setup,
    );
    this.app.showCount(
      place.q ? `${this.rows.length} of ${index.tasks.length}${reading ? ", searching" : ""}` : "",
    );
    if (reading && !this.searching) this.searchJournals();
  }

  heading() {
    const { name, header, tasks, digest } = this.app.index;
    const policy = Object.values(header.policies ?? {})[0];
    const began =
      header.time &&
      new Date(header.time * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const about = [
      policy?.model?.absent ? "no model" : policy?.model?.name,
      policy && `${policy.effort} effort`,
      began,
      digest ? `digest ${digest.slice(0, 12)}` : "not sealed",
    ];
    return h(
      "div.heading",
      h("div", h("h1", name), muted(dotted(about))),
      figure(`${tasks.filter((row) => row.status === "approved").length} / ${tasks.length}`, "approved"),
      figure(count(sum(tasks, (row) => row.usage?.model_calls)), "model calls"),
      figure(count(sum(tasks, (row) => tokensOf(row.usage))), "tokens"),
      figure(costOf(tasks.flatMap((row) => row.usage ?? [])), "cost"),
      figure(duration(sum(this.app.roots, (row) => row.seconds)), "task time"),
    );
  }

  filters() {
    const { tasks, live } = this.app.index;
    const filter = (status, label, number) =>
      h(
        `button.filter.${toneOf(status)}`,
        {
          "data-key": status,
          "aria-pressed": String(this.status === status),
          onclick: () => this.change({ status }),
        },
        status && h("i.dot"),
        `${label} `,
        muted(String(number)),
      );
    // The filter that is on keeps its button when its last task has moved on.
    const statuses = new Set([this.status, ...tasks.map((row) => row.status)].filter(Boolean).sort());
    const having = (status) => tasks.filter((row) => row.status === status).length;
    return [
      filter(null, "all", tasks.length),
      [...statuses].map((s) => filter(s, words(statusName(s, live)), having(s))),
    ];
  }

  change(fields) {
    Object.assign(this, fields);
    redraw(this.element, () => this.draw());
  }

  header(column) {
    const sign = this.order.column === column ? this.order.sign : 0;
    const onclick = () => this.change({ order: { column, sign: sign ? -sign : column.number ? -1 : 1 } });
    const sorted = sign !== 0 && (sign > 0 ? "ascending" : "descending");
    return h(
      column.number ? "th.number" : "th",
      { "aria-sort": sorted },
      h("button", { onclick }, column.name),
    );
  }

  line(row) {
    const { usage, actions = {} } = row;
    const href = this.linkTo(row);
    const changed = row.changes && hasChanged(row.changes);
    const caveats = (row.report?.caveats ?? row.caveats)?.filter(isWarning);
    const nested = this.rows.some((other) => other.task_id === row.parent_task);
    const detours = [
      actions.replan && plural(actions.replan, "replan"),
      actions.retry && plural(actions.retry, "retry", "retries"),
      caveats?.length
        ? plural(caveats.length, "caveat")
        : row.doubts?.length && plural(row.doubts.length, "doubt"),
    ];
    return h(
      `tr${row.task_id === this.current ? ".current" : ""}${nested ? ".child" : ""}`,
      { onclick: (event) => event.target.closest("a") || getSelection().toString() || location.assign(href) },
      h("td.name", h("a", { href, "data-key": row.task_id }, row.task_id)),
      h(
        "td.question",
        this.found(row) > 0 && badge(`found in ${plural(this.found(row), "step")}`, "accent"),
        changed != null && badge(changed ? "changed" : "same as before", changed ? "accent" : "plain"),
        h("div", row.question ?? ""),
        h("div.gist", gistOf(row)),
      ),
      h(
        "td.status",
        statusBadge(row.status, this.app.index.live),
        row.damage.length > 0 && [" ", badge("damaged", "bad")],
        h("div.detours", dotted(detours)),
      ),
      h("td", row.team_confidence && meter(row.team_confidence.overall)),
      h("td.number", { "data-unit": usage && "calls" }, usage && count(usage.model_calls)),
      h("td.number", { "data-unit": usage && "tokens" }, usage && count(tokensOf(usage))),
      h("td.number", usage && duration(row.seconds)),
    );
  }

  linkTo(row) {
    return link({ task: row.task_id, q: this.found(row) && this.app.place.q });
  }

  async searchJournals() {
    this.searching = true;
    for (let row; (row = this.unsearched[0]);) {
      const { q } = this.app.place;
      const detail = await this.app.load(row).catch(() => null);
      if (!detail) return (this.searching = false); // it goes on when the server answers again
      if (this.app.place.q !== q) continue;
      const steps = linkSteps(detail).steps.filter(Search.finds).length;
      this.searched.set(row.task_id, { q, version: row.version, steps });
    }
    this.searching = false;
    if (!this.app.place.task) this.app.draw({ unasked: true });
  }

  move(by) {
    const at = this.rows.findIndex((row) => row.task_id === this.current);
    this.change({ current: this.rows[Math.max(0, Math.min(this.rows.length - 1, at + by))]?.task_id });
    this.element.querySelector(".current a")?.focus();
  }

  submitSearch() {
    if (this.app.place.q) this.app.go({ deep: "1" });
  }

  keys = {
    j: () => this.move(1),
    k: () => this.move(-1),
    ArrowDown: () => this.move(1),
    ArrowUp: () => this.move(-1),
  };
}
