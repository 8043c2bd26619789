// What counts as a match. Case, accents and JSON's escapes do not matter, as in `turnkeep search`, and
// neither does the space around JSON's punctuation.

const FOLDS = /\s+|\\+(?:u[dD][89abAB][0-9a-fA-F]{2}\\+u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|["/])?|[^\0-\x7f]/gu;
const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]/g;
const PUNCTUATION = new Set("{}[],:");
// What repeats a message's content, or is no part of it.
const UNSEARCHED = "h2, small, .facts, .gist, .took, .label, .actions, .raw";
const plainLetters = new Map();

function plainLetter(letter) {
  let plain = plainLetters.get(letter);
  if (plain === undefined) {
    plain = letter.normalize("NFKD").replace(ACCENTS, "").toLowerCase().toUpperCase().toLowerCase();
    plainLetters.set(letter, (plain = plain.replaceAll("ς", "σ")));
  }
  return plain;
}

function foldPiece(piece, at, text) {
  if (piece[0] === "\\") {
    const codes = piece.match(/[0-9a-f]{4}/gi);
    return codes ? plainLetter(String.fromCharCode(...codes.map((code) => parseInt(code, 16)))) : piece.at(-1);
  }
  if (piece.trim()) return plainLetter(piece);
  return PUNCTUATION.has(text[at - 1]) || PUNCTUATION.has(text[at + piece.length]) ? "" : " ";
}

const fold = (text) => text.replace(FOLDS, foldPiece).toLowerCase();

// Every word must occur, and so must a phrase in quotes. A phrase goes on past an escaped line break.
function termsOf(query) {
  const terms = Array.from(query.matchAll(/"([^"]+)"|\S+/g), ([word, phrase]) => fold(phrase ?? word));
  const pattern = (term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "(?: |\\\\[nrt])+");
  return [...new Set(terms)].filter(Boolean).map((term) => new RegExp(pattern(term), "g"));
}

function textNodes(element, skipped, nodes = []) {
  for (let node = element.firstChild; node; node = node.nextSibling) {
    if (node.nodeType === Node.TEXT_NODE) nodes.push(node);
    else if (!node.matches(skipped)) textNodes(node, skipped, nodes);
  }
  return nodes;
}

const searchedNodes = (entry, hiddenSide) => textNodes(entry, `${UNSEARCHED}, .${hiddenSide}`);
const foldedTexts = { "only-model": new Map(), "only-record": new Map() };

function foldedText(entry, hiddenSide) {
  if (!foldedTexts[hiddenSide].has(entry)) {
    const text = fold(searchedNodes(entry, hiddenSide).map((node) => node.data).join(""));
    const sides = entry.querySelector(".only-model, .only-record") ? [hiddenSide] : Object.keys(foldedTexts);
    for (const side of sides) foldedTexts[side].set(entry, text);
  }
  return foldedTexts[hiddenSide].get(entry);
}

// The texts are made ready a little at a time, so that the first search finds the work done.
(function prepare(next) {
  const until = performance.now() + 15;
  for (; next < entries.length && performance.now() < until; next++) {
    for (const side of Object.keys(foldedTexts)) foldedText(entries[next], side);
  }
  if (next < entries.length) setTimeout(prepare, 0, next);
  else root.dataset.ready = "";
})(0);

// Zero unless it has every term.
function countIn(text, terms) {
  let count = 0;
  if (terms.every((term) => text.search(term) >= 0)) for (const term of terms) while (term.test(text)) count++;
  return count;
}

// The matches of a message from one to another, in order, as ranges of the page.
function rangesIn(entry, hiddenSide, terms, from, to) {
  const found = [];
  for (const term of terms) {
    let count = 0;
    for (const match of foldedText(entry, hiddenSide).matchAll(term)) {
      if (count++ === to) break;
      if (terms.length > 1 || count > from) found.push([match.index, match.index + match[0].length]);
    }
  }
  const spans = terms.length > 1 ? found.sort(([one], [other]) => one - other).slice(from, to) : found;
  const nodes = searchedNodes(entry, hiddenSide);
  const points = pointsOf(nodes, [...new Set(spans.flatMap(([start, end]) => [start, end - 1]))]);
  return spans.map(([start, end]) => {
    const range = new Range();
    range.setStart(...points.get(start).start);
    range.setEnd(...points.get(end - 1).end);
    return range;
  });
}

// For each of these characters of the folded text, where the page's text for it starts and ends.
function pointsOf(nodes, offsets) {
  const text = nodes.map((node) => node.data).join("");
  const pieces = text.matchAll(FOLDS);
  const points = new Map();
  // How far the page's text is ahead of the folded one, and the node that has been reached.
  let [piece, lead, index, passed] = [pieces.next().value, 0, 0, 0];

  function pointAt(offset, isEnd) {
    while (offset < passed + isEnd) passed -= nodes[--index].length;
    while (offset >= passed + nodes[index].length + isEnd) passed += nodes[index++].length;
    return [nodes[index], offset - passed];
  }

  for (const offset of offsets.sort((one, other) => one - other)) {
    for (; piece; piece = pieces.next().value) {
      const { length } = foldPiece(piece[0], piece.index, text);
      if (piece.index - lead + length > offset) break;
      lead += piece[0].length - length;
    }
    const [start, length] = piece && piece.index - lead <= offset ? [piece.index, piece[0].length] : [offset + lead, 1];
    points.set(offset, { start: pointAt(start, false), end: pointAt(start + length, true) });
  }
  return points;
}
