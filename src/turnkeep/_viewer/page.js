"use strict";
// The page reads in full without this script. It only moves, hides and opens what is already there.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const root = document.documentElement;
const transcript = byId("transcript");
const [filter, kind] = [byId("filter"), byId("kind")];
const entries = all(".entry");
const branches = all(".branch");
root.classList.add("scripted");

// Filtering

const MOST_MARKS = 200;
const searchable = new Map();
const marks = window.Highlight ? new Highlight() : null;
if (marks) CSS.highlights.set("match", marks);
let openedByFilter = [];
let patterns = [];

function textOf(entry) {
  if (!searchable.has(entry)) {
    const model = entry.querySelector(".model")?.textContent ?? "";
    searchable.set(entry, `${entry.lastElementChild.textContent} ${model}`);
  }
  return searchable.get(entry);
}

// Every word must occur, and so must a phrase in quotes.
function patternsOf(query) {
  return [...query.matchAll(/"([^"]+)"|\S+/g)].map(
    ([word, phrase]) => new RegExp((phrase ?? word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi"),
  );
}

function hide(element, hidden) {
  if (element.hidden !== hidden) element.hidden = hidden;
}

function openForFilter(fold) {
  if (fold.open) return;
  fold.open = true;
  openedByFilter.push(fold);
}

function applyFilter() {
  patterns = patternsOf(filter.value);
  const active = patterns.length > 0 || kind.value !== "";
  marks?.clear();
  nearScreen.disconnect();
  for (const fold of openedByFilter.splice(0)) fold.open = false;
  let shown = 0;
  for (const entry of entries) {
    const matches =
      (!kind.value || entry.classList.contains(kind.value)) &&
      patterns.every((pattern) => textOf(entry).search(pattern) >= 0);
    hide(entry, !matches);
    shown += matches;
    if (matches && patterns.length) nearScreen.observe(entry);
  }
  for (const branch of branches) {
    hide(branch, active && !branch.querySelector(".entry:not([hidden])"));
    if (active && !branch.hidden) openForFilter(branch);
  }
  for (const group of all(".group")) {
    group.classList.toggle("crowded", all(":scope > :not([hidden])", group).length > 25);
  }
  transcript.classList.toggle("filtered", active);
  byId("count").value = active ? `${shown.toLocaleString()} of ${entries.length.toLocaleString()}` : "";
  hide(byId("nothing"), !active || shown > 0);
  const top = transcript.getBoundingClientRect().top - byId("toolbar").offsetHeight;
  if (active && top < 0) scrollBy(0, top);
}

// Matches are marked, and their folds opened, only as they come near the screen.
const nearScreen = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      if (!isIntersecting) continue;
      nearScreen.unobserve(target);
      markMatches(target.lastElementChild);
    }
  },
  { rootMargin: "300px" },
);

function markMatches(body) {
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  const nodes = [];
  for (let end = 0; walker.nextNode(); ) nodes.push([walker.currentNode, (end += walker.currentNode.length)]);
  const text = body.textContent;
  const placeOf = (offset, slack) => {
    const [node, end] = nodes.find(([, end]) => offset < end + slack);
    return [node, offset - end + node.length];
  };
  const scrolled = new Set();
  for (const pattern of patterns) {
    let count = 0;
    for (const match of text.matchAll(pattern)) {
      if (++count > MOST_MARKS) break;
      const range = new Range();
      range.setStart(...placeOf(match.index, 0));
      range.setEnd(...placeOf(match.index + match[0].length, 1));
      marks?.add(range);
      const holder = range.startContainer.parentElement;
      for (let inside = holder.closest(".inside"); inside; inside = inside.parentElement.closest(".inside")) {
        openForFilter(inside.parentElement);
      }
      const box = holder.closest(".inside > pre");
      if (box && !scrolled.has(box)) {
        scrolled.add(box);
        box.scrollTop += range.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
      }
    }
  }
}

function clearFilter() {
  if (!filter.value && !kind.value) return;
  filter.value = kind.value = "";
  applyFilter();
}

filter.addEventListener("input", applyFilter);
kind.addEventListener("change", applyFilter);

// Moving about

function goTo(target) {
  if (target.hidden) clearFilter();
  const branch = target.closest(".branch");
  if (branch) branch.open = true;
  (target === branch ? branch.firstElementChild : target).focus({ preventScroll: true });
  target.scrollIntoView();
}

// Where j and k stop: each message that shows, and each branch, be it open or closed.
function stops() {
  return all(".group > :not([hidden]), .branch[open]:not([hidden]) > .entry:not([hidden])");
}

// A search by halves, as asking each message for its place would lay them all out.
function lastAbove(elements, line) {
  let [low, high] = [-1, elements.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    const group = elements[middle].closest(".group").getBoundingClientRect();
    const above = group.bottom <= line || (group.top <= line && elements[middle].getBoundingClientRect().top <= line);
    if (above) low = middle;
    else high = middle - 1;
  }
  return low;
}

const focused = () => document.activeElement.closest(".entry, .branch");

function step(by) {
  const places = stops();
  const box = focused()?.getBoundingClientRect();
  const onScreen = box && box.bottom > 0 && box.top < innerHeight;
  const from = onScreen ? places.indexOf(focused()) : lastAbove(places, byId("toolbar").offsetHeight) + (by < 0);
  const next = places[from + by];
  if (!next) return;
  (next.matches(".branch") ? next.firstElementChild : next).focus({ preventScroll: true });
  next.scrollIntoView({ block: next.offsetHeight > innerHeight * 0.7 ? "start" : "nearest" });
}

function setOpen(folds, open) {
  openedByFilter = openedByFilter.filter((fold) => !folds.includes(fold));
  for (const fold of folds) fold.open = open;
}

function toggleFocused() {
  const place = focused();
  const folds = !place ? [] : place.matches(".branch") ? [place] : all("details", place);
  setOpen(folds, folds.some((fold) => !fold.open));
}

const links = all("#outline a");
const landmarks = links.map((link) => byId(link.hash.slice(1)));
let currentLink = null;

function followScroll() {
  const outline = byId("outline");
  if (!outline.offsetWidth || transcript.matches(".filtered")) return;
  const link = links[Math.max(lastAbove(landmarks, innerHeight / 3), 0)];
  if (link === currentLink || !link) return;
  currentLink?.removeAttribute("aria-current");
  (currentLink = link).setAttribute("aria-current", "location");
  const { top, bottom } = link.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) outline.scrollTop += top - innerHeight / 2;
}

addEventListener("scroll", followScroll, { passive: true });
requestAnimationFrame(followScroll);
byId("outline").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link) goTo(byId(link.hash.slice(1)));
});

// Buttons and keys

const [expand, theme] = [byId("expand"), byId("theme")];
const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

expand.addEventListener("click", () => {
  expand.setAttribute("aria-pressed", !isPressed(expand));
  setOpen(all("details", transcript), isPressed(expand));
});

function showTheme() {
  theme.setAttribute("aria-pressed", root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);
}

theme.addEventListener("click", () => {
  root.dataset.theme = isPressed(theme) ? "light" : "dark";
  showTheme();
});
prefersDark.addEventListener("change", showTheme);
showTheme();

const shortcuts = {
  "/": () => (filter.focus(), filter.select()),
  j: () => step(1),
  k: () => step(-1),
  o: toggleFocused,
  e: () => expand.click(),
  t: () => theme.click(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape") {
    // Whoever has walked to a match stays on it, and sees it among its neighbours.
    const place = focused();
    clearFilter();
    filter.blur();
    place?.scrollIntoView();
  } else if (event.target === filter) {
    const first = event.key === "Enter" && stops()[0];
    if (!first) return;
    event.preventDefault();
    goTo(first);
  } else if (event.target !== kind && byId("shortcuts").checked && Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
});

// The chart

function enlivenChart(chart) {
  const rounds = JSON.parse(chart.dataset.rounds);
  const slots = chart.firstElementChild.viewBox.baseVal.width;
  let chosen = 0;

  function choose(index) {
    chosen = Math.max(0, Math.min(index, rounds.length - 1));
    const [context, read, write, estimated] = rounds[chosen];
    const size = `${context.toLocaleString()} tokens`;
    const cache = `${Math.round((100 * read) / context)}% from the cache`;
    const written = write ? `, ${write.toLocaleString()} written to it` : "";
    const said = estimated ? `about ${size}, as no usage was reported` : `${size}, ${cache}${written}`;
    byId("readout").textContent = `Round ${chosen + 1} of ${rounds.length}: ${said}`;
    byId("cursor").setAttribute("x", chosen);
    chart.setAttribute("aria-valuenow", chosen + 1);
    chart.setAttribute("aria-valuetext", byId("readout").textContent);
  }

  function point(event) {
    const box = chart.getBoundingClientRect();
    choose(Math.floor(((event.clientX - box.left) / box.width) * slots));
  }

  const visit = () => goTo(document.querySelector(`[data-round="${chosen + 1}"]`));
  chart.tabIndex = 0;
  chart.setAttribute("role", "slider");
  chart.setAttribute("aria-label", "Context tokens per round. Enter goes to the round.");
  chart.setAttribute("aria-valuemin", 1);
  chart.setAttribute("aria-valuemax", rounds.length);
  chart.addEventListener("pointermove", point);
  chart.addEventListener("click", (event) => (point(event), visit()));
  chart.addEventListener("keydown", (event) => {
    const leap = Math.ceil(rounds.length / 10);
    const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -leap, PageUp: leap };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter") visit();
    else if (move) choose(chosen + move);
    else return;
    event.preventDefault();
  });
  choose(Infinity);
}

if (byId("chart")) enlivenChart(byId("chart"));

// Times are written in UTC, and shown in the reader's own zone, with the date wherever the day changes.

const clock = new Intl.DateTimeFormat([], { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
let lastDay = "";
for (const time of all("time")) {
  const date = new Date(time.dateTime);
  time.textContent = (date.toDateString() === lastDay ? clock : calendar).format(date);
  lastDay = date.toDateString();
}
