// A view is built anew whenever it changes. This keeps the reader's place in it.

const STATEFUL = "a, button, details, summary, [tabindex], .grid, pre";

// Names that last from one drawing to the next: the labels around an element, its own, and its turn among its likes.
function named(root) {
  const labelOf = (element) => element.dataset.key ?? element.ariaLabel;
  const taken = new Map();
  return [...root.querySelectorAll(STATEFUL)].map((element) => {
    const words = (element.matches("details") ? element.firstChild : element).textContent.slice(0, 80);
    const own = labelOf(element) ?? element.getAttribute("href") ?? words.replace(/[\d,.]+|s\b/g, "");
    let name = `${element.tagName} ${own}`;
    for (let around = element; (around = around.parentElement) !== root;)
      name += around.matches("details") ? "/" : (labelOf(around) ?? "");
    taken.set(name, (taken.get(name) ?? 0) + 1);
    return [`${name} ${taken.get(name)}`, element];
  });
}

// Runs `draw`, and gives back to what it rebuilt under `root` the focus, the scrolling and the opened sections.
function redraw(root, draw) {
  const focused = root.contains(document.activeElement) && document.activeElement;
  const regions = [...root.querySelectorAll("[tabindex]")].filter((region) => focused && region.contains(focused));
  const before = new Map(
    named(root).map(([name, element]) => {
      const { scrollTop, scrollLeft } = element;
      return [name, { element, scrollTop, scrollLeft }];
    }),
  );
  draw();
  const rebuilt = () =>
    named(root).flatMap(([name, element]) => {
      const was = before.get(name);
      return was && was.element !== element ? [{ element, was }] : [];
    });
  // Opening a section builds its content, which may hold further sections.
  const differs = ({ element, was }) => was.element.byReader && !element.byReader;
  for (let next; (next = rebuilt().filter(differs)).length;)
    for (const { element, was } of next) setOpen(element, was.element.open, true);
  for (const { element, was } of rebuilt()) {
    if (was.scrollTop || was.scrollLeft) element.scrollTo(was.scrollLeft, was.scrollTop);
    if (was.element === focused) element.focus({ preventScroll: true });
  }
  if (document.activeElement === document.body)
    regions.findLast((region) => region.isConnected)?.focus({ preventScroll: true });
}

// Rebuilding now would lose a click that has begun, or text that is being copied.
const isHeld = (root) =>
  root.matches(":active") || (!getSelection().isCollapsed && root.contains(getSelection().anchorNode));
