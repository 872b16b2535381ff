// One task: its answer, timeline and evidence, beside the selected step.

const NATIVE = Symbol("what a key gives back to leave its effect to the browser");

class TaskView {
  top = h("div.stack");
  bottom = h("div.stack");
  timeline = new Timeline((step) => this.select(step));
  story = h("div.story", { tabindex: 0 }, this.top, this.timeline.element, this.bottom);
  stepTitle = h("div.step-title");
  arrows = [this.arrow(-1, "←", "Previous step"), this.arrow(1, "→", "Next step")];
  jumps = h("nav.jumps");
  stepBody = h("div.step-body", { tabindex: 0 });
  inspector = h(
    "aside.inspector",
    { "aria-label": "Selected step", onpointerdown: () => this.pin(), onfocusin: () => this.pin() },
    h(
      "header",
      this.stepTitle,
      this.arrows,
      h("button.close", { "aria-label": "Close the step", onclick: () => this.close() }, "✕"),
      this.jumps,
    ),
    this.stepBody,
  );
  element = h(
    "main.task",
    h("button.skip", { onclick: () => this.enter(this.jumps.firstChild ?? this.stepBody) }, "Go to the step"),
    this.story,
    this.inspector,
  );

  constructor(app) {
    this.app = app;
  }

  arrow(by, text, label) {
    return h("button", { "aria-label": label, "data-by": by, onclick: () => this.move(by) }, text);
  }

  // Links leave the search out, so that they stay true while it changes; a click keeps it.
  to = (step, ...children) => {
    if (!step) return muted(children);
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      this.app.go({ turn: step.id }, true);
    };
    return h("a", { href: link({ task: this.row.task_id, turn: step.id }), onclick }, children);
  };

  open(row, detail) {
    if (row.task_id !== this.row?.task_id) this.story.scrollTop = 0;
    Object.assign(this, { row, detail, task: linkSteps(detail) });
    this.story.dataset.key = row.task_id;
    const { team_confidence: confidence } = row;
    const { report } = detail;
    const children = this.app.childrenOf(row);
    const usages = [row, ...children].flatMap((each) => each.usage ?? []);
    const about = [
      row.difficulty,
      row.effort && `${row.effort} effort`,
      row.usage && duration(row.seconds),
      row.usage &&
        plural(
          sum(usages, (usage) => usage.model_calls),
          "model call",
        ),
      row.usage && plural(sum(usages, tokensOf), "token"),
      row.usage && `cost ${costOf(usages)}`,
      children.length > 0 && `${plural(children.length, "child task")} included`,
    ];
    const header = without(this.task.header, "policies", "rules");
    const fork = this.task.steps.findLast((step) => step.record?.fork);
    replace(
      this.top,
      damageBanner(row.damage),
      h(row.question?.length > 140 ? "h1.text.long" : "h1.text", row.question || row.task_id),
      h(
        "div.toolbar",
        statusBadge(row.status, this.app.index.live),
        confidence && [
          muted(row.changes ? "confidence when first answered" : "confidence"),
          meter(confidence.overall),
        ],
        muted(dotted(about)),
        h("span.spacer"),
        !row.damage.length &&
          row.journal_head &&
          h("span.muted", { title: row.journal_head }, h("span.mark.good", "✓"), " hash chain intact"),
      ),
      row.parent_task &&
        h("p.muted", "A question of the investigation ", this.app.toTask(row.parent_task), "."),
      fork &&
        banner(
          "accent",
          "A fork",
          `of ${fork.record.fork.parent?.run}, from `,
          this.to(this.task.byId.get(fork.record.fork.at), "this message"),
          " on.",
        ),
      row.abandoned > 0 &&
        banner("accent", "Started again.", `Its journal keeps ${plural(row.abandoned, "earlier record")}.`),
      row.status !== "approved" &&
        row.reason &&
        banner(toneOf(row.status), row.answer || report ? "Not approved." : "No answer.", row.reason),
      tried(
        () => (report ? conclusionCard(row, report) : answerCard(row, detail)),
        () => changesCard(row),
        () => report && findingsCard(row, report, this.app.toTask),
        () => childrenCard(this.app, row),
      ),
    );
    replace(
      this.bottom,
      evidence(this.task, detail, this.to),
      disclosure(muted("The journal's header"), null, () => showValue(header)),
    );
    this.timeline.draw(this.task);
  }

  // Unless one is named: the first match, the verdict, or the latest finished step.
  wanted() {
    const { steps, byId } = this.task;
    const verdict = this.row.status !== "unfinished" && steps.findLast(decisionOf);
    return (
      byId.get(this.app.place.turn) ??
      this.matches[0] ??
      (verdict || steps.findLast((step) => !step.unfinished))
    );
  }

  draw() {
    const { task, app } = this;
    this.matches = Search.words.length ? task.steps.filter(Search.finds) : [];
    const step = (this.step = this.wanted());
    const at = this.matches.indexOf(step);
    app.showCount(
      Search.words.length ? `${at < 0 ? "" : `${at + 1} of `}${plural(this.matches.length, "step")}` : "",
    );
    this.timeline.show(step);
    // On a narrow screen the step is shown only once it has been chosen, under what is left of the task.
    this.element.classList.toggle("chosen", Boolean(app.place.turn || this.matches.length));
    // A disabled button would lose the focus.
    for (const arrow of this.arrows)
      arrow.ariaDisabled = !(step && task.steps[step.number - 1 + Number(arrow.dataset.by)]);
    const timing = step && [`at ${duration(step.started)}`, `took ${duration(step.ended - step.started)}`];
    replace(
      this.stepTitle,
      step && [h("h2", titleOf(step)), muted(dotted(`Step ${step.number} of ${task.steps.length}`, timing))],
    );
    const lost = task.byId.has(app.place.turn) ? "" : app.place.turn;
    const subject = JSON.stringify([this.row.task_id, step?.id, Search.words, lost]);
    const shown = JSON.stringify([subject, step?.record?.hash, step?.effects.length]);
    if (shown === this.shown) return;
    this.shown = shown;
    const raw = () => showValue({ received: step.received, effects: step.effects, record: step.record });
    replace(
      this.stepBody,
      lost !== "" && banner("warn", "No such step.", `This task has no message ${lost}.`),
      step
        ? orElse(() => showStep(task, step, this.detail.images, this.to), raw)
        : muted("Nothing has been recorded."),
    );
    const jump = (part) => h("button.small", { onclick: () => this.enter(part) }, part.ariaLabel);
    replace(this.jumps, [...this.stepBody.querySelectorAll(".part")].map(jump));
    if (subject === this.stepBody.dataset.key) return; // a live step has only grown
    this.stepBody.dataset.key = subject;
    this.stepBody.scrollTop = 0;
    Search.reveal(this.stepBody);
  }

  // A running task shows its latest step, until the reader turns to the one that is there.
  pin() {
    if (this.step && !this.app.place.turn && this.row.status === "unfinished")
      history.replaceState(null, "", link({ ...this.app.place, turn: this.step.id }));
  }

  enter(part) {
    if (!part) return;
    if (!this.inspector.checkVisibility()) this.select(this.step);
    part.focus({ preventScroll: true });
    part.scrollIntoView({ block: part.matches(".part") ? "start" : "nearest" });
  }

  close() {
    this.app.go({ turn: "", q: "" });
    this.story.focus({ preventScroll: true });
  }

  // Within the task's own column, keys scroll that.
  scroll(pixels) {
    if (this.story.contains(document.activeElement) || this.reading()) return NATIVE;
    this.stepBody.scrollBy(0, pixels);
  }

  reading = () => this.stepBody.contains(document.activeElement);
  part = (name) => () => this.enter(this.stepBody.querySelector(`.part[aria-label="${name}"]`));

  select(step) {
    if (!step) return;
    this.app.go({ turn: step.id });
    this.timeline.marks.get(step).scrollIntoView({ block: "nearest" });
  }

  move(by) {
    this.select(this.step && this.task.steps[this.step.number - 1 + by]);
  }

  // The next of `steps` after the selected one, or the last before it, wrapping round.
  cycle(steps, by) {
    const ordered = by > 0 ? steps : steps.toReversed();
    this.select(ordered.find((step) => (step.number - this.step.number) * by > 0) ?? ordered[0]);
  }

  submitSearch(back) {
    this.cycle(this.matches, back ? -1 : 1);
  }

  keys = {
    ArrowRight: () => this.move(1),
    ArrowLeft: () => this.move(-1),
    j: () => this.move(1),
    k: () => this.move(-1),
    J: () => this.select(this.step && this.timeline.beside(this.step, 1)),
    K: () => this.select(this.step && this.timeline.beside(this.step, -1)),
    ArrowDown: () => this.scroll(60),
    ArrowUp: () => this.scroll(-60),
    PageDown: () => this.scroll(this.stepBody.clientHeight * 0.9),
    PageUp: () => this.scroll(this.stepBody.clientHeight * -0.9),
    1: this.part("Received"),
    2: this.part("Work"),
    3: this.part("Sent"),
    4: this.part("Memory"),
    a: () => {
      this.story.focus();
      this.story.scrollTo(0, 0);
    },
    Home: () => (this.reading() ? NATIVE : this.select(this.task.steps[0])),
    End: () => (this.reading() ? NATIVE : this.select(this.task.steps.at(-1))),
    c: () => this.select(this.step?.cause),
    d: () => this.cycle(this.task.steps.filter(decisionOf), 1),
    m: () =>
      this.cycle(
        this.task.steps.filter((step) => modelCalls(step).length),
        1,
      ),
    n: () => this.cycle(this.matches, 1),
    N: () => this.cycle(this.matches, -1),
    x: () => this.timeline.scale(!this.timeline.byTime),
    w: () => this.element.classList.toggle("wide"),
    "]": () => this.app.nextTask(1),
    "[": () => this.app.nextTask(-1),
  };
}
