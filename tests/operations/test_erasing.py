"""Delete and redact leave no trace."""

import base64
import json
import re
import shutil
import time
from datetime import timedelta
from urllib.parse import quote, quote_plus

import pytest

import turnkeep
from tests import internals
from tests.stores.support import (
    abandon_a_stream,
    files_under,
    fill,
    fingerprint,
    in_another_process,
    reply_events,
    spoil,
    sql,
    texts,
)
from tests.support import DATA, STOCK, assert_valid, call, said
from turnkeep import Conflict, InvalidInput, NotFound

# The index keeps words apart, in lower case, and without a start that they share with another.
SECRET = "sk-Zq8vXw3kPj7mQ/é"
TRACE = b"8vxw3kpj7mq"


def plant(target, store):
    """The secret in every place that holds content, between sessions that must stay as they are."""
    fill(store.session("before"))
    tool = {"name": "stock", "description": f"Uses {SECRET}", "input_schema": {"type": "object"}}
    session = store.session(
        "s", title=SECRET, system_prompt=SECRET, metadata={SECRET: [SECRET]}, tools=[tool]
    )
    session.add_user_message(f"Soon damaged: {SECRET}")
    session.add_user_message(f"{'padding ' * 2000}My key is {SECRET}, or ?key={quote(SECRET, safe='')}")
    thought = {"type": "thinking", "thinking": f"They said {SECRET}", "signature": "c2lnbmVk"}
    session.add_assistant_message([thought, call("a", SECRET), call("b", json.dumps({"key": SECRET}))])
    session.add_tool_result("a", "stock", {"echo": SECRET})
    session.add_tool_result("b", "stock", f"bad key {SECRET}", is_error=True)
    session.add_user_message(f"Undone: {SECRET}")
    store.search("key")
    session.undo_last()
    session.configure(title=f"Now {SECRET}")
    spoil(target, 1, f'{{"torn": "{SECRET}')
    internals.verify(store, "s", True)
    abandon_a_stream(target, f"Once {SECRET}, twice {SECRET[:9]}", SECRET[9:])
    fill(store.session("after"))
    assert len(store.search(SECRET)) == 3
    return session


def traces(target, tmp_path):
    """The files, or for PostgreSQL the tables, that have the secret."""
    if target.startswith("postgres"):
        tables = sql(target, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
        places = {table: repr(sql(target, f"SELECT * FROM {table}")).encode() for (table,) in tables}
    else:
        # Closing a file of an open database would drop this process's locks on it.
        places = in_another_process(lambda: files_under(tmp_path))
    return [place for place, data in places.items() if TRACE in data.lower()]


@pytest.mark.parametrize("how", ["redact", "delete", "expire"])
def test_no_trace_is_left_even_while_another_handle_is_open(target, tmp_path, how):
    with turnkeep.open(target) as store, turnkeep.open(target) as other:
        session, watcher = plant(target, store), other.session("s")
        assert traces(target, tmp_path) and SECRET in said(watcher.request("anthropic"))
        if how == "redact":
            assert session.redact(SECRET) == 16
            for handle in (session, watcher, other.session("s")):
                assert TRACE.decode() not in f"{fingerprint(handle)} {handle.request('anthropic')}".lower()
                assert texts(handle)[-1] == "Once [redacted], twice [redacted]"
            assert_valid(watcher)
            assert (session.redact(SECRET), len(store.search("redacted"))) == (0, 4)
        elif how == "delete":
            store.delete("s")
        else:
            session.configure(owner="ann")
            assert store.scoped("ann").expire(timedelta(0)) == ["s"]
        assert traces(target, tmp_path) == []
        assert store.search(SECRET) == []
        for name in ("before", "after"):
            assert fingerprint(other.session(name)) == fingerprint(fill(turnkeep.Session()))
        assert len(store.search("forty")) == 2


def test_postgresql_has_no_trace_in_its_tables_files_after_vacuum_full(cluster):
    cluster.new_database("erased")
    ((number,),) = sql(url := cluster.url("erased"), "SELECT oid FROM pg_database WHERE datname = 'erased'")

    def found():
        sql(url, "CHECKPOINT")
        return any(
            TRACE in data.lower() for data in files_under(cluster.folder / f"data/base/{number}").values()
        )

    with turnkeep.open(url) as store:
        session = plant(url, store)
        sql(url, "ANALYZE")
        assert found()
        session.redact(SECRET)
    sql(url, "VACUUM FULL")
    assert not found()


def test_copying_again_carries_a_redaction_to_the_copy(target, tmp_path):
    source = turnkeep.open("memory:")
    fill(source.session("s", title=SECRET)).add_user_message(f"{'padding ' * 2000}{SECRET}")
    with turnkeep.open(target) as store:
        internals.copy(source, store, "s")
        assert store.search(SECRET) and traces(target, tmp_path)
        source.session("s").redact(SECRET)
        assert internals.copy(source, store, "s") == "updated"
        assert traces(target, tmp_path) == []


def test_a_deleted_session_is_gone_for_every_handle_and_its_id_is_free(store):
    old = fill(store.session("s"))
    store.delete("s")
    for use in (lambda: store.delete("s"), lambda: store.session("s", create=False), lambda: fill(old)):
        with pytest.raises(NotFound):
            use()
    store.session("s").add_user_message("new")
    with pytest.raises(NotFound):
        old.add_user_message("for the old one")
    assert texts(store.session("s")) == ["new"]


def test_a_stale_handle_cannot_bring_a_secret_back(store):
    stale = store.session("s")
    stale.add_assistant_message(SECRET, [call("a")])
    snapshot = stale.conversation
    store.session("s").redact(SECRET)
    with pytest.raises(Conflict):
        stale.save(snapshot.with_tool_result("a", "done"))
    stale.add_tool_result("a", "stock", "done")
    assert texts(store.session("s")) == ["[redacted]"]


def test_a_reply_that_is_streaming_the_secret_is_cut_there(store):
    session = store.session("s")
    events = session.record(reply_events(SECRET, " and more"))
    next(events)
    while not session.messages[0].text:
        time.sleep(0.01)
    assert session.redact(SECRET) == 1
    with pytest.raises(Conflict, match="redacted while this reply streamed"):
        list(events)
    assert (texts(session), session.messages[0].status) == (["[redacted]"], "cut")


def test_a_secret_is_taken_out_of_an_attached_file():
    def attached(text):
        data = base64.b64encode(f"%PDF-1.4\n{text}".encode()).decode()
        return {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": data},
        }

    session = turnkeep.Session()
    session.add_user_message([attached(f"KEY={SECRET}\n")])
    assert session.redact(SECRET) == 1
    assert session.to_api_format()[0]["content"] == [attached("KEY=[redacted]\n")]


@pytest.mark.parametrize(
    "secret", ["user", "text", "tool", "msg_0001", "completed", "call_1", "stock", "type"]
)
def test_a_secret_that_looks_like_structure_breaks_nothing(tmp_path, secret):
    store = turnkeep.open(tmp_path, sync=False)
    session = fill(store.session("s", tools=[STOCK]))
    session.add_user_message(f"It is {secret}.")
    session.redact(secret)
    assert texts(store.session("s"))[-1] == "It is [redacted]."
    assert_valid(store.session("s"))


@pytest.mark.parametrize("secret", ["", " a ", None])
def test_too_short_a_secret_is_refused(secret):
    with pytest.raises(InvalidInput):
        turnkeep.Session().redact(secret)


def test_a_ruby_folder_is_redacted_with_its_context_file(tmp_path):
    folder = shutil.copytree(DATA / "brute/running-tool", tmp_path / "s")
    (folder / "context.json").write_text('{"messages": ["sleep 600"]}')
    assert turnkeep.open(tmp_path).session("s").redact("sleep 600") == 2
    assert not any(b"sleep 600" in data for data in files_under(tmp_path).values())
    assert json.loads((folder / "context.json").read_text()) == {"messages": ["[redacted]"]}


@pytest.mark.parametrize(
    "secret", ["wJal/K7MD+bPxR", "correct horse 99", "p&ss<w\u00f6rd>\U0001f511", 'a\\b"c\nd']
)
def test_a_secret_is_found_however_it_was_escaped(secret):
    once = json.dumps(secret)[1:-1]
    spellings = [
        secret,
        quote(secret),
        quote_plus(secret),
        quote(secret, safe=""),
        once,
        json.dumps(once)[1:-1],
    ]
    spellings += [once.replace("/", "\\/"), once.replace("&", "\\u0026").replace("<", "\\u003C")]
    spellings += [re.sub("%..", lambda found: found[0].lower(), quote_plus(secret))]
    session = turnkeep.Session()
    session.add_user_message("|".join(spellings))
    assert session.redact(secret) == len(spellings)
    assert set(session.messages[0].text.split("|")) == {"[redacted]"}
