// Shows any JSON value. Shapes are recognised by their fields, so new message types and tools need no code here.

const KEYWORDS = {
  sql: `select from where group by order having limit offset join left right inner outer full cross on using as and or
    not in is null like ilike between case when then else end with union all except intersect distinct over partition
    qualify asc desc exists filter cast`,
  python:
    "import from as def return if elif else for while in not and or is lambda with try except None True False",
};
const TOKENS = {
  sql: /(--.*|'(?:[^']|'')*'|"[^"]*"|\w+)/,
  python: /(#.*|'[^'\n]*'|"[^"\n]*"|\w+)/,
};
const PAGE = 200;

function showCode(code, language) {
  const python = language === "python";
  const keywords = new Set(KEYWORDS[python ? "python" : "sql"].split(/\s+/));
  const pieces = code.split(TOKENS[python ? "python" : "sql"]).map((piece, index) => {
    if (index % 2 === 0) return piece;
    if (/^(--|#)/.test(piece)) return muted(piece);
    if (/^['\d]/.test(piece)) return h("span.literal", piece);
    return keywords.has(python ? piece : piece.toLowerCase()) ? h("span.keyword", piece) : piece;
  });
  return h("pre.code", pieces);
}

// The marks that a rule in knowledge.md may have: bold, italics, code and links. A product such as
// `a * b` keeps its sign, and a link is not followed.
const MARKS =
  /```\w*\n?([^]+?)\n?\s*```|`([^`\n]+)`|(?<![\w*])(\*\*|\*)(?=[^\s*])(.+?)(?<=[^\s*])\3(?![\w*])|\[([^\]\n]+)\]\((\S+)\)/;

function showMarkdown(text) {
  const found = MARKS.exec(text);
  if (!found) return text;
  const [all, block, code, mark, marked, label, address] = found;
  const shown =
    (block && h("pre", block)) ||
    (code && h("code", code)) ||
    (mark ? h(mark === "*" ? "i" : "b", showMarkdown(marked)) : `${label} (${address})`);
  return [text.slice(0, found.index), shown, showMarkdown(text.slice(found.index + all.length))];
}

// Long lists are drawn a page at a time. A page is extended to reach what is searched for.
function paged(holder, items, draw) {
  let shown = 0;
  const more = h("button.more", { onclick: () => grow(PAGE * 5) });
  function grow(by) {
    holder.append(...items.slice(shown, shown + by).map((item, index) => draw(item, shown + index)));
    shown += by;
    more.hidden = shown >= items.length;
    more.textContent = more.hidden ? "" : `Show more (${count(items.length - shown)} left)`;
  }
  grow(PAGE + Math.max(0, Search.words.length ? items.findIndex(Search.touches) : 0));
  return more;
}

function showTable(columns, rows, drawCell = showCell) {
  const isNumber = (cell) => cell == null || /^-?[\d.]+(e[-+]?\d+)?$/i.test(cell?.value ?? cell);
  const numeric = columns.map((_, index) => rows.every((row) => isNumber(row[index])));
  const cell = (tag, index, content) => h(numeric[index] ? `${tag}.number` : tag, content);
  const body = h("tbody");
  const more = paged(body, rows, (row) =>
    h(
      "tr",
      row.map((value, index) => cell("td", index, drawCell(value))),
    ),
  );
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name, index) => cell("th", index, String(name))),
    ),
  );
  return h("div.grid", h("table", head, body), more);
}

const showCell = (cell) => (cell == null ? h("span.null", "NULL") : showValue(cell));

function showResult({ code, language, columns, preview, rows, ...rest }) {
  const cut = preview.length < rows ? `, the first ${preview.length} shown` : "";
  return h(
    "div.stack",
    code && showCode(code, language),
    showTable(columns, preview),
    rest.remarks && h("pre", rest.remarks),
    disclosure([plural(rows, "row"), cut], rest, () => showValue(rest)),
  );
}

// A table taken from a document: each cell opens to the words that it rests on.
function showExtracted({ name, source, columns, rows, ...rest }) {
  const quote = (cell) => h("blockquote", String(cell.quote), " ", muted(`${cell.start}–${cell.end}`));
  const draw = (cell) =>
    cell ? disclosure(showCell(cell.value), cell.quote, () => quote(cell)) : showCell(null);
  return h(
    "div.stack.extracted",
    h("p", h("b", name), muted(` from ${source}, ${plural(rows.length, "row")}. Open a cell for its quote.`)),
    showTable(
      columns.map((column) => column?.name ?? column),
      rows,
      draw,
    ),
    Object.keys(rest).length > 0 && showFields(rest),
  );
}

// Closed until asked for, or until the search finds something in `value`. Its content is built on opening.
function disclosure(summary, value, build, open = false) {
  const details = h("details", h("summary", { onclick: () => (details.byReader = true) }, summary));
  details.build = build;
  details.addEventListener("toggle", () => setOpen(details, details.open, details.byReader));
  if (open || Search.touches(value)) setOpen(details, true, false);
  return details;
}

// What the reader has opened or closed stays so when the view is drawn again.
function setOpen(details, open, byReader) {
  Object.assign(details, { open, byReader });
  if (open && details.childElementCount === 1) details.append(h("div.inside", details.build()));
}

const isEmpty = (value) =>
  value === null || value === "" || (typeof value === "object" && !Object.keys(value).length);
const isShort = (value) => typeof value !== "object" && String(value).length < 40;

function outline(value) {
  if (typeof value === "string") return `${value.slice(0, 60)}… (${count(value.length)} characters)`;
  if (Array.isArray(value)) return plural(value.length, "item");
  const name = [value.name, value.id].find((name) => typeof name === "string");
  return name
    ? `${name} ${typeof value.text === "string" ? value.text : ""}`
    : Object.keys(value).map(words).join(", ");
}

// A part of a larger value: in place if it is small, and folded if not.
function showPart(value) {
  const isTable = Array.isArray(value?.preview ?? value?.rows);
  if (value == null || isTable || JSON.stringify(value).length < 500) return showValue(value);
  return disclosure(muted(outline(value)), value, () => showValue(value));
}

function showFields(object) {
  const entries = Object.entries(object);
  const empty = entries.filter(([, value]) => isEmpty(value)).map(([key]) => words(key));
  const field = ([key, value]) => {
    const isCode = typeof value === "string" && (key === "sql" || key === "code");
    const isRule = key === "text" && (object.kind === "rule" ? "by" in object : "about_field" in object);
    const shown = isCode
      ? showCode(value, object.language ?? object.action)
      : isRule
        ? h("span.text", showMarkdown(value.replace(/^[-*+]\s+/, "")))
        : showPart(value);
    return h(
      shown.matches?.("div, ol, pre, details") ? "div.field.block" : "div.field",
      h("dt", words(key)),
      h("dd", shown),
    );
  };
  return h(
    "div.fields",
    h("dl", entries.filter(([, value]) => !isEmpty(value)).map(field)),
    empty.length > 0 && h("p.empty", `Nothing under: ${empty.join(", ")}`),
  );
}

function showValue(value) {
  if (typeof value === "string") return value.includes("\n") ? h("pre", value) : h("span.text", value);
  if (value == null || typeof value !== "object") return h("span.literal", String(value));
  if (isEmpty(value)) return muted("none");
  if (Array.isArray(value)) {
    if (value.length <= PAGE && value.every(isShort))
      return h(
        "span.chips",
        value.map((item) => h("span", String(item))),
      );
    const list = h("ol.items");
    return h(
      "div",
      list,
      paged(list, value, (item) => h("li", showPart(item))),
    );
  }
  const fields = () => showFields(value);
  if (!Array.isArray(value.columns)) return fields();
  if (Array.isArray(value.preview)) return orElse(() => showResult(value), fields);
  const quoted =
    Array.isArray(value.rows) && value.rows.flat().some((cell) => isObject(cell) && "quote" in cell);
  return quoted ? orElse(() => showExtracted(value), fields) : fields();
}
