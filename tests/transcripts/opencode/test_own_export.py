"""Importing a session's own export changes nothing, and hides nothing that OpenCode has done since."""

import pytest

import turnkeep
from tests.engine.random_steps import RandomSteps
from tests.engine.steps import Player
from tests.internals import export_opencode
from tests.support import PNG, call
from tests.transcripts.opencode.sessions import SAMPLES, imported, sample
from turnkeep._api.session import engine_of


def state_of(session):
    return list(session.messages), session.branches(), engine_of(session).read(lambda tree: tree.header)


def assert_changes_nothing(store, session, file=None):
    before = state_of(session)
    assert imported(store, file or export_opencode(session)).id == session.id
    assert state_of(session) == before


def continued(file):
    """With one more message, which leaves out all that an export fills in."""
    at = file["info"]["time"]["updated"] = file["info"]["time"]["updated"] + 1
    info = {"id": f"msg_{at:026d}", "role": "user", "time": {"created": at}}
    file["messages"].append(
        {"info": info, "parts": [{"id": f"prt_{at:026d}", "type": "text", "text": "More"}]}
    )
    return file


@pytest.mark.parametrize("name", ["text", "revert-pending"])
def test_an_imported_session_that_has_gone_on_here(name, memory):
    session = imported(memory, SAMPLES[name])
    session.add_user_message("And here?")
    assert_changes_nothing(memory, session)


def test_what_an_export_fills_in_does_not_come_back(memory):
    session = memory.session("s")
    session.add_user_message("Hello")
    imported(memory, continued(export_opencode(session)))
    assert_changes_nothing(memory, session)


@pytest.mark.parametrize("result", ["", ["It failed", PNG]])
def test_a_failure_that_an_export_rewords_is_no_conflict(result, memory):
    session = imported(memory, SAMPLES["killed-mid-tool"])
    session.add_tool_result(session.pending_tool_calls[0].id, None, result, is_error=True)
    assert_changes_nothing(memory, session)
    assert imported(memory, continued(export_opencode(session))).messages[-1].text == "More"


def test_an_export_of_a_branch_that_has_been_left(memory):
    session = memory.session("s")
    session.add_assistant_message("Looking", [call("a")])
    first = session.add_user_message("Well?")
    earlier = export_opencode(session)
    session.undo_last()
    assert_changes_nothing(memory, session, earlier)
    imported(memory, continued(earlier))
    assert session.messages[1] == first and len(session) == 3
    session.clear()
    session.add_user_message("Something else")
    assert_changes_nothing(memory, session, earlier)


def test_what_opencode_changes_without_a_new_date_is_taken_in(memory):
    session, file = imported(memory, SAMPLES["text"]), sample("text")
    reply = next(part for part in file["messages"][-1]["parts"] if part["type"] == "text")
    for holder, key, value in [
        (file["info"], "title", "Renamed"),
        (file["info"]["time"], "archived", 1),
        (file["info"], "share", {"url": "https://example.com/s/1"}),
        (reply, "text", reply["text"] + " And more."),
    ]:
        holder[key] = value
        imported(memory, file)
        assert export_opencode(session) == file


@pytest.mark.parametrize("name", [None, "killed-mid-tool", "revert-pending", "compaction-tail"])
def test_no_export_changes_the_session_whatever_was_done_before_or_since(name):
    for seed in range(5):
        with turnkeep.open("memory:") as store:
            session = imported(store, SAMPLES[name], "s") if name and seed % 2 else None
            player = Player(store)
            session = session or (imported(store, SAMPLES[name]) if name else store.session("s"))
            steps = RandomSteps(seed, session, ("read", "wide_reply", "stream", "duplicate"))
            files = []
            for _ in range(5):
                for _ in range(5):
                    step, arguments, options = next(steps)
                    player.play(session, step, *arguments, **options)
                files.append(export_opencode(session))
                for file in (files[-1], steps.random.choice(files)):
                    assert_changes_nothing(store, session, file)
