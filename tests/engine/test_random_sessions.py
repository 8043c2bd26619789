"""A long session that is loaded piece by piece behaves as one that is always whole.

The reference is a session in which no record ever settles, no file goes outside its message, and no reply
is amended. What it reads is checked in turn against its `Conversation`.
"""

import functools
import os
import random
from unittest import mock

import pytest

import turnkeep
from tests import internals
from tests.conftest import target_of
from tests.engine.random_steps import RandomSteps, step
from tests.engine.steps import Player, difference, figures, stopped_clock
from tests.support import USUAL
from turnkeep._engine import amendments, outline
from turnkeep._model import attachments
from turnkeep._operations import record, redact

STEPS = 500
PLAYS = [("memory", 1), ("files", 2), ("sqlite", 2), ("postgres", 1)]
if os.environ.get("TURNKEEP_TEST_PROFILE") == "long":
    PLAYS += [(kind, seed) for seed in range(3, 50) for kind in ("memory", "files", "sqlite")]
LOADS_EVERYTHING = ("messages", "branches", "save", "replace", "redact", "undo_compaction", "fork")


@pytest.fixture(autouse=True)
def quick_streams(monkeypatch):
    monkeypatch.setattr(record, "FLUSH_SECONDS", 0.002)
    monkeypatch.setattr(record, "BEAT_SECONDS", 10**6)
    monkeypatch.setattr(redact, "FLUSH_SECONDS", 0)


def from_the_whole_record(session, name, arguments, options):
    """What a reader must give, or NotImplemented if only the session itself can tell."""
    value = session.conversation
    messages = list(value.messages)
    ids = [one.id for one in messages]
    if name == "length":
        return len(messages)
    if name == "pending_tool_calls":
        return value.pending_tool_calls
    if name == "last_assistant_text":
        return value.last_assistant_content
    if name == "recent_messages" and options.get("before") in (None, *ids):
        end = ids.index(options["before"]) if options else len(ids)
        return messages[max(end - arguments[0], 0) : end]
    if name == "request":
        try:
            request = value.request(*arguments, model=USUAL[arguments[0]], **options)
        except turnkeep.InvalidInput:
            return turnkeep.InvalidInput
        return dict(request), request.repairs
    if name == "usage":
        everywhere = [*messages, *(one for left in session.branches() for one in left.messages)]
        paid = {one.id: one.usage for one in sorted(everywhere, key=lambda one: one.usage.total)}
        return figures(sum(paid.values(), turnkeep.Usage()))
    return NotImplemented


@functools.lru_cache(2)
def reference(seed):
    """The steps of one seed, each with what must come of it."""
    with (
        mock.patch.object(outline, "NEWEST", 10**9),
        mock.patch.object(amendments, "MANY_PARTS", 10**9),
        mock.patch.object(attachments, "LARGE", 10**9),
        stopped_clock() as tick,
    ):
        player = Player(turnkeep.open("memory:"))
        session = player.store.session("s")
        steps, played = RandomSteps(seed, session), []

        def play(name, arguments, options):
            tick()
            outcome = player.play(session, name, *arguments, **options)
            derived = from_the_whole_record(session, name, arguments, options)
            if derived not in (NotImplemented, outcome):
                pytest.fail(f"step {len(played)}, {name} {options}: {difference(outcome, derived)}")
            played.append((name, arguments, options, outcome))

        while len(played) < STEPS or steps.streaming:
            play(*next(steps))
        for name in ("usage", "messages", "branches"):
            play(*step(name))
    return played


def replay(store, seed, tick):
    player, choose = Player(store), random.Random(seed).choices
    # One handle is busy, one often falls far behind, and only the third is ever asked for everything.
    busy, idle, whole = (store.session("s") for _ in range(3))
    for count, (name, arguments, options, expected) in enumerate(reference(seed)):
        weights = [1, 0, 0, 1] if name in LOADS_EVERYTHING else [10, 10, 0.3, 2]
        session = choose([None, busy, idle, whole], weights)[0] or store.session("s")
        tick()
        outcome = player.play(session, name, *arguments, **options)
        if outcome != expected:
            pytest.fail(f"step {count}, {name} {arguments!r:.200} {options}: {difference(outcome, expected)}")


@pytest.mark.parametrize(("kind", "seed"), PLAYS)
def test_any_handle_gives_what_the_whole_record_would(kind, seed, request, tmp_path):
    with turnkeep.open(target_of(kind, request, tmp_path), sync=False) as store, stopped_clock() as tick:
        replay(store, seed, tick)
        assert [
            problem for one in store.sessions() for problem in internals.verify(store, one.id, False)
        ] == []
        session = store.session("s")
        assert len({one.id for left in session.branches() for one in left.messages}) + len(session) > 96
