// Which messages show, which match is the current one, and keeping the reader's place as that changes.

const [filter, kind] = [byId("filter"), byId("kind")];
const MOST_MARKS = 200;
const USUAL_HEIGHT = 120;
const [marks, currentMark] = ["match", "current"].map((name) => {
  const highlight = window.Highlight ? new Highlight() : new Set();
  CSS.highlights?.set(name, highlight);
  return highlight;
});
currentMark.priority = 1;
// An aside's own groups come before the group that holds it.
const holders = all(".group, .beside").reverse();
const marked = new Set();
const openedByFind = new Set();
let hiddenSide = "only-model";
let terms = [];
// The messages that show; for each, how many matches come before it; and the number of the current match.
let shown = entries.filter((entry) => !entry.closest(".only-model"));
let matchesBefore = [0];
let current = 0;
// The reader's place, the message that was last put in view for it, and the query as it then was.
let [place, landed, lastQuery, wasShortened] = [null, null, "", false];

const isFiltered = () => terms.length > 0 || kind.value !== "";
const totalMatches = () => matchesBefore.at(-1);
const currentIndex = () => matchesBefore.findLastIndex((count) => count <= current);

function hide(element, hidden) {
  if (element.hidden !== hidden) element.hidden = hidden;
}

function openForFind(details) {
  if (!details.open) openedByFind.add(Object.assign(details, { open: true }));
}

function placeInView() {
  const near = [...nearScreen()];
  const preferred = [focused(), totalMatches() ? shown[currentIndex()] : null];
  const element = preferred.find((one) => near.includes(one)) ?? near[0];
  return element && { element, top: element.getBoundingClientRect().top };
}

// Typing leaves the place alone, so that a search which finds nothing ends where it began. The place moves
// when the reader does, and to what a query had found when they begin to delete it.
function notePlace() {
  const isShortened = filter.value.length < lastQuery.length;
  const hasMoved = !landed || !(holding || isNear(landed));
  if (hasMoved || (isShortened && !wasShortened)) place = placeInView() ?? place;
  [lastQuery, wasShortened] = [filter.value, isShortened];
}

function chooseShown() {
  [shown, matchesBefore] = [[], [0]];
  for (const entry of entries) {
    const isOffered = !entry.closest(`.${hiddenSide}`) && (!kind.value || entry.classList.contains(kind.value));
    const count = isOffered && terms.length ? countIn(foldedText(entry, hiddenSide), terms) : 0;
    hide(entry, !isOffered || (terms.length > 0 && !count));
    if (!entry.hidden) shown.push(entry), matchesBefore.push(totalMatches() + count);
  }
  for (const holder of holders) {
    const count = all(":scope > :is(.entry, .group, .beside):not([hidden])", holder).length;
    if (holder.matches(".group")) {
      hide(holder, !count);
      holder.style.containIntrinsicHeight = `${count * USUAL_HEIGHT}px`;
    } else {
      hide(holder, holder.matches(`.${hiddenSide}`) || (isFiltered() && !count));
      if (isFiltered() && count) openForFind(holder);
    }
  }
}

const heightOf = (element) => (wake(element), element.offsetHeight);

function applyFilter() {
  notePlace();
  terms = termsOf(filter.value);
  marks.clear(), currentMark.clear(), marked.clear();
  for (const details of openedByFind) {
    const isAtPlace = place && (details.contains(place.element) || place.element.contains(details));
    if (!(isAtPlace && !terms.length)) details.open = false;
  }
  openedByFind.clear();
  restGroups(attendToScreen);
  chooseShown();
  transcript.classList.toggle("filtered", isFiltered());
  root.classList.toggle("as-model", hiddenSide === "only-record");
  hide(byId("nothing"), shown.length > 0 || !isFiltered());
  for (const id of ["previous", "following"]) hide(byId(id), !terms.length);
  const index = place ? Math.min(firstFrom(shown, place.element), shown.length - 1) : 0;
  const stays = place && !place.element.closest("[hidden]");
  if (totalMatches()) goToMatch(matchesBefore[index]);
  else if (stays) bring(place.element, Math.max(place.top, belowToolbar() + 80 - heightOf(place.element)));
  else if (shown.length && transcript.getBoundingClientRect().top < belowToolbar()) bring(shown[index]);
  else if (shown.length) wake(shown[0]);
  landed = isFiltered() || !stays ? shown[index] : null;
  showCount();
}

function showCount() {
  const of = (part, whole) => `${part.toLocaleString()} of ${whole.toLocaleString()}`;
  const offered = () => entries.filter((entry) => !entry.closest(`.${hiddenSide}`)).length;
  const matches = totalMatches() ? `${of(current + 1, totalMatches())} match${totalMatches() > 1 ? "es" : ""}` : "0 matches";
  byId("count").value = terms.length ? matches : kind.value ? `${of(shown.length, offered())} messages` : "";
}

function reveal(range) {
  const holder = range.startContainer.parentElement;
  for (let inside = holder.closest(".inside"); inside; inside = inside.parentElement.closest(".inside")) {
    openForFind(inside.parentElement);
  }
  return holder.closest("pre, .wide");
}

function centreIn(box, range) {
  const [inner, outer] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 2;
  if (inner.left < outer.left || inner.right > outer.right) box.scrollLeft += inner.left - outer.left - outer.width / 2;
}

// Marks so many of a message's matches from one on, and opens the blocks that hold them.
function mark(entry, from) {
  all("pre.json", entry).forEach(layOutJson);
  const ranges = rangesIn(entry, hiddenSide, terms, from, from + MOST_MARKS);
  const boxes = new Map();
  for (const range of ranges) {
    const box = reveal(range);
    if (box && !boxes.has(box)) boxes.set(box, range);
  }
  for (const range of marks) if (entry.contains(range.startContainer)) marks.delete(range);
  for (const range of ranges) marks.add(range);
  marked.add(entry);
  return { ranges, boxes };
}

function goToMatch(number) {
  current = (number + totalMatches()) % totalMatches();
  const index = currentIndex();
  const within = current - matchesBefore[index];
  const from = Math.max(within - MOST_MARKS / 2, 0);
  wake(shown[index]);
  closeRaw(shown[index]);
  const range = mark(shown[index], from).ranges[within - from];
  currentMark.clear();
  currentMark.add(range);
  const box = reveal(range);
  if (box) centreIn(box, range);
  const top = () => range.getBoundingClientRect().top;
  holdAt(top, top() > belowToolbar() && top() < innerHeight - 60 ? top() : innerHeight / 3);
}

function stepMatch(by) {
  if (!totalMatches()) return;
  goToMatch(current + by);
  if (focused()) focusOn(shown[currentIndex()]);
  [landed, wasShortened] = [null, false];
  showCount();
}

// JSON is laid out and matches are marked only as they come near the screen, and a little in each frame.
let attending = 0;

function attendToScreen() {
  attending ||= requestAnimationFrame(() => {
    attending = 0;
    const until = performance.now() + 20;
    for (const entry of nearScreen(200)) {
      if (performance.now() > until) return attendToScreen();
      if (!entry.matches(".entry")) continue;
      if (terms.length && !marked.has(entry)) for (const pair of mark(entry, 0).boxes) centreIn(...pair);
      all("details[open] pre.json", entry).forEach(layOutJson);
    }
  });
}

function clearFilter() {
  if (!isFiltered() && !filter.value) return;
  filter.value = kind.value = "";
  applyFilter();
}

function showSide(isModel) {
  hiddenSide = isModel ? "only-record" : "only-model";
  byId("side").setAttribute("aria-pressed", isModel);
  applyFilter();
}

function goTo(target) {
  if (target.closest(`.${hiddenSide}`)) showSide(false);
  if (target.hidden) clearFilter();
  if (target.matches(".beside")) target.open = true;
  bring(target);
  focusOn(target);
}

filter.addEventListener("input", applyFilter);
kind.addEventListener("change", applyFilter);
byId("previous").addEventListener("click", () => stepMatch(-1));
byId("following").addEventListener("click", () => stepMatch(1));
byId("side").addEventListener("click", () => showSide(hiddenSide === "only-model"));
transcript.addEventListener("toggle", attendToScreen, true);
for (const name of ["scroll", "resize"]) addEventListener(name, attendToScreen, { passive: true });
