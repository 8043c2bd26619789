"""Compaction and pruning."""

import asyncio

import pytest

import turnkeep
from tests import fakes
from tests.fakes import Reply
from tests.operations.long_turns import long_turn, marks, summarize, work
from tests.support import STOCK, assert_valid, call, said, turns
from turnkeep import Conflict, InvalidInput, NotFound, Session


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


def test_the_summariser_reads_an_attached_text():
    document = {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": "Clause 7."},
    }
    session = Session()
    session.replace([{"role": "user", "content": [document]}, {"role": "assistant", "content": "Read."}])
    assert "Clause 7." in session.compact(str, keep_tokens=0).text
