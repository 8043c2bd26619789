"""The session for the Agents SDK: its contract, and the real Runner over real clients and a fake provider."""

import asyncio
import base64
import copy
import json
import random
import subprocess
import sys
import threading

import agents
import pytest
from agents import Agent, Runner, RunState, SessionSettings, function_tool
from hypothesis import given
from hypothesis import strategies as st

import turnkeep
from tests import fakes
from tests.engine.meter import metered
from tests.engine.random_steps import RandomSteps
from tests.engine.steps import Player
from tests.fakes import Reply
from tests.judges import faults
from tests.stores.support import reply_events
from tests.support import CASES, PNG, assert_valid, call, said, strings
from tests.transcripts.opencode import sessions
from turnkeep import InvalidInput
from turnkeep._viewer import render_markdown
from turnkeep.integrations import openai_agents
from turnkeep.integrations.openai_agents import Session

IMAGE = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def user(text):
    return {"role": "user", "content": text}


def answer(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}]
    return {"type": "message", "role": "assistant", "id": "msg_1", "content": content, **more}


def asks(call_id, arguments='{"item": "bolts"}'):
    return {"type": "function_call", "call_id": call_id, "name": "stock", "arguments": arguments}


def output(call_id, value="41 bolts"):
    return {"type": "function_call_output", "call_id": call_id, "output": value}


THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Hm."}, {"type": "summary_text", "text": "So."}],
    "encrypted_content": "OPAQUE",
    "status": None,
}
TURN = [
    user("Count"),
    THOUGHT,
    answer("Looking"),
    asks("a"),
    asks("b"),
    output("b"),
    output("a"),
    answer("82"),
]
ITEMS = [
    *TURN,
    user(""),
    user("half \ud83d, nul \x00"),
    user(
        [{"type": "input_text", "text": "See"}, {"type": "input_image", "image_url": IMAGE, "detail": "low"}]
    ),
    user([{"type": "input_file", "file_data": "data:application/pdf;base64,JVBERg==", "filename": "a.pdf"}]),
    user([]),
    {"role": "system", "content": "Be brief."},
    {"role": "developer", "type": "message", "content": [{"type": "input_text", "text": "Be kind."}]},
    {"role": "assistant", "content": "Plain"},
    {"role": "assistant", "content": []},
    {"role": "assistant", "content": [{"type": "refusal", "refusal": "No"}, *answer("Yes")["content"]]},
    answer("From Chat", id="__fake_id__", provider_data={"model": "gpt-4.1", "response_id": "c1"}),
    answer("", phase="commentary"),
    THOUGHT | {"id": "__fake_id__", "provider_data": {"model": "claude-sonnet-4-6"}},
    asks("a", '{"cut": "of'),
    asks("a", ""),
    asks("", '{"@": ["text"], "$extra": 1}'),
    output("a", [{"type": "input_text", "text": "Shot"}, {"type": "input_image", "image_url": IMAGE}]),
    output("a", ""),
    output("a", {"@": "object"}),
    output("a", []),
    output("b", None),
    output(""),
    output("nobody"),
    {"type": "custom_tool_call", "call_id": "b", "name": "sql", "input": "select 1"},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "1"},
    {"type": "computer_call", "id": "cu_1", "call_id": "c", "action": {"type": "screenshot"}},
    {"type": "computer_call_output", "call_id": "c", "output": {"type": "screenshot", "image_url": IMAGE}},
    {"type": "shell_call", "call_id": "c", "action": {"commands": ["ls"]}},
    {"type": "shell_call_output", "call_id": "c", "status": "failed", "output": [{"stdout": "a"}]},
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "bolts"}},
    {"type": "mcp_approval_request", "id": "mcpr_1", "name": "order", "arguments": "{}"},
    {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True},
    {"type": "compaction", "id": "cmp_1", "encrypted_content": "OPAQUE"},
    {"id": "msg_referred"},
    {"type": "hologram", "beam": {"@": [0, "text"]}, "big": 10**30, "ratio": 1.0},
    {"__enc__": 1, "v": 1, "payload": "gAAAA"},
    {"role": "user", "content": 7},
    {},
]


def run(awaitable):
    return asyncio.run(awaitable)


def filled(store, items, session_id="s"):
    session = Session(session_id, store)
    run(session.add_items(items))
    return session


def same_json(one, other):
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


# The contract


def test_it_is_a_session_to_the_sdk_and_offers_little_else():
    session = Session("s", "memory:")
    assert isinstance(session, agents.Session)
    assert openai_agents.__all__ == ["Session"]
    public = {name for name in dir(session) if not name.startswith("_")}
    assert public == {"session_id", "session_settings", "close"} | {
        "get_items",
        "add_items",
        "pop_item",
        "clear_session",
    }


def test_every_kind_of_item_comes_back_as_it_was_given_and_pops_one_by_one(store):
    filled(store, ITEMS)
    session = Session("s", store)
    assert same_json(run(session.get_items()), ITEMS)
    assert_valid(store.session("s"))
    popped = [run(session.pop_item()) for _ in range(len(ITEMS) + 1)]
    assert same_json(popped, [*reversed(ITEMS), None])
    assert len(store.session("s")) == 0


STEPS = st.one_of(
    st.lists(st.sampled_from(ITEMS), max_size=4),
    st.lists(st.sampled_from(TURN), max_size=4),
    st.sampled_from(["pop", "pop", "pop", "reopen", "clear"]),
)


@given(st.lists(STEPS, min_size=8, max_size=25))
def test_it_behaves_as_a_list_does(steps):
    async def main(store):
        session, expected = Session("s", store), []
        for step in steps:
            if step == "pop":
                assert same_json(await session.pop_item(), expected.pop() if expected else None)
            elif step == "clear":
                await session.clear_session()
                expected.clear()
            elif step == "reopen":
                session = Session("s", store)
            else:
                await session.add_items(step)
                expected += step
            assert same_json(await session.get_items(), expected)
            assert same_json(await session.get_items(3), expected[-3:])

    with turnkeep.open("memory:") as store:
        run(main(store))


def test_a_limit_counts_items_from_the_end(store):
    session = filled(store, TURN)
    for limit, expected in [(3, TURN[-3:]), (0, []), (-1, []), (100, TURN)]:
        assert run(session.get_items(limit)) == expected
    for settings in (SessionSettings(limit=2), {"limit": 2}):
        limited = Session("s", store, session_settings=settings)
        assert run(limited.get_items()) == TURN[-2:]
        assert run(limited.get_items(limit=5)) == TURN[-5:]


def test_a_limit_loads_as_few_messages_of_a_long_session_as_of_a_short_one():
    def loaded(turns):
        with turnkeep.open("memory:") as store:
            run(Session("s", store).add_items(TURN * turns))
            with metered(store) as counts:
                assert run(Session("s", store).get_items(20)) == (TURN * 3)[-20:]
        return counts["messages"]

    assert loaded(200) == loaded(30)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_gives_the_end_of_all_the_items_whoever_added_them(seed):
    store, chance = turnkeep.open("memory:"), random.Random(seed)
    session, plain = Session("s", store), store.session("s")

    async def main():
        for _ in range(60):
            await session.add_items(chance.choices(ITEMS + TURN * 3, k=chance.randrange(4)))
            if (roll := chance.random()) < 0.1:
                plain.add_assistant_message("From elsewhere.", [call("a")])
            elif roll < 0.3 and plain.pending_tool_calls:
                plain.add_tool_result(plain.pending_tool_calls[0].id, None, "From elsewhere.")
            elif roll > 0.97:
                plain.compact(lambda prompt: "In short.", keep_tokens=200)
            everything = await session.get_items()
            for limit in (1, 2, chance.randrange(3, 20), 10**30):
                assert await session.get_items(limit) == everything[-limit:]

    run(main())


def test_what_is_popped_or_cleared_stays_on_a_branch(store):
    session = filled(store, TURN)
    for take in (session.pop_item, session.clear_session):
        run(take())
        assert run(session.get_items()) != TURN
        store.session("s").redo()
        assert run(session.get_items()) == TURN


def test_reading_creates_nothing_and_a_deleted_session_is_empty(store):
    session = Session("s", store)
    for _ in range(2):
        run(session.add_items([]))
        assert [run(one()) for one in (session.get_items, session.pop_item, session.clear_session)] == [
            [],
            None,
            None,
        ]
        assert list(store.sessions()) == []
        run(session.add_items(TURN))
        assert run(session.get_items()) == TURN
        store.delete("s")
    run(session.add_items(TURN[:1]))
    assert run(session.get_items()) == TURN[:1]


def test_items_are_copied_both_ways():
    items = copy.deepcopy(TURN)
    session = filled("memory:", items)
    for one in (items, run(session.get_items())):
        one[2]["content"][0]["annotations"].append("changed")
    assert run(session.get_items()) == TURN


@pytest.mark.parametrize("bad", ["text", {"role": "user", "content": object()}, user(float("nan"))])
def test_a_batch_with_a_bad_item_adds_nothing(store, bad):
    session = filled(store, TURN)
    with pytest.raises(InvalidInput, match=r"items\[1\]"):
        run(session.add_items([user("Fine"), bad]))
    assert run(session.get_items()) == TURN


def test_bad_arguments_are_named():
    for arguments, error in [
        (("../s",), "session id"),
        (("s", 7), "store must be"),
        ((turnkeep.Session(),), r"Session\(session.id, store\)"),
    ]:
        with pytest.raises(InvalidInput, match=error):
            Session(*arguments)
    with pytest.raises(InvalidInput, match="list of items"):
        run(Session("s").add_items(user("Hi")))
    with pytest.raises(InvalidInput, match="limit"):
        run(Session("s").get_items("3"))


def test_it_opens_a_target_itself_and_closes_only_that(target):
    session = filled(target, TURN)
    session.close()
    with turnkeep.open(target) as store:
        Session("s", store).close()
        assert run(Session("s", store).get_items()) == TURN

    async def through_an_async_store():
        async with await turnkeep.open_async(target) as store:
            return await Session("s", store).get_items()

    assert run(through_an_async_store()) == TURN


def test_batches_from_many_handles_are_never_torn(store):
    batches = [[user(f"q{n}"), asks(f"c{n}"), output(f"c{n}"), answer(f"a{n}")] for n in range(12)]

    async def main():
        await asyncio.gather(*(Session("s", store).add_items(batch) for batch in batches))
        items = await Session("s", store).get_items()
        assert sorted((items[at : at + 4] for at in range(0, len(items), 4)), key=batches.index) == batches
        popped = await asyncio.gather(*(Session("s", store).pop_item() for _ in range(8)))
        assert sorted(map(json.dumps, popped)) == sorted(map(json.dumps, items[-8:]))

    run(main())


@pytest.mark.parametrize("method", ["get_items", "add_items", "pop_item", "clear_session"])
def test_the_event_loop_runs_on_while_the_store_is_busy(method, monkeypatch):
    """The store gives way only once the loop has run, so a call made on the loop would fail."""
    store, busy, released = turnkeep.open("memory:"), threading.Event(), threading.Event()

    def open_slowly(target):
        busy.set()
        assert released.wait(30)
        return store

    monkeypatch.setattr(openai_agents, "open_store", open_slowly)

    async def main():
        arguments = [TURN] if method == "add_items" else []
        task = asyncio.create_task(getattr(Session("s", "memory:"), method)(*arguments))
        while not busy.is_set():
            await asyncio.sleep(0)
        released.set()
        await task

    run(main())


def test_without_the_sdk_the_error_says_what_to_install():
    code = "import sys; sys.modules['agents'] = None; import turnkeep.integrations.openai_agents"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "turnkeep[openai-agents]"' in finished.stderr


# The Runner


class Shop:
    """A clerk who looks things up and hands over to a buyer, whose orders need approval."""

    def __init__(self, script, format="openai-responses", streamed=False):
        self.seen, self.ordered, self.streamed = [], [], streamed

        @function_tool
        def stock(item: str) -> str:
            return f"41 {item} in bin 3"

        @function_tool(needs_approval=True)
        def order(item: str) -> str:
            self.ordered.append(item)
            return f"Ordered {item}"

        client = fakes.client(format, script, asynchronous=True, seen=self.seen)
        kind = agents.OpenAIChatCompletionsModel if format == "openai-chat" else agents.OpenAIResponsesModel
        model = kind(fakes.MODELS[format], client)
        buyer = Agent("buyer", model=model, tools=[stock, order])
        self.clerk = Agent("clerk", model=model, tools=[stock], handoffs=[buyer])

    async def run(self, given, session):
        if not self.streamed:
            return await Runner.run(self.clerk, given, session=session)
        result = Runner.run_streamed(self.clerk, given, session=session)
        async for _ in result.stream_events():
            pass
        return result


def errand():
    lookups = [("call_1", "stock", {"item": "bolts"}), ("call_2", "stock", {"item": "nuts"})]
    return [
        Reply("Let me look.", lookups, reasoning="Two at once."),
        Reply("There are 41 of each."),
        Reply(calls=[("call_3", "transfer_to_buyer", {})]),
        Reply(calls=[("call_4", "order", {"item": "rivets"}), ("call_5", "stock", {"item": "pins"})]),
        Reply("That is settled."),
    ]


async def run_errand(shop, new_session, approve=True):
    """Every run has a new handle, and the pause goes through JSON, as between two processes."""
    await shop.run("How many bolts and nuts?", new_session())
    paused = await shop.run("Order rivets.", new_session())
    at_pause = await new_session().get_items()
    assert shop.ordered == []
    state = await RunState.from_string(shop.clerk, paused.to_state().to_string())
    (waiting,) = state.get_interruptions()
    state.approve(waiting) if approve else state.reject(waiting)
    done = await shop.run(state, new_session())
    assert (done.final_output, done.last_agent.name) == ("That is settled.", "buyer")
    assert shop.ordered == ["rivets"] * approve
    return at_pause, await new_session().get_items(), shop.seen


@pytest.mark.parametrize("approve", [True, False], ids=["approved", "rejected"])
@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("format", ["openai-responses", "openai-chat"])
def test_the_runner_does_just_what_it_does_with_the_sdks_own_session(store, format, streamed, approve):
    script, theirs = errand(), agents.SQLiteSession("s")
    expected = run(run_errand(Shop(script, format, streamed), lambda: theirs, approve))
    theirs.close()
    assert run(run_errand(Shop(script, format, streamed), lambda: Session("s", store), approve)) == expected
    assert_valid(store.session("s"))


@pytest.mark.parametrize("format", ["openai-responses", "openai-chat"])
def test_what_the_runner_stored_is_an_ordinary_session(store, format):
    script = errand()
    run(run_errand(Shop(script, format), lambda: Session("s", store)))
    session = store.session("s", create=False)
    roles = [message.role for message in session.messages]
    assert roles == ["user", "assistant", "assistant", "user", "assistant", "assistant", "assistant"]
    calls = [one for message in session.messages for one in message.tool_calls]
    assert [(one.id, one.status) for one in calls] == [(f"call_{n}", "completed") for n in range(1, 6)]
    assert len(list(store.search("Ordered rivets"))) == 1
    assert "41 nuts in bin 3" in render_markdown(session)

    session.add_user_message("And washers?")
    request = session.request("anthropic", model="claude-sonnet-4-6", max_tokens=100)
    assert faults("anthropic", request) == []
    assert "Ordered rivets" in strings(request) and script[0].signature not in strings(request)
    assert "__fake_id__" not in said(session.request("openai-responses", model="gpt-5.5"))
    claude = Reply("Checking.", [("toolu_1", "stock", {"item": "washers"})], reasoning="Look first.")
    session.add_response(fakes.client("anthropic", [claude]).messages.create(**request))
    session.add_tool_result("toolu_1", "stock", "7 washers")

    shop = Shop([Reply("Seven.")], format)
    assert run(shop.run("So?", Session("s", store))).final_output == "Seven."
    assert faults(format, shop.seen[0]) == []
    assert {"Ordered rivets", "Checking.", "7 washers"} <= set(strings(shop.seen[0]))
    assert claude.signature not in strings(shop.seen[0])


def test_a_paused_call_shows_as_open(store):
    run(Shop(errand()[2:]).run("Order rivets.", Session("s", store)))
    assert [(one.name, one.status) for one in store.session("s").pending_tool_calls] == [("order", "running")]


@pytest.mark.parametrize("origin", sessions.ORIGINS)
def test_the_runner_continues_a_session_of_any_origin(origin, tmp_path):
    written = sessions.build(origin, tmp_path)
    session, shop = Session(written.id, sessions.open_store(origin, tmp_path)), Shop([Reply("Done.")])
    before = run(session.get_items())
    run(shop.run("Go on.", session))
    assert faults("openai-responses", shop.seen[0]) == []
    if origin.startswith("case/"):
        sent = said([shop.seen[0], written.conversation.system_prompt])
        assert [text for text in CASES[origin.removeprefix("case/")]["keeps"] if text not in sent] == []
    items = run(session.get_items())
    assert (items[:-2], items[-2], written.last_assistant_text) == (before, user("Go on."), "Done.")
    while items and len(before) < 40:
        assert run(session.pop_item()) == items.pop()
        assert run(session.get_items()) == items


def test_a_lone_surrogate_from_elsewhere_does_not_reach_the_client():
    store = turnkeep.open("memory:")
    store.session("s").add_user_message("half \ud83d")
    assert run(Session("s", store).get_items()) == [user("half \ufffd")]


def test_the_sdk_answers_a_call_that_another_provider_made():
    store = turnkeep.open("memory:")
    store.session("s").add_user_message("Count")
    store.session("s").add_assistant_message("Looking", [call("a")])
    session = filled(store, [output("a")])
    assert run(session.get_items(2)) == [asks("a", '{"item":"bolts"}'), output("a")]
    assert store.session("s").pending_tool_calls == []


def assert_comes_back(session, item):
    before = run(session.get_items())
    run(session.add_items([item]))
    assert run(session.get_items()) == [*before, item]
    assert run(session.pop_item()) == item
    assert run(session.get_items()) == before
    run(session.add_items([item]))


def test_an_output_answers_the_call_that_is_listed_under_its_id():
    store = turnkeep.open("memory:")
    session, ours = Session("s", store), store.session("s")
    for text in ("Looking", "Looking again"):
        ours.add_assistant_message(text, [call("a")])
    first, second = (item["call_id"] for item in run(session.get_items()) if "call_id" in item)
    assert first == "a" != second
    # The second has no call left to answer.
    for item in (output(first, "One"), output(first, "Again"), output(second, "Two")):
        assert_comes_back(session, item)
    assert [one.status for message in ours.messages for one in message.tool_calls] == ["completed"] * 2


def test_an_output_follows_its_call_to_the_id_that_a_compaction_gives_back():
    store = turnkeep.open("memory:")
    session, ours = Session("s", store), store.session("s")
    for text in ("Looking " * 500, "Looking again"):
        ours.add_assistant_message(text, [call("a")])
    run(session.add_items([output(run(session.get_items())[-1]["call_id"]) | {"id": "out_1"}]))
    ours.compact(lambda prompt: "They looked.", keep_tokens=100)
    assert run(session.get_items(2)) == [asks("a", '{"item":"bolts"}'), output("a") | {"id": "out_1"}]


def test_an_output_for_an_older_call_follows_the_results_of_a_later_one():
    store = turnkeep.open("memory:")
    session = filled(store, [asks("a"), user("And?"), asks("b")])
    store.session("s").add_tool_result("b", None, "From elsewhere.")
    assert_comes_back(session, output("a"))


def test_an_output_follows_a_message_that_arrived_during_the_last_reply():
    store = turnkeep.open("memory:")
    session, ours = filled(store, [user("Count"), asks("a")]), store.session("s")
    request = ours.request("anthropic")
    ours.add_user_message("Meanwhile")
    ours.add_response(fakes.reply("anthropic", Reply("Still counting.")), request=request)
    assert_comes_back(session, output("a"))


def test_an_output_for_a_call_that_is_not_listed_still_comes_back():
    store = turnkeep.open("memory:")
    file = sessions.sample("killed-mid-tool")
    file["messages"][-1]["info"]["error"] = {"name": "APIError", "data": {"message": "Overloaded"}}
    (unseen,) = sessions.imported(store, file, "s").pending_tool_calls
    assert_comes_back(Session("s", store), output(unseen.id))


def test_a_result_from_elsewhere_changes_no_later_id():
    store = turnkeep.open("memory:")
    session, ours = filled(store, [asks("a")]), store.session("s")
    ours.add_assistant_message("Looking again", [call("a")])
    assert_comes_back(session, output("a"))
    before = run(session.get_items())
    ours.add_tool_result("a", None, "From elsewhere.")
    assert run(session.get_items()) == [before[0], output("a", "From elsewhere."), *before[1:]]


def test_an_output_comes_back_and_pops_whatever_was_done_to_the_session():
    for seed in range(12):
        player = Player(turnkeep.open("memory:"))
        session, ours = Session("s", player.store), player.store.session("s")
        steps = RandomSteps(seed, ours, ("read", "wide_reply", "stream", "duplicate", "result"))
        for count in range(20):
            name, arguments, options = next(steps)
            player.play(ours, name, *arguments, **options)
            listed = [item["call_id"] for item in run(session.get_items()) if "call_id" in item]
            call_id = steps.random.choice([*listed, steps.some_call(), "a"])
            if steps.sometimes(0.6):
                assert_comes_back(session, steps.random.choice([asks(call_id), output(call_id, str(count))]))


# Turnkeep's own edits


def test_items_follow_a_redaction(target):
    secret = "hunter2-secret"
    asked = asks("a", f'{{"key":"{secret}"}}')
    hosted = {"type": "web_search_call", "id": "ws_1", "action": {"query": secret}}
    items = [user(f"Use {secret}"), hosted, asked, output("a", secret), answer("Done", note=secret)]
    with turnkeep.open(target) as store:
        session = filled(store, items)
        store.session("s").redact(secret)
        assert run(session.get_items()) == json.loads(json.dumps(items).replace(secret, "[redacted]"))


def test_items_follow_compaction_pruning_undo_and_fork(store):
    later = [user("Again"), asks("c"), output("c"), answer("41")]
    session, ours = filled(store, TURN + later), store.session("s")
    assert run(Session(ours.fork().id, store).get_items()) == TURN + later
    ours.undo_last()
    assert run(session.get_items()) == TURN
    ours.redo()
    ours.prune(keep_tokens=0, min_tokens=0)
    assert run(session.get_items(2))[0] == output("c", "[Old tool result content cleared]")
    run(session.add_items([user("Last")]))
    ours.compact(lambda prompt: "They counted bolts.", keep_tokens=0)
    texts = [item["content"] for item in run(session.get_items())]
    assert texts == ["What did we do so far?", "They counted bolts.", "Last"]


def test_a_result_for_a_call_under_a_summary_still_comes_back():
    store = turnkeep.open("memory:")
    session = filled(store, [user("Count"), asks("a"), user("Well?")])
    store.session("s").compact(lambda prompt: "A count was begun.", keep_tokens=0)
    run(session.add_items([output("a")]))
    assert run(session.get_items(2)) == [user("Well?"), output("a")]
    assert "41 bolts" in said(store.session("s").request("anthropic"))


def test_text_is_stored_once(tmp_path):
    text = "x" * 50_000
    filled(tmp_path, [user(text), answer(text), asks("a", f'{{"a":"{text}"}}'), output("a", text)])
    assert sum(path.read_text().count(text) for path in tmp_path.glob("s/msg_*.json")) == 4


def test_an_output_that_came_while_a_reply_streamed_keeps_its_place():
    session = filled(store := turnkeep.open("memory:"), [user("Count"), asks("a"), user("Well?")])
    next(events := store.session("s").record(reply_events("One ", "moment.")))
    run(session.add_items([late := output("a") | {"status": "completed"}]))
    list(events)
    assert run(session.get_items())[-1] == late
