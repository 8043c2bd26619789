"""What the logger "turnkeep" says."""

import logging

import pytest

import turnkeep
from tests.agent.support import run_sync, until, use
from tests.providers.made_up import CLAUDE, asked, claude, script


def test_runs_leases_repairs_and_compactions_are_logged_without_content(caplog):
    def look(what: int):
        return "SECRET"

    caplog.set_level(logging.DEBUG, "turnkeep")
    session = asked("SECRET " * 900, system_prompt="SECRET")
    session.add_assistant_message("SECRET", [use("look", "lost", what="SECRET")])
    session.start_tool("lost")
    session.add_user_message("SECRET")
    with pytest.raises(SystemExit):
        run_sync(session, lambda **request: exit())
    with pytest.raises(ValueError):
        run_sync(session, script(ValueError("SECRET")))
    model = script(
        claude(use("look", what="SECRET"), use("SECRET", "b"), use("look", "c", what=1)), claude("SECRET")
    )
    run_sync(session, model, [look], context_window=2000, summarize=lambda prompt: "SECRET")
    for words in (
        "has started",
        "lease of dead run",
        "failed: ValueError",
        "repairs",
        "compacted",
        "bad arguments",
        "ended: finished",
    ):
        assert words in caplog.text
    assert "SECRET" not in caplog.text and {record.name for record in caplog.records} == {"turnkeep"}


def test_a_failure_in_the_background_is_logged_with_its_traceback(caplog):
    turnkeep.start(asked(), script(ValueError("No key.")), **CLAUDE)
    until(lambda: "Traceback" in caplog.text and "No key." in caplog.text)
