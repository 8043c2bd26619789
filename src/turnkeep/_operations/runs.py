"""Taking a session for a run, noting what the run does, and ending it."""

import time

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.run_state import Holder, RunState
from turnkeep._engine.tree import Tree
from turnkeep._errors import RunOver
from turnkeep._log import logger
from turnkeep._model.header import Failure
from turnkeep._model.messages import as_cut
from turnkeep._model.outcome import Reason
from turnkeep._model.parts import ToolPart
from turnkeep._model.values import dumps
from turnkeep._operations.read_recent import last_words, open_calls
from turnkeep._operations.run_notes import DIED, Began, Ended, Failed, Note, ReplyBegan, ReplyEnded

# How long a run gets to store its text and end itself, before whoever stopped it does that.
_GRACE_SECONDS = 0.7
_GLANCE_SECONDS = 0.01


def note(change: Change, what: Note) -> None:
    change.add_event(dumps(what))


def take(change: Change, holder: Holder) -> None:
    """No run may be live."""
    _end_if_dead(change)
    run = change.run
    workers = tuple(one for one in run.workers if one.is_alive())
    change.run = RunState(run.events, run.events, holder, reply=run.reply, workers=workers)
    note(change, Began(holder.token))


def is_held(run: RunState, token: str) -> bool:
    return run.holder is not None and run.holder.token == token and run.holder.is_alive()


def expect_held(run: RunState, token: str | None) -> None:
    """Without a token the caller is no run, and needs no lease."""
    if token is not None and not is_held(run, token):
        raise RunOver


def renew(change: Change, holder: Holder) -> None:
    """A lease that has lapsed stays so, as others may have seen the run dead."""
    run = change.run
    if run.holder is not None and run.holder.token == holder.token:
        change.run = replace(run, holder=holder if run.is_live else replace(holder, until=0))
    else:
        others = tuple(one for one in run.workers if one.token != holder.token)
        change.run = replace(run, workers=(*others, holder) if holder.calls else others)


def begin_reply(change: Change, number: int) -> None:
    change.run = replace(change.run, reply=number, streaming=True)
    note(change, ReplyBegan(number))


def end_reply(change: Change) -> None:
    change.run = replace(change.run, streaming=False)
    number = change.run.reply
    parts = change.peek(number).parts if number > change.tree.last_number or change.tree.holds(number) else ()
    answered = tuple(at for at, one in enumerate(parts) if type(one) is ToolPart and one.answered)
    note(change, ReplyEnded(number, answered))


def ending(tree: Tree, reason: Reason, error: int = 0, output: str | None = None) -> Ended:
    pending = tuple((call.number, call.at, call.part.state.status) for call in open_calls(tree))
    return Ended(reason, last_words(tree), error, pending, output)


def end(change: Change, how: Ended | Failed, error: str | None = None) -> None:
    """`error` is a cause that no reply has."""
    if change.run.streaming:
        if (number := change.run.reply) in change.tree.streaming:
            change.update(number, as_cut(change.get(number)))
        end_reply(change)
    run = change.run
    if error is not None:
        change.configure(failure=Failure(run.events, error))
    workers = (*run.workers, run.holder) if run.holder and run.holder.calls else run.workers
    change.run = replace(run, holder=None, stopping=False, workers=workers)
    note(change, how)


def _end_if_dead(change: Change) -> None:
    if change.run.has_died:
        end(change, DIED)


def ask_to_stop(change: Change) -> int | None:
    """Returns what `see_stopped` needs, if a run is live."""
    _end_if_dead(change)
    if change.run.holder is None:
        return None
    change.run = replace(change.run, stopping=True)
    return change.run.first


def stop(engine: Engine) -> bool:
    """Returns whether a run was live. It has ended by then."""
    if (first := engine.write(ask_to_stop)) is not None:
        logger().info("session %r: its run is asked to stop", engine.id)
        see_stopped(engine, first)
    return first is not None


def see_stopped(engine: Engine, first: int) -> None:
    """Waits for a run that was asked to stop, and ends it if need be. Its events begin at `first`."""

    def goes_on(tree: Tree) -> bool:
        return tree.run.first == first and tree.run.holder is not None

    def insist(change: Change) -> None:
        if goes_on(change.tree):
            end(change, ending(change.tree, "stopped"))

    deadline = time.monotonic() + _GRACE_SECONDS
    while engine.read(goes_on):
        if time.monotonic() > deadline:
            logger().warning("session %r: its run does not respond, and is ended from outside", engine.id)
            return engine.write(insist)
        time.sleep(_GLANCE_SECONDS)
