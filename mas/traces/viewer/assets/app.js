// The frame around the views: the address, the keyboard, loading, and following a live run.

const HELP = [
  ["j k", "Next and previous task in the list; Enter opens it"],
  ["→ ← j k", "Next and previous step"],
  ["J K", "The lane below and above"],
  ["Home End", "First and last step"],
  ["c", "The step that caused this one"],
  ["d m", "Next decision, next model call"],
  ["↑ ↓ PgUp PgDn", "Scroll the step"],
  ["1 2 3 4", "Go to what the step received, did, sent and remembered"],
  ["a", "Go to the answer"],
  ["/ n N", "Search; next and previous match"],
  ["] [", "Next and previous task"],
  ["x", "Timeline by order or by time"],
  ["w", "Widen the step"],
  ["t", "Light or dark"],
  ["Esc", "Clear the search, then back to the list"],
];

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

class App {
  overview = new Overview(this);
  taskView = new TaskView(this);
  crumbs = h("nav");
  tally = h("span.muted", { role: "status" });
  pulse = h("span");
  stage = h("div.stage");
  box = h("input", {
    type: "search",
    "aria-label": "Search",
    oninput: () => this.go({ q: this.box.value, turn: "", deep: "" }),
  });
  help = h(
    "dialog.card",
    { onclick: () => this.help.close() },
    h("h2", "Keys"),
    h(
      "table",
      h(
        "tbody",
        HELP.map(([keys, what]) =>
          h(
            "tr",
            h(
              "td.chips",
              keys.split(" ").map((key) => h("kbd", key)),
            ),
            h("td", what),
          ),
        ),
      ),
    ),
  );

  constructor(index) {
    this.index = index;
    const tools = [
      h("button", { onclick: toggleTheme }, "Theme"),
      h("button.keys", { onclick: () => this.help.showModal() }, "Keys"),
    ];
    document.body.append(
      h(
        "header.bar",
        h("span.brand", "mas"),
        this.crumbs,
        this.pulse,
        h("div.search", this.tally, this.box),
        tools,
      ),
      this.stage,
      this.help,
    );
    addEventListener("hashchange", () => this.draw());
    addEventListener("keydown", (event) => this.press(event));
    new MutationObserver(() => Search.highlight(this.stage)).observe(this.stage, {
      childList: true,
      subtree: true,
    });
    this.draw();
    if (index.live) this.follow();
  }

  get place() {
    return { task: "", turn: "", q: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  }

  childrenOf(parent) {
    const children = this.index.tasks.filter((row) => row.parent_task === parent.task_id);
    return children.sort((a, b) => naturally(a.task_id, b.task_id));
  }

  // The tasks whose parent, if they have one, is not in this page.
  get roots() {
    const held = new Set(this.index.tasks.map((row) => row.task_id));
    return this.index.tasks.filter((row) => !held.has(row.parent_task));
  }

  toTask = (task) =>
    this.index.tasks.some((row) => row.task_id === task) ? h("a", { href: link({ task }) }, task) : task;

  // Stepping and typing replace the address, so that Back leaves the task instead of undoing each key.
  go(change, remember = false) {
    history[remember ? "pushState" : "replaceState"](null, "", link({ ...this.place, ...change }));
    this.draw();
  }

  async load(row) {
    if (!row.recorded) return { records: [], images: {} };
    return this.index.live
      ? this.fetch(`task/${encodeURIComponent(row.task_id)}`)
      : unpack(`task/${row.task_id}`);
  }

  async fetch(name) {
    const response = await fetch(name);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return response.json();
  }

  // A drawing that the reader has not asked for waits until it would disturb nothing.
  async draw({ unasked = false } = {}) {
    const ticket = (this.ticket = Symbol());
    const { task } = this.place;
    const row = this.index.tasks.find((row) => row.task_id === task);
    const version = row && JSON.stringify([row, this.childrenOf(row)]);
    const detail = row && version !== this.version && (await this.load(row).catch((error) => error));
    for (let waited = 0; unasked && ticket === this.ticket && isHeld(document.body); waited += 50) {
      if (waited === 1000 && this.index.live) replace(this.pulse, badge("paused", "warn"));
      await pause(50);
    }
    if (ticket !== this.ticket) return; // the reader has moved on
    if (detail instanceof Error)
      return replace(this.stage, banner("bad", `Cannot load ${task}:`, detail.message));
    if (detail) this.version = version;
    redraw(document.body, () => this.show(row, detail));
  }

  // `detail` is given if the task is new to its view, or has changed.
  show(row, detail) {
    const { task, q } = this.place;
    Search.set(q);
    if (this.box.value !== q) this.box.value = q;
    this.box.placeholder = row ? "Search this task  /" : "Search tasks  /";
    this.view = row ? this.taskView : this.overview;
    const arrived = !this.view.element.isConnected;
    if (arrived) replace(this.stage, this.view.element);
    if (row) this.overview.current = task;
    if (detail) this.taskView.open(row, detail);
    this.view.draw();
    if (task && !row)
      this.overview.element.prepend(banner("warn", "No such task.", `This page has no ${task}.`));
    if (arrived && !row) this.overview.element.querySelector(".current a")?.focus();
    const path = row ? [row.parent_task && this.toTask(row.parent_task), h("b", task)].filter(Boolean) : [];
    replace(
      this.crumbs,
      h("a", { href: "#" }, this.index.name),
      path.map((crumb) => [muted("/"), crumb]),
    );
    document.title = dotted(row && task, this.index.name, "mas");
  }

  showCount(text) {
    this.tally.textContent = text;
  }

  nextTask(by) {
    const listed = this.overview.rows.some((row) => row.task_id === this.place.task);
    const rows = listed ? this.overview.rows : this.overview.sorted();
    const next = rows[rows.findIndex((row) => row.task_id === this.place.task) + by];
    if (next) this.go({ task: next.task_id, turn: "" }, true);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || this.help.open) return;
    const escape = () => {
      this.box.blur();
      if (this.place.q) this.go({ q: "", deep: "", turn: this.place.task && this.taskView.step?.id });
      else if (this.place.task && event.target !== this.box) this.go({ task: "", turn: "" }, true);
    };
    const submit = () => {
      this.box.blur();
      this.view.submitSearch(event.shiftKey);
    };
    const everywhere = { "/": () => this.box.select(), "?": () => this.help.showModal(), t: toggleTheme };
    const keys = {
      Escape: escape,
      ...(event.target === this.box ? { Enter: submit } : { ...everywhere, ...this.view?.keys }),
    };
    if (!Object.hasOwn(keys, event.key)) return;
    if (keys[event.key]() !== NATIVE) event.preventDefault();
  }

  async follow() {
    for (;;) {
      const index = await this.fetch("index").catch(() => null);
      replace(this.pulse, index ? badge("live", "good") : badge("disconnected", "bad"));
      if (
        index &&
        (JSON.stringify(index) !== JSON.stringify(this.index) || this.overview.unsearched.length)
      ) {
        this.index = index;
        await this.draw({ unasked: true });
      }
      await pause(700);
    }
  }
}

unpack("index").then((index) => new App(index));
