// Draws one level of the graph. Columns and rows come with the data; heights are settled here.

const WIDTH = 152, HEIGHT = 40, LINE = 15, CALL = 21, GAP = 34, PAD = 60;
const BOLD = "600 12.5px", SMALL = "11px";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const compact = (number) => number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

// A state's own name, without the subject that it may start with, and who acts in it.
function caption(node) {
  const owner = node.subjects.find((subject) => node.label.startsWith(`${subject}: `));
  const label = owner ? node.label.slice(owner.length + 2) : node.label;
  const others = node.subjects.filter((subject) => subject !== label);
  return { label, who: others.length > 1 ? `${others.length} subjects` : (others[0] ?? "") };
}

class Canvas {
  // `show` says how to draw a node or line: {hidden, classes, heat, note, weight}.
  constructor(level, show, choose) {
    const nodes = level.nodes.filter((node) => !show(node).hidden);
    const lines = level.lines.filter((line) => !show(line).hidden);
    const cards = nodes.filter((node) => node.at);
    const callsOf = (card) => nodes.filter((node) => node.owner === card.id);
    const notes = Math.max(0, ...nodes.map((node) => widthOf(` · ${show(node).note}`, SMALL)));
    this.labels = fitted(cards.map((card) => caption(card).label), 2, WIDTH - 14, BOLD);
    this.subjects = fitted(cards.map((card) => caption(card).who), 1, WIDTH - 12 - notes, SMALL);
    this.calls = fitted(nodes.filter((node) => !node.at).map((call) => call.label), 1, WIDTH - 26 - notes, SMALL);
    const heightOf = (card) => this.cardHeight(card) + callsOf(card).length * CALL;
    const points = [...cards.map((card) => card.at), ...lines.flatMap((line) => line.bends)];
    const heights = Array(Math.max(0, ...points.map(([, row]) => row)) + 1).fill(0);
    for (const card of cards) heights[card.at[1]] = Math.max(heights[card.at[1]], heightOf(card));
    let y = PAD / 2;
    this.rows = heights.map((height) => ({ top: y, bottom: (y += height + GAP) - GAP }));
    const across = [...points.map(([x]) => x), ...cards.flatMap(({ at: [x] }) => [x - WIDTH / 2, x + WIDTH / 2])];
    const left = Math.min(...across) - PAD / 2;
    this.width = Math.max(...across) + PAD / 2 - left;
    this.height = y + PAD;
    this.boxes = new Map(cards.map((card) => {
      const top = this.rows[card.at[1]].top;
      return [card.id, { x: card.at[0], row: card.at[1], top, calls: top + this.cardHeight(card), bottom: top + heightOf(card), ports: [[], []] }];
    }));
    const routes = new Map(lines.filter((line) => line.shape !== "loop").map((line) => [line, this.plug(line)]));
    this.elements = new Map();
    const dress = (item, element) => {
      element.classList.add(...show(item).classes);
      element.addEventListener("click", (event) => (event.stopPropagation(), choose(item, event)));
      element.addEventListener("keydown", (event) => {
        if (["Enter", " "].includes(event.key)) choose(item, event);
        else if (event.key in ARROWS) this.focus(this.neighbour(element, ARROWS[event.key]));
        else return;
        event.preventDefault();
      });
      this.elements.set(item, element);
      return element;
    };
    this.element = points.length ? svg("svg", { viewBox: `${left} 0 ${this.width} ${this.height}` },
      lines.map((line) => dress(line, this.line(line, routes.get(line), show(line)))),
      cards.map((card) => [
        dress(card, this.card(card, show(card))),
        callsOf(card).map((call, index) => dress(call, this.call(call, index, show(call)))),
      ]),
    ) : h("p.muted", "Nothing to draw at this level.");
    this.first = this.elements.get(cards.toSorted((a, b) => a.at[1] - b.at[1])[0]);
    (this.element.querySelector(".node.chosen") ?? this.first)?.setAttribute("tabindex", 0);
  }

  cardHeight(card) {
    return HEIGHT + Math.max(0, this.labels.get(caption(card).label).length - 1) * LINE;
  }

  // The drawing is one stop for the Tab key, and the arrow keys move within it.
  focus(element) {
    if (!element) return;
    this.element.querySelector('[tabindex="0"]').setAttribute("tabindex", -1);
    element.setAttribute("tabindex", 0);
    element.focus();
  }

  // Up and down go row by row, so that every node can be reached.
  neighbour(element, [across, down]) {
    const from = element.getBBox();
    const offsets = [...this.element.querySelectorAll(".node")].map((node) => {
      const { x, y } = node.getBBox();
      return { node, ahead: (x - from.x) * across + (y - from.y) * down, aside: Math.abs((x - from.x) * down + (y - from.y) * across) };
    });
    const cost = ({ ahead, aside }) => (down ? ahead * 1e4 + aside : aside * 1e4 + ahead);
    return offsets.filter(({ ahead }) => ahead > CALL / 2).sort((a, b) => cost(a) - cost(b))[0]?.node;
  }

  // Each line has its own port on a card, in the order of where it leads, so that none hides another.
  plug(line) {
    const ends = [this.boxes.get(line.source), this.boxes.get(line.target)];
    const down = ends[0].row <= ends[1].row;
    const [upper, lower] = down ? ends : ends.toReversed();
    const bends = down ? line.bends : line.bends.toReversed();
    const nudge = down ? 0 : 7;
    const route = { upper, lower, bends, down, nudge };
    upper.ports[1].push({ route, toward: (bends[0]?.[0] ?? lower.x) + nudge });
    lower.ports[0].push({ route, toward: (bends.at(-1)?.[0] ?? upper.x) + nudge });
    return route;
  }

  port(box, side, route) {
    const ports = box.ports[side].sort((a, b) => a.toward - b.toward);
    const pitch = Math.min(16, (WIDTH - 36) / ports.length);
    return box.x + (ports.findIndex((port) => port.route === route) - (ports.length - 1) / 2) * pitch;
  }

  line(line, route, { weight }) {
    let path, head;
    if (route) {
      const { upper, lower, down, nudge } = route;
      const from = this.port(upper, 1, route), to = this.port(lower, 0, route);
      let x = from, y = this.rows[upper.row].bottom + (down ? 0 : 6);
      path = `M${x},${upper.bottom + (down ? 0 : 6)} V${y}`;
      const stops = route.bends.map(([at, row]) => [at + nudge, this.rows[row].top, this.rows[row].bottom]);
      const last = lower.top - (down ? 6 : 0);
      for (const [at, top, bottom] of [...stops, [to, last, last]]) {
        path += ` C${x},${(y + top) / 2} ${at},${(y + top) / 2} ${at},${top} V${bottom}`;
        [x, y] = [at, bottom];
      }
      head = down ? `M${to},${lower.top} l-4,-7 h8z` : `M${from},${upper.bottom} l-4,7 h8z`;
    } else {
      const box = this.boxes.get(line.source), x = box.x + WIDTH / 2;
      path = `M${x},${box.top + 10} c24,-8 24,20 6,20`;
      head = `M${x},${box.top + 30} l7,-4 v8z`;
    }
    return svg(`g.line.${line.shape}`, svg("title", `${line.source} → ${line.target}`),
      svg("path.reach", { d: path }), svg("path.stroke", { d: path, "stroke-width": weight }), svg("path.head", { d: head }));
  }

  group(node, { heat }, ...children) {
    const kind = ["start", "model", "tool"].includes(node.kind) ? `.${node.kind}` : "";
    const attributes = { tabindex: -1, role: "button", "aria-label": node.label, style: { "--heat": `${heat * 45}%` } };
    return svg(`g.node${kind}${node.owner == null ? "" : ".call"}`, attributes, svg("title", node.label), children);
  }

  card(node, shown) {
    const { x, top } = this.boxes.get(node.id);
    const { label, who } = caption(node), height = this.cardHeight(node);
    const under = [...this.subjects.get(who), shown.note].filter(Boolean).join(" · ");
    return this.group(node, shown,
      svg("rect", { x: x - WIDTH / 2, y: top, width: WIDTH, height, rx: node.kind === "start" ? 20 : 8 }),
      svg("text", this.labels.get(label).map((line, index) => svg("tspan", { x, y: top + (under ? 17 : 24) + index * LINE }, line))),
      under && svg("text.under", { x, y: top + height - 8 }, under),
      node.ends && svg("circle.end", { cx: x + WIDTH / 2 - 3, cy: top + height - 3, r: 5 }));
  }

  call(node, index, shown) {
    const box = this.boxes.get(node.owner), x = box.x - WIDTH / 2 + 4, y = box.calls + index * CALL + 1;
    return this.group(node, shown,
      svg("rect", { x, y, width: WIDTH - 8, height: CALL - 1, rx: 4 }),
      svg("circle", { cx: x + 9, cy: y + 10, r: 3 }),
      svg("text", { x: x + 17, y: y + 14 }, this.calls.get(node.label)),
      svg("text.under", { x: x + WIDTH - 13, y: y + 14 }, shown.note));
  }

  scale(factor) {
    this.element.setAttribute("width", this.width * factor);
    this.element.setAttribute("height", this.height * factor);
  }
}
