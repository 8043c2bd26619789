"""MessageStore: every method of the Ruby original, and each of that original's defects."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests.stores.support import files_under, in_processes
from tests.support import assert_valid
from turnkeep import Conflict, InvalidInput, MessageStore, NotFound

ZERO = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
COUNTS = {"input": 5, "output": 4, "reasoning": 3, "cache": {"read": 2, "write": 1}}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sessions" / "s"


@pytest.fixture
def recorder(folder):
    return MessageStore("s", folder)


def ids(recorder):
    return [message["info"]["id"] for message in recorder.messages]


def states(recorder, message_id):
    return [part["state"] for part in recorder.message(message_id)["parts"] if part["type"] == "tool"]


def test_a_whole_exchange_has_the_seeds_shape_in_every_store(store):
    recorder = MessageStore("s", store=store)
    asked = recorder.append_user(text="List the files")
    reply = recorder.append_assistant(parent_id=asked, model_id="m", provider_id="p")
    assert (asked, reply, recorder.message(reply)["parts"]) == ("msg_0001", "msg_0002", [])
    assert recorder.add_text_part(message_id=reply, text="Looking.") == "prt_0002"
    assert recorder.add_tool_part(message_id=reply, tool="ls", call_id="a", input={"dir": "."}) == "prt_0003"
    recorder.add_tool_part(message_id=reply, tool="ls", call_id="b", input={})
    assert [state["status"] for state in states(recorder, reply)] == ["running", "running"]
    recorder.complete_tool_part(message_id=reply, call_id="a", output="one.txt")
    recorder.error_tool_part(message_id=reply, call_id="b", error=OSError("denied"))
    recorder.add_step_finish(message_id=reply)
    assert recorder.message(reply)["info"]["tokens"] == ZERO
    recorder.complete_assistant(message_id=reply, tokens=COUNTS)

    again = MessageStore("s", store=store)
    assert (again.session_id, again.count, again.messages) == ("s", 2, recorder.messages)
    user, assistant = again.messages
    assert user == {
        "info": {"id": asked, "sessionID": "s", "role": "user", "time": user["info"]["time"]},
        "parts": [
            {"id": "prt_0001", "sessionID": "s", "messageID": asked, "type": "text", "text": "List the files"}
        ],
    }
    time = assistant["info"].pop("time")
    assert user["info"]["time"]["created"] <= time["created"] <= time["completed"]
    assert assistant["info"] == {
        "id": reply,
        "sessionID": "s",
        "role": "assistant",
        "parentID": asked,
        "modelID": "m",
        "providerID": "p",
        "tokens": COUNTS,
        "cost": 0.0,
    }
    assert [part["type"] for part in assistant["parts"]] == ["text", "tool", "tool", "step-finish"]
    assert (assistant["parts"][1]["callID"], assistant["parts"][3]["tokens"]) == ("a", ZERO)
    done, failed = states(again, reply)
    assert (done["status"], done["input"], done["output"]) == ("completed", {"dir": "."}, "one.txt")
    assert (failed["status"], failed["error"]) == ("error", "denied")
    assert done["time"]["start"] <= done["time"]["end"]
    assert_valid(store.session("s"))


def test_defaults(scratch_home):
    recorder = MessageStore(session_id="s")
    assert recorder.dir == scratch_home / ".turnkeep/sessions/s"
    info = recorder.message(recorder.append_assistant())["info"]
    assert (info["parentID"], info["modelID"], info["providerID"]) == (None, None, None)
    assert recorder.message("unknown") is None
    assert MessageStore("s", store=turnkeep.open("memory:")).dir is None
    with pytest.raises(InvalidInput, match="not both"):
        MessageStore("s", scratch_home, store=turnkeep.open("memory:"))


def test_numbering_continues_after_a_reopen(recorder, folder):
    recorder.append_user("one")
    again = MessageStore("s", str(folder))
    assert (again.dir, again.append_user("two")) == (folder, "msg_0002")
    assert again.add_text_part("msg_0001", "more") == "prt_0003"


def test_a_chosen_id_makes_a_retry_safe(recorder):
    for _ in range(2):
        assert recorder.append_user("Hi", message_id="ask") == "ask"
        assert recorder.append_assistant(message_id="answer", parent_id="ask") == "answer"
        recorder.add_text_part("answer", "Hello")
    for retry in (lambda: recorder.append_user("Bye", "ask"), lambda: recorder.append_assistant("ask")):
        with pytest.raises(Conflict, match="ask"):
            retry()
    assert ids(recorder) == ["ask", "answer"]


def test_threads_lose_no_part(recorder, folder):
    reply = recorder.append_assistant()
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda count: recorder.add_text_part(reply, str(count)), range(40)))
    stored = MessageStore("s", folder).message(reply)["parts"]
    assert {part["id"]: part["text"] for part in stored} == {part: str(n) for n, part in enumerate(parts)}
    assert len(stored) == 40


def test_order_is_not_that_of_the_file_names(folder):
    folder.mkdir(parents=True)
    for number in (9998, 9999, 10000):
        info = {"id": f"msg_{number}", "role": "user", "time": {"created": 1}}
        (folder / f"msg_{number}.json").write_text(json.dumps({"info": info, "parts": []}))
    for name in (None, "msg_z", "msg_a"):
        MessageStore("s", folder).append_user("text", name)
    assert ids(MessageStore("s", folder)) == [
        "msg_9998",
        "msg_9999",
        "msg_10000",
        "msg_10001",
        "msg_z",
        "msg_a",
    ]


def test_an_id_without_the_prefix_survives_and_keeps_its_part_ids(recorder, folder):
    recorder.append_user("one", "turn-1")
    MessageStore("s", folder).append_user("two")
    assert [(one["info"]["id"], one["parts"][0]["id"]) for one in MessageStore("s", folder).messages] == [
        ("turn-1", "prt_0001"),
        ("msg_0002", "prt_0002"),
    ]


def test_an_automatic_id_never_takes_a_chosen_one(recorder, folder):
    for text, name in (("a", "msg_0002"), ("b", None), ("c", "msg_0001"), ("d", None)):
        recorder.append_user(text, name)
    again = MessageStore("s", folder)
    assert [again.message(one)["parts"][0]["text"] for one in ids(again)] == list("abcd")


def test_one_torn_header_does_not_break_the_listing(recorder, folder):
    store = turnkeep.open(folder.parent)
    store.session("sound")
    (folder / "session.meta.json").write_text('{"id": "s", "tit')
    assert {info.id: bool(info.problem) for info in store.sessions()} == {"s": True, "sound": False}


def test_two_processes_lose_nothing(folder):
    def write(index, barrier):
        recorder = MessageStore("s", folder)
        barrier.wait()
        return [recorder.append_user(f"{index} {count}") for count in range(50)]

    first, second = in_processes(2, write)
    assert ids(MessageStore("s", folder)) == sorted(first + second) and len({*first, *second}) == 100


@pytest.mark.parametrize("name", ["../out", "session.meta", "journal", "a/b", "..", "con"])
def test_a_message_id_is_never_a_path(tmp_path, recorder, folder, name):
    recorder.append_user("Hi", name)
    assert list(files_under(tmp_path)) == [
        folder / file for file in ("journal.jsonl", "msg_0001.json", "session.meta.json")
    ]
    assert ids(MessageStore("s", folder)) == [name]


def test_a_folder_named_like_a_pattern_reloads(tmp_path):
    MessageStore("a[1]", tmp_path / "a[1]").append_user("Hi")
    assert MessageStore("a[1]", tmp_path / "a[1]").count == 1


def test_a_write_to_an_unknown_message_or_call_is_refused(recorder, folder):
    reply, other = recorder.append_assistant(), recorder.append_assistant()
    recorder.add_tool_part(other, "ls", "a", {})
    before = files_under(folder)
    for write in (
        lambda: recorder.add_text_part("nope", "text"),
        lambda: recorder.add_tool_part("nope", "ls", "b", {}),
        lambda: recorder.add_step_finish("nope"),
        lambda: recorder.complete_assistant("nope"),
        lambda: recorder.complete_tool_part("nope", "a", "output"),
        lambda: recorder.complete_tool_part(reply, "a", "output"),
        lambda: recorder.error_tool_part(other, "nope", "error"),
    ):
        with pytest.raises(NotFound):
            write()
    assert files_under(folder) == before


def test_a_completed_call_cannot_turn_into_an_error(recorder):
    reply = recorder.append_assistant()
    recorder.add_tool_part(reply, "ls", "a", {})
    recorder.complete_tool_part(reply, "a", "fine")
    recorder.complete_tool_part(reply, "a", "fine")
    with pytest.raises(Conflict):
        recorder.error_tool_part(reply, "a", "broken")
    assert [(state["status"], "error" in state) for state in states(recorder, reply)] == [
        ("completed", False)
    ]


def test_a_repeated_call_id_leaves_no_call_running(recorder):
    reply = recorder.append_assistant()
    for place in ("here", "there"):
        recorder.add_tool_part(reply, "ls", "a", {"dir": place})
    for output in ("first", "second"):
        recorder.complete_tool_part(reply, "a", output)
    assert {state["output"] for state in states(recorder, reply)} == {"first", "second"}


def test_bad_text_does_not_poison_a_message(recorder, folder):
    reply, odd = recorder.append_assistant(), os.fsdecode(b"caf\xe9 \x00")
    with pytest.raises(InvalidInput, match="text"):
        recorder.add_text_part(reply, b"\xff")
    with pytest.raises(InvalidInput, match="JSON"):
        recorder.add_tool_part(reply, "ls", "a", {"dir": object()})
    recorder.add_text_part(reply, odd)
    recorder.add_text_part(reply, "fine")
    assert [part["text"] for part in MessageStore("s", folder).message(reply)["parts"]] == [odd, "fine"]


@pytest.mark.parametrize(
    "tokens",
    [
        COUNTS,
        {"total_input": 5, "total_output": 4, "total_reasoning": 3, "cache": {"read": 2, "write": 1}},
        {"input": 5, "output": 4, "reasoning": 3, "cache_read": 2, "cache_write": 1},
    ],
)
def test_token_counts_are_kept_however_they_are_spelt(recorder, tokens):
    reply = recorder.append_assistant()
    recorder.add_step_finish(reply, tokens)
    recorder.complete_assistant(reply, tokens)
    recorder.complete_assistant(reply)
    message = recorder.message(reply)
    assert message["info"]["tokens"] == message["parts"][0]["tokens"] == COUNTS


def test_a_sessions_usage_can_be_given_as_tokens(recorder, folder):
    recorder.complete_assistant(recorder.append_assistant(), COUNTS)
    recorder.complete_assistant(
        reply := recorder.append_assistant(), turnkeep.open(folder.parent).session("s").usage
    )
    assert recorder.message(reply)["info"]["tokens"] == COUNTS


@pytest.mark.parametrize(
    "tokens", [{"input": "many"}, {"output": -1}, [1], {"cache": 3}, {"input_tokens": 5}]
)
def test_what_is_not_a_token_count_does_not_become_zero(recorder, tokens):
    with pytest.raises(InvalidInput):
        recorder.complete_assistant(recorder.append_assistant(), tokens)


def test_what_goes_in_and_comes_out_is_a_copy(recorder):
    reply, given = recorder.append_assistant(), {"dirs": ["."]}
    recorder.add_tool_part(reply, "ls", "a", given)
    given["dirs"].append("..")
    states(recorder, reply)[0]["input"]["dirs"].clear()
    recorder.messages[0]["parts"].clear()
    assert states(recorder, reply)[0]["input"] == {"dirs": ["."]}


def test_a_session_is_listed_at_once_and_keeps_its_title(recorder, folder):
    store = turnkeep.open(folder.parent)
    assert [info.id for info in store.sessions()] == ["s"]
    store.session("s", title="Kept")
    MessageStore("s", folder).append_user("Hi")
    assert store.sessions()[0].title == "Kept"


def test_each_step_says_why_it_ended_and_results_pair_by_id(recorder):
    reply = recorder.append_assistant()
    for name in "ab":
        recorder.add_tool_part(reply, "ls", name, {})
    for name in "ba":
        recorder.complete_tool_part(reply, name, f"for {name}")
    recorder.add_step_finish(reply)
    recorder.add_text_part(reply, "Done.")
    recorder.add_step_finish(reply)
    assert [state["output"] for state in states(recorder, reply)] == ["for a", "for b"]
    assert [part["reason"] for part in recorder.message(reply)["parts"] if "reason" in part] == [
        "tool-calls",
        "stop",
    ]
