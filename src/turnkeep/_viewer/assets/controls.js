// The outline, the toolbar's buttons, the keys and the clocks.

const links = all("#outline a");
const landmarks = links.map((link) => byId(link.hash.slice(1)));
let currentLink = null;

function followScroll() {
  const outline = byId("outline");
  if (!outline.offsetWidth) return;
  const element = [...nearScreen()].findLast((one, at) => !at || one.getBoundingClientRect().top < innerHeight / 3);
  const after = element ? firstFrom(landmarks, element) : 0;
  const link = links[landmarks[after] === element ? after : Math.max(after - 1, 0)];
  if (link === currentLink || !link) return;
  currentLink?.removeAttribute("aria-current");
  (currentLink = link).setAttribute("aria-current", "location");
  const { top, bottom } = link.getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) outline.scrollTop += top - innerHeight / 2;
}

addEventListener("scroll", followScroll, { passive: true });
requestAnimationFrame(followScroll);
addEventListener("click", ({ target }) => {
  const link = target.closest(":is(#outline, .more) a");
  if (link) goTo(byId(link.hash.slice(1)));
});

// j and k stop at each message that shows, and at each aside, be it open or closed.
function step(by) {
  const stops = all(`:is(.entry, .beside):not([hidden], [hidden] *, .${hiddenSide}, .beside:not([open]) *)`);
  const near = [...nearScreen()];
  const isHere = focused() && (near.includes(focused()) || isNear(focused()));
  const next = isHere ? stops[stops.indexOf(focused()) + by] : (near[0] ?? stops[0]);
  if (!next) return;
  landed = null;
  focusOn(next);
  next.scrollIntoView({ block: next.offsetHeight > innerHeight * 0.7 ? "start" : "nearest" });
}

function setOpen(folds, open) {
  for (const details of folds) {
    openedByFind.delete(details);
    details.open = open;
  }
}

function toggleFocused() {
  const folds = !focused() ? [] : focused().matches(".beside") ? [focused()] : all("details", focused());
  setOpen(folds, folds.some((details) => !details.open));
}

const [expand, theme] = [byId("expand"), byId("theme")];
const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// The message in view goes first, and then the groups by their distance from it, a few at a time.
let expanding = 0;

expand.addEventListener("click", () => {
  const isScrolled = transcript.getBoundingClientRect().top < belowToolbar();
  const seen = placeInView();
  const groups = all("#transcript > .group");
  const here = groups.findIndex((group) => group.contains(seen?.element));
  const waiting = [...groups.keys()].sort((one, other) => Math.abs(one - here) - Math.abs(other - here));
  expand.setAttribute("aria-pressed", !isPressed(expand));
  clearTimeout(expanding);
  (function some() {
    for (const at of waiting.splice(0, 12)) setOpen(all("details", groups[at]), isPressed(expand));
    if (waiting.length) expanding = setTimeout(some, 20);
  })();
  if (seen && isScrolled) bring(seen.element, Math.max(seen.top, belowToolbar()));
});

function showTheme() {
  theme.setAttribute("aria-pressed", root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);
}

theme.addEventListener("click", () => {
  useTheme(isPressed(theme) ? "light" : "dark");
  showTheme();
});
prefersDark.addEventListener("change", showTheme);
showTheme();

const shortcuts = {
  "/": () => (filter.focus({ preventScroll: true }), filter.select()),
  n: () => stepMatch(1),
  N: () => stepMatch(-1),
  j: () => step(1),
  k: () => step(-1),
  o: toggleFocused,
  r: () => focused()?.matches(".entry:not(.setup)") && toggleRaw(focused()),
  m: () => byId("side").click(),
  e: () => expand.click(),
  t: () => theme.click(),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || enlarged.open) return;
  if (event.key === "Escape") {
    clearFilter();
    filter.blur();
  } else if (event.target === filter) {
    if (event.key === "Enter") stepMatch(event.shiftKey ? -1 : 1);
  } else if (event.target !== kind && byId("shortcuts").checked && Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
});

for (const link of all(".facts a")) link.tabIndex = -1;

// Times are written in UTC, and shown in the reader's own zone, with the date wherever the day changes.
const clock = new Intl.DateTimeFormat([], { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
let lastDay = "";
for (const time of all("time")) {
  const date = new Date(time.dateTime);
  time.textContent = (date.toDateString() === lastDay ? clock : calendar).format(date);
  lastDay = date.toDateString();
}
