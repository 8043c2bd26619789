"""Many threads and processes on one session."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import turnkeep
from tests import internals
from tests.stores.support import fill, fingerprint, in_another_process, in_processes, reply_events, texts
from tests.support import assert_valid, call
from turnkeep import Conflict

pytestmark = pytest.mark.slow


@pytest.fixture
def shared(target):
    with turnkeep.open(target, sync=False) as store:
        yield store.session("s")


def at_once(target, count, work):
    """Each process opens the session for itself, and then all run `work(session, index)` together."""

    def main(index, barrier):
        with turnkeep.open(target, sync=False) as store:
            session = store.session("s")
            barrier.wait()
            try:
                return work(session, index)
            except Conflict:
                return "conflict"

    return in_processes(count, main)


def assert_each_writers_own_order(session, writers, each):
    said = texts(session)
    assert len(said) == len({message.id for message in session.messages}) == writers * each
    for index in range(writers):
        assert [text for text in said if text[0] == str(index)] == [f"{index} {n}" for n in range(each)]


def test_eight_processes_lose_and_double_nothing(target, shared):
    def write(session, index):
        return {session.add_user_message(f"{index} {n}").id: f"{index} {n}" for n in range(40)}

    acknowledged = {key: text for added in at_once(target, 8, write) for key, text in added.items()}
    assert {message.id: message.text for message in shared.messages} == acknowledged
    assert_each_writers_own_order(shared, 8, 40)


@pytest.mark.parametrize("handles", [1, 8])
def test_eight_threads_lose_and_double_nothing(store, handles):
    with ThreadPoolExecutor(8) as pool:
        opened = list(pool.map(store.session, ["s"] * handles)) * 8
        list(pool.map(lambda i: [opened[i].add_user_message(f"{i} {n}") for n in range(15)], range(8)))
    assert_each_writers_own_order(store.session("s"), 8, 15)


def test_forked_workers_can_go_on_with_their_parents_handle(shared):
    in_processes(4, lambda index, _: [shared.add_user_message(f"{index} {n}").id for n in range(10)])
    assert_each_writers_own_order(shared, 4, 10)


def test_results_from_eight_processes_all_reach_one_reply(target, shared):
    shared.add_user_message("Count everything.")
    shared.add_assistant_message("", [call(f"call_{index}") for index in range(8)])
    at_once(
        target, 8, lambda session, index: session.add_tool_result(f"call_{index}", "stock", str(index)).id
    )
    assert [part.state.output for part in shared.messages[1].parts] == list("01234567")


def test_undo_and_redo_among_appends_erase_nothing(target, shared):
    def write(session, index):
        for n in range(12):
            session.add_user_message(f"{index} {n}")
            (session.undo_last, session.redo, session.to_api_format)[(index + n) % 3]()

    at_once(target, 4, write)
    kept = {one.text for branch in shared.branches() for one in branch.messages} | set(texts(shared))
    assert kept == {f"{index} {n}" for index in range(4) for n in range(12)}
    with turnkeep.open(target) as store:
        assert fingerprint(store.session("s")) == fingerprint(shared)
        assert internals.verify(store, "s", False) == []
    assert_valid(shared)


def test_of_four_saves_of_one_snapshot_one_is_stored(target, shared):
    shared.add_user_message("start")
    snapshot = shared.conversation
    saved = at_once(target, 4, lambda one, i: one.save(snapshot.with_assistant_message(str(i))) and str(i))
    (winner,) = [outcome for outcome in saved if outcome != "conflict"]
    assert texts(shared) == ["start", winner]


def test_retries_with_one_message_id_are_stored_once(target, shared):
    same = at_once(target, 4, lambda session, _: session.add_user_message("same", message_id="a").id)
    rival = at_once(target, 4, lambda session, i: session.add_user_message(str(i), message_id="b").text)
    (winner,) = [outcome for outcome in rival if outcome != "conflict"]
    assert (same, texts(shared)) == (["a"] * 4, ["same", winner])


def test_of_eight_processes_one_claims_a_call_and_one_its_retry(target, shared):
    shared.add_assistant_message("", [call("call_1")])
    for retry in (False, True):
        claims = at_once(
            target, 8, lambda session, _, retry=retry: session.start_tool("call_1", retry=retry).id
        )
        assert sorted(claims) == ["conflict"] * 7 + ["msg_0001"]


def test_another_process_approves_and_denies(target, shared):
    shared.add_assistant_message("", [call("safe"), call("risky")])
    shared.ask_approval("safe")
    shared.ask_approval("risky")
    with pytest.raises(Conflict):
        shared.start_tool("safe")
    at_once(target, 1, lambda session, _: (session.approve("safe").id, session.deny("risky", "No.").id))
    assert shared.start_tool("safe").tool_calls[0].approved
    with pytest.raises(Conflict):
        shared.start_tool("risky")


@pytest.mark.parametrize("during", ["run", "stream", "summary"])
def test_no_lock_is_held_across_a_model_call(target, shared, during):
    """The other process would wait for ever if one were."""
    for text in ("first " * 200, "second"):
        shared.add_user_message(text)
        shared.add_assistant_message(text)
    shared.add_user_message("third")
    asked = []

    def model(*request, **arguments):
        if not asked:
            asked.append(in_another_process(write_meanwhile))
        return "Fine."

    def write_meanwhile():
        with turnkeep.open(target) as store:
            return store.session("s").add_user_message("meanwhile").id

    if during == "run":
        turnkeep.run(shared, model, format="anthropic")
    elif during == "stream":
        for _ in shared.record(reply_events("Fi", "ne.")):
            model()
    else:
        shared.compact(model, keep_tokens=10)
    assert {"meanwhile", "Fine."} <= set(texts(shared))


def test_listing_searching_and_erasing_go_on_beside_writers(target, shared):
    def work(index, barrier):
        with turnkeep.open(target, sync=False) as store, warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            for n in range(12):
                if index < 2:
                    store.session("s").add_user_message(f"{index} {n}")
                elif index == 2:
                    fill(store.session("brief")).redact("bolts")
                    store.delete("brief")
                else:
                    assert [info.problem for info in store.sessions() if info.problem] == []
                    assert len(store.search("forty")) <= 1
                    assert internals.verify(store, "s", False) == []

    in_processes(4, work)
    assert_each_writers_own_order(shared, 2, 12)
