// An investigation: its report, which released.py has filled in, and the tree of its child tasks.

const CHALLENGES = {
  held: ["checked", "good"],
  weakened: ["weakened", "warn"],
  broken: ["did not hold", "bad"],
};

function showStatement({ pieces, result, unsupported }) {
  const piece = (each) =>
    typeof each === "string"
      ? each
      : h("b", { title: `Row ${each.row + 1}, column ${result.columns[each.column]}` }, each.text);
  return [
    h(unsupported ? "s.text" : "span.text", pieces.map(piece)),
    unsupported && banner("bad", "No longer supported.", unsupported),
  ];
}

function statementEvidence({ result, rows }) {
  const cut = rows.length < result.rows ? `, the first ${count(rows.length)} shown` : "";
  return disclosure(muted(`Evidence: ${plural(result.rows, "row")}${cut}`), [rows, result.code], () => [
    showTable(result.columns, rows),
    codeSection(result),
  ]);
}

function showFinding(finding, change, toTask) {
  const { id, title, task, lead, picture, caveats, challenges } = finding;
  // A rerun has no child tasks, so a finding from one names neither.
  const origin = task ? ["from ", toTask(task)] : lead && "found by code";
  const outcome = (each) => (each.unsupported ? badge("out of date") : badge(...CHALLENGES[each.outcome]));
  const challenge = (each) => entry(outcome(each), showStatement(each), statementEvidence(each));
  const remarks = [...caveats.map(showCaveat), ...challenges.map(challenge)];
  const changed = () => showResultChange(change);
  return h(
    "article.finding",
    { "data-key": id, tabindex: -1 },
    h("h3", h("code.tag", id), " ", title, " ", muted(origin)),
    finding.pieces.length > 0 && h("div.stack", showStatement(finding)),
    picture && showPicture(picture),
    remarks.length > 0 && h("ul.entries", remarks),
    h(
      "div",
      change && !isSame(change) && disclosure(muted(`Since it was written: ${changeInBrief(change)}`), null, changed),
      statementEvidence(finding),
    ),
  );
}

function conclusionCard(row, report) {
  const show = (id) => () => {
    const checked = document.querySelector('[aria-label="Findings"] > .body > details');
    if (report.checked.some((finding) => finding.id === id)) setOpen(checked, true, true);
    const finding = document.querySelector(`.finding[data-key="${CSS.escape(id)}"]`);
    finding.focus({ preventScroll: true });
    finding.scrollIntoView();
  };
  const sentence = (each) =>
    entry(h("button.small", { onclick: show(each.finding) }, each.finding), showStatement(each));
  const none = report.findings.length ? "See the findings below." : "Nothing that was checked stood out.";
  return card(
    "Conclusion",
    muted(report.by_model ? "worded by the model; code filled in its figures" : "by code, with no model"),
    report.title !== row.question && h("p.lead.text", report.title),
    report.conclusion.length ? h("ul.entries", report.conclusion.map(sentence)) : muted(none),
    caveatsOf({ ...row, caveats: report.caveats }),
    report.next_steps.length > 0 &&
      subsection(
        "Next steps",
        h(
          "ul.entries",
          report.next_steps.map((step) => entry(muted("•"), step)),
        ),
      ),
  );
}

function findingsCard(row, { findings, checked, tests }, toTask) {
  const show = (finding) => showFinding(finding, row.changes?.findings[finding.id], toTask);
  const struck = checked.filter((finding) => finding.unsupported).length;
  const rest = struck
    ? `${count(checked.length)} checked, and showed nothing at first: ${count(struck)} no longer supported`
    : `${count(checked.length)} checked, and showed nothing`;
  return card(
    "Findings",
    tests > 0 && muted(`code tested ${plural(tests, "pattern")}`),
    findings.map(show),
    checked.length > 0 && disclosure(muted(rest), checked, () => checked.map(show)),
  );
}

function childrenCard(app, parent) {
  const findings = parent.report?.findings ?? [];
  const branch = (row) => {
    const used = findings.filter((finding) => finding.task === row.task_id).map((finding) => finding.id);
    return h(
      "li",
      h(
        "div.toolbar",
        app.toTask(row.task_id),
        statusBadge(row.status, app.index.live),
        used.length > 0 && muted(`behind ${used.join(", ")}`),
      ),
      h("div.text", row.question),
      h("div.gist", gistOf(row)),
      tree(row),
    );
  };
  const tree = (row) => app.childrenOf(row).length > 0 && h("ul.tree", app.childrenOf(row).map(branch));
  const branches = tree(parent);
  return branches && card("Child tasks", muted("asked by the investigator"), branches);
}
