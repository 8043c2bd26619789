"""The quick ways through reading and rendering give exactly what the long ways give."""

import enum
import gc
import random
from unittest import mock

import pytest

import turnkeep
from tests.support import PNG, STOCK, TARGETS, USUAL, call
from turnkeep._ingest import history as histories
from turnkeep._render.repair_pass import Pass


class Word(enum.StrEnum):
    STOCK = "stock"


TEXTS = ["", " ", None, "\ud83d", Word.STOCK, [{"type": "text", "text": "Hm."}]]
IDS = ["", "same", "same", "has space", "x" * 70, "abcDEF123", Word.STOCK, 7]
ARGUMENTS = ["", " ", "{", "[1]", '{"item":"nuts"}', '{"a": {"b": [1.0]}}', f'{{"{"k" * 300}": 1}}', None]


class Maker:
    """Makes usual rounds, in which any one thing is now and then unusual."""

    def __init__(self, seed):
        self.chance = random.Random(seed)

    def either(self, usual, *unusual):
        return self.chance.choice(unusual) if self.chance.random() < 0.06 else usual

    def name(self, prefix):
        return f"{prefix}{self.chance.getrandbits(40):x}"

    def more(self, **keys):
        return self.either({}, *({key: value} for key, value in keys.items()))

    def function(self):
        name = self.either("stock", "", "not plain", Word.STOCK)
        return {"name": name, "arguments": self.either('{"item": "bolts"}', *ARGUMENTS)}

    def chat_round(self):
        ids = [self.either(self.name("call_"), *IDS) for _ in range(self.either(1, 0, 2, 2, 3))]
        calls = [
            {"id": one, "type": "function", "function": self.function()} | self.more(extra_content={"a": 1})
            for one in self.either(ids, ids * 2)
        ]
        reply = {"role": self.either("assistant", "user"), "content": self.either("Looking.", *TEXTS)}
        reply |= self.either({"tool_calls": calls}, {}, {"tool_calls": None})
        reply |= self.more(name="bot", reasoning_content="Hm.", refusal="No.", tool_call_id="same")
        results = [
            {"role": "tool", "tool_call_id": one, "content": self.either("41", *TEXTS)}
            | self.more(name="stock", tool_calls=[])
            for one in self.either(ids, ids[::-1], ids[1:], ids * 2)
        ]
        said = {"role": self.chance.choice(["user", "system"]), "content": self.either("And?", *TEXTS)}
        return [reply, *results, *self.either([], [said], [said, said])]

    def item(self, prefix):
        keys = {"id": self.either(self.name(prefix), "wrong", f"{prefix}same", None, 7, prefix * 40)}
        keys |= {"status": self.either("completed", "incomplete", None)}
        return self.either(keys, {}) | self.more(phase="commentary", namespace="crm", odd=1)

    def responses_round(self):
        call_id = self.either(self.name("call_"), *IDS)
        block = {"type": "output_text", "text": self.either("Looking.", "", " "), "annotations": []}
        block |= self.more(logprobs=[], annotations=[{"type": "url_citation"}], odd=1)
        content = self.either([block], "Looking.", [{"type": "refusal", "refusal": "No."}])
        text = {"role": "assistant", "content": content} | self.either({"type": "message"}, {})
        use = {"type": "function_call", "call_id": call_id, **self.function()}
        use = self.either(use, {"type": "custom_tool_call", "call_id": call_id, "name": "sh", "input": "ls"})
        output = {"type": "function_call_output", "call_id": call_id, "output": self.either("41", *TEXTS)}
        items = [text | self.item("msg_"), use | self.item("fc_"), output | self.more(id="out_1")]
        return self.either(items, items[1:], items[:2], items[:1])

    def anthropic_round(self):
        call_id, mark = self.either(self.name("toolu_"), *IDS[:6]), {"type": "ephemeral"}
        text = {"type": "text", "text": self.either("Looking.", "", " ")} | self.more(cache_control=mark)
        use = {"type": "tool_use", "id": call_id, "name": "stock", "input": {}} | self.more(
            cache_control=mark
        )
        result = {"type": "tool_result", "tool_use_id": call_id, "content": self.either("41", "", " ")}
        result |= self.more(is_error=True, status="running", content=[{"type": "text", "text": "41"}])
        reply = {"role": "assistant", "content": self.either([text, use], [use], [use, text])}
        return [reply, *[{"role": "user", "content": [result]}] * self.either(1, 0, 2)]

    def history(self, make_round, rounds):
        opening = self.either([{"role": "user", "content": "Count."}], [])
        return opening + [item for _ in range(rounds) for item in make_round()]


def watching(target, name):
    """Notes what each call of a function returns."""
    original, results = getattr(target, name), []

    def watched(*arguments):
        results.append(original(*arguments))
        return results[-1]

    return mock.patch.object(target, name, watched), results


def test_the_plain_chat_reader_agrees_with_the_full_one():
    def read(body):
        try:
            return repr([(one.info, one.parts) for one in turnkeep.read(body, "openai-chat").messages])
        except turnkeep.InvalidInput as error:
            return str(error)

    watch, results = watching(histories, "read_plain")
    for seed in range(3000):
        maker = Maker(seed)
        body = {"model": "gpt-4.1", "messages": maker.history(maker.chat_round, 2)}
        with watch:
            quick = read(body)
        with mock.patch.object(histories, "read_plain", lambda *_: None):
            assert quick == read(body), seed
    assert 500 < results.count(None) < 2500


@pytest.mark.parametrize(
    ("make", "model"),
    [("chat_round", "gpt-4.1"), ("responses_round", "gpt-5.5"), ("anthropic_round", "claude-sonnet-4-6")],
)
def test_a_plain_round_renders_as_the_long_way_does(make, model):
    def render(body, seed):
        session = turnkeep.Session(tools=[STOCK, {"type": "wait_20261101", "name": "wait"}])
        session.replace(turnkeep.read(body))
        if seed % 7 == 0:
            session.prune(keep_tokens=30, min_tokens=0)
        if seed % 11 == 0:
            session.configure(result_limit=1)
        requests = [session.request(format, model=name, cache=seed % 5 == 0) for format, name in TARGETS]
        return [(dict(request), request.repairs) for request in requests]

    watch, results = watching(Pass, "_plain_round")
    for seed in range(25):
        maker = Maker(seed)
        body = {"model": model, "messages": maker.history(getattr(maker, make), 20)}
        with watch:
            quick = render(body, seed)
        with mock.patch.object(Pass, "_plain_round", lambda *_: False):
            assert quick == render(body, seed), seed
    assert results.count(True) > 500 < results.count(False)


def wreck(value):
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            wreck(item)
    value.clear()


@pytest.mark.parametrize("format", USUAL)
def test_every_request_of_a_growing_history_is_the_callers_own(format):
    maker, session = Maker(0), turnkeep.Session(tools=[STOCK])
    session.replace(maker.history(maker.responses_round, 120))
    compaction = {"type": "compaction", "content": "So far.", "signature": "signed"}
    for step in range(12):
        request = session.request(format, cache=True)
        assert request == turnkeep.Conversation(messages=session.messages, tools=[STOCK]).request(
            format, cache=True
        )
        wreck(request)
        if step == 5:
            session.undo_last()
        session.add_user_message(["Look.", PNG])
        session.add_assistant_message([compaction] if step == 9 else "Seen.", [call(f"call_{step}")])
        session.add_tool_result(f"call_{step}", "stock", "41")


@pytest.mark.parametrize("collecting", [True, False])
def test_a_long_request_leaves_the_collector_as_it_was(collecting):
    maker = Maker(0)
    conversation = turnkeep.read(maker.history(maker.chat_round, 300))
    gc.enable() if collecting else gc.disable()
    try:
        conversation.request("anthropic")
        assert gc.isenabled() is collecting
    finally:
        gc.enable()
