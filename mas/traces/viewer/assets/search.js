// What is being searched for. A match holds every word and quoted phrase, in any case.

const Search = {
  words: [],
  texts: new WeakMap(),

  set(query) {
    const terms = Search.textOf(query).matchAll(/["“”]([^"“”]*)["“”]?|['‘](.+?)['’](?!\S)|([^\s"“”]+)/g);
    Search.words = [...terms].map(([, ...forms]) => forms.join("").trim()).filter(Boolean);
  },

  // A value's own text, without the names of its fields.
  textOf(value) {
    if (value === null || typeof value !== "object")
      return String(value ?? "")
        .toLowerCase()
        .replace(/\s+/g, " ");
    return Object.values(value).map(Search.textOf).join("\n");
  },

  matches: (text) => Search.words.every((word) => text.includes(word)),

  touches(value) {
    const text = Search.words.length ? Search.textOf(value) : "";
    return Search.words.some((word) => text.includes(word));
  },

  finds(step) {
    if (!Search.texts.has(step)) {
      const { agent, thread, received, effects, sent, record } = step;
      const said = [received, ...sent].map(
        (d) => d && [d.message.id, d.message.type, d.message.payload, d.reason],
      );
      const done = effects.map((effect) => [effect.tool, effect.request, effect.outcome]);
      const rest = record?.kind === "turn" ? [record.writes, record.crash] : record;
      Search.texts.set(step, Search.textOf([agent, words(agent), thread, said, done, rest]));
    }
    return Search.matches(Search.texts.get(step));
  },

  // Where the words stand in an element, up to a number that keeps typing quick.
  ranges(root) {
    const ranges = [];
    const pattern = new RegExp(
      Search.words
        .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "\\s+"))
        .join("|"),
      "gi",
    );
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (Search.words.length && ranges.length < 2000 && walker.nextNode()) {
      if (walker.currentNode.parentElement.closest("button")) continue;
      for (const found of walker.currentNode.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(walker.currentNode, found.index);
        range.setEnd(walker.currentNode, found.index + found[0].length);
        ranges.push(range);
      }
    }
    return ranges;
  },

  highlight: (root) => CSS.highlights?.set("found", new Highlight(...Search.ranges(root).slice(0, 2000))),

  // Scrolls each box between `root` and its first match, so that the match is in sight.
  reveal(root) {
    const [range] = Search.ranges(root);
    for (let box = range?.startContainer.parentElement; box && root.contains(box); box = box.parentElement) {
      const below = range.getBoundingClientRect().top - box.getBoundingClientRect().top;
      if (below > box.clientHeight - 30) box.scrollTop += below - box.clientHeight / 3;
    }
  },
};
