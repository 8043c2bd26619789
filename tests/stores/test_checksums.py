"""A changed byte or a swapped file is named when it is read, and `verify` finds and mends it anywhere."""

import base64
import hashlib
import json
import random
import re
import shutil
from pathlib import Path

import pytest

import turnkeep
from tests.compatibility.command import attempt
from tests.internals import copy, verify
from tests.stores import raw
from tests.stores.raw import Stored
from tests.stores.support import abandon_a_stream, fingerprint, is_sql, sql
from tests.support import call, said
from turnkeep import Damaged

OLD, FILED, RECENT, AMENDED = 3, 5, 40, 42

# For what the two SQL stores do by the same code, and other tests here try on both.
without_postgres = pytest.mark.parametrize("target", ["files", "sqlite"], indirect=True)


def pdf(name):
    return b"%PDF-1.4\n" + f"The file of {name}. ".encode() * 2000


def digest(name):
    return hashlib.sha256(pdf(name)).hexdigest()


def reply(text):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return {"object": "chat.completion", "model": "gpt-4.1", "choices": [choice], "usage": usage}


def fill_long(session):
    """42 records. An old one has a file, and the last has a chunk for each of its first two results."""
    for count in range(1, AMENDED, 2):
        files = [pdf(session.id)] * (count == FILED)
        session.add_user_message([f"Question {count}, café", *files], message_id=f"request-{count}")
        if count + 1 < AMENDED:
            session.add_response(reply(f"Answer {count + 1}"))
    session.add_assistant_message("", [call(f"call_{count}") for count in range(32)])
    for count in range(2):
        session.add_tool_result(f"call_{count}", "stock", f"Result {count}")
    return session


def begin(store, name="s"):
    return fill_long(store.session(name, title=f"Title of {name}", owner="ann", system_prompt="Be brief."))


def read_all(store, name="s"):
    session = store.session(name, create=False)
    return list(session.messages), session.info.title, session.conversation.system_prompt, session.usage


def assert_named(store, *things):
    """Reading names one of them, and `verify` names each."""
    with pytest.raises(Damaged) as caught:
        read_all(store, things[0].session)
    assert any(f"{thing.place} is " in str(caught.value) for thing in things), caught.value
    problems = verify(store, things[0].session, False)
    assert len(problems) == len(things), problems
    assert all(any(f"{thing.place} is " in problem for problem in problems) for thing in things), problems


def assert_works(store, name="s"):
    assert verify(store, name, False) == []
    length = len(store.session(name))
    store.session(name).add_user_message("Question 7, café", message_id="request-7")
    store.session(name).add_user_message("Still there?")
    session = store.session(name)
    assert len(session) == len(session.messages) == length + 1
    assert "Still there?" in said(session.request("anthropic")) and verify(store, name, False) == []


def edits(target, name="s"):
    """Each thing that can be edited, with a word in it."""
    return {
        "old": (Stored(target, name, "message", OLD), b"Question"),
        "recent": (Stored(target, name, "message", RECENT), b"Answer"),
        "header": (Stored(target, name, "header"), b"Title"),
        "attachment": (Stored(target, name, "attachment", digest(name)), b"The file"),
        "chunk": (Stored(target, name, "chunk"), b"Result"),
    }


def test_a_changed_word_or_another_sessions_record_is_named_wherever_it_is(target, durable):
    begin(durable), begin(durable, "other")
    before = read_all(durable)
    for (thing, word), (stranger, _) in zip(
        edits(target).values(), edits(target, "other").values(), strict=True
    ):
        sound = thing.read()
        for data in (sound.replace(word, word.upper(), 1), stranger.read()):
            thing.write(data)
            assert_named(durable, thing)
        thing.write(sound)
    assert read_all(durable) == before and verify(durable, "s", False) == []


@without_postgres
def test_two_records_of_one_session_that_were_swapped_are_both_named(target, durable):
    begin(durable)
    for numbers in ((2, 4), (OLD, RECENT), (RECENT - 2, RECENT)):
        one, other = (Stored(target, "s", "message", number) for number in numbers)
        first, second = one.read(), other.read()
        one.write(second), other.write(first)
        assert_named(durable, one, other)
        one.write(first), other.write(second)


@without_postgres
def test_a_record_without_its_checksum_is_no_way_round(target, durable):
    begin(durable)
    for kind in ("old", "recent", "header", "chunk"):
        thing, _ = edits(target)[kind]
        found = json.loads(sound := thing.read())
        del found["turnkeepChecksum"]
        thing.write(json.dumps(found, separators=(",", ":")).encode().ljust(len(sound)))
        assert_named(durable, thing)
        thing.write(sound)


@without_postgres
def test_damage_to_an_old_record_stops_only_those_who_read_it(target, durable):
    begin(durable)
    thing, word = edits(target)["old"]
    thing.edit(word, b"Changed")
    session = durable.session("s")
    session.add_user_message("Go on.")
    assert len(session.recent_messages(5)) == 5 and session.usage.output == 140
    for read in (lambda: session.request("anthropic"), session.fork, lambda: session.redact("Answer")):
        with pytest.raises(Damaged, match="--accept-edits"):
            read()
    with pytest.raises(Damaged):
        copy(durable, turnkeep.open("memory:"), "s")
    assert [info.id for info in durable.sessions()] == ["s"]


def test_edits_that_were_meant_are_taken(target, durable):
    watcher = begin(durable)
    assert durable.search("Changed") == []
    for thing, word in edits(target).values():
        thing.edit(word, b"Changed".ljust(len(word))[: len(word)])
    assert len(verify(durable, "s", False, accept_edits=True)) == 5
    for session in (watcher, durable.session("s")):
        messages = session.messages
        assert (messages[OLD - 1].text, messages[RECENT - 1].text) == ("Changed  3, café", "Change 40")
        assert (session.info.title, session.info.owner) == ("Chang of s", "ann")
        assert messages[-1].parts[-32].state.output == "Change 0"
        content = base64.b64decode(messages[FILED - 1].parts[1].url.partition(",")[2])
        assert content == pdf("s").replace(b"The file", b"Changed ", 1)
    assert raw.attachments(target, "s") == {hashlib.sha256(content).hexdigest(): content}
    assert [hit.message_id for hit in durable.search("Changed")] == ["request-3"]
    assert durable.sessions()[0].title == "Chang of s"
    assert_works(durable)


@pytest.mark.parametrize("kind", ["old", "recent", "header", "attachment", "chunk"])
def test_repair_loses_only_what_was_changed(target, durable, kind):
    watcher = begin(durable)
    before, (thing, word) = fingerprint(watcher), edits(target)[kind]
    thing.edit(word, word.upper())
    assert len(verify(durable, "s", True)) == 1
    after = fingerprint(durable.session("s"))
    lost = [one[0] for one in before["messages"] if one not in after["messages"]]
    changed = {
        "old": ["request-3"],
        "recent": ["msg_0040"],
        "attachment": ["request-5"],
        "chunk": ["msg_0042"],
    }
    assert lost == changed.get(kind, [])
    assert (after["settings"] == before["settings"]) == (kind != "header")
    assert durable.session("s").usage.output == durable.usage().output == 140 - 7 * (kind == "recent")
    if kind == "attachment":
        assert "is lost" in said(durable.session("s").request("anthropic"))
    if kind == "chunk":
        # Its call must not be run a second time.
        assert [one[1] for one in after["messages"][-1][4][:2]] == ["running", "completed"]
    if kind != "header":
        assert fingerprint(watcher) == after
    assert_works(durable)


def test_a_missing_old_record_or_file_is_named_and_repaired(target, durable):
    begin(durable)
    for kind in ("old", "attachment"):
        (thing := edits(target)[kind][0]).remove()
        assert_named(durable, thing)
        assert verify(durable, "s", False, accept_edits=True) == verify(durable, "s", True) != []
        assert verify(durable, "s", False) == []
    assert_works(durable)


@without_postgres
def test_accepting_edits_sets_nothing_aside_but_can_go_with_repair(target, durable):
    begin(durable)
    (old, word), (recent, _) = edits(target)["old"], edits(target)["recent"]
    old.edit(word, b"Changed")
    recent.write(b'{"info": "torn')
    assert attempt("verify", "--accept-edits", "--store", target)[0] == 1
    assert recent.read() == b'{"info": "torn'
    assert attempt("verify", "--accept-edits", "--repair", "--store", target)[0] == 0
    assert (
        durable.session("s").messages[OLD - 1].text == "Changed 3, café" and len(durable.session("s")) == 41
    )
    assert_works(durable)


@without_postgres
def test_a_changed_piece_of_a_stream_is_named_and_can_be_taken(target, durable):
    durable.session("s").add_user_message("Hi")
    abandon_a_stream(target, "Hel", "lo")
    (thing := Stored(target, "s", "chunk", -1)).edit(b'"lo"', b'"ps"')
    assert_named(durable, thing)
    assert verify(durable, "s", False, accept_edits=True) and not verify(durable, "s", False)
    assert durable.session("s").messages[-1].text == "Helps"


@without_postgres
def test_chunks_that_were_swapped_are_named(target, durable):
    durable.session("s").add_user_message("Hi")
    abandon_a_stream(target, "one", "two", "six")
    one, other = Stored(target, "s", "chunk", -2), Stored(target, "s", "chunk", -1)
    first, second = one.read(), other.read()
    one.write(second), other.write(first)
    with pytest.raises(Damaged, match=re.escape(one.place)):
        read_all(durable)
    assert verify(durable, "s", True) and not verify(durable, "s", False)
    assert durable.session("s").messages[-1].text == "one"


def spoil_index(target, how):
    if is_sql(target):
        spending = "UPDATE turnkeep_spending SET data = {} WHERE number = 2"
        statements = {
            "lost index": "DELETE FROM turnkeep_keys",
            "wrong index": "UPDATE turnkeep_keys SET number = 9 WHERE number = 7",
            "wrong spending": spending.format("replace(data, '100', '900')"),
            "lost spending": spending.format("'null'"),
            "torn spending": spending.format("'[1]'"),
        }
        return sql(target, statements[how])
    index, journal = Path(target, "s/index.txt"), Path(target, "s/journal.jsonl")
    if how == "lost index":
        return index.unlink()
    spent = re.findall(rb'\["msg_0002".*?\](?=\](?:\]|,\[\d))', journal.read_bytes())[-1]
    path, old, new = {
        "wrong index": (index, b"0007\n", b"0009\n"),
        "wrong spending": (journal, spent, spent.replace(b"100", b"900")),
        "lost spending": (journal, spent, b"null".ljust(len(spent))),
        "torn spending": (journal, spent, b"[1]".ljust(len(spent))),
    }[how]
    return path.write_bytes(path.read_bytes().replace(old, new))


def test_a_lost_or_wrong_index_or_spending_is_found_and_made_anew(target, durable):
    begin(durable)
    before, spent = read_all(durable), durable.usage()
    for how in ("lost spending", "torn spending", "wrong spending", "lost index", "wrong index"):
        spoil_index(target, how)
        (problem,) = verify(durable, "s", True)
        assert "index" in problem and verify(durable, "s", False) == []
        assert (read_all(durable), durable.usage()) == (before, spent)
    assert_works(durable)


def test_an_index_that_is_out_of_order_is_found(tmp_path):
    begin(store := turnkeep.open(tmp_path, sync=False))
    first, *lines = (index := tmp_path / "s/index.txt").read_bytes().splitlines(keepends=True)
    index.write_bytes(first + b"".join(reversed(lines)))
    assert len(verify(store, "s", True)) == 1
    assert_works(store)


@pytest.mark.parametrize("column", ["current", "length", "records", "last_number"])
def test_a_changed_column_is_found(tmp_path, column):
    with turnkeep.open(target := f"sqlite:///{tmp_path}/store.db", sync=False) as store:
        begin(store)
        if column == "current":
            sql(target, "UPDATE turnkeep_messages SET current = 0 WHERE number = ?", OLD)
        else:
            sql(target, f"UPDATE turnkeep_sessions SET {column} = {column} - 1")
        assert len(verify(store, "s", True)) == 1
        assert_works(store)


def test_an_old_file_that_was_moved_off_its_branch_is_found(tmp_path):
    begin(store := turnkeep.open(tmp_path, sync=False))
    (tmp_path / "s/branches").mkdir()
    (tmp_path / "s/msg_0003.json").rename(tmp_path / "s/branches/msg_0003.json")
    assert len(verify(store, "s", True)) == 1
    assert_works(store)


@pytest.mark.parametrize("kind", ["message", "header"])
def test_an_earlier_version_of_a_file_that_was_put_back_leaves_the_session_whole(tmp_path, kind):
    store = turnkeep.open(tmp_path, sync=False)
    store.session("s")
    earlier = (thing := Stored(str(tmp_path), "s", "header")).read()
    before = list(fill_long(store.session("s")).messages)
    if kind == "message":
        earlier = (thing := Stored(str(tmp_path), "s", "message", OLD)).read()
        store.session("s").annotate("request-3", {"liked": True})
    thing.write(earlier)
    assert list(store.session("s").messages) == before
    verify(store, "s", True)
    assert_works(store)


SAVED_BY_AN_EDITOR = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "tabs and escapes": lambda data: json.dumps(json.loads(data), indent="\t").encode(),
    "one line": lambda data: json.dumps(json.loads(data), ensure_ascii=False).encode(),
}


@pytest.mark.parametrize("how", SAVED_BY_AN_EDITOR)
def test_a_file_that_an_editor_only_saved_is_not_damaged(tmp_path, how):
    session = begin(store := turnkeep.open(tmp_path, sync=False))
    session.add_user_message(
        "Nul \x00, half \ud800" * (how != "one line") + ".", metadata={"n": [1e-7, 1e22, 2.0]}
    )
    before = read_all(store)
    for path in tmp_path.glob("s/*.json"):
        path.write_bytes(SAVED_BY_AN_EDITOR[how](path.read_bytes()))
    assert read_all(store) == before
    assert_works(store)


def test_a_renamed_or_copied_folder_is_not_damaged(tmp_path):
    before = fingerprint(begin(store := turnkeep.open(tmp_path, sync=False)))
    shutil.copytree(tmp_path / "s", tmp_path / "copied")
    (tmp_path / "s").rename(tmp_path / "renamed")
    for name in ("copied", "renamed"):
        assert fingerprint(store.session(name, create=False)) == before
        assert_works(store, name)


def flip_bytes(target, store, seed, flips):
    """Changes one byte at a time. A reader gets all that was stored, or is told where the damage is."""
    chance, name = random.Random(seed), f"s{seed}"
    begin(store, name)
    before = read_all(store, name)
    things = [thing for thing, _ in edits(target, name).values()]
    things += [Stored(target, name, "message", number) for number in (2, FILED, AMENDED)]
    for _ in range(flips):
        sound = (thing := chance.choice(things)).read()
        at = chance.choice([at for at in chance.sample(range(len(sound)), 9) if sound[at] < 128])
        # A text column takes neither a NUL nor half a character.
        byte = sound[at] ^ 1 << chance.randrange(7 if is_sql(target) else 8) or 1
        thing.write(sound[:at] + bytes([byte]) + sound[at + 1 :])
        try:
            assert read_all(store, name) == before, (thing, sound[max(at - 30, 0) : at + 9], byte)
            assert verify(store, name, False) == []
        except Damaged:
            assert_named(store, thing)
        except turnkeep.StoreUnavailable as error:
            assert thing.kind == "header" and "format version" in str(error)
        thing.write(sound)


@without_postgres
def test_no_changed_byte_is_misread(target, durable):
    flip_bytes(target, durable, seed=1, flips=15)


@pytest.mark.parametrize("message_id", ["request-3", "msg_0004"])
def test_an_old_message_that_is_lost_is_not_taken_for_one_that_never_was(tmp_path, message_id):
    store = turnkeep.open(tmp_path, sync=False)
    fill_long(store.session("s"))
    (lost := tmp_path / f"s/msg_000{message_id[-1]}.json").unlink()
    with pytest.raises(Damaged, match=f"{lost.name} is missing"):
        store.session("s").add_user_message("Something else.", message_id=message_id)
