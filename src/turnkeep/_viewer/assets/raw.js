// Each message's raw view and copy button. raw.py says how the messages are packed.

const packs = new Map();

function unpack(group) {
  if (!packs.has(group)) {
    const bytes = Uint8Array.from(atob(group.dataset.raw), (letter) => letter.charCodeAt(0));
    packs.set(group, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }
  return packs.get(group);
}

async function rawOf(entry) {
  const group = entry.parentElement;
  const pair = (await unpack(group))[all(":scope > .entry", group).indexOf(entry)];
  const texts = all(".body :is(.typed, pre):not(.prose *)", entry).map(sourceOf);
  const spell = (piece) => (typeof piece === "string" ? piece : piece < 0 ? texts[~piece] : JSON.stringify(texts[piece]));
  const [stored, text] = pair.map((pieces) => pieces.map(spell).join(""));
  return { stored, text: JSON.parse(text) };
}

function closeRaw(entry) {
  entry.querySelector(".raw")?.remove();
  entry.querySelector(".show-raw")?.setAttribute("aria-pressed", false);
}

async function openRaw(entry) {
  const { stored, text } = await rawOf(entry);
  const view = byId("raw").content.firstElementChild.cloneNode(true);
  const [label, written, , json] = view.children;
  label.hidden = written.hidden = !text;
  // Characters that would reorder the text are spelled out, as on the rest of the page.
  const spelled = (letter) => `\\u${letter.charCodeAt(0).toString(16)}`;
  [written.textContent, json.textContent] = [text, stored].map((one) => one.replace(/[\u202a-\u202e\u2066-\u2069]/g, spelled));
  layOutJson(json);
  closeRaw(entry);
  entry.lastElementChild.before(view);
  entry.querySelector(".show-raw").setAttribute("aria-pressed", true);
}

const toggleRaw = (entry) => (entry.querySelector(".raw") ? closeRaw(entry) : openRaw(entry));

// A message with no text, such as a call alone, is copied as JSON.
async function copy(button, entry, asJson) {
  const { stored, text } = await rawOf(entry);
  const wantsJson = asJson || !text;
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(wantsJson ? laidOut(stored) : text);
    button.textContent = "Copied";
  } catch {
    // A page that is served without TLS has no clipboard.
    await openRaw(entry);
    getSelection().selectAllChildren(all(".raw pre", entry)[Number(wantsJson)]);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

for (const entry of entries) {
  if (!entry.matches(".setup")) entry.querySelector(".facts").append(byId("actions").content.cloneNode(true));
}

transcript.addEventListener("click", ({ target }) => {
  const entry = target.closest(".entry");
  if (target.matches(".show-raw")) toggleRaw(entry);
  else if (target.matches(".copy, .copy-json")) copy(target, entry, target.matches(".copy-json"));
});
