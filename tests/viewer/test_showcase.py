"""The made-up session in the README's picture. To draw it anew: python -m tests.viewer.test_showcase"""

import io
import itertools
from pathlib import Path
from unittest import mock

import turnkeep
from tests.viewer.browsers import QUIET, find_chromium
from turnkeep._viewer import render_html, render_markdown

ANSWER = """\
The retry was the culprit: each try made a **new idempotency key**, so a timeout looked like a second order.

```python
def charge(order: Order) -> Receipt:
    key = f"order-{order.id}"  # the same for every attempt
    return retry(lambda: gateway.charge(order.total, key=key), attempts=3)
```"""


class Agent:
    """Plays a model and its tools on a real session, with a clock of its own and a warm cache."""

    def __init__(self, session, asks=True):
        self.session, self.asks, self.ids = session, asks, itertools.count(1)
        self.seconds, self.context, self.cached = 1_778_577_120.0, 6200, 0

    def reply(self, text="", *calls, thinking=None, grows=1400):
        content = [{"type": "thinking", "thinking": thinking, "signature": "c2ln"}] if thinking else []
        content += [{"type": "text", "text": text}] if text else []
        uses = [
            {"type": "tool_use", "id": f"toolu_{next(self.ids):02}", "name": name, "input": given}
            for name, given, *_ in calls
        ]
        self.seconds += 9
        self.context += grows
        usage = {
            "input_tokens": 420,
            "output_tokens": 90 + grows // 11,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.context - self.cached,
        }
        self.cached = self.context
        if self.asks:
            self.session.request("anthropic", model="claude-sonnet-4-6")
        self.session.add_response(
            {
                "type": "message",
                "role": "assistant",
                "model": "claude-sonnet-4-6",
                "content": content + uses,
                "stop_reason": "tool_use" if uses else "end_turn",
                "usage": usage,
            }
        )
        for use, (name, _, output, seconds) in zip(uses, calls, strict=True):
            if output is None:
                self.session.ask_approval(use["id"])
                continue
            self.session.start_tool(use["id"])
            self.seconds += seconds
            self.session.add_tool_result(use["id"], name, output, is_error=output.startswith("FAILED"))

    def ask(self, text):
        self.seconds += 70
        self.session.add_user_message(text)

    def look_into(self, text, *names):
        self.ask(text)
        for at, name in enumerate(names):
            read = ("read", {"path": f"billing/{name}.py"}, f'"""The {name} module."""\n', 0.012)
            self.reply("", read, grows=900 + 1300 * (at * 7 % 4))
        self.reply("Done. Nothing else there calls the gateway.")


def showcase():
    session = turnkeep.open("memory:").session(
        "checkout-retries", system_prompt="You are a careful engineer."
    )
    agent = Agent(session)
    with mock.patch("time.time_ns", lambda: int(agent.seconds * 1e9)):
        session.configure(title="Fix the double charge at checkout")
        agent.ask("Some customers were charged twice last night. Can you find out why, and fix it?")
        edit = {
            "path": "billing/charge.py",
            "old_string": "def charge(order):\n    key = lambda: uuid4().hex",
            "new_string": 'def charge(order):\n    key = f"order-{order.id}"',
        }
        agent.reply(
            "",
            ("grep", {"pattern": "idempotency_key"}, "billing/charge.py:41", 0.084),
            ("bash", {"command": "pytest tests/test_charge.py -k timeout"}, "FAILED: 2 charges, not 1", 3.2),
            ("edit", edit, "Edited billing/charge.py", 0.021),
            thinking="Both charges are 30 s apart, exactly the gateway timeout. That smells of a retry.",
        )
        session.configure(system_prompt="You are a careful engineer. It is 09:14.")
        agent.cached = 0
        agent.reply(ANSWER)
        agent.look_into("Do refunds have the same bug?", "refund", "ledger", "gateway", "retry", "jobs")
        agent.ask("Rewrite the retry helper from scratch")
        agent.reply("That would touch 14 callers. Shall I go on?", grows=0)
        session.undo_last()
        agent.look_into("Check the webhooks and the nightly job too", *"abcdefgh")
        session.compact(lambda _: "Retries now reuse one key per order.", keep_tokens=200)
        agent.context, agent.cached = 9000, 0
        agent.look_into("Add a regression test", "conftest", "fakes", "test_charge", "test_refund")
        agent.seconds, agent.cached = agent.seconds + 600, 0
        agent.look_into("List the customers who were affected", "orders", "reports", "export")
        agent.ask("Refund the duplicates")
        agent.reply(
            "| Day | Orders | Amount |\n|---|--:|--:|\n| Monday | 31 | $2,140 |\n| Tuesday | 6 | $388 |",
            ("bash", {"command": "./refund --duplicates --live"}, None, 0),
        )
    return session


def test_the_picture_shows_what_a_real_session_holds():
    session = showcase()
    for text in (render_html(session), render_markdown(session)):
        for expected in ("Fix the double charge", "3.2 s", "Compacted", "14 callers", "awaiting approval"):
            assert expected in text


if __name__ == "__main__":
    from PIL import Image
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)
        page = browser.new_page(viewport={"width": 1140, "height": 1064}, device_scale_factor=1.75)
        page.set_content(render_html(showcase()))
        page.wait_for_selector("[aria-current]")
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
        Path(__file__).parents[2] / "docs" / "viewer.png", optimize=True
    )
