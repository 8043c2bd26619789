"""The released code runs on beside this one. It works, or refuses by name, and it damages nothing."""

from datetime import timedelta

import pytest

import turnkeep
from tests.compatibility import released
from tests.internals import verify
from tests.stores import raw
from tests.stores.raw import Stored
from tests.stores.support import fingerprint, in_processes, is_sql, reply_events, texts
from turnkeep._api.session import engine_of
from turnkeep._stores.contract import NEWEST

pytestmark = pytest.mark.slow

PDF = b"%PDF-1.4\n" + b"Many pages. " * 3000
REFUSAL = r"StoreUnavailable: .*format version 2.*upgrade Turnkeep"

# 70 records: a held call and a large file early on, a branch that was left, and a summary near the end.
_WRITE_LONG_SESSION = """
store = turnkeep.open(target, sync=False)
session = store.session("s", owner="ann")
session.add_user_message(["Read this.", b"%PDF-1.4\\n" + b"Many pages. " * 3000], message_id="request-0")
session.add_assistant_message("Asking.", [{"type": "tool_use", "id": "held", "name": "stock", "input": {}}])
session.ask_approval("held")
for count in range(1, 34):
    session.add_user_message(f"Question {count}", message_id=f"request-{count}")
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Yes."}}
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    session.add_response({"model": "gpt-4.1", "choices": [choice], "usage": usage})
    if count == 3:
        session.undo_last()
session.compact(lambda prompt: "In short.", keep_tokens=20)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    if (source := released.unpack(tmp_path_factory.mktemp("release"))) is None:
        pytest.skip("THE RELEASED CODE IS NOT RUN: it takes git and the project's whole history")
    process = released.Released(source)
    yield process
    process.close()


@pytest.fixture
def old(release, target):
    """The release, with a `store` and a long `session` that it opened before any upgrade."""
    release(_WRITE_LONG_SESSION, target=target)
    yield release
    release("store.close()")


@pytest.fixture
def new(old, target):
    with turnkeep.open(target, sync=False) as store:
        yield store


def records_loaded(session):
    return engine_of(session).read(lambda tree: len(tree.records.known))


def test_a_long_session_opens_whole_and_after_one_write_loads_only_its_end(old, new, target):
    stored = [Stored(target, "s", "message", number) for number in (1, 2, 30, 70)]
    before, data = fingerprint(new.session("s")), [one.read() for one in stored]
    assert texts(new.session("s")) == old("answer = [message.text for message in session.messages]")
    assert new.usage().output == new.session("s").usage.output == 66
    view = new.session("s").request("anthropic")["messages"]

    new.session("s").configure(title="Upgraded")
    session = new.session("s")
    assert (
        session.request("anthropic")["messages"] == view and session.usage.output == new.usage().output == 66
    )
    assert [call.id for call in session.pending_tool_calls] == ["held"]
    assert records_loaded(session) <= NEWEST + 1
    assert new.session("s").add_user_message("Question 1", message_id="request-1").id == "request-1"
    assert fingerprint(new.session("s")) | {"settings": None} == before | {"settings": None}
    assert [one.read() for one in stored] == data and raw.attachments(target, "s") == {}

    new.session("s").deny("held")
    new.session("s").rewind("request-5")
    assert new.session("s").pending_tool_calls == [] and texts(new.session("s"))[-1] == "Question 5"
    assert verify(new, "s", False) == []


def test_a_session_that_was_never_compacted_opens_without_its_older_records_too(release, tmp_path):
    history = [{"role": "user", "content": f"Turn {count}"} for count in range(70)]
    release("turnkeep.open(at, sync=False).session('s').replace(history)", at=str(tmp_path), history=history)
    store = turnkeep.open(tmp_path, sync=False)
    store.session("s").add_user_message("Upgraded.")
    assert records_loaded(store.session("s")) <= NEWEST


def test_a_budget_leaps_over_the_released_records_to_their_summary(release, tmp_path):
    release(
        "session = turnkeep.open(at, sync=False).session('s'); session.replace(['Old. ' * 99, 'Older.'])\n"
        "session.compact(lambda prompt: 'The summary.', keep_tokens=0)\n"
        "for count in range(150): session.add_user_message('Next.'); session.add_assistant_message('Done.')",
        at=str(tmp_path),
    )
    store = turnkeep.open(tmp_path, sync=False)
    store.session("s").add_user_message("Upgraded.")
    assert "The summary." in str((session := store.session("s")).request("anthropic", budget=200))
    assert records_loaded(session) <= 3 * NEWEST


def test_many_processes_upgrade_one_session_at_once(old, target):
    before = old("answer = [message.text for message in session.messages]")

    def write(index, barrier):
        with turnkeep.open(target, sync=False) as store:
            session = store.session("s")
            barrier.wait()
            session.add_user_message([str(index), PDF])

    in_processes(4, write)
    with turnkeep.open(target) as store:
        after = texts(store.session("s"))
        assert after[:-4] == before and sorted(after[-4:]) == list("0123")
        assert verify(store, "s", False) == [] and len(raw.attachments(target, "s")) == 1


def test_the_release_works_on_a_session_until_this_version_writes_to_it(old, new, target):
    watcher = new.session("s")
    assert len(new.search("question")) == 33 and verify(new, "s", True) == []
    old("session.add_user_message('A secret.'); session.redact('secret'); store.session('other').clear()")
    assert texts(watcher)[-1] == "A [redacted]." and len(new.search("redacted")) == 1
    old("reply = session.record(iter(events)); next(reply)", events=list(reply_events("Hel", "lo")))

    watcher.add_user_message(["Upgraded.", PDF])
    for code in (
        "list(reply)",
        "session.add_user_message('Late.')",
        "session.messages",
        "session.undo_last()",
        "session.redact('Question')",
        "store.session('s')",
        "from turnkeep._sessions.maintenance import verify; verify(store, 's', True)",
    ):
        with pytest.raises(released.Raised, match=REFUSAL):
            old(code)
    old("import warnings\nwith warnings.catch_warnings(action='ignore'): store.search('upgraded')")
    assert len(new.search("upgraded")) == 1 and verify(new, "s", False) == []
    assert texts(new.session("s"))[-1] == "Upgraded." and len(new.search("question")) == 33
    problems = old("answer = {info.id: info.problem for info in store.sessions()}")
    assert problems["other"] is None and "format version 2" in problems["s"]
    if is_sql(target):
        with pytest.raises(released.Raised, match=r"newer version of the schema.*upgrade Turnkeep"):
            old("turnkeep.open(target)")


def test_the_releases_delete_leaves_nothing(old, new, target):
    new.session("s").add_user_message(["Upgraded.", PDF])
    old("store.delete('s')")
    assert (new.sessions(), raw.leftovers(target)) == ([], [])


def test_what_the_release_leaves_of_a_child_goes_with_the_next_erasure(release, tmp_path):
    store = turnkeep.open(tmp_path, sync=False)
    store.session("parent"), store.session("child", parent="parent")
    release("for name in ('parent', 'child'): turnkeep.open(target).delete(name)", target=str(tmp_path))
    assert store.expire(timedelta(days=1)) == [] and raw.leftovers(str(tmp_path)) == []
