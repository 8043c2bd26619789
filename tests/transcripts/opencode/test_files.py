"""Reading, importing and exporting OpenCode's files. test_real_program.py has the program itself."""

import collections
import copy
import functools
import json
import operator
import re
import time

import pytest

import turnkeep
from tests.internals import export_opencode
from tests.support import CASES, assert_valid, call, said, strings
from tests.transcripts.opencode import sessions
from tests.transcripts.opencode.beats import beats
from tests.transcripts.opencode.sessions import ORIGINS, SAMPLES, imported, sample
from turnkeep import Conflict, InvalidInput

YEAR_2049 = 2_500_000_000_000


def view(source):
    return beats(source.request("anthropic"))


def ids_in(exported):
    parts = [part for message in exported["messages"] for part in message["parts"]]
    files = [file for part in parts for file in part.get("state", {}).get("attachments", ())]
    infos = [exported["info"], *(message["info"] for message in exported["messages"])]
    return [one["id"] for one in (*infos, *parts, *files)]


def times_in(value):
    if isinstance(value, dict):
        own = list(value["time"].values()) if isinstance(value.get("time"), dict) else []
        return own + times_in(list(value.values()))
    return [found for item in value for found in times_in(item)] if isinstance(value, list) else []


def assert_sorted_and_past(exported):
    order = [(one["info"]["time"]["created"], one["info"]["id"]) for one in exported["messages"]]
    assert order == sorted(set(order))
    for message in exported["messages"]:
        part_ids = [part["id"] for part in message["parts"]]
        assert part_ids == sorted(set(part_ids))
    assert all(0 <= found <= time.time() * 1000 for found in times_in(exported))


def shortened(name, length):
    """The sample as it was exported earlier on."""
    earlier = sample(name)
    del earlier["messages"][length:]
    earlier["info"]["time"]["updated"] -= 1
    return earlier


# Reading


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_valid_for_every_provider_however_it_came_in(name, store):
    conversation, session = turnkeep.read(SAMPLES[name]), imported(store, SAMPLES[name])
    assert_valid(conversation)
    assert view(session) == view(conversation)
    assert (session.id, session.info.title) == operator.itemgetter("id", "title")(sample(name)["info"])


def test_signatures_return_only_to_their_issuer():
    conversation = turnkeep.read(SAMPLES["reasoning-anthropic"])
    opaque = {"TU9DS19TSUdOQVRVUkU=", "TU9DS19SRURBQ1RFRA=="}
    assert opaque <= set(strings(conversation.request("anthropic", model="claude-sonnet-4-6")))
    for format in ("openai-chat", "openai-responses", "gemini"):
        assert opaque.isdisjoint(strings(conversation.request(format)))


def test_pruned_output_is_stored_but_not_sent(memory):
    session = imported(memory, SAMPLES["prune"])
    sent = said([beat for beat in view(session) if beat[1] == "result"])
    assert sent.count("[Old tool result content cleared]") == 4
    assert "number 0 for pruning" not in sent and "number 6 for pruning" in sent
    assert said(export_opencode(session)).count("number 0 for pruning") > 1000


def test_reverted_messages_wait_on_a_branch(memory):
    file = sample("revert-pending")
    ids = [message["info"]["id"] for message in file["messages"]]
    standing = ids[: ids.index(file["info"]["revert"]["messageID"])]
    session = imported(memory, file)
    assert [message.id for message in session.messages] == standing
    session.redo()
    assert [message.id for message in session.messages] == ids
    assert "revert" not in export_opencode(session)["info"]


def test_a_new_message_ends_a_revert(memory):
    session = imported(memory, SAMPLES["revert-pending"])
    session.add_user_message("Something else")
    exported = export_opencode(session)
    assert "revert" not in exported["info"]
    assert len(exported["messages"]) == len(session)


def test_a_revert_to_the_middle_of_a_message_keeps_its_beginning(memory):
    file = sample("parallel-tools-anthropic")
    reply = file["messages"][1]
    first_call = next(part for part in reply["parts"] if part["type"] == "tool")
    file["info"]["revert"] = {"messageID": reply["info"]["id"], "partID": first_call["id"]}
    session = imported(memory, file)
    assert view(session) == view(turnkeep.read(file))
    assert view(session)[-1] == ("assistant", "text", "I will do both.")
    assert export_opencode(session) == file


def test_a_call_that_was_killed_may_have_run(memory):
    (killed,) = imported(memory, SAMPLES["killed-mid-tool"]).pending_tool_calls
    assert (killed.name, killed.status) == ("bash", "running")


# There and back


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_is_exported_as_it_was_imported(name, store):
    file = sample(name)
    file["info"] = {"projectID": "global", "directory": ""} | file["info"]
    session_id = imported(store, SAMPLES[name]).id
    assert export_opencode(store.session(session_id)) == file


def test_what_a_later_opencode_adds_goes_back_too(memory):
    file = sample("text")
    message = file["messages"][1]
    last = message["parts"][-1]
    ids = {"id": last["id"][:-14] + "z" * 14, "sessionID": last["sessionID"], "messageID": last["messageID"]}
    message["parts"].append(ids | {"type": "hologram", "beam": [1]})
    for holder in (file["info"], message["info"], last):
        holder["novel"] = {"a": 1}
    assert export_opencode(imported(memory, file)) == file


@pytest.mark.parametrize("origin", ORIGINS)
def test_an_export_is_in_order_and_comes_back_unchanged(origin, tmp_path, memory):
    session = sessions.build(origin, tmp_path)
    before, exported = list(session.messages), export_opencode(session)
    assert_sorted_and_past(exported)
    assert ids_in(export_opencode(session)) == ids_in(exported)
    file = json.dumps(exported, ensure_ascii=False, allow_nan=False).encode()

    assert imported(sessions.open_store(origin, tmp_path), file).id == session.id
    assert session.messages == before

    elsewhere = imported(memory, file)
    assert export_opencode(elsewhere) == exported
    assert elsewhere.conversation.system_prompt == session.conversation.system_prompt
    assert_valid(elsewhere)
    if origin.startswith("case/"):
        sent = said(elsewhere.request("anthropic"))
        assert [text for text in CASES[origin.removeprefix("case/")]["keeps"] if text not in sent] == []


def test_no_two_sessions_share_an_id(tmp_path, memory):
    every = [sessions.build(origin, tmp_path / "one") for origin in ORIGINS]
    # The same name and words in another store, and the same file under two names.
    every += [sessions.build(origin, tmp_path / "two") for origin in ("state/branched", "case/phases")]
    every += [imported(memory, SAMPLES["image"], name) for name in ("first", "second")]
    every += [session.fork() for session in every[:12]]
    counts = collections.Counter(name for session in every for name in ids_in(export_opencode(session)))
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("kind", ["fork", "second import"])
def test_a_copy_keeps_its_own_ids_once_opencode_has_continued_it(kind, memory):
    original = imported(memory, SAMPLES["image"])
    twin = original.fork() if kind == "fork" else imported(memory, SAMPLES["image"], "twin")
    continued = export_opencode(twin)
    added = sample("text")["messages"][0]
    added["info"]["time"]["created"] = continued["info"]["time"]["updated"] = int(time.time() * 1000) - 1
    continued["messages"].append(added)
    assert imported(memory, continued).id == twin.id
    assert ids_in(export_opencode(twin)) == ids_in(continued)
    assert set(ids_in(continued)).isdisjoint(ids_in(export_opencode(original)))


def test_ids_that_were_made_up_by_hand_are_not_passed_on(memory):
    def named(session_id):
        part = {"id": "prt_1", "type": "text", "text": "Hello"}
        messages = [{"info": {"id": "msg_1", "role": "user"}, "parts": [part]}]
        return ids_in(export_opencode(imported(memory, {"info": {"id": session_id}, "messages": messages})))

    assert set(named("ses_a")).isdisjoint(named("ses_b"))


def test_a_later_export_repeats_the_ids_of_an_earlier_one(tmp_path):
    """OpenCode then adds only what is new."""
    session = sessions.build("state/branched", tmp_path)
    earlier = export_opencode(session)
    session.add_user_message("And another thing")
    later = export_opencode(session)
    assert later["info"]["id"] == earlier["info"]["id"]
    assert ids_in(later | {"messages": later["messages"][:-1]}) == ids_in(earlier)


def test_compacting_here_moves_no_message_that_opencode_has(memory):
    session = imported(memory, SAMPLES["text"])
    session.compact(lambda prompt: "They said hello.", keep_tokens=30)
    exported = export_opencode(session)["messages"]
    assert len(exported) == len(session) + 1
    assert [message for message in sample("text")["messages"] if message not in exported] == []


def test_a_compaction_without_its_summary_is_no_obstacle_there_or_back(tmp_path):
    origin = "state/rewound_into_a_compaction"
    session = sessions.build(origin, tmp_path)
    exported = export_opencode(session)
    assert "compaction" not in strings(exported)
    added = sample("text")["messages"][0]
    imported(sessions.open_store(origin, tmp_path), exported | {"messages": [*exported["messages"], added]})
    assert session.messages[-1].id == added["info"]["id"]


def test_order_survives_many_messages_and_parts_in_one_instant(memory):
    calls = [call(f"call_{number}") for number in range(5000)]
    history = [{"role": "user", "content": str(number)} for number in range(1500)]
    exported = export_opencode(imported(memory, [*history, {"role": "assistant", "content": calls}]))
    assert_sorted_and_past(exported)
    assert [one["parts"][0]["text"] for one in exported["messages"][:-1]] == list(map(str, range(1500)))
    assert [part["callID"] for part in exported["messages"][-1]["parts"]] == [one["id"] for one in calls]


@pytest.mark.parametrize("times", ["future", "backwards", "zero", "across the wrap of the id clock"])
def test_any_clock_gives_an_export_in_order_and_in_the_past(times, memory):
    file = sample("compaction-tail")
    for number, message in enumerate(file["messages"]):
        message["info"]["time"] = dict.fromkeys(
            message["info"]["time"],
            {"future": YEAR_2049 + number, "backwards": 10**12 - number, "zero": 0}.get(
                times, 26 * 2**36 - 3 + number
            ),
        )
        for part in message["parts"]:
            for holder in (part, part.get("state", {})):
                holder.get("time", {}).update(dict.fromkeys(holder.get("time", ()), YEAR_2049))
    file["info"]["time"] = {"created": YEAR_2049, "updated": YEAR_2049}
    session = imported(memory, file)
    session.add_user_message("And now?")
    for one in (session, session.fork()):
        assert_sorted_and_past(exported := export_opencode(one))
        assert view(turnkeep.read(exported)) == view(session)


def test_a_file_on_the_web_is_named_and_never_left_for_opencode_to_fetch(tmp_path):
    exported = export_opencode(sessions.build("rich/anthropic", tmp_path))
    parts = [part for message in exported["messages"] for part in message["parts"]]
    assert {part["url"][:5] for part in parts if part["type"] == "file"} == {"data:"}
    assert any("https://example.com/a.png" in part.get("text", "") for part in parts)


def test_a_redacted_secret_stays_out(memory):
    session = imported(memory, SAMPLES["parallel-tools-anthropic"])
    assert session.redact("héllo")
    later = sample("parallel-tools-anthropic")
    later["info"]["time"]["updated"] += 1
    imported(memory, later)
    assert "héllo" not in said(export_opencode(session))


# Importing again


@pytest.mark.parametrize("history", [SAMPLES["image"], SAMPLES["revert-pending"], CASES["phases"]["input"]])
def test_importing_twice_makes_no_duplicate(history, store):
    session = imported(store, history)
    session.add_user_message("Meanwhile")
    before = list(session.messages)
    assert imported(store, history).id == session.id
    assert [one.id for one in store.sessions()] == [session.id]
    assert session.messages == before


@pytest.mark.parametrize("name", ["compaction-tail", "reasoning-anthropic", "revert-pending"])
def test_a_later_export_catches_the_session_up_and_an_earlier_one_changes_nothing(name, store):
    earlier = shortened(name, 2)
    earlier["info"].pop("revert", None)
    session = imported(store, earlier)
    for file in (sample(name), earlier):
        assert imported(store, file).id == session.id
        assert export_opencode(session) == sample(name)


def test_a_call_that_has_finished_since_gets_its_result(memory):
    earlier = shortened("parallel-tools-anthropic", 2)
    last_call = [part for part in earlier["messages"][1]["parts"] if part["type"] == "tool"][-1]
    last_call["state"] = {"status": "running", "input": last_call["state"]["input"], "time": {"start": 1}}
    session = imported(memory, earlier)
    assert len(session.pending_tool_calls) == 1
    imported(memory, SAMPLES["parallel-tools-anthropic"])
    assert export_opencode(session) == sample("parallel-tools-anthropic")


def test_a_session_that_went_on_in_both_programs_is_left_as_it_is(store):
    session = imported(store, shortened("compaction-tail", 2))
    session.add_user_message("Meanwhile")
    before = list(session.messages)
    with pytest.raises(Conflict, match=r"both here and in OpenCode.*another id"):
        imported(store, SAMPLES["compaction-tail"])
    assert session.messages == before and not session.branches()
    assert view(imported(store, SAMPLES["compaction-tail"], "theirs")) == view(
        turnkeep.read(SAMPLES["compaction-tail"])
    )


def test_an_import_never_overwrites(memory):
    session = imported(memory, SAMPLES["text"], "taken")
    edited = sample("text")
    edited["messages"][0]["parts"][0]["text"] = "Something else"
    for history in (edited, SAMPLES["image"], CASES["phases"]["input"]):
        with pytest.raises(Conflict, match="'taken'"):
            imported(memory, history, "taken")
    assert view(session) == view(turnkeep.read(SAMPLES["text"]))


def test_a_lone_surrogate_does_not_look_like_an_edit(memory):
    file = sample("text")
    file["messages"][0]["parts"][0]["text"] = "cut \ud83d"
    session = imported(memory, file)
    assert imported(memory, export_opencode(session)).id == session.id


def test_an_id_that_is_no_session_id_here_still_imports_once(tmp_path):
    file = sample("text")
    file["info"]["id"] = "ses/../outside"
    with turnkeep.open(tmp_path / "store") as store:
        assert imported(store, file).id == imported(store, file).id
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


# Bad files


@pytest.mark.parametrize(
    ("path", "value", "error"),
    [
        (["messages"], None, 'no "messages"'),
        (["messages", 3], "text", r"messages\[3\]: a message must be an object"),
        (["messages", 3, "info", "role"], "robot", r"messages\[3\]: .*robot.*info\.role"),
        (["messages", 3, "info", "id"], "", r"messages\[3\]: .*cannot be a message id"),
        (["messages", 3, "parts", 1, "text"], 7, r"messages\[3\]: .*parts\[1\]\.text"),
        (["messages", 3, "parts", 0, "id"], None, r'messages\[3\]: parts\[0\]: "id"'),
        (["info", "time"], 7, 'info: "time" must be an object'),
        (["info", "id"], 7, 'info: "id" must be a string'),
        (["info", "metadata"], {"turnkeep": {"tools": 7}}, r"info\.metadata: tools"),
    ],
)
def test_a_failed_import_names_the_place_and_leaves_nothing(path, value, error, store):
    with pytest.raises(InvalidInput, match=error):
        imported(store, with_value(sample("text"), path, value))
    assert list(store.sessions()) == []


def test_a_message_id_that_is_used_twice_is_refused(memory):
    file = sample("text")
    with pytest.raises(InvalidInput, match=r"messages\[4\]: .* used twice"):
        imported(memory, file | {"messages": [*file["messages"], file["messages"][0]]})


def test_a_file_that_a_pipe_cut_short_is_refused():
    with pytest.raises(InvalidInput, match=r"line \d+"):
        turnkeep.read(SAMPLES["prune"].read_bytes()[:65_536])


ABSENT = object()
JUNK = [ABSENT, None, True, -1, 1e300, float("nan"), 10**30, "", "\ud800", [1], {"a": 1}]


def with_value(file, path, value):
    file = copy.deepcopy(file)
    holder = functools.reduce(operator.getitem, path[:-1], file)
    if value is ABSENT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return file


def places(value, path=(), kind=()):
    """Each path, with the kind of place that it is."""
    if isinstance(value, dict):
        tag = value.get("type"), value.get("role"), value.get("status")
        steps = [(key, (*kind, tag, key)) for key in value]
    else:
        steps = [(index, (*kind, "item")) for index in range(len(value))] if isinstance(value, list) else []
    for step, inner in steps:
        yield (*path, step), inner
        yield from places(value[step], (*path, step), inner)


def test_junk_in_any_place_is_taken_or_refused_by_name():
    seen, refused = set(), 0
    for name in sorted(SAMPLES, key=lambda name: SAMPLES[name].stat().st_size):
        file = sample(name)
        for path, kind in places(file):
            for junk in JUNK if kind not in seen else ():
                refused += is_refused(with_value(file, path, junk), path)
            seen.add(kind)
    assert len(seen) > 150 and refused > 500


def is_refused(file, path):
    store = turnkeep.open("memory:")
    try:
        session = imported(store, file)
    except InvalidInput as error:
        place = f"messages[{path[1]}]" if path[0] == "messages" and path[1:] else path[0]
        assert re.match(f'{re.escape(place)}|.*"{path[0]}"', str(error)), path
        assert list(store.sessions()) == []
        return True
    session.request("anthropic", model="claude-sonnet-4-6")
    json.dumps(export_opencode(session), allow_nan=False)
    imported(store, file)
    assert len(list(store.sessions())) == 1
    return False


def test_a_text_file_in_a_result_reaches_the_model():
    file = {"type": "file", "mime": "text/plain", "url": "data:text/plain,41%20bolts"}
    state = {"status": "completed", "input": {}, "output": "Read.", "attachments": [file]}
    parts = [{"type": "tool", "callID": "call_1", "tool": "read", "state": state}]
    export = {"info": {}, "messages": [{"info": {"id": "msg_1", "role": "assistant"}, "parts": parts}]}
    assert "41 bolts" in repr(turnkeep.read(export).request("openai-chat"))
