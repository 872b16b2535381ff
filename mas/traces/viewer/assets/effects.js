// What an analyst did in a turn: its calls to the model and to its tools.

// A tool that is not here is shown by its name alone.
const PURPOSES = {
  AddTable: "adds a table drawn from a document",
  AskChild: "starts a child task",
  Audit: "checks the query by code",
  CheckData: "looks for defects in the rows used",
  CompareRows: "compares with the saved answer",
  FindDrivers: "breaks a change down",
  FindLeads: "tests the data for patterns",
  FitLayouts: "fits saved layouts to the new files",
  LoadCatalog: "loads and profiles the data",
  MatchValues: "finds the question's words in cells",
  ReadBudget: "reads what is left to spend",
  ReadCells: "reads a sheet as it lies",
  ReadRaw: "reads a file as it lies",
  ReadRows: "reads a kept result",
  ReadSaved: "reads the saved answer",
  Refit: "fits the saved code to the new tables",
  SetLayout: "settles a layout",
  TryLayout: "tries a layout",
  TryVariants: "runs other readings",
};

// Results that their fields alone would misstate or bury.
const RESULTS = {
  ReadBudget: ({ calls, tokens, seconds, exhausted }) => [
    h(
      "p",
      `Left to spend: ${plural(calls, "model call")}, ${plural(tokens, "token")} and ${duration(Math.max(0, seconds))}.`,
    ),
    exhausted && banner("warn", "The budget has run out.", exhausted),
  ],
  CheckData: ({ defects, finished }) => [
    defects.length ? showValue(defects) : h("p", "No defect was found."),
    !finished && banner("warn", "Not finished.", "The time or the allowance of queries ran out."),
  ],
  AskChild: ({ task, status, reason, ...rest }) => [
    h("p", h("a", { href: link({ task }) }, task), " ", badge(status), " ", reason),
    showPart(rest),
  ],
  CompareRows: showResultChange,
};

const withCalls = (text, calls = []) =>
  [text, ...calls.map((call) => `${call.name} ${call.arguments}`)].filter(Boolean).join("\n");

function showChat(chat, images, open) {
  const content = typeof chat.content === "string" ? chat.content : JSON.stringify(chat.content, null, 1);
  const text = withCalls(content, chat.calls);
  const pieces = () => text.split(/^(## .*)$/m).map((piece, index) => (index % 2 ? h("b", piece) : piece));
  const picture = (name) =>
    Object.hasOwn(images, name)
      ? h("img", { src: images[name], alt: `Image ${name}` })
      : h("p.muted", `Image ${name} cannot be shown.`);
  const summary = [h("span.role", chat.role), muted(` ${count(text.length)} chars · ${text.slice(0, 160)}`)];
  return disclosure(
    summary,
    text,
    () => [h("pre.prompt", pieces()), chat.images?.map(picture)],
    open || chat.images?.length > 0,
  );
}

// What a model wrote: by its fields if it is a JSON object, and otherwise as it is.
function showWritten(text) {
  const raw = () => h("pre", text);
  let parsed = null;
  try {
    parsed = JSON.parse(text);
  } catch {} // plain text is a reply too
  return isObject(parsed) ? [showValue(parsed), disclosure(muted("as written"), null, raw)] : raw();
}

function showReply({ text, calls = [], cut_off }) {
  return h(
    "div.reply",
    h("span.role", "reply"),
    cut_off && badge("cut off", "warn"),
    text && showWritten(text),
    calls.map((call) => [
      h("p", muted("calls the tool "), h("code.tag", call.name)),
      showWritten(call.arguments),
    ]),
  );
}

function showModelCall({ request, outcome }, images) {
  const { messages, ...settings } = request.prompt;
  return [
    h(
      "div",
      messages.map((chat, index) => showChat(chat, images, index === messages.length - 1)),
      disclosure(muted(settings.tools ? "settings and tools" : "settings and reply format"), settings, () =>
        showValue(settings),
      ),
    ),
    outcome?.value && showReply(outcome.value),
  ];
}

function showToolCall({ tool, request, outcome }) {
  const result = outcome?.value;
  // The result repeats the code, unless a guard changed it.
  const repeated = typeof result?.code === "string" && Object.values(request ?? {}).includes(result.code);
  return [
    !isEmpty(request ?? null) && showValue(request),
    result != null &&
      h(
        "div.reply",
        h("span.role", "result"),
        (RESULTS[tool] ?? showPart)(repeated ? { ...result, code: "" } : result),
      ),
  ];
}

function showEffect(step, effect, images) {
  const { tool, request, outcome, seconds } = effect;
  const asked = modelCalls(step).includes(effect);
  const used = asked && outcome?.value;
  const spent = used && [
    `${count(used.prompt_tokens ?? 0)} in${used.cached_tokens ? ` (${count(used.cached_tokens)} cached)` : ""}`,
    `${count(used.completion_tokens ?? 0)} out`,
    used.cost != null && costOf([used]),
  ];
  return panel(
    [
      h(`i.dot.${asked ? "accent" : "teal"}`),
      h("b", tool),
      muted(PURPOSES[tool]),
      !outcome && badge(effect.kind, "warn"),
      h("span.spacer"),
      muted(dotted(spent, duration(seconds))),
    ],
    orElse(
      () => (asked ? showModelCall(effect, images) : showToolCall(effect)),
      () => showValue({ request, outcome }),
    ),
    outcome?.failure &&
      banner("bad", `Failed (${outcome.failure.kind}).`, h("span.text", outcome.failure.message)),
  );
}
