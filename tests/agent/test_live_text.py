"""Many replies at once: their text is stored together, and reaches followers with no read of the session."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import turnkeep
from tests.agent.support import CHAT, opened, text_in, until
from tests.providers.made_up import chunk
from turnkeep._operations import record
from turnkeep._stores.postgres.backend import PostgresBackend
from turnkeep._stores.postgres.link import Link


class Speaker:
    """A run whose model says what it is handed, until that is None."""

    def __init__(self, session, **options):
        self._words, self.session = queue.SimpleQueue(), session
        self.say = self._words.put
        self.say("")
        self.cursor = turnkeep.start(session, self._model, **CHAT, **options)
        until(lambda: session.messages[-1].status == "streaming")

    def _model(self, **request):
        while (text := self._words.get(timeout=30)) is not None:
            yield chunk(content=text)
        yield chunk("stop")

    def end(self):
        self.say(None)
        until(lambda: not self.session.running)


def heard(events, text):
    found = ""
    while len(found) < len(text):
        found += text_in([next(events)])
    return found


@pytest.fixture
def statements(monkeypatch):
    seen, run = [], Link.run
    monkeypatch.setattr(Link, "run", lambda link, sql, *values: seen.append(sql) or run(link, sql, *values))
    return seen


def test_a_follower_in_the_runs_process_has_text_before_it_is_stored(store, monkeypatch):
    monkeypatch.setattr(record, "FLUSH_SECONDS", 3600)
    speaker = Speaker(opened(store))
    speaker.say("One")
    events = store.session("s").follow()
    assert heard(events, "One") == "One"
    speaker.say(" two")
    assert heard(events, " two") == " two" and speaker.session.last_assistant_text is None
    speaker.end()
    assert text_in(events) == ""


def test_followers_elsewhere_read_on_through_heartbeats_without_reading_the_session(postgres_url, statements):
    with turnkeep.open(postgres_url) as here, turnkeep.open(postgres_url) as there:
        speaker = Speaker(opened(here), lease_seconds=2)
        speaker.say("0")
        assert heard(events := there.session("s").follow(), "0") == "0"
        statements.clear()
        while sum("turnkeep_commit" in sql for sql in statements) < 2:
            speaker.say("word ")
            assert heard(events, "word ") == "word "
        # The first may have been due before the count began.
        assert sum("UNION ALL" in sql for sql in statements) <= 1
        speaker.end()
        assert [event.type for event in events] == ["message_finished", "run_finished"]


@pytest.mark.parametrize("is_elsewhere", [True, False])
def test_a_follower_in_mid_reply_hears_no_more_of_a_redacted_secret(target, is_elsewhere):
    with turnkeep.open(target) as here, turnkeep.open(target) as there, ThreadPoolExecutor() as pool:
        speaker = Speaker(opened(here, "My key is sk-1234."))
        speaker.say("It is ")
        heard(events := (there if is_elsewhere else here).session("s").follow(), "It is ")
        rest = pool.submit(list, events)
        here.session("s").redact("sk-1234")
        speaker.say("sk-1234")
        late = pool.submit(list, here.session("s").follow())
        for _ in range(2):
            speaker.say(None)
        assert "1234" not in text_in(rest.result(30)) + text_in(late.result(30))


def test_nor_does_one_that_was_slow_to_read_on(store):
    (speaker := Speaker(opened(store, "My key is sk-1234."))).say("It is ")
    until(lambda: speaker.session.last_assistant_text)
    heard(events := store.session("s").follow(), "It is ")
    speaker.session.redact("sk-1234")
    speaker.say("sk-1234")
    # The run asks again, so there are two replies to end.
    threading.Timer(0.1, lambda: [speaker.say(None) for _ in range(2)]).start()
    assert text_in(events) == ""


def test_a_character_that_comes_in_halves_is_heard_once(store):
    speaker = Speaker(opened(store))
    for piece in ("a\ud83d", "\ude00b\ud83d", "\ude00c"):
        speaker.say(piece)
    until(lambda: (speaker.session.last_assistant_text or "").endswith("c"))
    first = heard(events := store.session("s").follow(), "a")
    speaker.say("d")
    assert (first, heard(events, "d")) == ("a\U0001f600b\U0001f600c", "d")
    speaker.end()


def test_text_is_stored_again_after_a_want_of_threads(monkeypatch):
    start, refused = threading.Thread.start, []

    def scarce(thread):
        if thread.name == "turnkeep-flush" and not refused:
            refused.append(thread)
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", scarce)
    (speaker := Speaker(opened(turnkeep.open("memory:")))).say("One")
    assert until(lambda: speaker.session.last_assistant_text) == "One" and refused
    speaker.end()


def test_a_follower_in_mid_reply_loses_a_session_that_is_handed_over(target):
    with turnkeep.open(target) as here, turnkeep.open(target) as there:
        (session := opened(here)).configure(owner="ann")
        (speaker := Speaker(session)).say("One")
        heard(events := there.scoped("ann").session("s").follow(), "One")
        session.configure(owner="bo")
        speaker.say(" two")
        with pytest.raises(turnkeep.NotFound):
            heard(events, " two")
        speaker.end()


def test_replies_are_stored_together_and_a_locked_one_holds_up_no_other(postgres_url, statements):
    with turnkeep.open(postgres_url + "&pool_size=2") as store, psycopg.connect(postgres_url) as other:
        for number in range(6):
            store.session(f"s{number}").add_user_message("Go on.")
        locked, *free = speakers = [Speaker(store.session(f"s{number}")) for number in range(6)]
        other.execute("SELECT FROM turnkeep_sessions WHERE id = 's0' FOR UPDATE")

        def has_stored(speaker):
            return store.session(name := speaker.session.id).last_assistant_text == f"I am {name}."

        for speaker in speakers:
            speaker.say(f"I am {speaker.session.id}.")
        until(lambda: all(map(has_stored, free)))
        # One whose handle happens to be in use goes alone.
        assert sum(sql.startswith("INSERT INTO turnkeep_chunks") for sql in statements) < len(free)
        assert not has_stored(locked)
        other.rollback()
        until(lambda: has_stored(locked))
        for speaker in speakers:
            speaker.end()


def test_text_is_not_doubled_when_the_answer_to_its_commit_is_lost(postgres_url, monkeypatch):
    append_all, lost = PostgresBackend.append_all, threading.Event()

    def losing(backend, batches):
        append_all(backend, batches)
        lost.set()
        raise turnkeep.StoreUnavailable("the connection broke")

    monkeypatch.setattr(PostgresBackend, "append_all", losing)
    with turnkeep.open(postgres_url) as store:
        (speaker := Speaker(opened(store))).say("One")
        assert lost.wait(30)
        speaker.say(" two")
        until(lambda: speaker.session.last_assistant_text.endswith("two"))
        assert speaker.session.last_assistant_text == "One two"
        speaker.end()


def test_the_pool_keeps_to_its_size(postgres_url):
    url = postgres_url + "&application_name=sized"
    with turnkeep.open(url.replace("?", "?pool_size=1&")) as store, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: store.session().add_user_message("Hello."), range(40)))
        assert len(store.search("hello")) == 40
        with psycopg.connect(postgres_url) as other:
            count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sized'"
            assert other.execute(count).fetchone() == (1,)
    with pytest.raises(turnkeep.InvalidInput, match="pool_size"):
        turnkeep.open(postgres_url + "&pool_size=0")
