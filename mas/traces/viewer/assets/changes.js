// What a rerun found to differ from its parent.

const MISMATCHES = { fails: ["no answer", "bad"], doubt: ["doubt", "bad"], caveat: ["caveat", "warn"] };

const isSame = (change) => !(change.added || change.removed || change.changed || change.reordered);

function changeInBrief(change) {
  const counts = ["changed", "added", "removed"].map(
    (how) => change[how] && `${plural(change[how], "row")} ${how}`,
  );
  return [...counts, change.reordered && "in another order"].filter(Boolean).join(", ");
}

// Null where there was nothing to compare.
function hasChanged({ result, findings }) {
  const compared = [...(result ? [result] : []), ...Object.values(findings)];
  return compared.length ? !compared.every(isSame) : null;
}

function showResultChange(change) {
  if (isSame(change)) return h("p", "The rows are the same.");
  const moved = (was, now) => {
    const share = was > 0 && now > 0 && now / was - 1;
    const options = { style: "percent", signDisplay: "always", maximumSignificantDigits: 3 };
    return h(
      "span.moved",
      h("del", showCell(was)),
      " → ",
      h("ins", showCell(now)),
      share !== false && muted(` ${share.toLocaleString("en", options)}`),
    );
  };
  const line = ({ before, after }) => [
    before && after ? badge("changed", "accent") : after ? badge("added", "good") : badge("removed", "bad"),
    ...(after ?? before).map((cell, n) =>
      before && after && before[n] !== cell ? moved(before[n], cell) : cell,
    ),
  ];
  const unlisted = change.added + change.removed + change.changed - change.rows.length;
  const drawCell = (cell) => (cell instanceof Node ? cell : showCell(cell));
  return h(
    "div.stack",
    h("p", changeInBrief(change), unlisted > 0 && muted(`; the first ${count(change.rows.length)} are here`)),
    change.rows.length > 0 && showTable(["", ...change.columns], change.rows.map(line), drawCell),
  );
}

function tableInBrief({ rows_before: was, rows_after: now, columns_added: added, columns_removed: removed }) {
  if (was === null || now === null) return was === null ? "is new" : "has gone";
  return [
    was !== now && `${count(was)} → ${plural(now, "row")}`,
    added.length && `gained ${added.join(", ")}`,
    removed.length && `lost ${removed.join(", ")}`,
  ]
    .filter(Boolean)
    .join("; ");
}

function changesCard({ changes }) {
  if (!changes) return null;
  const files = (label, names, tone) => names.length > 0 && entry(badge(label, tone), names.join(", "));
  const inputs = [
    ...changes.mismatches.map(({ effect, text, evidence }) =>
      entry(badge(...MISMATCHES[effect]), text, " ", evidence),
    ),
    files("new", changes.files_added, "good"),
    files("changed", changes.files_changed, "accent"),
    files("gone", changes.files_removed, "bad"),
    ...changes.tables
      .filter(tableInBrief)
      .map((table) => entry(badge("table"), h("b", table.name), " ", tableInBrief(table))),
  ].filter(Boolean);
  const tables = Object.values(changes.findings);
  const moved = tables.filter((change) => !isSame(change)).length;
  return card(
    "What changed",
    muted(`since ${changes.task} of ${changes.run}`),
    changes.result && showResultChange(changes.result),
    tables.length > 0 && h("p", `${moved} of the report's ${plural(tables.length, "table")} changed.`),
    changes.unsupported > 0 &&
      banner(
        "bad",
        `${plural(changes.unsupported, "statement")} no longer supported.`,
        "Each is struck out.",
      ),
    inputs.length ? h("ul.entries", inputs) : muted("No file or table has changed."),
    changes.code_before &&
      disclosure(muted("The code was changed to read other tables. As it was"), null, () =>
        showCode(changes.code_before),
      ),
  );
}
