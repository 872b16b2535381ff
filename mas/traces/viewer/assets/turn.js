// One step in full: what came in and why, what the analyst did, what it sent, and what it remembered.

const part = (title, note, ...body) =>
  h("section.part", { "aria-label": title, tabindex: -1 }, h("h3", title, " ", muted(note)), body);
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
    decision &&
      banner(
        toneOf(decision.action),
        `Decided: ${decision.action}.`,
        decision.reason,
        " ",
        muted(deciderOf(step)),
      ),
    objectionsOf(step).map((objection) => banner("warn", "Objected.", objection.summary)),
    isNote &&
      part(
        "Recorded",
        record.kind,
        showValue(without(record, "seq", "kind", "time", "hash", "policies", "rules")),
      ),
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
