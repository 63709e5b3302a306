// Two texts, line by line, as what was taken out and what was put in.

import { h } from "./dom.js";

// Beyond this many pairs of lines, the text is shown as replaced whole.
const MOST_COMPARISONS = 4_000_000;

function changes(old, fresh) {
  if (old.length * fresh.length > MOST_COMPARISONS) {
    return [...old.map((line) => ["del", line]), ...fresh.map((line) => ["ins", line])];
  }
  // The length of the longest common subsequence of what follows each pair of positions.
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      common[i][j] =
        old[i] === fresh[j]
          ? common[i + 1][j + 1] + 1
          : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const found = [];
  for (let [i, j] = [0, 0]; i < old.length || j < fresh.length;) {
    if (old[i] === fresh[j]) found.push(["span", old[i++], j++]);
    else if (j === fresh.length || (i < old.length && common[i + 1][j] >= common[i][j + 1]))
      found.push(["del", old[i++]]);
    else found.push(["ins", fresh[j++]]);
  }
  return found;
}

export function difference(before, after) {
  const lines = (text) => (text ? text.trimEnd().split("\n") : []);
  const signs = { del: "− ", ins: "+ ", span: "  " };
  return h(
    "pre.difference",
    changes(lines(before), lines(after)).map(([tag, line]) => h(tag, signs[tag] + line)),
  );
}
