"""The promises, held through any sequence of operations and provider switches."""

import copy
import gc
import itertools
import random
import re
import tempfile
from types import FunctionType, ModuleType

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec import Struct
from msgspec.structs import astuple

import turnkeep
from tests import fakes
from tests.engine.meter import metered
from tests.judges import faults, outside
from tests.support import PNG, STOCK, TARGETS, USUAL, call, said, turns

ODD = ["", " ", "\n", "\x00", "\ud83d", "\u2028", "é✓", '{"$ref": 1}', "trailing "]
CALL_IDS = ["a", "b", "call_0", "has space|and.dot", "x" * 70, "abcDEF123", ""]
ISSUERS = [*USUAL.items(), ("anthropic", "claude-opus-5-5"), ("openai-chat", "deepseek-v4-pro")]
AUDIO = {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}}
PDF = b"%PDF-1.4 tiny"

odd = st.sampled_from(ODD)
targets = st.sampled_from(TARGETS)
choice = st.integers(0, 50)


def last_turn_start(rendered):
    """Some formats spell one turn's results, or one reply, as several items."""
    at = len(rendered) - 1
    while at > 0 and is_result(rendered[at]) and is_result(rendered[at - 1]):
        at -= 1
    return max(at, 0)


def is_result(item):
    return item.get("role") == "tool" or item.get("type") in ("function_call_output", "function_result")


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.numbers = itertools.count()
        self.stored = set()
        self.signatures = {}
        self.started = set()

    def teardown(self):
        self.store.close()
        self.folder.cleanup()

    @initialize(kind=st.sampled_from(["files", "sqlite"]), watched=st.lists(targets, min_size=3, max_size=3))
    def open(self, kind, watched):
        target = self.folder.name if kind == "files" else f"sqlite:///{self.folder.name}/store.db"
        self.store = turnkeep.open(target, sync=False)
        self.session = self.store.session("s", tools=[STOCK], system_prompt="Be brief.")
        self.watched = watched

    def fresh(self, suffix=""):
        mark = f"<{next(self.numbers)}>"
        self.stored.add(mark)
        return mark + suffix

    def rendered(self):
        snapshot = self.session.conversation
        return [turns(snapshot.request(format, model=model)) for format, model in self.watched]

    def append(self, add):
        """Stable: an append changes at most the last turn."""
        before = self.rendered()
        add()
        for target, old, new in zip(self.watched, before, self.rendered(), strict=True):
            kept = last_turn_start(old)
            assert new[:kept] == old[:kept], target

    def open_calls(self):
        messages = [
            *self.session.messages,
            *(m for branch in self.session.branches() for m in branch.messages),
        ]
        return [
            (m, one) for m in messages for one in m.tool_calls if one.status not in ("completed", "error")
        ]

    @rule(suffix=odd, blank=st.booleans(), attached=st.sampled_from([None, None, PNG, PDF, AUDIO]))
    def user_speaks(self, suffix, blank, attached):
        text = suffix if blank else self.fresh(suffix)
        self.append(lambda: self.session.add_user_message(text if attached is None else [text, attached]))

    @rule(suffix=odd, blank=st.booleans(), ids=st.lists(st.sampled_from(CALL_IDS), max_size=3))
    def assistant_speaks(self, suffix, blank, ids):
        calls = [call(one, str(next(self.numbers)) + suffix) for one in ids]
        text = suffix if blank else self.fresh(suffix)
        self.append(lambda: self.session.add_assistant_message(text, calls))

    @rule(
        issuer=st.sampled_from(ISSUERS), calls=st.integers(0, 2), cut=st.none() | choice, typed=st.booleans()
    )
    def provider_replies(self, issuer, calls, cut, typed):
        format, model = issuer
        request = self.session.request(format, model=model)
        if typed:
            self.session.add_user_message(self.fresh())
        made = [(f"id{next(self.numbers)}", "stock", {"item": str(next(self.numbers))}) for _ in range(calls)]
        reply = fakes.Reply("Looking.", made, reasoning="Hmm.", model=model, cut_after=cut)
        self.signatures[reply.signature] = format
        if cut is None:
            self.session.add_response(fakes.reply(format, reply))
        else:
            list(self.session.record(fakes.events(format, reply)))
        # The reply stands after all that it saw, exactly as that was sent.
        now = turns(self.session.conversation.request(format, model=model))
        if cut is None and len(turns(request)) > 1:
            assert now[: len(turns(request)) - 1] == turns(request)[:-1]

    @precondition(lambda self: self.open_calls())
    @rule(which=choice, suffix=odd, blank=st.booleans(), failed=st.booleans(), image=st.booleans())
    def result_arrives(self, which, suffix, blank, failed, image):
        message, one = (calls := self.open_calls())[which % len(calls)]
        output = suffix if blank else self.fresh(suffix)
        output = [output, PNG] if image else output
        self.session.add_tool_result(one.id, one.name, output, is_error=failed, message_id=message.id)

    @precondition(lambda self: self.session.pending_tool_calls)
    @rule(step=st.sampled_from(["start_tool", "start_tool", "ask_approval", "approve", "deny"]))
    def call_moves_on(self, step):
        one = self.session.pending_tool_calls[0]
        before = {call.input["item"]: call.status for _, call in self.open_calls() if call.id == one.id}
        try:
            getattr(self.session, step)(one.id)
        except turnkeep.Conflict:
            return
        after = {call.input["item"]: call.status for _, call in self.open_calls() if call.id == one.id}
        for item in after:
            if step == "start_tool" and after[item] != before[item]:
                assert (one.id, item) not in self.started
                self.started.add((one.id, item))

    @rule(step=st.sampled_from(["undo_last", "redo", "clear"]))
    def move(self, step):
        getattr(self.session, step)()

    @precondition(lambda self: len(self.session))
    @rule(which=choice, before=st.booleans())
    def rewind(self, which, before):
        self.session.rewind(self.session.messages[which % len(self.session)], before=before)

    @precondition(lambda self: self.session.branches())
    @rule(which=choice)
    def switch(self, which):
        branch = (branches := self.session.branches())[which % len(branches)]
        self.session.switch(branch)
        assert self.session.messages[-len(branch.messages) :] == list(branch.messages)

    @rule(start=st.integers(0, 3), wire=st.booleans())
    def replace(self, start, wire):
        messages = (
            self.session.conversation.request("anthropic")["messages"] if wire else self.session.messages
        )
        self.session.replace(messages[start:])

    @rule(keep=st.sampled_from([0, 100, 400]), meanwhile=st.booleans())
    def compact(self, keep, meanwhile):
        def summarize(prompt):
            if meanwhile:
                self.store.session("s").add_user_message(self.fresh())
            return "So far: " + " ".join(re.findall(r"<\d+>", prompt))

        self.session.compact(summarize, keep_tokens=keep)

    @rule()
    def prune(self):
        self.session.prune(keep_tokens=5, min_tokens=1)

    @rule(prompt=st.sampled_from([None, "Be brief.", "Be kind."]))
    def configure(self, prompt):
        self.session.configure(system_prompt=prompt)

    @rule()
    def reopen(self):
        """Durable, and deterministic: a new handle has the same messages and renders them the same."""
        before, messages, branches = self.rendered(), self.session.messages, self.session.branches()
        self.session = self.store.session("s")
        assert (self.rendered(), self.session.messages, self.session.branches()) == (
            before,
            messages,
            branches,
        )

    @rule()
    def fork(self):
        fork = self.session.fork()
        assert [one.text for one in fork.messages] == [one.text for one in self.session.messages]
        assert all(one.status == "running" for one in fork.pending_tool_calls)

    @rule(chosen=targets, budget=st.integers(0, 3000))
    def within_budget(self, chosen, budget):
        format, model = chosen
        snapshot = self.session.conversation
        try:
            request = snapshot.request(format, model=model, budget=budget)
        except turnkeep.InvalidInput as error:
            least = int(re.search(r"would fit is (\d+)", str(error))[1])
            assert least > budget
            request = snapshot.request(format, model=model, budget=least)
        assert faults(format, request) == []

    @rule(format=st.sampled_from(list(USUAL)))
    def round_trip(self, format):
        """Lossless, and taken by the real SDK."""
        request = self.session.conversation.request(format, model=USUAL[format])
        outside.check_types(format, request)
        outside.send(format, copy.deepcopy(request))
        assert turnkeep.read(request, format).request(format, model=USUAL[format]) == request

    @invariant()
    def valid_honest_and_discreet(self):
        snapshot = self.session.conversation
        record = repr(snapshot.messages)
        # The summariser carries every mark over, so only pruning may take one out of view.
        calls = [part for message in snapshot.messages for part in message.parts if part.type == "tool"]
        pruned = [call.state for call in calls if call.state.time and call.state.time.compacted]
        marks = set(re.findall(r"<\d+>", record)) - set(re.findall(r"<\d+>", repr(pruned)))
        for format, model in self.watched:
            request = snapshot.request(format, model=model, cache=len(snapshot) % 2 == 0)
            assert faults(format, request) == [], (format, model)
            text = said(request)
            assert [mark for mark in marks if mark not in text] == [], (format, model)
            assert [one for one, issuer in self.signatures.items() if one in text and issuer != format] == []
        assert repr(self.session.messages) == record

    @invariant()
    def nothing_is_erased(self):
        everything = repr([self.session.messages, self.session.branches()])
        assert self.stored <= set(re.findall(r"<\d+>", everything))


TestHistory = History.TestCase
TestHistory.settings = settings(stateful_step_count=25)


# Cost follows the view


def add_rounds(value, chance, count, name):
    for index in range(count):
        calls = [(f"{name}-{index}-{n}", "stock", {"item": "bolts"}) for n in range(chance.randrange(3))]
        reply = fakes.Reply("Looking. " * chance.randrange(1, 30), calls, serial=1)
        value = value.with_user_message("Why? " * chance.randrange(1, 30))
        value = value.with_assistant_message(fakes.reply("anthropic", reply))
        for call_id, *_ in calls:
            value = value.with_tool_result(call_id, "Forty. " * chance.randrange(1, 30))
    return value


def with_a_past(session, rounds, seed, compacted):
    """The seed alone decides how it ends. Its first messages have a chosen id, a file and an open call."""
    session.add_user_message(["The first.", LARGE_FILE], message_id="first")
    session.add_assistant_message(None, [call("late")])
    session.save(add_rounds(session.conversation, random.Random(rounds), rounds, "past"))
    if compacted:
        session.compact(lambda prompt: "Many questions.", keep_tokens=0)
    chance = random.Random(seed)
    session.save(add_rounds(session.conversation, chance, chance.randrange(30, 50), "view"))


def serve(session, **options):
    session.add_user_message("Next?")
    session.request("anthropic", **options)


def run_a_turn(session, **options):
    replies = iter([fakes.Reply("Looking.", [("new", "stock", {})]), fakes.Reply("Forty.")])
    session.add_user_message("Next?")
    outcome = turnkeep.run(
        session,
        lambda **request: fakes.reply("anthropic", next(replies)),
        {"stock": lambda: 40},
        format="anthropic",
        **options,
    )
    assert outcome.text == "Forty."


def edit_the_question(session):
    question = session.undo_last()[0]
    assert session.siblings(session.add_user_message("Or rather?"))[0] == question


LARGE_FILE = PNG + bytes(40_000)
USES = {
    "a request within a budget": lambda session: serve(session, budget=2000),
    "a run within a budget": lambda session: run_a_turn(session, budget=2000),
    "recent messages": lambda session: session.recent_messages(40),
    "the oldest page": lambda session: session.recent_messages(40, before="msg_0020"),
    "tokens": lambda session: session.usage.to_dict(),
    "info": lambda session: session.info,
    "length": len,
    "pending calls": lambda session: session.pending_tool_calls,
    "a repeated id": lambda session: session.add_user_message(["The first.", LARGE_FILE], message_id="first"),
    "a new id": lambda session: session.add_user_message("Next?", message_id="new"),
    "a note": lambda session: session.annotate("msg_0002", {"rating": 1}),
    "an edited question": edit_the_question,
    "a late result": lambda session: session.add_tool_result("late", None, "At last."),
}
USES_OF_THE_WHOLE_VIEW = {
    "a request": serve,
    "a run": run_a_turn,
    "a run with a window": lambda session: run_a_turn(session, context_window=100_000),
    "a stream": lambda session: list(session.record(fakes.events("anthropic", fakes.Reply("Ho", [], "Hm.")))),
    "pruning": lambda session: session.prune(keep_tokens=100, min_tokens=1),
    "a compaction": lambda session: session.compact(lambda prompt: "More questions.", keep_tokens=500),
}


@pytest.mark.parametrize(
    ("store", "compacted", "seed"),
    [
        ("memory", False, 1),
        ("files", True, 2),
        ("sqlite", True, 3),
        ("sqlite", False, 4),
        ("postgres", True, 5),
    ],
    indirect=["store"],
)
def test_cost_follows_the_view(store, compacted, seed):
    def cost(session_id, use):
        with metered(store) as counts:
            use(store.session(session_id))
        return counts

    # The lengths differ by a power of two, as a budget cuts at round positions.
    for session_id, rounds in (("shorter", 32), ("longest", 32 + 256)):
        with_a_past(store.session(session_id), rounds, seed, compacted)
    for name, use in (USES | USES_OF_THE_WHOLE_VIEW if compacted else USES).items():
        short, long = cost("shorter", use), cost("longest", use)
        for measure in ("asked", "messages", "entries", "attachments", "messages_written"):
            assert long[measure] == short[measure], (name, measure)
        # Its numbers have more digits, and what lies just beyond the view is another text.
        for measure in ("bytes_read", "bytes_written"):
            assert long[measure] <= 1.25 * short[measure], (name, measure)
    assert cost("longest", lambda session: session.messages)["messages"] > 600


def messages_held_by(session):
    seen, waiting = {}, [session]
    while waiting:
        if id(one := waiting.pop()) not in seen and not isinstance(one, type | ModuleType | FunctionType):
            seen[id(one)] = one
            # The garbage collector does not look into a struct.
            waiting += [*gc.get_referents(one), *(astuple(one) if isinstance(one, Struct) else ())]
    return sum(type(one) is turnkeep.Message for one in seen.values())


def test_a_loop_that_compacts_holds_no_more_as_it_goes_on():
    def model(**request):
        return fakes.reply("anthropic", fakes.Reply("Forty. " * 40, input_tokens=len(str(request)) // 4))

    session, held = turnkeep.Session(), []
    for count in range(400):
        session.add_user_message("How many?")
        turnkeep.run(session, model, format="anthropic", context_window=1000)
        held += [messages_held_by(session)] if count % 25 == 0 else []
    assert max(held) < 200
    assert 800 < len(session.messages) <= messages_held_by(session)


def test_answering_a_replys_calls_writes_as_much_for_each_however_many_there_are():
    def bytes_for_each(count):
        with turnkeep.open("memory:") as store, metered(store) as counts:
            session = store.session("s")
            session.add_assistant_message(None, [call(f"call_{n:04d}") for n in range(count)])
            for one in session.pending_tool_calls:
                session.start_tool(one.id)
                session.add_tool_result(one.id, one.name, "Seen. " * 100)
            assert {one.status for one in store.session("s").messages[0].tool_calls} == {"completed"}
        return (counts["bytes_written"] + counts["bytes_read"]) / count

    assert bytes_for_each(1000) < 1.1 * bytes_for_each(100)
