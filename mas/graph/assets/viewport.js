// The window onto the drawing: its zoom, and which part of it is in view.

const LEGIBLE = 0.9, LARGEST_AT_FIRST = 1.15;

class Viewport {
  zoom = null;
  sight = h("span.sight.muted");

  constructor(clear) {
    this.element = h("div.scroller", { onclick: () => this.dragged || clear(), onscroll: () => this.count() });
    new ResizeObserver(() => this.count()).observe(this.element);
    this.element.addEventListener("pointerdown", () => (this.dragged = false));
    this.element.addEventListener("pointermove", ({ pointerType, buttons, movementX, movementY }) => {
      if (buttons !== 1 || pointerType !== "mouse") return; // a finger scrolls by itself
      this.dragged ||= Math.abs(movementX) + Math.abs(movementY) > 2;
      this.element.scrollBy(-movementX, -movementY);
    });
    const button = (name, label, zoom) => h("button", { "aria-label": name, onclick: () => this.zoomTo(zoom()) }, label);
    this.buttons = h("div.group",
      button("Zoom out", "−", () => Math.max(0.05, this.zoom / 1.25)),
      button("Zoom in", "+", () => Math.min(4, this.zoom * 1.25)),
      button("Fit", "Fit", () => this.whole()));
  }

  whole() {
    return Math.min(LARGEST_AT_FIRST, this.element.clientWidth / this.canvas.width, this.element.clientHeight / this.canvas.height) * 0.98;
  }

  // A `fresh` drawing opens at its first node. One that is too large to read whole is left to be scrolled.
  show(canvas, fresh) {
    const { scrollLeft, scrollTop } = this.element;
    this.canvas = canvas;
    replace(this.element, canvas.element);
    if (fresh) this.zoom = Math.max(LEGIBLE, this.whole());
    canvas.scale(this.zoom);
    this.element.scrollTo(scrollLeft, fresh ? 0 : scrollTop);
    if (fresh) this.reveal(canvas.first, true);
    this.count();
  }

  // Many screens hide their scroll bars, and a part of the drawing can look like all of it.
  count() {
    const cards = [...this.element.querySelectorAll(".node:not(.call)")];
    const seen = cards.filter((card) => this.holds(card)).length;
    this.sight.textContent = seen < cards.length ? `${seen} of ${cards.length} in view` : "";
  }

  // The middle of the window stays where it is in the drawing.
  zoomTo(zoom) {
    const middle = centre(this.element), before = this.canvas.element.getBoundingClientRect();
    const across = (middle.x - before.x) / before.width, down = (middle.y - before.y) / before.height;
    this.canvas.scale((this.zoom = zoom));
    const after = this.canvas.element.getBoundingClientRect();
    this.element.scrollBy(after.x + across * after.width - middle.x, after.y + down * after.height - middle.y);
    const nodes = [...this.canvas.element.querySelectorAll(".node")];
    const distance = (node) => Math.hypot(centre(node).x - middle.x, centre(node).y - middle.y);
    const kept = this.element.querySelector(".node.chosen") ?? (nodes.some((node) => this.holds(node)) ? null : nodes.sort((a, b) => distance(a) - distance(b))[0]);
    this.reveal(kept);
    this.count();
  }

  holds(element) {
    const box = element.getBoundingClientRect(), frame = this.element.getBoundingClientRect();
    return box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
  }

  reveal(element, always = false) {
    if (!element || (this.holds(element) && !always)) return;
    this.element.scrollBy(centre(element).x - centre(this.element).x, centre(element).y - centre(this.element).y);
  }
}

function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}
