// Words, numbers and small parts that every view uses.

const TONES = new Map(
  Object.entries({
    good: ["approved", "approve"],
    warn: ["best_effort", "release", "suspended", "retry", "replan", "attempt"],
    bad: ["rejected", "reject", "failed", "fail", "unreadable"],
    accent: ["unfinished"],
  }).flatMap(([tone, names]) => names.map((name) => [name, tone])),
);

const toneOf = (name) => TONES.get(name) ?? "plain";
const words = (name) => String(name).replaceAll("_", " ");
const count = (number) => number.toLocaleString("en");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const sum = (items, measure) => items.reduce((total, item) => total + (measure(item) ?? 0), 0);
const tokensOf = (usage) => (usage?.prompt_tokens ?? 0) + (usage?.completion_tokens ?? 0);
const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");
const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const without = (object, ...keys) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

function costOf(usages) {
  if (usages.some((usage) => usage?.cost == null)) return "unknown";
  const cost = sum(usages, (usage) => usage.cost);
  if (cost > 0 && cost < 0.0001) return "under $0.0001";
  const amount = `$${cost.toFixed(cost > 0 && cost < 1 ? 4 : 2)}`;
  return usages.some((usage) => usage.cost_estimated) ? `about ${amount}` : amount;
}

function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

const badge = (text, tone = toneOf(text)) => h(`span.badge.${tone}`, words(text));
const muted = (...children) => h("span.muted", ...children);
const banner = (tone, title, ...children) => h(`div.banner.${tone}`, h("strong", title), " ", children);
const figure = (value, label) => h("div.figure", h("b", value), muted(label));
const statusName = (status, live) => (live && status === "unfinished" ? "running" : status);
const statusBadge = (status, live) => badge(statusName(status, live), toneOf(status));

function meter(share) {
  const tone = share >= 0.7 ? "good" : share >= 0.4 ? "warn" : "bad";
  return h(
    "span.confidence",
    h(`span.meter.${tone}`, h("i", { style: { width: `${share * 100}%` } })),
    share.toFixed(2),
  );
}

function card(title, extras, ...body) {
  return h("section.card", { "aria-label": title }, h("header", h("h2", title), extras), h("div.body", body));
}

const entry = (mark, ...content) => h("li", h("div", mark), h("div.text", content));

// A caveat that only cites a taught rule warns of nothing.
const isWarning = (caveat) => !(caveat.rule && caveat.kind === "assumption");

function damageBanner(damage) {
  const advice = "What could be read is shown, but it is not verified.";
  return (
    damage.length > 0 &&
    h("div", { role: "alert" }, banner("bad", "Damaged record.", damage.join("; "), ". ", advice))
  );
}

// A journal from another version may hold anything. One odd value must not blank the page.
function orElse(build, fallback) {
  try {
    return build();
  } catch (error) {
    console.warn(error);
    return fallback();
  }
}

const tried = (...builds) =>
  builds.map((build) =>
    orElse(build, () =>
      card("Unfamiliar", null, muted("This part has an unknown form. The steps hold all of it.")),
    ),
  );

// Where the reader is, as the fragment of a URL: {task, turn, q, deep}.
function link(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}
