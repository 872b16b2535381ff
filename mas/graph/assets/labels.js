// Fits names into boxes, so that no two different names read the same.

const ruler = document.createElement("canvas").getContext("2d");
const FAMILY = getComputedStyle(document.documentElement).getPropertyValue("--sans");

function widthOf(text, font) {
  ruler.font = `${font} ${FAMILY}`;
  return ruler.measureText(text).width;
}

// The lines of `text`, broken after a separator where one is near the end of a line.
function wrapped(text, width, font) {
  const lines = [];
  for (let rest = [...text]; rest.length; ) {
    let end = 1;
    while (end < rest.length && widthOf(rest.slice(0, end + 1).join(""), font) <= width) end++;
    const separator = rest.slice(0, end).findLastIndex((letter) => /[\s._:/-]/.test(letter)) + 1;
    lines.push(rest.splice(0, end < rest.length && separator > end / 2 ? separator : end).join(""));
  }
  return lines;
}

// At most `length` letters: the start, and the part in which it differs from the name that is most like it.
function shortened(letters, length, shared) {
  if (letters.length <= length) return letters.join("");
  const head = Math.floor(length / 4), room = length - head - 1;
  const from = Math.min(shared - Math.floor(room / 3), letters.length - room);
  if (shared < length - 4 || from <= head) return `${letters.slice(0, length - 1).join("")}…`;
  const tail = from + room < letters.length ? [...letters.slice(from, from + room - 1), "…"] : letters.slice(from);
  return [...letters.slice(0, head), "…", ...tail].join("");
}

// A map from each of `names` to at most `count` lines.
function fitted(names, count, width, font) {
  const sorted = [...new Set(names)].sort().map((name) => [...name]);
  const taken = new Map();
  return new Map(sorted.map((letters, index) => {
    const shared = Math.max(...[sorted[index - 1], sorted[index + 1]].map((other) => letters.findIndex((letter, at) => letter !== other?.[at])));
    const fit = (suffix) => {
      for (let length = Math.min(letters.length, (count * width) / 4) | 0; ; length--) {
        const lines = wrapped(shortened(letters, length, shared) + suffix, width, font);
        if (lines.length <= count || length <= 2) return lines;
      }
    };
    const lines = fit(""), repeats = (taken.get(lines.join("")) ?? 0) + 1;
    taken.set(lines.join(""), repeats);
    return [letters.join(""), repeats > 1 ? fit(` (${repeats})`) : lines];
  }));
}
