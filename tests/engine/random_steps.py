"""A seeded source of steps, most of which make sense for the session as it stands."""

import itertools
import random

from tests import fakes
from tests.support import PNG, USUAL, call

WEIGHTS = {
    "user": 16,
    "reply": 12,
    "response": 12,
    "wide_reply": 1.5,
    "stream": 3,
    "result": 20,
    "decision": 10,
    "retry": 5,
    "move": 4,
    "far_move": 2,
    "replace": 1,
    "save": 1,
    "compact": 2.5,
    "tidy": 2,
    "annotate": 3,
    "redact": 0.5,
    "duplicate": 0.7,
    "read": 45,
}
LARGE_FILES = [PNG + bytes([65 + n]) * 33_000 for n in range(3)]
REUSED_IDS = ["call_0", "a", "b"]


def step(name, *arguments, **options):
    return name, arguments, options


class RandomSteps:
    """It looks at `session`, on which the caller plays each step before it asks for the next."""

    def __init__(self, seed, session, leave_out=()):
        self.random, self.session = random.Random(seed), session
        self.weights = {name: weight for name, weight in WEIGHTS.items() if name not in leave_out}
        self.serials = itertools.count(1)
        self.named, self.streaming = [], False

    def __next__(self):
        (name,) = self.random.choices(list(self.weights), list(self.weights.values()))
        return getattr(self, name)()

    # Arguments

    def sometimes(self, share):
        return self.random.random() < share

    def text(self):
        return f"word{next(self.serials)}x " + "and so on " * self.random.randrange(6)

    def content(self):
        return [self.text(), self.random.choice(LARGE_FILES)] if self.sometimes(0.03) else self.text()

    def whole_record(self):
        return [*self.session.messages, *(one for left in self.session.branches() for one in left.messages)]

    def some_id(self, newest=0):
        messages = self.session.messages[-newest:] if newest else self.whole_record()
        return self.random.choice(messages).id if messages and self.sometimes(0.97) else "missing"

    def some_call(self):
        """Mostly one that is due, and otherwise an old one, wherever it is."""
        if (pending := self.session.pending_tool_calls) and self.sometimes(0.65):
            return self.random.choice(pending).id
        calls = [one for message in self.whole_record() for one in message.tool_calls]
        still_open = [one for one in calls if one.status not in ("completed", "error")]
        calls = still_open if self.sometimes(0.85) else calls
        return self.random.choice(calls).id if calls else "missing"

    def call_ids(self, count):
        fresh = (f"call_{next(self.serials)}" for _ in range(count))
        return [self.random.choice(REUSED_IDS) if self.sometimes(0.25) else one for one in fresh]

    def model_reply(self, calls=0, **options):
        serial = next(self.serials)
        made = [(one, "stock", {"item": self.text()}) for one in self.call_ids(calls)]
        counts = {"input_tokens": 500 + serial, "cached_tokens": serial % 50, "output_tokens": serial % 17}
        return fakes.Reply(self.text(), made, serial=serial, **counts, **options)

    def meanwhile(self):
        others = [
            ("add_user_message", self.text()),
            ("add_tool_result", self.some_call(), None, self.text()),
            ("undo_last",),
        ]
        return self.random.choice(others) if self.sometimes(0.25) else None

    def add(self, name, *arguments):
        options = {}
        if "annotate" in self.weights and self.sometimes(0.1):
            options["metadata"] = {"trace": next(self.serials)}
        if self.sometimes(0.3):
            # An id such as "msg_0007" may be taken, or be one that the session will come to.
            usual = f"msg_{self.random.randrange(len(self.whole_record()) + 40):04d}"
            options["message_id"] = usual if self.sometimes(0.4) else f"own-{next(self.serials)}"
            self.named.append(step(name, *arguments, **options))
        return step(name, *arguments, **options)

    # Steps

    def user(self):
        return self.add("add_user_message", self.content())

    def reply(self, calls=None):
        ids = self.call_ids(self.random.randrange(3) if calls is None else calls)
        return self.add("add_assistant_message", self.text(), [call(one, self.text()) for one in ids])

    def wide_reply(self):
        return self.reply(self.random.randrange(32, 45))

    def response(self):
        reply = self.model_reply(self.random.randrange(3), reasoning=self.random.choice([None, "Hm."]))
        return self.add("respond", self.random.choice(list(USUAL)), reply, self.meanwhile())

    def stream(self):
        if self.streaming:
            self.streaming = False
            return step("end_stream", self.sometimes(0.8))
        if self.sometimes(0.5):
            self.streaming = True
            return step("begin_stream", self.model_reply(self.random.randrange(2)))
        reply = self.model_reply(self.random.randrange(2), cut_after=self.random.choice([None, None, 3]))
        return step("stream", self.random.choice(list(USUAL)), reply)

    def result(self):
        return self.add("add_tool_result", self.some_call(), None, self.content())

    def decision(self):
        name = self.random.choice(["start_tool", "ask_approval", "ask_approval", "approve", "deny"])
        again = {"retry": True} if name == "start_tool" and self.sometimes(0.3) else {}
        return step(name, self.some_call(), **again)

    def retry(self):
        return self.random.choice(self.named) if self.named else self.user()

    def move(self):
        if self.sometimes(0.7):
            return step(self.random.choice(["undo_last", "redo"]))
        return step("rewind", self.some_id(newest=6), before=self.sometimes(0.5))

    def far_move(self):
        branches = [one.id for one in self.session.branches()] or ["missing"]
        moves = [step("switch", self.random.choice(branches)), step("rewind", self.some_id())]
        return step("clear") if self.sometimes(0.1) else self.random.choice(moves)

    def replace(self):
        start = self.random.randrange(len(self.session) + 1)
        return step("replace", start, start + self.random.randrange(4), self.sometimes(0.25))

    def save(self):
        return step("save", self.text(), self.some_call() if self.sometimes(0.5) else None)

    def compact(self):
        keep = self.random.choice([0, 100, 1000])
        return step("compact", self.model_reply(), self.meanwhile(), keep_tokens=keep)

    def tidy(self):
        others = [step("prune", keep_tokens=20, min_tokens=1), step("configure", title=self.text())]
        return step("undo_compaction") if self.sometimes(0.25) else self.random.choice(others)

    def annotate(self):
        return step("annotate", self.some_id(), {"rating": self.random.choice([None, 1, self.text()])})

    def redact(self):
        return step("redact", f"word{self.random.randrange(next(self.serials))}x")

    def duplicate(self):
        at = self.some_id() if self.sometimes(0.5) else None
        return step("copy") if self.sometimes(0.5) else step("fork", f"fork-{next(self.serials)}", at)

    def read(self):
        format = self.random.choice(list(USUAL))
        cheap = [
            *map(step, ["length", "info", "usage", "pending_tool_calls", "last_assistant_text"]),
            step("request", format),
            step("request", format, budget=self.random.choice([150, 600, 3000])),
            step("recent_messages", self.random.randrange(40)),
            step("recent_messages", self.random.randrange(40), before=self.some_id()),
            step("siblings", self.some_id()),
        ]
        whole = list(map(step, ["messages", "branches", "store_usage"]))
        return self.random.choice(whole if self.sometimes(0.1) else cheap)
