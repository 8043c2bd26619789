// JSON is written as its tool wrote it, and laid out only when someone looks at it. Only its spaces and
// escapes change, so that numbers and repeated keys stay as they are.

const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{[]\s*[}\]]|[{}[\],]|[^\s"{}[\],]+/g;
const LONGEST_COLOURED = 30_000;
const LONGEST_LAID_OUT = 500_000;
const originals = new WeakMap();

const sourceOf = (element) =>
  originals.get(element) ??
  [...element.childNodes].map((node) => (node.nodeName === "INS" ? "" : node.textContent)).join("");

function legible(string) {
  return string.replace(/(?:\\u[0-9a-f]{4})+|\\./gi, (escapes) => {
    const read = escapes[1] === "u" ? JSON.parse(`"${escapes}"`) : "";
    return /^[^\0-\x7f\p{C}\p{Z}]+$/u.test(read) ? read : escapes;
  });
}

// Each piece is a text and the class of its colour.
function* jsonPieces(source) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  for (const [token, string, colon] of source.matchAll(JSON_TOKEN)) {
    if (string) yield* colon ? [[legible(string), "n"], [": "]] : [[legible(string), "s"]];
    else if (token === ",") yield [token + line()];
    else if (token === "{" || token === "[") yield [token + (depth++, line())];
    else if (token === "}" || token === "]") yield [(depth--, line()) + token];
    else yield [token, /^[-\d]/.test(token) ? "m" : /^\w/.test(token) ? "k" : ""];
  }
}

function laidOut(source) {
  return source.length > LONGEST_LAID_OUT ? source : Array.from(jsonPieces(source), ([text]) => text).join("");
}

function layOutJson(pre) {
  if (originals.has(pre)) return;
  const source = pre.textContent;
  originals.set(pre, source);
  if (source.length > LONGEST_COLOURED) return void (pre.textContent = laidOut(source));
  pre.textContent = "";
  for (const [text, colour] of jsonPieces(source)) {
    pre.append(colour ? Object.assign(document.createElement("i"), { className: colour, textContent: text }) : text);
  }
}
