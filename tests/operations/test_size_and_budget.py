"""How large a request is taken to be, and how it is cut to fit a budget."""

import json
import re

import pytest

import turnkeep
from tests import fakes
from tests.fakes import Reply
from tests.judges import faults
from tests.operations.long_turns import long_turn, marks, summarize, work
from tests.support import PNG, USUAL, call, rules, said, turns
from turnkeep import InvalidInput, Session


def test_an_oversized_result_goes_out_as_its_head_and_tail():
    session = long_turn(steps=1)
    session.add_assistant_message([call("big")])
    session.add_tool_result("big", "stock", "START" + "x" * 100_000 + "END")
    session.configure(result_limit=200)
    request = session.request("openai-chat")
    assert re.fullmatch(
        r"STARTx+\n\[\.\.\. [\d,]+ characters left out \.\.\.\]\nx+END", turns(request)[-1]["content"]
    )
    assert (len(turns(request)[-1]["content"]) < 800, rules(request)) == (True, ["T1"])
    assert len(session.messages[-1].parts[0].state.output) == 100_008


@pytest.mark.parametrize("compacted", [False, True])
def test_every_budget_gives_a_valid_request_within_it_or_the_least_that_fits(compacted):
    session = long_turn(steps=6)
    if compacted:
        session.compact(summarize, keep_tokens=400)
    session.add_user_message("And now the shelves.")
    work(session, range(6, 9), size=1500)
    with pytest.raises(InvalidInput, match="least that would fit") as error:
        session.request("anthropic", budget=0)
    least, whole = int(re.search(r"fit is (\d+)", str(error.value))[1]), session.conversation.context_size()
    with pytest.raises(InvalidInput, match=f"fit is {least},"):
        session.request("anthropic", budget=least - 1)
    for budget in [*range(least, whole, 23), whole]:
        for format, model in USUAL.items():
            request = session.request(format, model=model, budget=budget)
            assert faults(format, request) == []
            assert len(json.dumps(request)) / 4 <= budget
            assert "And now the shelves." in said(request) and "<8>" in said(request)
            assert bool({"T1", "T2"} & set(rules(request))) == (budget < whole)
    assert request == session.request(format, model=model)


def test_a_budgets_cut_moves_seldom():
    session, starts = long_turn(steps=100), set()
    for step in range(100, 164):
        work(session, [step])
        starts.add(marks(said(session.request("anthropic", budget=13_000)))[0])
    assert len(starts) <= 9


def test_size_is_the_providers_count_plus_an_estimate_for_the_rest():
    session = long_turn(steps=3)
    session.request("openai-chat")
    session.add_response(fakes.reply("openai-chat", Reply("Done.", input_tokens=5000, cached_tokens=4000)))
    assert 5000 < session.conversation.context_size() < 5050
    session.add_user_message("word " * 100)
    assert 5100 < session.conversation.context_size() < 5250
    assert 5500 < session.conversation.context_size(counter=len) < 5600
    assert rules(session.request("openai-chat", budget=4000)) == ["T2"]
    session.compact(summarize, keep_tokens=0)
    assert session.conversation.context_size() < 2500


def test_an_image_does_not_count_as_its_base64():
    session = Session()
    session.add_user_message([PNG + bytes(3_000_000)])
    assert session.conversation.context_size() < 2000


def test_a_result_with_no_call_is_capped_like_any_other():
    orphan = {"role": "tool", "tool_call_id": "lost", "content": "word " * 50_000}
    history = turnkeep.read(["Hi", {"role": "assistant", "content": "Hello."}, orphan])
    for format in USUAL:
        request = history.request(format, budget=500)
        assert len(said(request)) < 500 * 3.5 and "T1" in rules(request)


WORDS = "word " * 20_000


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "parts": [{"inlineData": {"mimeType": "application/json", "data": WORDS.encode()}}]},
        {"role": "assistant", "content": "Hm.", "reasoning_details": [{"text": WORDS}]},
        {
            "role": "user",
            "content": [{"type": "document", "source": {"type": "url", "url": "u"}, "context": WORDS}],
        },
    ],
    ids=["json", "keys", "context"],
)
def test_text_counts_wherever_it_is(message):
    assert turnkeep.read([message]).context_size() > 28_000


def test_an_image_inside_a_providers_item_does_not_count_as_its_base64():
    drawn = {"type": "image_generation_call", "id": "ig_1", "result": "iVBORw0KGgo" + "A" * 400_000}
    assert turnkeep.read({"input": ["Draw.", drawn]}).context_size() < 2000


def test_tokens_that_we_cannot_see_do_not_inflate_what_comes_later():
    session = Session()
    session.add_user_message("Search the web.")
    session.request("anthropic")
    session.add_response(fakes.reply("anthropic", Reply("Found.", input_tokens=12_000)))
    session.add_user_message("And?")
    session.configure(system_prompt="word " * 400)
    assert 12_500 < session.conversation.context_size() < 13_500
    session.compact(lambda prompt: "word " * 400, keep_tokens=60)
    assert session.conversation.context_size() < 3000


def test_the_least_budget_that_is_named_fits_even_if_the_providers_count_lies_beyond_it():
    session = turnkeep.Session("Be brief. " * 100)
    session.add_user_message("Hi")
    session.request("anthropic")
    session.add_response(fakes.reply("anthropic", fakes.Reply("Ho", input_tokens=700)))
    session.add_user_message("word " * 100)
    with pytest.raises(turnkeep.InvalidInput) as raised:
        session.request("anthropic", budget=10)
    least = int(re.search(r"would fit is (\d+)", str(raised.value))[1])
    assert "word" in said(session.request("anthropic", budget=least))
