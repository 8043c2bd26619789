"""What must hold of every provider and transcript in the registries, and so of any that is added."""

import typing
from unittest import mock

import pytest

import turnkeep
from tests import toys
from tests.support import CASES, STOCK, rules, said
from turnkeep._api.session import engine_of
from turnkeep._ingest import detect
from turnkeep._operations.export import export
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._wire import common_rules, fixes

REAL = list(PROVIDERS)
WRITTEN = [name for name, transcript in TRANSCRIPTS.items() if transcript.writes]


@pytest.fixture
def with_toys(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "toy", toys.PROVIDER)
    monkeypatch.setitem(TRANSCRIPTS, "diary", toys.TRANSCRIPT)


def one_round():
    session = turnkeep.Session("Be brief.", tools=[STOCK])
    session.add_user_message("Bolts?")
    session.add_assistant_message(
        "Looking.", [{"id": "call12345", "name": "stock", "input": {"item": "bolts"}}]
    )
    session.add_tool_result("call12345", None, "41")
    return session


def test_editors_offer_every_name():
    assert list(typing.get_args(turnkeep.Format)) == REAL
    assert list(typing.get_args(turnkeep.TranscriptFormat)) == list(TRANSCRIPTS)


@pytest.mark.parametrize("format", [*REAL, "toy"])
def test_its_own_request_is_detected_and_read_back_whole(format, with_toys):
    request = one_round().request(format, model="some-model")
    back = turnkeep.read(request)
    assert back.request(format, model="some-model") == request
    assert back.system_prompt == "Be brief." and back.request("anthropic")["tools"] == [STOCK]
    assert [one.text for one in back.messages if one.role == "user"][0:1] == ["Bolts?"]
    ((call, result),) = [
        (p.call, p.state.output) for one in back.messages for p in one.parts if p.type == "tool"
    ]
    assert (call.name, call.input, result) == ("stock", {"item": "bolts"}, "41")


@pytest.mark.parametrize("format", [*REAL, "toy"])
def test_it_keeps_the_text_of_every_broken_history(format, with_toys):
    for name, case in CASES.items():
        request = turnkeep.read(case["input"]).request(format, model="some-model")
        assert [text for text in case["keeps"] if text not in said(request)] == [], name


@pytest.mark.parametrize("format", REAL)
def test_it_has_a_rule_for_each_repair_that_any_history_may_need(format):
    book = PROVIDERS[format].writer.rules
    needed = [fixes.UNANSWERED, fixes.ORPHAN, fixes.ID_REUSED, fixes.ID_INVALID, fixes.NAME, fixes.ARGUMENTS]
    needed += [fixes.EMPTY, fixes.EMPTY_USER, fixes.ENDS_ON_REPLY, fixes.STARTS_WRONG, fixes.LATER_SYSTEM]
    needed += [
        fixes.REASONING_FOREIGN,
        fixes.FOREIGN_BLOCK,
        fixes.MEDIA,
        fixes.MEDIA_TEXT,
        fixes.RESULT_MEDIA,
    ]
    assert [fix.name for fix in needed if book.find(fix.name) is None] == []
    for name, case in CASES.items():
        request = turnkeep.read(case["input"]).request(format, model="some-model")
        assert common_rules.X6.id not in rules(request), name
    covered = [fix.name for rule in book for fix in rule.fixes]
    assert len(covered) == len(set(covered))


def test_an_id_means_one_rule_everywhere():
    books = [common_rules.RULES, *(provider.writer.rules for provider in PROVIDERS.values())]
    declared = {(rule.id, rule.requires, rule.source) for book in books for rule in book}
    assert len(declared) == len({name for name, _, _ in declared})
    assert all(requires.endswith(".") and source for _, requires, source in declared)


@pytest.mark.parametrize("format", [*WRITTEN, "diary"])
def test_a_transcript_is_detected_and_read_back(format, with_toys):
    document = export(engine_of(one_round()), TRANSCRIPTS[format]).document
    assert detect.of_document(document) is TRANSCRIPTS[format]
    assert [one.text for one in turnkeep.read(document).messages] == ["Bolts?", "Looking."]


def test_a_responses_format_is_detected_once():
    reply = {"choices": [{"message": {"role": "assistant", "content": "41."}, "finish_reason": "stop"}]}
    session = one_round()
    with mock.patch.object(detect, "of_response", wraps=detect.of_response) as asked:
        assert session.add_response(reply).text == "41."
    assert asked.call_count == 1


SPEC = {"name": "stock", "description": STOCK["description"]}


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "toolSpec": SPEC | {"inputSchema": {"json": STOCK["input_schema"]}}},
        {"toolSpec": SPEC | {"parameters": {"json": STOCK["input_schema"]}}},
        {"type": "function", "functionDeclarations": [SPEC | {"parameters": STOCK["input_schema"]}]},
        {"type": "function", "function": SPEC | {"parameters": STOCK["input_schema"]}, "input_schema": {}},
    ],
)
def test_a_tool_with_the_marks_of_two_providers_goes_to_the_one_that_can_read_it(definition):
    assert turnkeep.Conversation(tools=[definition]).request("anthropic")["tools"] == [STOCK]
