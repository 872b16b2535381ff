// One task: its answer, timeline and evidence, beside the selected step.

class TaskView {
  top = h("div.stack");
  bottom = h("div.stack");
  timeline = new Timeline((step) => this.select(step));
  story = h("div.story", this.top, this.timeline.element, this.bottom);
  stepBar = h("header");
  jumps = h("nav.jumps");
  stepBody = h("div.step-body");
  element = h(
    "main.task",
    this.story,
    h("aside.inspector", { "aria-label": "Selected step" }, this.stepBar, this.stepBody),
  );

  constructor(app) {
    this.app = app;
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
    const { usage, team_confidence: confidence } = row;
    const about = [
      row.difficulty,
      row.effort && `${row.effort} effort`,
      usage && plural(usage.model_calls, "model call"),
      usage && plural(tokensOf(usage), "token"),
      usage && `cost ${costOf([usage])}`,
      usage && duration(row.seconds),
    ];
    const doubts = (row.doubts ?? []).filter((doubt) => !row.reason.includes(doubt));
    const header = without(this.task.header, "policies", "rules");
    const fork = this.task.steps.findLast((step) => step.record?.fork);
    replace(
      this.top,
      damageBanner(row.damage),
      h("h1.text", row.question || row.task_id),
      h(
        "div.toolbar",
        statusBadge(row.status, this.app.index.live),
        confidence && [muted("confidence"), meter(confidence.overall)],
        muted(about.filter(Boolean).join(" · ")),
        h("span.spacer"),
        !row.damage.length &&
          row.journal_head &&
          h("span.muted", { title: row.journal_head }, h("span.mark.good", "✓"), " hash chain intact"),
      ),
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
        banner(toneOf(row.status), row.answer ? "Not approved." : "No answer.", row.reason),
      (row.caveats ?? []).map((caveat) => banner("warn", "Caveat.", caveat.text)),
      doubts.map((doubt) => banner("warn", "Doubt.", doubt)),
      orElse(
        () => answerCard(row, detail.answer),
        () => card("Answer", null, showValue(row.answer)),
      ),
    );
    replace(
      this.bottom,
      evidence(this.task, row, this.to),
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
    const arrow = (by, text, label) =>
      h(
        "button",
        { "aria-label": label, disabled: !task.steps[step.number - 1 + by], onclick: () => this.move(by) },
        text,
      );
    replace(
      this.stepBar,
      step && [
        h(
          "div",
          h("h2", titleOf(step)),
          muted(
            `Step ${step.number} of ${task.steps.length} · at ${duration(step.started)} · took ${duration(step.ended - step.started)}`,
          ),
        ),
        h("span.spacer"),
        arrow(-1, "←", "Previous step"),
        arrow(1, "→", "Next step"),
        this.jumps,
      ],
    );
    // A live task is drawn every second. What the reader has opened stays open while the step is the same.
    const shown = JSON.stringify([
      this.row.task_id,
      step?.id,
      step?.record?.hash,
      step?.effects.length,
      Search.words,
      app.place.turn,
    ]);
    if (shown === this.shown) return;
    this.shown = shown;
    const raw = () => showValue({ received: step.received, effects: step.effects, record: step.record });
    replace(
      this.stepBody,
      app.place.turn &&
        !task.byId.has(app.place.turn) &&
        banner("warn", "No such step.", `This task has no message ${app.place.turn}.`),
      step
        ? orElse(() => showStep(task, step, this.detail.images, this.to), raw)
        : muted("Nothing has been recorded."),
    );
    const jump = (part) => h("button.small", { onclick: () => part.scrollIntoView() }, part.ariaLabel);
    replace(this.jumps, [...this.stepBody.querySelectorAll(".part")].map(jump));
    this.stepBody.scrollTop = 0;
    Search.reveal(this.stepBody);
  }

  select(step) {
    if (!step) return;
    this.app.go({ turn: step.id });
    // On a narrow screen the step lies below the timeline, and the reader is down there.
    if (this.story.scrollHeight > this.story.clientHeight)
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
    Home: () => this.select(this.task.steps[0]),
    End: () => this.select(this.task.steps.at(-1)),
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
