"""A short run of the harness for the promise of one run."""

import pytest

from tests.agent import chaos
from turnkeep._engine.run_state import RunState
from turnkeep._operations import runs

pytestmark = pytest.mark.slow


def test_one_run_holds_through_kills_and_freezes(target, tmp_path):
    chaos.warm_up()
    problems, counts = chaos.survive(target, tmp_path, 25, seed=1)
    assert problems == [] and counts["kills"] + counts["freezes"] == 25 and counts["effect"]


def test_the_harness_notices_when_there_is_no_lease(tmp_path, monkeypatch):
    chaos.warm_up()
    monkeypatch.setattr(RunState, "is_live", False)
    monkeypatch.setattr(runs, "is_held", lambda run, token: True)
    monkeypatch.setattr(chaos, "SESSIONS", 1)
    problems, _ = chaos.survive(f"sqlite:///{tmp_path}/store.db", tmp_path, 15, seed=1)
    assert any("two runs drove it" in problem for problem in problems)
