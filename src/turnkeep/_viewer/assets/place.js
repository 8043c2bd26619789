// Where the reader is. Nothing here asks a message far from the screen for its place, as that would lay it out.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const transcript = byId("transcript");
const entries = all(".entry");
const focused = () => document.activeElement.closest(".entry, .beside");
const belowToolbar = () => Math.max(Math.min(byId("toolbar").getBoundingClientRect().bottom, 200), 0);

function isNear(element, margin = 0) {
  const { top, bottom, height } = element.getBoundingClientRect();
  return height > 0 && bottom > belowToolbar() - margin && top < innerHeight + margin;
}

// The messages and asides that are on the screen, or within a margin of it.
function* nearScreen(margin = 0, within = transcript) {
  for (const child of within.children) {
    if (child.hidden || !child.matches(".group:not(.resting), .entry, .beside") || !isNear(child, margin)) continue;
    if (child.matches(".group, .beside[open]")) yield* nearScreen(margin, child);
    else yield child;
  }
}

// Groups that were near the screen while they showed few messages would all be laid out when they show many.
// So they rest for a frame, in which they also forget the heights that they had.
const fullGroups = all(".group.full");
let resting = 0;

function restGroups(afterwards) {
  for (const group of fullGroups) group.classList.add("resting");
  // Asking has the browser apply that at once.
  void transcript.offsetHeight;
  cancelAnimationFrame(resting);
  resting = requestAnimationFrame(() => {
    resting = requestAnimationFrame(() => {
      for (const group of fullGroups) group.classList.remove("resting");
      afterwards();
    });
  });
}

// The groups around the reader's place keep their real height, wherever in them that place is.
function wake(element) {
  for (const group of fullGroups) {
    const holdsIt = group.contains(element);
    group.classList.toggle("awake", holdsIt);
    if (holdsIt) group.classList.remove("resting");
  }
}

// The groups around a far place take their real height over the next frames, so it is held there meanwhile.
let holding = 0;

function letGo() {
  cancelAnimationFrame(holding);
  holding = 0;
}

function holdAt(topOf, wanted) {
  letGo();
  let frames = 4;
  (function hold() {
    const drift = topOf() - wanted;
    if (Math.abs(drift) >= 1) scrollBy(0, drift);
    holding = frames-- ? requestAnimationFrame(hold) : 0;
  })();
}

for (const name of ["wheel", "touchmove"]) addEventListener(name, letGo, { passive: true });

function bring(element, top = byId("toolbar").offsetHeight + 8) {
  const aside = element.parentElement.closest(".beside");
  if (aside) aside.open = true;
  wake(element);
  holdAt(() => element.getBoundingClientRect().top, top);
}

function focusOn(element) {
  if (element.matches(".entry")) element.tabIndex = -1;
  (element.matches(".beside") ? element.firstElementChild : element).focus({ preventScroll: true });
}

const precedes = (one, other) => Boolean(one.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING);

// The index of the first of these, which are in the page's order, that does not come before an element.
function firstFrom(elements, element) {
  let [low, high] = [0, elements.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (elements[middle] !== element && precedes(elements[middle], element)) low = middle + 1;
    else high = middle;
  }
  return low;
}
