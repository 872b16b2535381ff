// One step in full: what came in and why, what the analyst did, what it sent, and what it remembered.

const part = (title, note, ...body) =>
  h("section.part", { "aria-label": title }, h("h3", title, " ", muted(note)), body);
const panel = (heading, ...body) => h("div.panel", h("header", heading), body);

function showPayload(payload, open) {
  if (isEmpty(payload)) return null;
  if (open || JSON.stringify(payload).length < 500) return showValue(payload);
  return showPart(payload);
}

function showReceived(step, to) {
  const { message, reason, queue } = step.received;
  const queued = queue?.inbox > 1 && muted(`behind ${queue.inbox - 1} in the inbox`);
  return panel(
    [h("b", message.type), muted("from"), to(step.cause, titleOf(step.cause)), h("span.spacer"), queued],
    h("p.route", muted("Routed here because "), reason),
    showPayload(message.payload, !step.effects.length && !step.sent.length),
  );
}

// A payload that goes to several receivers is shown once.
function showSent(task, step, to) {
  const groups = Map.groupBy(step.sent, ({ message }) =>
    JSON.stringify([message.type, message.thread, message.payload]),
  );
  return [...groups.values()].map((deliveries) => {
    const { type, thread, payload } = deliveries[0].message;
    const route = ({ message, reason }) =>
      h(
        "p.route",
        muted("to "),
        to(task.byId.get(message.id), words(message.receiver)),
        muted(`: ${reason}`),
      );
    return panel(
      [h("b", type), thread !== "main" && muted(thread)],
      h("div", deliveries.map(route)),
      showPayload(payload),
    );
  });
}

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

function showReply({ text: written, calls, cut_off }) {
  const text = withCalls(written, calls);
  const raw = () => h("pre", text);
  let parsed = null;
  try {
    parsed = JSON.parse(text);
  } catch {} // plain text is a reply too
  return h(
    "div.reply",
    h("span.role", "reply"),
    cut_off && badge("cut off", "warn"),
    isObject(parsed) ? [showValue(parsed), disclosure(muted("as written"), null, raw)] : raw(),
  );
}

function showModelCall({ request, outcome }, images) {
  const { messages, ...settings } = request.prompt;
  return [
    h(
      "div",
      messages.map((chat, index) => showChat(chat, images, index === messages.length - 1)),
      disclosure(muted("settings and reply format"), settings, () => showValue(settings)),
    ),
    outcome?.value && showReply(outcome.value),
  ];
}

function showToolCall({ request, outcome }) {
  const result = outcome?.value;
  // The result repeats the code, unless a guard changed it.
  const repeated = typeof result?.code === "string" && Object.values(request ?? {}).includes(result.code);
  return [
    !isEmpty(request ?? null) && showValue(request),
    result != null &&
      h("div.reply", h("span.role", "result"), showPart(repeated ? { ...result, code: "" } : result)),
  ];
}

function showEffect(step, effect, images) {
  const { tool, request, outcome, seconds } = effect;
  const asked = modelCalls(step).includes(effect);
  const used = asked && outcome?.value;
  const cost = used
    ? `${count(used.prompt_tokens ?? 0)} in, ${count(used.completion_tokens ?? 0)} out · `
    : "";
  return panel(
    [
      h(`i.dot.${asked ? "accent" : "teal"}`),
      h("b", tool),
      !outcome && badge(effect.kind, "warn"),
      h("span.spacer"),
      muted(cost, duration(seconds)),
    ],
    orElse(
      () => (asked ? showModelCall(effect, images) : showToolCall(effect)),
      () => showValue({ request, outcome }),
    ),
    outcome?.failure &&
      banner("bad", `Failed (${outcome.failure.kind}).`, h("span.text", outcome.failure.message)),
  );
}

function showMemory({ memory, record }) {
  const writes = record?.writes ?? {};
  const slots = Object.entries({ ...memory, ...writes }).map(([name, value]) => {
    const [held, written] = [Object.hasOwn(memory, name), Object.hasOwn(writes, name)];
    const changed = held && written && JSON.stringify(memory[name]) !== JSON.stringify(value);
    const marks = [
      record?.reads?.includes(name) && badge("read", "teal"),
      " ",
      written && badge("written", "accent"),
    ];
    const before = () =>
      changed && disclosure(muted("before this turn"), null, () => showValue(memory[name]));
    return disclosure([h("code", name), " ", marks], value, () => [showValue(value), before()]);
  });
  return slots.length ? h("div.panel.slots", slots) : h("p.muted", "Nothing is remembered.");
}

function showStep(task, step, images, to) {
  const { record, effects } = step;
  const decision = decisionOf(step);
  const isTurn = record?.kind === "turn" || step.unfinished;
  const isNote = record && !isTurn && !step.sent.length;
  const policy = task.header.policies?.[step.agent];
  const tokens = sum(modelCalls(step), (effect) => tokensOf(effect.outcome?.value));
  return [
    step.unfinished && banner("accent", "Not finished.", "The journal holds no end to this turn."),
    record?.crash && banner("bad", "Crashed.", record.crash),
    decision && banner(toneOf(decision.action), `Decided: ${decision.action}.`, decision.reason),
    objectionsOf(step).map((objection) => banner("warn", "Objected.", objection.summary)),
    isNote && part("Recorded", record.kind, showValue(without(record, "seq", "kind", "time", "hash", "policies", "rules"))),
    step.received && part("Received", "", showReceived(step, to)),
    effects.length > 0 &&
      part(
        "Work",
        tokens ? plural(tokens, "token") : "",
        effects.map((effect) => showEffect(step, effect, images)),
      ),
    step.sent.length > 0 && part("Sent", "", showSent(task, step, to)),
    isTurn && part("Memory", record ? "at the end of this turn" : "before this turn", showMemory(step)),
    h(
      "div",
      policy && disclosure(muted(`Policy ${policy.id}`), null, () => showValue(policy)),
      record &&
        disclosure(muted(`Journal record ${record.seq}`), null, () =>
          h("pre", JSON.stringify(record, null, 1)),
        ),
    ),
  ];
}
