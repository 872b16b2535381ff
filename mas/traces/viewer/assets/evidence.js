// What stands behind a task's answer. `to(step, ...children)` makes a link to a step.

const listCard = (title, note, entries) =>
  entries.length > 0 && card(title, note && muted(note), h("ul.entries", entries));

function planCards(task, { findings = [], plan }, to) {
  const cited = findings.filter((finding) => plan?.cites.includes(finding.id));
  const others = findings.filter((finding) => !cited.includes(finding));
  const show = (list) =>
    h(
      "ul.entries",
      list.map(({ id, kind, text, by }) => {
        const source = task.steps.find((step) => step.agent === by && step.sent.length);
        const [first, ...more] = text.split("\n");
        const line = [first, " ", to(source, words(by))];
        // Further lines that are indented are detail, such as a table's columns.
        const folded = kind !== "rule" && more.length > 0 && more.every((next) => next.startsWith(" "));
        const detail = () => h("pre", more.map((next) => next.trim()).join("\n"));
        const whole = kind === "rule" ? showMarkdown(text) : text;
        return entry(h("code.tag", id), folded ? disclosure(line, more, detail) : line.with(0, whole));
      }),
    );
  const rest = cited.length
    ? `${count(others.length)} more that the solver was shown`
    : `${plural(others.length, "finding")} that the team was shown`;
  return [
    findings.length > 0 &&
      card(
        "Brief",
        cited.length > 0 && muted("cited by the plan"),
        show(cited),
        others.length > 0 && disclosure(muted(rest), others, () => show(others)),
      ),
    listCard(
      "Plan",
      plan?.grain && `one row: ${plan.grain}`,
      (plan?.steps ?? []).map((step, index) => entry(muted(`${index + 1}.`), step)),
    ),
  ];
}

function checksCard(final) {
  const checks = final.report?.checks ?? [];
  const line = ({ name, passed, blocking, detail }) => {
    const mark = h(
      `span.mark.${passed ? "good" : blocking ? "bad" : "warn"}`,
      { title: passed ? "passed" : "failed" },
      passed ? "✓" : "✕",
    );
    return entry(mark, words(name), detail && h("div.muted", detail));
  };
  const failed = checks.filter((check) => !check.passed);
  const advisory = failed.length > 0 && !failed.some((check) => check.blocking);
  return listCard(
    "Checks",
    dotted(`${checks.length - failed.length} of ${checks.length} passed`, advisory && "none that failed blocks"),
    checks.map(line),
  );
}

function decisionsCard(task, to) {
  const line = (step) => {
    const { action, reason } = decisionOf(step);
    return entry(badge(action), reason, h("div", to(step, deciderOf(step))));
  };
  return listCard("Decisions", null, task.steps.filter(decisionOf).map(line));
}

function objectionsCard(task, to) {
  const lines = task.steps.flatMap((step) =>
    objectionsOf(step).map(({ blocking, topic, summary, evidence }) =>
      entry(
        badge(blocking ? "blocking" : "advisory", blocking ? "warn" : "plain"),
        summary,
        " ",
        to(step, titleOf({ ...step, thread: step.sent[0].message.thread })),
        evidence && h("blockquote", topic === "rule" ? showMarkdown(evidence) : evidence),
      ),
    ),
  );
  return listCard("Objections", "raised on the way", lines);
}

function confidenceCard({ confidence, synthesis }) {
  const parts = Object.entries(confidence ?? {}).map(([name, share]) => entry(meter(share), words(name)));
  const disagreements = (synthesis?.disagreements ?? []).map((d) =>
    entry(badge(d.severity, "warn"), d.detail, muted(` ${d.between.map(words).join(" and ")}`)),
  );
  const agreeing =
    synthesis && `${synthesis.agreeing} of ${plural(synthesis.attempts, "attempt")} reached this result`;
  return [listCard("Confidence", agreeing, parts), listCard("Disagreements", null, disagreements)];
}

function costCard({ spent = {} }) {
  const priced = Object.values(spent).some((usage) => usage.cost != null);
  const line = ([role, usage]) =>
    h(
      "tr",
      h("td", words(role)),
      [count(usage.model_calls), count(tokensOf(usage))].map((figure) => h("td.number", figure)),
      priced && h("td.number", costOf([usage])),
    );
  const head = h(
    "tr",
    h("th", "Analyst"),
    ["Calls", "Tokens", priced && "Cost"].map((name) => name && h("th.number", name)),
  );
  const lines = Object.entries(spent).map(line);
  return lines.length > 0 && card("Cost", null, h("table", h("thead", head), h("tbody", lines)));
}

function extractedCards(task, to) {
  return task.steps.flatMap((step) =>
    step.effects
      .filter(
        (effect) => Array.isArray(effect.request?.table?.rows) && effect.outcome && !effect.outcome.failure,
      )
      .map((effect) => card("Extracted table", to(step, titleOf(step)), showValue(effect.request.table))),
  );
}

function evidence(task, detail, to) {
  const final = task.messages.findLast(({ payload }) => payload.status && payload.decision)?.payload ?? {};
  return [
    h(
      "div.columns",
      h(
        "div.stack",
        tried(
          () => planCards(task, detail, to),
          () => checksCard(final),
          () => costCard(detail),
        ),
      ),
      h(
        "div.stack",
        tried(
          () => decisionsCard(task, to),
          () => objectionsCard(task, to),
          () => confidenceCard(final),
        ),
      ),
    ),
    tried(() => extractedCards(task, to)),
  ];
}
