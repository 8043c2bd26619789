"""Session, on every store."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests.support import CASES, PNG, STOCK, USUAL, assert_valid, call, said
from turnkeep import Conflict, InvalidInput, NotFound, Session


@pytest.fixture
def session(store):
    return store.session("s", tools=[STOCK])


def ask(session, *ids):
    session.add_user_message("How many?")
    return session.add_assistant_message("Checking.", [call(one, one) for one in ids])


def test_results_for_one_reply_go_out_in_one_user_message(session):
    ask(session, "a", "b")
    session.add_tool_result("b", "stock", "17")
    session.add_tool_result("a", "stock", "no bin", is_error=True)
    assert session.to_api_format() == [
        {"role": "user", "content": "How many?"},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "Checking."}, call("a", "a"), call("b", "b")],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "b", "content": "17"},
                {"type": "tool_result", "tool_use_id": "a", "content": "no bin", "is_error": True},
            ],
        },
    ]
    assert len(session) == 2


def test_the_system_prompt_and_the_tools_are_read_as_they_are_stored_now(any_store):
    session = any_store.session("s")
    assert (session.system_prompt, session.tools) == (None, [])
    any_store.session("s", system_prompt="Be brief.", tools=[STOCK])
    assert (session.system_prompt, session.tools) == ("Be brief.", [STOCK])
    session.tools[0]["name"] = "edited"
    assert session.tools == session.conversation.tools == [STOCK]
    any_store.session("s").configure(system_prompt=None, tools=None)
    assert (session.system_prompt, session.tools) == (None, [])


@pytest.mark.parametrize("name", ["system_prompt", "tools"])
@pytest.mark.parametrize("kind", [Session, turnkeep.AsyncSession])
def test_the_system_prompt_and_the_tools_cannot_be_assigned(kind, name):
    with pytest.raises(AttributeError):
        setattr(kind(), name, None)


def test_the_system_prompt_and_the_tools_are_read_without_the_older_messages(tmp_path):
    with turnkeep.open(tmp_path, sync=False) as store:
        turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant")] * 200
        store.session("s", system_prompt="Be brief.", tools=[STOCK]).replace(turns)
    (tmp_path / "s" / "msg_0002.json").write_text("torn")
    with turnkeep.open(tmp_path) as store:
        session = store.session("s")
        assert (session.system_prompt, session.tools) == ("Be brief.", [STOCK])
        with pytest.raises(turnkeep.Damaged):
            list(session.messages)


def test_an_empty_session_is_truthy_and_renders_nothing():
    session = Session()
    assert session
    assert (len(session), session.messages, session.to_api_format()) == (0, [], [])
    assert (session.last_assistant_text, session.undo_last()) == (None, [])


def test_each_unanswered_call_is_answered_in_its_own_turn(session):
    ask(session, "a")
    ask(session, "b", "c")
    session.add_tool_result("b", "stock", "17")
    session.start_tool("c")
    turns = session.to_api_format()
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user", "assistant", "user"]
    never, maybe = turns[2]["content"][0], turns[4]["content"][1]
    assert never["content"].startswith("[interrupted]") and "did not run" in never["content"]
    assert maybe["content"].startswith("[interrupted]") and "may have run" in maybe["content"]
    assert never["is_error"] and maybe["is_error"]
    assert session.messages[1].tool_calls[0].status == "pending"


def test_a_late_result_reaches_its_call(session):
    ask(session, "a")
    session.add_user_message("Still there?")
    session.add_assistant_message("Yes.")
    assert session.pending_tool_calls == []
    assert session.add_tool_result("a", "stock", "41").id == "msg_0002"
    assert session.to_api_format()[2]["content"][0]["content"] == "41"


def test_a_reused_id_means_its_latest_unanswered_call(session):
    ask(session, "a")
    ask(session, "a")
    assert [session.add_tool_result("a", None, text).id for text in ("new", "old")] == [
        "msg_0004",
        "msg_0002",
    ]
    assert_valid(session)


def test_a_result_for_no_call_or_a_second_one_is_refused(session):
    ask(session, "a")
    with pytest.raises(NotFound, match="'nope'"):
        session.add_tool_result("nope", "stock", "41")
    first = session.add_tool_result("a", "stock", "41")
    assert session.add_tool_result("a", "stock", "41") == first
    with pytest.raises(Conflict, match="different result"):
        session.add_tool_result("a", "stock", "42")
    assert session.messages[-1] == first


def test_a_user_message_may_bring_the_results(session):
    ask(session, "a")
    result = {"type": "tool_result", "tool_use_id": "a", "content": "41"}
    session.add_user_message([{"type": "text", "text": "Thanks."}, result])
    assert session.to_api_format()[-1]["content"] == [result, {"type": "text", "text": "Thanks."}]


@pytest.mark.parametrize(
    "output", [{"count": 41, "bin": None}, [1, "é"], 4.5, True, [{"type": "bolt"}], ["a", "b"]]
)
def test_structured_output_becomes_json(output):
    session = Session()
    ask(session, "a")
    session.add_tool_result("a", "stock", output)
    assert json.loads(session.to_api_format()[-1]["content"][0]["content"]) == output


def test_images_go_in_as_blocks_or_bytes(session):
    session.add_user_message(["What is this?", PNG])
    session.add_assistant_message(None, [call("a")])
    session.add_tool_result("a", "stock", [{"type": "text", "text": "A photo."}, PNG])
    first, _, result = session.to_api_format()
    assert [block["type"] for block in first["content"]] == ["text", "image"]
    assert result["content"][0]["content"][1] == first["content"][1]
    assert_valid(session)


def test_a_dict_as_user_content_is_a_block_or_an_error():
    session = Session()
    assert session.add_user_message({"type": "text", "text": "Hello"}).text == "Hello"
    assert session.add_user_message({"role": "user", "content": "Again"}).text == "Again"
    for wrong in ({"order": 17}, 17, None, {"role": "assistant", "content": "x"}, [object()]):
        with pytest.raises(InvalidInput):
            session.add_user_message(wrong)
    assert len(session) == 2


def test_a_json_round_trip_through_replace_keeps_everything(session):
    ask(session, "a")
    session.add_tool_result("a", "stock", "41")
    session.add_assistant_message("There are 41.")
    before = session.to_api_format()
    session.replace(json.loads(json.dumps(before)))
    assert (session.to_api_format(), session.last_assistant_text) == (before, "There are 41.")


def test_a_chosen_message_id_makes_a_retry_safe(store, session):
    first = session.add_user_message("Hello", message_id="q")
    session.add_assistant_message("Hi", [call("a")], message_id="r")
    session.add_tool_result("a", "stock", "41")
    other = store.session("s")
    assert other.add_user_message("Hello", message_id="q") == first
    assert other.add_assistant_message("Hi", [call("a")], message_id="r").tool_calls[0].status == "completed"
    with pytest.raises(Conflict, match="'q'"):
        other.add_user_message("Goodbye", message_id="q")
    assert len(session) == 2


def test_a_handle_sees_what_others_wrote(store, session):
    other = store.session("s")
    ask(other, "a")
    session.add_tool_result("a", "stock", "41")
    other.configure(system_prompt="Be brief.", title="Stock")
    assert session.messages == other.messages == store.session("s").messages
    assert (session.request("anthropic")["system"], session.info.title) == ("Be brief.", "Stock")


def test_threads_lose_nothing(store, session):
    def write(worker):
        handle = session if worker % 2 else store.session("s")
        for step in range(15):
            handle.add_user_message(f"{worker}.{step}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert sorted(one.text for one in session.messages) == sorted(
        f"{w}.{s}" for w in range(8) for s in range(15)
    )


def test_save_stores_what_was_added_with_its_counters(store, session):
    ask(session, "a")
    value = session.conversation.with_tool_result("a", "41").with_assistant_message("41.").finish()
    saved = session.save(value)
    reopened = store.session("s").conversation
    assert reopened == saved == value
    assert (reopened.rounds, reopened.finished, session.branches()) == (2, True, [])
    session.add_user_message("More?")
    assert (session.conversation.rounds, session.conversation.finished) == (0, False)


def test_save_on_a_stale_snapshot_is_a_conflict(store, session):
    ask(session, "a")
    stale = session.conversation.with_user_message("Mine")
    store.session("s").add_tool_result("a", "stock", "41")
    with pytest.raises(Conflict, match="has changed"):
        session.save(stale)
    assert len(session) == 2


def test_a_fresh_value_can_be_saved_into_an_empty_session(store):
    value = turnkeep.Conversation("Be brief.", max_rounds=3, tools=[STOCK]).with_user_message("Hi")
    value = value.with_assistant_message({"role": "assistant", "content": [call("a")]})
    store.session("s").save(value)
    assert store.session("s").conversation == value
    assert store.session("s").pending_tool_calls[0].status == "pending"


def test_every_history_survives_every_store(store):
    for name, case in CASES.items():
        value = turnkeep.read(case["input"])
        store.session(name).save(value)
        reopened = store.session(name)
        assert reopened.conversation == value, name
        for format, model in USUAL.items():
            assert reopened.request(format, model=model) == value.request(format, model=model), name


def test_odd_characters_are_stored_exactly_and_sent_safely(store):
    text = "nul \x00 half \ud83d line \u2028 end \\ud83d $extra"
    session = store.session("s", title=text, system_prompt=text, metadata={text: text})
    session.add_user_message(text)
    session.add_assistant_message(text, [{"id": "a", "name": "stock", "input": {text: [text], "$extra": 1}}])
    session.add_tool_result("a", "stock", text)
    reopened = store.session("s")
    assert (reopened.messages, reopened.info) == (session.messages, session.info)
    assert reopened.messages[0].text == reopened.info.title == text
    assert "half \ufffd line" in said(reopened.request("gemini"))
    assert_valid(reopened)


def test_of_two_workers_one_gets_the_call(store, session):
    ask(session, "a")
    other = store.session("s")
    session.start_tool("a")
    with pytest.raises(Conflict, match="retry=True"):
        other.start_tool("a")
    assert session.pending_tool_calls == other.pending_tool_calls
    other.start_tool("a", retry=True)
    with pytest.raises(Conflict, match="another worker"):
        session.start_tool("a", retry=True)


def test_a_call_waits_for_approval_while_the_user_types(store, session):
    ask(session, "a", "b")
    session.ask_approval("a")
    session.ask_approval("b")
    session.add_user_message("Wait, what?")
    session.add_assistant_message("I need your approval.")
    other = store.session("s")
    assert [one.status for one in other.pending_tool_calls] == ["awaiting_approval"] * 2
    with pytest.raises(Conflict, match="awaiting_approval"):
        other.start_tool("a")
    other.approve("a")
    other.deny("b", "Too costly.")
    assert [(one.id, one.status, one.approved) for one in session.pending_tool_calls] == [
        ("a", "pending", True)
    ]
    assert "Too costly." in said(session.to_api_format())
    session.start_tool("a")
    for step in (session.ask_approval, session.approve, session.deny):
        with pytest.raises(Conflict, match="running"):
            step("a")
    assert_valid(session)


def test_editing_what_was_passed_in_or_handed_out_changes_nothing(session):
    arguments = {"items": [{"name": "bolts"}]}
    session.add_user_message("Go")
    message = session.add_assistant_message(None, [{"id": "a", "name": "stock", "input": arguments}])
    before = json.dumps(session.request("anthropic"))
    arguments["items"][0]["name"] = "changed"
    session.pending_tool_calls[0].input["items"].clear()
    request = session.request("anthropic")
    request["messages"][1]["content"][0]["input"]["items"].clear()
    request["tools"][0]["input_schema"].clear()
    request["messages"].pop(0)
    with pytest.raises(TypeError):
        message.parts[0].state.input["items"].append(1)
    with pytest.raises(AttributeError):
        message.parts[0].tool = "other"
    assert json.dumps(session.request("anthropic")) == before


def test_values_with_no_json_form_are_refused():
    session, loop = Session(), []
    loop.append(loop)
    ask(session, "a")
    for output, cause in ((float("nan"), "nan"), (object(), "object"), (loop, "nested"), (b"raw", "bytes")):
        with pytest.raises(InvalidInput, match=cause):
            session.add_tool_result("a", "stock", output)
    assert session.pending_tool_calls[0].status == "pending"


def test_messages_from_two_handles_are_equal_and_replace_makes_no_needless_branch(store):
    first = store.session("s")
    first.add_user_message("Hi")
    first.add_assistant_message("Hello.")
    same = store.session("s").messages
    assert [ours != theirs for ours, theirs in zip(first.messages, same, strict=True)] == [False, False]
    assert first.messages[0] != same[1]
    first.replace(same)
    assert first.branches() == []


def test_parts_that_a_caller_built_are_frozen_copies():
    metadata, session = {"seen": [1]}, turnkeep.Session()
    session.add_user_message([turnkeep.TextPart("Hi", metadata=metadata)])
    metadata["seen"].append(2)
    assert session.messages[0].parts[0].metadata == {"seen": [1]}


@pytest.mark.parametrize(
    "part",
    [turnkeep.TextPart(None), turnkeep.TextPart(object()), turnkeep.FilePart("image/png", b"\x89PNG")],
    ids=["null", "object", "bytes"],
)
def test_a_part_of_the_wrong_type_is_refused_wherever_it_comes_in(part):
    session = turnkeep.Session()
    asked = session.add_user_message("Hi")
    session.add_assistant_message(None, [{"id": "a", "name": "stock", "input": {}}])
    message, before = turnkeep.Message(asked.info, (part,)), session.messages
    for add in (
        lambda: session.add_user_message([part]),
        lambda: session.add_user_message(message),
        lambda: session.add_assistant_message(part),
        lambda: session.add_tool_result("a", "stock", part),
        lambda: session.replace([message]),
    ):
        with pytest.raises(turnkeep.InvalidInput, match="wrong type"):
            add()
    assert session.messages == before


def test_a_results_own_id_makes_its_retry_safe_where_call_ids_are_reused(store):
    session = store.session("s")
    for item in ("bolts", "nuts"):
        session.add_assistant_message(None, [{"id": "call_0", "name": "stock", "input": {"item": item}}])
        store.session("s").add_tool_result("call_0", "stock", "41", message_id="result-1")
    asked = session.add_user_message("And?")
    for conflicting in (
        lambda: session.add_tool_result("call_0", "stock", "17", message_id="result-1"),
        lambda: session.add_tool_result("other", "stock", "41", message_id="result-1"),
        lambda: session.add_tool_result("call_0", "stock", "17", message_id=asked.id),
        lambda: session.add_user_message("Hi", message_id="result-1"),
    ):
        with pytest.raises(turnkeep.Conflict):
            conflicting()
    assert [call.status for one in session.messages for call in one.tool_calls] == ["completed", "pending"]
