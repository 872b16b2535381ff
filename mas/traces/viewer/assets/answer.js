// What a task leads with: its answer, its caveats, and its query beside the rules that it used.

const CAVEATS = { assumption: "assumed", reading: "another reading", data: "in the data", method: "method" };

const subsection = (title, ...body) => h("section.stack", { "aria-label": title }, h("h3", title), body);

function showCaveat({ kind, text, query, result, by }) {
  const alternative = () => showCode(query, result?.language);
  return entry(
    badge(CAVEATS[kind] ?? kind, "warn"),
    text,
    by && muted(` (${words(by)})`),
    query && disclosure(muted("The code for the other figure"), query, alternative),
  );
}

// Caveats word the doubts that matter. The first release recorded only doubts and an assumption.
function caveatsOf({ caveats = [], doubts = [], reason, assumption }) {
  const open = doubts.filter((doubt) => !reason.includes(doubt));
  const showDoubts = () => open.map((doubt) => entry(badge("doubt", "warn"), doubt));
  const lines = caveats.length
    ? caveats.filter(isWarning).map(showCaveat)
    : [...(assumption ? [showCaveat({ kind: "assumption", text: assumption })] : []), ...showDoubts()];
  const folded =
    caveats.length > 0 &&
    open.length > 0 &&
    disclosure(muted(`${plural(open.length, "doubt")} on record`), open, () => h("ul.entries", showDoubts()));
  return (lines.length > 0 || folded) && subsection("Caveats", h("ul.entries", lines), folded);
}

function showRule({ id, text, taught, used, cited, held = [], absent = [] }, noun) {
  const tokens = (label, list) =>
    list.length > 0 &&
    h(
      "div.chips",
      h("small", label),
      list.map((token) => h("code.tag", token)),
    );
  return entry(
    taught ? badge("taught", "accent") : h("code.tag", id || "R"),
    taught ? text : showMarkdown(text),
    cited && muted(" Cited by the plan."),
    used && [tokens(`In the ${noun}:`, held), h("div.absent", tokens(`Not in the ${noun}:`, absent))],
  );
}

function rulesSection(rules, noun) {
  const { used = [], others = [] } = Object.groupBy(rules, (rule) => (rule.used ? "used" : "others"));
  const show = (list) =>
    h(
      "ul.entries",
      list.map((rule) => showRule(rule, noun)),
    );
  const rest = `${plural(others.length, used.length ? "other rule" : "rule")} that the solver was shown`;
  return (
    rules.length > 0 &&
    subsection(
      "Rules",
      used.length > 0 && show(used),
      others.length > 0 && disclosure(muted(rest), others, () => show(others)),
    )
  );
}

// The wide drawing is used on a screen of more than `least` pixels, where it need not shrink.
function showPicture({ title, notes, wide, narrow }, least = 600) {
  return h(
    "figure.chart",
    h("figcaption", title),
    h(
      "picture",
      h("source", { media: `(max-width: ${least}px)`, srcset: narrow }),
      h("img", { src: wide, alt: `Chart: ${title}` }),
    ),
    notes.map((note) => h("small", note)),
  );
}

function codeSection({ code, language, guards }) {
  const copy = ({ target }) =>
    navigator.clipboard.writeText(code).then(() => (target.textContent = "Copied"));
  const title = language === "python" ? "Program" : "Query";
  return h(
    "section.stack",
    { "aria-label": title },
    h("div.toolbar", h("h3", title), h("span.spacer"), h("button.small", { onclick: copy }, "Copy")),
    showCode(code, language),
    guards?.map((guard) => h("p.muted", `Changed by a guard: ${guard}`)),
  );
}

function answerCard(row, { answer: rows, picture, rules = [] }) {
  const { answer } = row;
  if (!answer) {
    const said = [row.stop && h("p.text", row.final_summary || row.stop.text), caveatsOf(row)];
    return said.some(Boolean) && card("In place of an answer", null, said);
  }
  const table = () =>
    rows.length === 1 && answer.columns.length === 1
      ? h("div.single", muted(answer.columns[0]), h("b", showCell(rows[0][0])))
      : showTable(answer.columns, rows);
  const cut =
    rows && rows.length < answer.rows
      ? `; the first ${count(rows.length)} are here, and all in prediction.csv`
      : "";
  // With no model to word it, the summary only repeats the table.
  const repeats = [
    rows?.[0]?.map((cell, n) => `${answer.columns[n]} = ${cell}`).join("; "),
    `${count(answer.rows)} rows of ${answer.columns.join(", ")}.`,
  ].includes(row.final_summary);
  return card(
    ["suspended", "unfinished"].includes(row.status) ? "Best candidate so far" : "Answer",
    muted(plural(answer.rows, "row"), cut),
    h("div.answer", rows ? table() : muted("The rows cannot be read."), picture && showPicture(picture, 2000)),
    row.final_summary && !repeats && h("p.text", row.final_summary),
    caveatsOf(row),
    h(
      "div.columns.ruled",
      codeSection(answer),
      rulesSection(rules, answer.language === "python" ? "program" : "query"),
    ),
  );
}
