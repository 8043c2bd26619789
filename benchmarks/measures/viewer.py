"""The size of a long session's page, and how long each action on it keeps a browser busy."""

import statistics
from collections.abc import Iterator
from time import perf_counter

from benchmarks.bench import Bench
from benchmarks.report import Section, mb, ms
from tests.viewer.browsers import QUIET, find_chromium
from tests.viewer.large import large_session
from turnkeep._viewer import render_html

ROUNDS = 3000
# In this order, each from where the last left the page.
ACTIONS = {
    "Go to a round by the outline": "links[links.length >> 1].click()",
    "Show only the user's messages": "choose('user')",
    "Show only tool calls": "choose('tools')",
    "Show only problems": "choose('trouble')",
    "Show all again": "choose('')",
    "Find one letter": "type('e')",
    "Find a word that every result has": "type('cafe')",
    "Go to the next match": "click('#following')",
    "Find a word that one result has": "type('page-2777.')",
    "Clear the search": "type('')",
    "Show it as the model sees it": "click('#side')",
    "Show the record again": "click('#side')",
    "Expand all": "click('#expand')",
    "Show only tool calls, expanded": "choose('tools')",
    "Show all again, expanded": "choose('')",
    "Collapse all": "click('#expand')",
    "Open a raw view": "click('[data-round=\"2777\"] .show-raw')",
    "Change the theme": "click('#theme')",
}
_LONGEST_FRAME = """async () => {
  const links = document.querySelectorAll("#outline a");
  const click = (selector) => document.querySelector(selector).click();
  const set = (id, value, event) =>
    Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event(event));
  const choose = (value) => set("kind", value, "change");
  const type = (value) => set("filter", value, "input");
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await drawn();
  let [longest, last] = [0, performance.now()];
  ACTION;
  for (let frame = 0; frame < 20; frame++) {
    await drawn();
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
  }
  return longest / 1000;
}"""


def viewer(bench: Bench) -> Iterator[Section]:
    from playwright.sync_api import sync_playwright

    session, content = large_session(ROUNDS)
    start = perf_counter()
    size = (path := bench.folder / "page.html").write_bytes(render_html(session).encode())
    written = perf_counter() - start
    opening, laps = [], {name: [] for name in ACTIONS}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        for _ in range(bench.samples or 5):
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.goto(path.as_uri())
            page.wait_for_selector("html[data-ready]")
            opening.append(page.evaluate("performance.now() / 1000"))
            for name, action in ACTIONS.items():
                laps[name].append(page.evaluate(_LONGEST_FRAME.replace("ACTION", action)))
            page.close()
        version = browser.version.partition(".")[0]
    rows = [[name, ms(statistics.median(times)), ms(max(times))] for name, times in laps.items()]
    method = (
        f"The session has {ROUNDS:,} rounds, each with a result of about 2 KB of JSON. Its content "
        f"(text, call ids, arguments and results) is {mb(content)}, and its page is {mb(size)}, or "
        f"{size / content:.2f} times as much. Writing the page takes {written:.1f} s. Headless Chromium "
        f"{version} has opened it, and is ready to search it, after "
        f"{statistics.median(opening):.1f} s.\n\n"
        "The figure for an action is the longest that the page goes without drawing, from the action until "
        "twenty frames later. A page that is idle draws every 17 ms."
    )
    yield Section("The viewer", method, [["Action", "Median", "Longest"], *rows])
