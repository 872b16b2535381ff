// A task's steps, which come from steps.py, with the records that they name put in place.
//
// A step has an id, an agent, a thread, `started` and `ended` (seconds of work since the task began), the
// `received` delivery, its `effects`, the deliveries that it `sent`, and the step that was its `cause`.

function linkSteps({ records = [], steps: listed = [] }) {
  const steps = listed.map((step, index) => ({
    ...step,
    number: index + 1,
    record: records[step.record],
    sent: records[step.record]?.sent ?? [],
    effects: step.effects.map((n) => ({ ...records[n], seconds: records[n].time - records[n].started })),
    memory: Object.fromEntries(
      Object.entries(step.memory).map(([slot, n]) => [slot, records[n].writes[slot]]),
    ),
  }));
  const byId = new Map(steps.map((step) => [step.id, step]));
  for (const step of steps) {
    step.cause = byId.get(step.cause);
    step.received = step.cause?.sent.find((delivery) => delivery.message.id === step.id);
  }
  const { policies } = records.findLast((record) => record.policies) ?? {};
  const messages = steps.flatMap((step) => step.sent.map((delivery) => ({ ...delivery.message, step })));
  const seconds = steps.reduce((latest, step) => Math.max(latest, step.ended), 0);
  return { header: { ...records[0], policies }, steps, byId, messages, seconds };
}

const rowOf = (step) => `${step.agent}/${step.thread}`;
const payloadsOf = (step) => step.sent.map((delivery) => delivery.message.payload);
const decisionOf = (step) => payloadsOf(step).find((payload) => isObject(payload.decision))?.decision;
const objectionsOf = (step) =>
  payloadsOf(step).find((payload) => Array.isArray(payload.objections))?.objections ?? [];
const modelCalls = (step) => step.effects.filter((effect) => Array.isArray(effect.request?.prompt?.messages));
const typeOf = (step) =>
  step.received?.message.type ?? step.sent[0]?.message.type ?? step.record?.kind ?? "unknown";
const titleOf = (step) => words(step.agent) + (step.thread === "main" ? "" : ` · ${step.thread}`);

function deciderOf(step) {
  const { by, checkpoint, evidence } = decisionOf(step);
  const how = by === "model" ? "asking the model" : "without the model";
  const why = evidence ? `; evidence: ${words(evidence)}` : "";
  return `By the ${words(step.agent)}, ${how}, at the ${checkpoint} checkpoint${why}`;
}

function hasFailed(step) {
  return (
    Boolean(step.record?.crash) ||
    step.effects.some((effect) => effect.outcome?.failure) ||
    payloadsOf(step).some((p) => p.cause)
  );
}

// The steps that led to this one. At a join, every message that was waited for counts.
function ancestry(task, step) {
  const found = new Set([step]);
  for (const one of found) {
    const joined = (one.received?.message.causes ?? []).map((id) => task.byId.get(id));
    for (const cause of [one.cause, ...joined]) if (cause) found.add(cause);
  }
  return found;
}
