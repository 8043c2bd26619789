"""The commands that act on a run: stop, approve and deny, and the list of those that died."""

import threading

import pytest

import turnkeep
from tests.agent.support import CHAT, calls_in, opened, process, results, run_sync, stalling, until, use
from tests.providers.made_up import claude, script


def run_and_stall():
    turnkeep.run(turnkeep.open().session("s"), stalling(threading.Event()), **CHAT)


def test_stop_ends_the_run_of_another_process(cli):
    session = opened(turnkeep.open())
    assert "no live run" in cli("stop", "s").out
    with process(run_and_stall):
        until(lambda: session.last_assistant_text)
        assert cli("stop", "s") == (0, "Stopped the run of s.\n", "")
        *_, last = session.follow()
    assert (last.outcome.reason, last.outcome.text) == ("stopped", "So far")
    cli("stop", "missing").failed(1, "missing")


def test_list_finds_the_runs_that_died(cli):
    session = opened(turnkeep.open())
    turnkeep.open().session("idle")
    with process(run_and_stall):
        until(lambda: session.last_assistant_text)
        assert cli("list", "--interrupted", "--json").json == []
    assert [one["id"] for one in cli("list", "--interrupted", "--json").json] == ["s"]


@turnkeep.tool(needs_approval=True)
def refund(euros: int) -> str:
    return f"Refunded {euros}."


@pytest.fixture
def held(cli):
    session = opened(turnkeep.open())
    assert run_sync(session, script(claude(use("refund", euros=90))), [refund]).reason == "approval"
    return session


def test_approve_with_other_arguments(cli, held):
    cli("approve", "s", "--input", "{euros: 20}").failed(2, "not JSON")
    cli("approve", "s", "--input", "[20]").failed(2, "JSON object")
    assert "20" in cli("approve", "s", "--input", '{"euros": 20}', "--by", "ann").out
    run_sync(held, script(claude("Done.")), [refund])
    (call,) = held.messages[1].to_dict()["parts"]
    assert (call["input"], call["model_input"], call["decided_by"]) == ({"euros": 20}, {"euros": 90}, "ann")
    assert "Refunded 20." in str(results(held.request("anthropic")))


def test_deny_says_who_decided(cli, held):
    assert cli("deny", "s", "--by", "ann").status == 0
    assert [(call.status, call.decided_by) for call in calls_in(held)] == [("error", "ann")]
