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

class Overview {
  element = h("main.overview");
  status = null;
  order = { column: COLUMNS[0], sign: 1 };
  current = null;
  rows = [];
  deep = { query: null, found: new Map() }; // how many steps of each task hold the query

  constructor(app) {
    this.app = app;
    const setup = () => card("Set-up", null, showValue({ ...app.index.header, digest: app.index.digest }));
    this.setup = disclosure(muted("How this run was set up"), null, setup);
  }

  sorted() {
    const { column, sign } = this.order;
    const compare = (a, b) => (typeof a === "number" ? a - b : naturally(a, b));
    return this.app.index.tasks.toSorted(
      (a, b) => sign * compare(column.key(a), column.key(b)) || naturally(a.task_id, b.task_id),
    );
  }

  found(row) {
    return this.deep.query === this.app.place.q ? this.deep.found.get(row.task_id) : 0;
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
        r.answer?.code,
        r.first_row,
      ]);
    const wanted = (row) => !this.status || row.status === this.status;
    this.rows = this.sorted().filter((row) => wanted(row) && (Search.matches(text(row)) || this.found(row)));
    const damaged = index.tasks.filter((row) => row.damage.length).map((row) => row.task_id);
    const deeper = place.q && this.deep.query !== place.q;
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
            { onclick: () => this.searchJournals() },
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
        !this.rows.length &&
          h("p.nothing", index.tasks.length ? "No task matches." : "No task has started yet."),
      ),
      this.setup,
    );
    this.app.showCount(place.q ? `${this.rows.length} of ${index.tasks.length}` : "");
  }

  heading() {
    const { name, header, tasks, digest } = this.app.index;
    const policy = Object.values(header.policies ?? {})[0];
    const began =
      header.time &&
      new Date(header.time * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    const about = [
      policy?.model?.name,
      policy && `${policy.effort} effort`,
      began,
      digest ? `digest ${digest.slice(0, 12)}` : "not sealed",
    ];
    return h(
      "div.heading",
      h("div", h("h1", name), muted(about.filter(Boolean).join(" · "))),
      figure(`${tasks.filter((row) => row.status === "approved").length} / ${tasks.length}`, "approved"),
      figure(count(sum(tasks, (row) => row.usage?.model_calls)), "model calls"),
      figure(count(sum(tasks, (row) => tokensOf(row.usage))), "tokens"),
      figure(costOf(tasks.flatMap((row) => row.usage ?? [])), "cost"),
      figure(duration(sum(tasks, (row) => row.seconds)), "task time"),
    );
  }

  filters() {
    const { tasks, live } = this.app.index;
    const filter = (status, label, number) =>
      h(
        `button.filter.${toneOf(status)}`,
        { "aria-pressed": String(this.status === status), onclick: () => this.change({ status }) },
        status && h("i.dot"),
        `${label} `,
        muted(String(number)),
      );
    const groups = [...Map.groupBy(tasks, (row) => row.status)].sort(([a], [b]) => naturally(a, b));
    return [
      filter(null, "all", tasks.length),
      groups.map(([s, rows]) => filter(s, words(statusName(s, live)), rows.length)),
    ];
  }

  change(fields) {
    Object.assign(this, fields).draw();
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
    const { answer, usage, actions = {} } = row;
    const href = this.linkTo(row);
    const cells = row.first_row?.map((cell) => cell ?? "NULL").join(", ");
    const size = answer && answer.rows !== 1 && `${plural(answer.rows, "row")}${cells ? ": " : ""}`;
    const detours = [
      actions.replan && plural(actions.replan, "replan"),
      actions.retry && plural(actions.retry, "retry", "retries"),
      row.doubts?.length && plural(row.doubts.length, "doubt"),
    ];
    return h(
      row.task_id === this.current ? "tr.current" : "tr",
      { onclick: (event) => event.target.closest("a") || getSelection().toString() || location.assign(href) },
      h("td", h("a", { href }, row.task_id)),
      h(
        "td.question",
        this.found(row) > 0 && badge(`found in ${plural(this.found(row), "step")}`, "accent"),
        h("div", row.question ?? ""),
        h("div.gist", answer ? [size, cells, answer.rows > 1 && " …"] : (row.reason ?? "")),
      ),
      h(
        "td",
        statusBadge(row.status, this.app.index.live),
        row.damage.length > 0 && [" ", badge("damaged", "bad")],
        h("div.detours", detours.filter(Boolean).join(" · ")),
      ),
      h("td", row.team_confidence && meter(row.team_confidence.overall)),
      [
        usage && count(usage.model_calls),
        usage && count(tokensOf(usage)),
        usage && duration(row.seconds),
      ].map((v) => h("td.number", v)),
    );
  }

  linkTo(row) {
    return link({ task: row.task_id, q: this.found(row) && this.app.place.q });
  }

  async searchJournals() {
    const { q } = this.app.place;
    const found = new Map();
    for (const [done, row] of this.app.index.tasks.entries()) {
      const detail = await this.app.load(row);
      if (this.app.place.q !== q || this.app.place.task) return;
      found.set(row.task_id, linkSteps(detail).steps.filter(Search.finds).length);
      this.app.showCount(`reading ${done + 1} of ${this.app.index.tasks.length}`);
    }
    this.change({ deep: { query: q, found } });
  }

  move(by) {
    const at = this.rows.findIndex((row) => row.task_id === this.current);
    this.change({ current: this.rows[Math.max(0, Math.min(this.rows.length - 1, at + by))]?.task_id });
    this.element.querySelector(".current a")?.focus();
  }

  submitSearch() {
    if (this.app.place.q) this.searchJournals();
  }

  keys = {
    j: () => this.move(1),
    k: () => this.move(-1),
    ArrowDown: () => this.move(1),
    ArrowUp: () => this.move(-1),
  };
}
