"""Compaction, pruning, budgets, and what a conversation cost."""

import asyncio
import json
import re
import sys

import pytest

import turnkeep
from tests import fakes
from tests.fakes import Reply
from tests.judges import faults
from tests.support import DATA, PNG, STOCK, USUAL, assert_valid, call, rules, said, turns
from turnkeep import Conflict, InvalidInput, NotFound, Session


def work(session, steps, size=400):
    for step in steps:
        session.add_assistant_message(None, [call(f"c{step}")])
        session.add_tool_result(f"c{step}", "stock", f"<{step}> " + "x" * size)


def long_turn(session=None, steps=30):
    session = session or Session("Be brief.", tools=[STOCK])
    session.add_user_message("Count every bin.")
    work(session, range(steps))
    return session


def marks(text):
    return [int(mark) for mark in re.findall(r"<(\d+)>", text)]


def summarize(prompt):
    return "Seen: " + " ".join(f"<{mark}>" for mark in marks(prompt))


def test_compaction_inside_one_long_turn(store):
    session = long_turn(store.session("s", tools=[STOCK]), 200)
    before = session.conversation
    summary = session.compact(summarize, keep_tokens=1000)
    reopened = store.session("s")
    request = reopened.request("anthropic")
    assert marks(said(request)) == list(range(200))
    assert [said(turn).split("\n")[-1][:14] for turn in turns(request)[:3]] == [
        "What did we do",
        "Seen: <0> <1> ",
        "Count every bi",
    ]
    assert reopened.conversation.context_size() < 2000 < before.context_size()
    assert (reopened.messages[:201], reopened.messages[-1]) == (list(before.messages), summary)
    assert (reopened.messages[-2].parts[0].type, summary.info.summary) == ("compaction", True)
    assert (
        reopened.conversation.rounds,
        reopened.conversation.needs_reply,
        reopened.last_assistant_text,
    ) == (200, True, None)
    assert_valid(reopened)


@pytest.mark.parametrize("keep", [0, 600, 3000])
@pytest.mark.parametrize("chunk", [None, 500])
def test_a_second_compaction_loses_neither_the_summary_nor_the_tail(keep, chunk):
    session = long_turn()
    session.compact(summarize, keep_tokens=1000, chunk_tokens=chunk)
    work(session, range(30, 45))
    session.compact(summarize, keep_tokens=keep, chunk_tokens=chunk)
    text = said(session.request("openai-chat", model="qwen3.5"))
    assert marks(text) == list(range(45))
    assert text.count("Count every bin.") == text.count("Seen:") == 1
    assert_valid(session)


def test_one_huge_last_result_does_not_prevent_it():
    session, prompts = long_turn(steps=2), []
    work(session, [2], size=2_000_000)
    session.compact(lambda prompt: prompts.append(prompt) or summarize(prompt), keep_tokens=1000)
    assert session.conversation.context_size() < 1000
    assert len(prompts[0]) < 20_000
    assert marks(said(session.request("gemini"))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("summary", "error"),
    [("", InvalidInput), (" \n", InvalidInput), (None, InvalidInput), (1, ZeroDivisionError)],
)
def test_a_failed_or_empty_summary_changes_nothing(summary, error):
    session = long_turn()
    before = session.messages
    with pytest.raises(error):
        session.compact(lambda prompt: 1 / 0 if summary == 1 else summary, keep_tokens=500)
    assert session.messages == before


def test_with_nothing_to_summarise_no_summary_is_asked_for():
    assert long_turn(steps=1).compact(pytest.fail, keep_tokens=5000) is None


@pytest.mark.parametrize("keep", [0, 500])
def test_what_arrives_during_the_summary_is_kept(store, keep):
    session = store.session("s", tools=[STOCK])
    session.add_user_message("Begin")
    session.add_assistant_message([call("slow")])
    long_turn(session, 8)

    def interrupted(prompt):
        store.session("s").add_user_message("Also <100>.")
        store.session("s").add_tool_result("slow", "stock", "<101>")
        return summarize(prompt)

    session.compact(interrupted, keep_tokens=keep)
    assert set(marks(said(session.request("anthropic")))) == {*range(8), 100, 101}
    assert_valid(session)


def test_an_undo_during_the_summary_is_a_conflict():
    session = long_turn()
    with pytest.raises(Conflict, match="compact again"):
        session.compact(lambda prompt: session.undo_last() and "Summary", keep_tokens=500)
    assert len(session) == 0


def test_an_open_call_stays_in_view_and_pending():
    session = long_turn()
    session.add_assistant_message([call("open")])
    session.compact(summarize, keep_tokens=0)
    assert [one.id for one in session.pending_tool_calls] == ["open"]
    session.add_tool_result("open", "stock", "<99>")
    assert marks(said(session.request("anthropic")))[-1] == 99


def test_compaction_can_be_undone():
    session, plain = long_turn(), long_turn()
    session.compact(summarize, keep_tokens=500)
    for one in (session, plain):
        one.add_user_message("Thanks")
    session.undo_compaction()
    assert session.request("anthropic") == plain.request("anthropic")
    with pytest.raises(NotFound, match="no compaction"):
        session.undo_compaction()


def test_the_summariser_may_be_async_or_return_a_response():
    async def summary(prompt):
        await asyncio.sleep(0)
        return fakes.reply("openai-chat", Reply(summarize(prompt), input_tokens=700))

    async def main():
        return await turnkeep.AsyncSession(long_turn()).compact(summary, keep_tokens=0)

    session = long_turn()
    assert session.compact(summary, keep_tokens=0).text == asyncio.run(main()).text
    assert session.usage.input == 700


def test_pruning_clears_old_output_in_batches_and_keeps_the_record(store):
    session, prefixes = long_turn(store.session("s", tools=[STOCK]), 0), []
    for step in range(40):
        work(session, [step])
        prefixes.append(session.prune(keep_tokens=500, min_tokens=1000))
    assert 2 <= len([count for count in prefixes if count]) <= 4
    text = said(store.session("s").request("anthropic"))
    assert text.count("[Old tool result content cleared]") == sum(prefixes) == marks(text)[0]
    assert marks(repr(session.messages)) == list(range(40))
    assert_valid(session)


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


def spend(session, format, model, **counts):
    session.add_user_message("Go")
    return session.add_response(fakes.reply(format, Reply("Done.", model=model, **counts)))


def test_usage_and_cost_by_message_model_and_session(store):
    session = store.session("s")
    first = spend(
        session,
        "anthropic",
        "claude-sonnet-4-5",
        input_tokens=100_000,
        cached_tokens=60_000,
        output_tokens=1000,
    )
    spend(session, "openai-chat", "gpt-4.1", input_tokens=20_000, output_tokens=500)
    session.undo_last()
    session.replace(session.messages[1:])
    usage = store.session("s").usage
    assert first.usage.cost == pytest.approx((40_000 * 3 + 60_000 * 0.3 + 1000 * 15) / 1e6)
    assert usage.by_model["gpt-4.1"].cost == pytest.approx((20_000 * 2 + 500 * 8) / 1e6)
    assert usage.cost == pytest.approx(0.153 + 0.044)
    assert (usage.total, usage.cache_hit_rate, session.conversation.usage) == (121_500, 0.5, first.usage)


def test_an_unknown_price_is_unknown(monkeypatch):
    session = Session()
    known = spend(session, "openai-chat", "gpt-4.1")
    assert spend(session, "openai-chat", "home-made").usage.cost is session.usage.cost is None
    assert known.usage.cost > 0
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert known.usage.cost is None


@pytest.mark.parametrize("wrong", [{"tokens": {"input": -1, "output": 5}}, {"time": {"created": 10**18}}])
def test_an_impossible_count_or_time_makes_the_cost_unknown(wrong):
    export = json.loads((DATA / "opencode" / "text.json").read_text())
    for message in export["messages"]:
        if message["info"]["role"] == "assistant":
            message["info"] |= {"modelID": "claude-sonnet-4-6", "cost": 0, **wrong}
    assert turnkeep.read(export).usage.cost is None


@pytest.mark.parametrize("way", ["add", "save"])
def test_a_result_for_a_summarised_call_reaches_the_model_once(way):
    session = turnkeep.Session()
    session.add_user_message("Refund it.")
    reply = session.add_assistant_message("Asking first.", [call("held")])
    session.ask_approval("held")
    session.add_user_message("Meanwhile, " * 200)
    session.add_assistant_message("Well, " * 200)
    session.compact(lambda prompt: "A refund waits.", keep_tokens=5)
    session.approve("held")
    for _ in range(2):
        if way == "add":
            session.add_tool_result("held", "stock", "Refunded.")
        else:
            session.save(session.conversation.with_tool_result("held", "Refunded."))
    assert session.messages[1].id == reply.id and session.messages[1].parts[-1].state.output == "Refunded."
    assert said(session.request("anthropic")).count("Refunded.") == 1
    assert session.conversation.needs_reply and session.pending_tool_calls == []
    assert_valid(session)


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        (lambda session: session.compact("A summary.", keep_tokens=1), "summarize"),
        (lambda session: session.compact(str, keep_tokens=1, counter=5), "counter"),
        (lambda session: session.prune(counter=5), "counter"),
        (lambda session: session.conversation.context_size(5), "counter"),
        (lambda session: session.request("gemini", budget=100, counter="tiktoken"), "counter"),
        (lambda session: turnkeep.Profile(media="image"), "media"),
    ],
)
def test_a_value_in_place_of_a_function_or_a_set_is_named(wrong, named):
    with pytest.raises(turnkeep.InvalidInput, match=named):
        wrong(turnkeep.Session())


def test_a_result_with_no_call_is_capped_like_any_other():
    orphan = {"role": "tool", "tool_call_id": "lost", "content": "word " * 50_000}
    history = turnkeep.read(["Hi", {"role": "assistant", "content": "Hello."}, orphan])
    for format in USUAL:
        request = history.request(format, budget=500)
        assert len(said(request)) < 500 * 3.5 and "T1" in rules(request)


@pytest.mark.parametrize("stop", ["max_tokens", "refusal"])
def test_a_summary_that_was_cut_short_or_refused_changes_nothing(stop):
    session = turnkeep.Session()
    session.replace(["Hi", {"role": "assistant", "content": "Hello."}])
    with pytest.raises(turnkeep.InvalidInput, match="nothing was compacted"):
        session.compact(lambda prompt: fakes.reply("anthropic", Reply("The user", stop=stop)), keep_tokens=0)
    assert len(session) == 2


def test_the_summariser_reads_all_of_a_message_that_is_larger_than_a_piece():
    lines, prompts = [f"<{number}> " + "word " * 40 for number in range(200)], []
    session = turnkeep.Session()
    session.replace(["\n".join(lines), {"role": "assistant", "content": "Read."}])
    session.compact(lambda prompt: prompts.append(prompt) or "Lines.", keep_tokens=0, chunk_tokens=1000)
    assert [line for line in lines if not any(line in prompt for prompt in prompts)] == []
    assert max(map(len, prompts)) < 1300 * 3.5


def test_replies_that_report_no_usage_have_an_unknown_cost():
    session = turnkeep.Session()
    session.add_assistant_message("By hand.")
    assert session.usage.cost == 0
    session.add_response(
        {"model": "gpt-4.1", "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    )
    assert session.usage.cost is None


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


def test_the_summariser_reads_an_attached_text():
    document = {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": "Clause 7."},
    }
    session = Session()
    session.replace([{"role": "user", "content": [document]}, {"role": "assistant", "content": "Read."}])
    assert "Clause 7." in session.compact(str, keep_tokens=0).text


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
