"""turnkeep.run and run_async."""

import asyncio
import contextvars
import json
import threading

import pytest

import turnkeep
from tests import fakes
from tests.fakes import MODELS, Refusal, Reply
from tests.ingest.test_replies import sdk_call
from tests.judges import faults
from tests.support import STOCK, said
from turnkeep import InvalidInput, Session

LOOK = ("a", "stock", {"item": "bolts"})


def asking(session=None):
    session = session or Session(tools=[STOCK])
    session.add_user_message("How many bolts?")
    return session


class Model:
    """Answers from a script, and refuses any request that is not valid."""

    def __init__(self, *script):
        self.script, self.requests = list(script), []

    def __call__(self, **request):
        assert faults("anthropic", request) == []
        self.requests.append(request)
        if isinstance(step := self.script.pop(0), BaseException):
            raise step
        return fakes.reply("anthropic", step) if isinstance(step, Reply) else step


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", MODELS)
def test_model_tools_model_through_each_sdk(run, format, stream):
    seen, events = [], []
    client = fakes.client(format, [Reply(calls=[LOOK]), Reply("There are 41.")], seen=seen)
    tools = {"stock": lambda item: {item: 41}}
    outcome = run(
        asking(),
        sdk_call(format, client, stream),
        tools,
        format=format,
        model=MODELS[format],
        on_event=events.append,
    )
    assert outcome == turnkeep.Outcome("finished", "There are 41.", [])
    assert '{"bolts":41}' in said(seen[1])
    assert bool(events) == stream


def test_async_models_and_tools():
    async def stock(item):
        await asyncio.sleep(0)
        return 41

    client = fakes.client("anthropic", [Reply(calls=[LOOK]), Reply("41.")], asynchronous=True)
    loop = turnkeep.run_async(
        asking(), client.messages.stream, {"stock": stock}, format="anthropic", model="m", max_tokens=9
    )
    assert asyncio.run(loop).text == "41."
    with pytest.raises(InvalidInput, match="run_async"):
        turnkeep.run(asking(), Model(), {"stock": stock}, format="anthropic")


def test_it_stops_at_max_rounds_and_can_go_on(run):
    session, tools = asking(Session(max_rounds=2)), {"stock": lambda item: 41}
    model = Model(*[Reply(calls=[LOOK])] * 3, Reply("Done."))
    assert (run(session, model, tools).reason, len(model.requests)) == ("max_rounds", 2)
    assert run(session, model, tools, max_rounds=4).reason == "finished"
    assert (run(session, model, tools).reason, len(model.requests)) == ("finished", 4)


@pytest.mark.parametrize(("stop", "reason"), [("length", "length"), ("refusal", "refused")])
def test_it_says_why_a_reply_ended_early(run, stop, reason):
    assert run(asking(), Model(Reply("Some", stop=stop))).reason == reason


def test_a_cut_reply_stops_the_loop_and_the_next_run_continues_it(run):
    session = asking()
    model = Model(iter(fakes.events("anthropic", Reply("One two three", cut_after=3))), Reply("three"))
    assert [run(session, model).reason for _ in range(2)] == ["cut", "finished"]


def test_failures_go_back_to_the_model(run):
    def stock(item):
        raise KeyError(item)

    calls = [LOOK, ("b", "nope", {}), ("c", "stock", {"colour": "red"}), ("d", "odd", {})]
    broken = iter(fakes.events("anthropic", Reply(calls=[*calls, ("e", "stock", '{"item": ')])))
    model = Model(broken, Reply("Sorry."))
    assert run(asking(), model, {"stock": stock, "odd": lambda: {1j}}).reason == "finished"
    results = {block["tool_use_id"]: block for block in model.requests[1]["messages"][-1]["content"]}
    for name, text in {
        "a": "KeyError: 'bolts'",
        "b": "no tool 'nope'",
        "c": "colour",
        "e": "did not run",
    }.items():
        assert text in results[name]["content"] and results[name]["is_error"]
    assert results["d"]["content"] == "{1j}"


@pytest.mark.parametrize("safe", [False, True])
def test_on_resume_it_repeats_only_what_is_safe(run, store, safe):
    def crash(item):
        raise SystemExit

    ran, model = [], Model(Reply(calls=[LOOK, ("b", "stock", {"item": "nuts"})]), Reply("Done."))
    with pytest.raises(SystemExit):
        run(asking(store.session("s")), model, {"stock": crash})
    session = store.session("s")
    outcome = run(session, model, {"stock": lambda item: ran.append(item)}, safe_to_repeat=["stock"] * safe)
    assert (outcome.reason, ran) == ("finished", ["bolts", "nuts"] if safe else ["nuts"])
    assert ("may have run" in said(model.requests[1])) != safe


def test_parallel_calls_run_at_the_same_time(run):
    meeting = threading.Barrier(3, timeout=20)
    model = Model(Reply(calls=[(name, "stock", {"item": name}) for name in "abc"]), Reply("Done."))
    run(asking(), model, {"stock": lambda item: meeting.wait() * 0 or item}, parallel=True)
    assert sorted(block["content"] for block in model.requests[1]["messages"][-1]["content"]) == [
        "a",
        "b",
        "c",
    ]


def test_approval_from_another_handle_even_after_more_talk(run, store):
    ran, session = [], asking(store.session("s"))
    model = Model(Reply(calls=[LOOK]), Reply("It only counts."), Reply("41."))

    def go():
        return run(session, model, {"stock": lambda item: ran.append(item)}, needs_approval=["stock"])

    assert [(go().reason, go().pending[0].status), ran] == [("approval", "awaiting_approval"), []]
    session.add_user_message("What will it do?")
    assert (go().reason, session.last_assistant_text) == ("approval", "It only counts.")
    store.session("s").approve("a")
    assert (go(), ran) == (turnkeep.Outcome("finished", "41.", []), ["bolts"])


def test_a_message_typed_during_a_reply_is_answered(run):
    session, script = asking(), Model(Reply("41."), Reply("17."))

    def model(**request):
        if not script.requests:
            session.add_user_message("And nuts?")
        return script(**request)

    assert run(session, model).text == "17."


def test_a_call_that_another_worker_took_is_left_to_it(run):
    session = asking()
    tools = {"stock": lambda item: session.start_tool("b") and "41"}
    assert (
        run(session, Model(Reply(calls=[LOOK, ("b", "stock", {"item": "nuts"})])), tools).reason == "waiting"
    )


def test_it_compacts_before_the_window_is_full(run):
    sizes, rounds = [], iter(range(150))

    def model(**request):
        assert faults("anthropic", request) == []
        sizes.append(size := len(json.dumps(request)) // 4)
        if "<conversation>" in said(request):
            assert "tools" not in request
            return fakes.reply("anthropic", Reply("A summary.", input_tokens=size))
        step = next(rounds, None)
        calls = [] if step is None else [(f"c{step}", *LOOK[1:])]
        return fakes.reply("anthropic", Reply("Next.", calls, input_tokens=size))

    session = asking()
    outcome = run(session, model, {"stock": lambda item: "x" * 2000}, context_window=8000, max_rounds=999)
    assert (outcome.reason, session.conversation.rounds) == ("finished", 151)
    assert 4000 < max(sizes) <= 8000
    assert session.usage.input == sum(sizes)


def test_after_an_overflow_it_compacts_and_retries_once(run):
    def attempt(*script, **options):
        session = asking()
        session.add_assistant_message("Many. " * 500)
        session.add_user_message("Exactly?")
        return run(session, sdk_call("anthropic", fakes.client("anthropic", script)), **options)

    overflow = Refusal(400, "prompt is too long: 9 tokens > 8 maximum")
    assert attempt(overflow, Reply("A summary."), Reply("41."), context_window=100_000).text == "41."
    for script, window in (([overflow, Reply("A summary."), overflow], 100_000), ([overflow], None)):
        with pytest.raises(Exception, match="prompt is too long"):
            attempt(*script, Reply("Never."), context_window=window)


def test_a_refused_signature_is_set_aside_and_retried(run):
    session, first = asking(), Reply("41.", reasoning="Hmm.")
    model = Model(first, ValueError("Invalid `signature` in `thinking` block"), Reply("17."))
    run(session, model)
    assert run(asking(session), model).text == "17."
    assert [first.signature in said(request) for request in model.requests] == [False, True, False]


def test_a_stream_with_no_events_stops_the_loop(run):
    model = Model(iter([]))
    assert run(asking(), model).reason == "cut"


def test_any_iterable_of_events_is_a_stream_but_a_list_is_refused(run):
    events = list(fakes.events("anthropic", Reply("There are 41.")))

    class Stream:
        def __iter__(self):
            return iter(events)

    assert run(asking(), Model(Stream())).text == "There are 41."
    with pytest.raises(InvalidInput, match="events"):
        run(asking(), Model(events))


def test_an_async_stream_needs_the_async_loop():
    async def model(**request):
        yield {}

    with pytest.raises(InvalidInput, match="run_async"):
        turnkeep.run(asking(), model, format="anthropic")


def test_a_reply_that_the_provider_gave_up_on_is_cut_and_gives_no_old_text(run):
    session = asking()
    session.add_assistant_message("An old answer.")
    failed = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    outcome = run(asking(session), lambda **request: failed, format="gemini", model="gemini-3-pro")
    assert (outcome.reason, outcome.text) == ("cut", None)
    assert session.messages[-1].stop_reason == "MALFORMED_FUNCTION_CALL"
    assert run(session, Model(Reply("41."))).text == "41."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("needs_approval", [print]),
        ("needs_approval", True),
        ("safe_to_repeat", "stock"),
        ("max_rounds", "3"),
        ("context_window", -1),
        ("summarize", "Be brief."),
    ],
)
def test_a_wrong_option_is_named_before_anything_runs(run, name, value):
    with pytest.raises(InvalidInput, match=name):
        run(asking(), Model(), **{name: value})


def test_after_an_unusable_summary_it_warns_and_keeps_to_the_budget(run):
    session = Session(tools=[STOCK])
    for _ in range(8):
        asking(session).add_assistant_message("Many. " * 130)
    script = [Reply("The user wan", stop="max_tokens"), Reply(calls=[LOOK]), Reply("41.")]
    model = Model(*script)
    with pytest.warns(UserWarning, match="cut off"):
        outcome = run(asking(session), model, {"stock": dict}, context_window=2000, max_tokens=10)
    assert outcome.text == "41." and not any(message.info.summary for message in session.messages)
    assert [request["max_tokens"] for request in model.requests] == [250, 10, 10]


def test_the_text_of_a_turn_outlasts_a_compaction(run):
    session = asking()
    session.add_assistant_message("Looking.", [{"id": "a", "name": "stock", "input": {}}])
    session.add_tool_result("a", None, "41")
    session.compact(lambda prompt: "They looked.", keep_tokens=0)
    assert run(session, Model(Reply(calls=[LOOK])), {"stock": dict}, max_rounds=2).text == "Looking."


@pytest.mark.parametrize(
    "options",
    [
        {"format": "antropic"},
        {"cache": "2h"},
        {"profile": "nobody"},
        {"budget": -1},
        {"counter": 4},
        {"messages": []},
        {"tools": [{"no": "name"}]},
        {"lease_seconds": 0},
        {"lease_seconds": "30"},
        {"ephemeral": {"the": "time"}},
        {"output_type": {"type": "object"}},
        {"output_type": threading.Thread},
        {"on_tool_error": lambda error: "Sorry."},
        {"needs_approval": lambda: True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_no_tool_runs_before_every_option_is_checked(run, options):
    ran, session = [], asking()
    session.add_response(fakes.reply("anthropic", Reply(calls=[LOOK])))
    with pytest.raises(InvalidInput):
        run(session, Model(), {"stock": lambda item: ran.append(item)}, **options)
    assert (ran, list(session.follow())) == ([], [])


def test_the_model_the_listener_and_the_tools_stay_on_the_callers_thread():
    threads, script = (
        set(),
        Model(*(iter(fakes.events("anthropic", one)) for one in (Reply(calls=[LOOK]), Reply("41.")))),
    )

    def note(*arguments, **named):
        threads.add(threading.current_thread())
        return script(**named) if "messages" in named else None

    assert turnkeep.run(asking(), note, {"stock": note}, format="anthropic", on_event=note).text == "41."
    assert threads == {threading.current_thread()}


def test_context_variables_reach_the_model_its_stream_and_the_tools(run):
    user, seen = contextvars.ContextVar("user"), []

    def model(**request):
        seen.append(user.get())
        yield from fakes.events("anthropic", Reply(calls=[LOOK]) if len(seen) == 1 else Reply("41."))

    user.set("ann")
    run(asking(), model, {"stock": lambda item: seen.append(user.get())}, parallel=True)
    assert seen == ["ann"] * 3


def test_calls_that_share_an_id_each_get_their_own_result(run):
    model = Model(Reply(calls=[("a", "stock", {"item": item}) for item in "xyz"]), Reply("Done."))
    run(session := asking(), model, {"stock": lambda item: item.upper()}, parallel=True)
    assert [part.state.output for part in session.messages[1].parts] == ["X", "Y", "Z"]
