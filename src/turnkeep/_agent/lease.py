"""A run's hold on its session. A thread keeps it up, and ends the run when it is stopped or lost.

So a run ends on time even while its loop is blocked, and the loop finds that out at its next step.
"""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.liveness import now, this_host
from turnkeep._engine.run_state import HELD_HERE, Holder, RunState
from turnkeep._engine.tree import Tree
from turnkeep._engine.watcher import Watch
from turnkeep._errors import RunOver, StoreUnavailable, TurnkeepError
from turnkeep._log import logger
from turnkeep._model.messages import Message, spending
from turnkeep._model.outcome import Outcome
from turnkeep._model.usage import Spent, usage_of
from turnkeep._operations import run_notes, runs
from turnkeep._operations.follow import Cursor
from turnkeep._operations.record import Recording
from turnkeep._operations.run_events import outcome_of
from turnkeep._operations.run_notes import Ended, Failed

T = TypeVar("T")

_BEATS_PER_LEASE = 4
_LONGEST_ERROR = 2000


class Lease:
    """`is_abandoned` says whether the loop can never go on, as when its event loop has closed."""

    def __init__(
        self, engine: Engine, seconds: float, is_abandoned: Callable[[], bool] = lambda: False
    ) -> None:
        self.engine, self._seconds, self._is_abandoned = engine, seconds, is_abandoned
        self.token = os.urandom(6).hex()
        # Where this run starts, or else the live run that kept it out.
        self.cursor = Cursor(self.token, 0)
        self.is_taken = False
        # Done once the run has ended, with what `run` returns or raises.
        self.over: Future[Outcome] = Future()
        self.over.set_running_or_notify_cancel()
        self.recording: Recording | None = None
        # The ids of the parts whose tools are running.
        self._working: set[str] = set()
        self._spent: list[Spent] = []
        self._ending, self._woken = threading.RLock(), threading.Event()

    def take(self) -> bool:
        """False if another run is live. This one is then over."""

        def take(change: Change) -> tuple[RunState, RunState]:
            if not change.run.is_live:
                runs.take(change, self._holder())
            return change.tree.run, change.run

        HELD_HERE.add(self.token)
        try:
            before, run = self.engine.write(take)
            # A run that is stopping will not answer new messages, so this one waits to take its place.
            while run.stopping:
                runs.see_stopped(self.engine, run.first)
                before, run = self.engine.write(take)
            assert run.holder is not None
            self.cursor, self.is_taken = Cursor(run.holder.token, run.first), run.holder.token == self.token
            if self.is_taken:
                threading.Thread(target=self._keep, name="turnkeep-lease", daemon=True).start()
                dead = f", and taken the lease of dead run {before.holder.token}" if before.holder else ""
                logger().info("session %r: run %s has started%s", self.engine.id, self.token, dead)
            else:
                self._settle(self.engine.read(lambda tree: self._outcome(tree, runs.ending(tree, "waiting"))))
        except BaseException:
            HELD_HERE.discard(self.token)
            raise
        return self.is_taken

    def _holder(self, without: str | None = None) -> Holder:
        calls = tuple(sorted(self._working - {without}))
        return Holder(self.token, this_host(), os.getpid(), now() + int(self._seconds * 1000), calls)

    # What the loop does under it

    def _expect_to_go_on(self, run: RunState) -> None:
        if run.stopping or self.over.done() or not runs.is_held(run, self.token):
            raise RunOver

    def read(self, look: Callable[[Tree], T]) -> T:
        """Raises `RunOver` if the run must not go on, as `write` does."""

        def guarded(tree: Tree) -> T:
            self._expect_to_go_on(tree.run)
            return look(tree)

        return self.engine.read(guarded)

    def check(self) -> None:
        self.read(lambda tree: None)

    def write(self, draw_up: Callable[[Change], T]) -> T:
        def guarded(change: Change) -> T:
            self._expect_to_go_on(change.run)
            result = draw_up(change)
            if change:
                runs.renew(change, self._holder())
            return result

        return self.engine.write(guarded)

    def wait(self, future: Future[T]) -> T:
        """Returns the future's result, or raises `RunOver` if the run ends first."""
        waited: list[Future[Any]] = [future, self.over]
        wait(waited, return_when=FIRST_COMPLETED)
        if self.over.done():
            raise RunOver
        return future.result()

    def count(self, reply: Message | None) -> None:
        self._spent += spending(reply) if reply else ()

    def end_recording(self) -> Message | None:
        """Stores what has streamed, if that is still to do, and returns the reply."""
        with self._ending:
            if (recording := self.recording) is None:
                return None
            try:
                recording.end()
            finally:
                self.recording = None
                self.count(recording.stored)
            return recording.stored

    # Tools, which may outlive the run

    def begin_work(self, part_id: str) -> None:
        """Notes that a tool runs, which the next write stores. `end_work` must follow, whatever happens."""
        self._working.add(part_id)

    def end_work(self, part_id: str, draw_up: Callable[[Change], object] | None = None) -> None:
        """`draw_up` needs no lease, as a result reaches its call whatever has become of the run."""

        def finish(change: Change) -> None:
            if draw_up is not None:
                draw_up(change)
            runs.renew(change, self._holder(without=part_id))

        try:
            self.engine.write(finish)
        finally:
            self._working.discard(part_id)
            self._let_go()

    # Ending

    def finish(self, decide: Callable[[Tree], Ended | None], error: str | None, output: object) -> None:
        """Ends the run in the very commit that shows it to be done, unless `decide` finds more to do."""

        def end(change: Change) -> Outcome | None:
            self._expect_to_go_on(change.run)
            if (how := decide(change.tree)) is None:
                return None
            outcome = self._outcome(change.tree, how, error)
            self._end(change, how, error)
            return dataclasses.replace(outcome, output=output)

        with self._ending:
            if (outcome := self.engine.write(end)) is not None:
                self._settle(outcome)

    def stop(self) -> None:
        """Ends the run as stopped. If it has lost its lease, it ends as the store says."""

        def end(change: Change) -> Outcome:
            tree = change.tree
            if runs.is_held(change.run, self.token):
                self._end(change, how := runs.ending(tree, "stopped"))
                return self._outcome(tree, how)
            notes = map(run_notes.decode, tree.events(self.cursor.first))
            told = next((one for one in notes if isinstance(one, Ended | Failed)), None)
            if isinstance(told, Ended):
                return self._outcome(tree, told)
            if tree.run.first != self.cursor.first:
                return self._outcome(tree, runs.ending(tree, "waiting"))
            lapsed = f"The run stood still for over {self._seconds:g} seconds, and lost its lease."
            return self._outcome(tree, runs.ending(tree, "cut"), lapsed)

        with self._closing() as is_due:
            if is_due:
                self._settle(outcome := self.engine.write(end))
                if outcome.reason != "stopped":
                    logger().warning("session %r: run %s has lost its lease", self.engine.id, self.token)

    def fail(self, error: BaseException) -> None:
        """An error that is no `Exception` means that the process is going, so the run counts as dead."""

        def end(change: Change) -> None:
            if not runs.is_held(change.run, self.token):
                return
            if isinstance(error, Exception):
                kind = type(error).__name__
                self._end(change, Failed(kind), f"{kind}: {error}".removesuffix(": ")[:_LONGEST_ERROR])
            else:
                runs.renew(change, replace(self._holder(), until=0))

        with self._closing() as is_due:
            if is_due:
                with contextlib.suppress(TurnkeepError):
                    self.engine.write(end)
                self._settle(error)

    @contextlib.contextmanager
    def _closing(self) -> Iterator[bool]:
        """Yields whether the run is yet to be ended. Whatever then happens, it is over afterwards."""
        with self._ending:
            is_due = self.is_taken and not self.over.done()
            try:
                with contextlib.suppress(TurnkeepError):
                    self.end_recording()
                yield is_due
            except BaseException as error:
                self._settle(error)
                if not isinstance(error, Exception):
                    raise

    def _end(self, change: Change, how: Ended | Failed, error: str | None = None) -> None:
        runs.renew(change, self._holder())
        runs.end(change, how, error)

    def _outcome(self, tree: Tree, how: Ended, error: str | None = None) -> Outcome:
        return outcome_of(tree, how, error, usage_of(self._spent))

    def _settle(self, result: Outcome | BaseException) -> None:
        if self.over.done():
            return
        if isinstance(result, Outcome):
            said = result.reason if self.is_taken else f"it waits for run {self.cursor.token}"
            logger().info("session %r: run %s has ended: %s", self.engine.id, self.token, said)
            self.over.set_result(result)
        else:
            logger().warning(
                "session %r: run %s has failed: %s", self.engine.id, self.token, type(result).__name__
            )
            self.over.set_exception(result)
        self._let_go()

    @property
    def _is_needed(self) -> bool:
        return not self.over.done() or bool(self._working)

    def _let_go(self) -> None:
        if not self._is_needed:
            HELD_HERE.discard(self.token)
            self._woken.set()

    # The thread that renews the lease

    def _keep(self) -> None:
        pause = self._seconds / _BEATS_PER_LEASE
        beat = time.monotonic() + pause
        with self.engine.lifetime.watcher.watching(self.engine.id, Watch(self._woken.set, follows=False)):
            while self._is_needed:
                self._woken.wait(beat - time.monotonic())
                self._woken.clear()
                if is_due := time.monotonic() >= beat:
                    beat = time.monotonic() + pause
                if self._is_needed:
                    self._look_after(is_due)

    def _look_after(self, beats: bool) -> None:
        try:
            if self._is_abandoned():
                self.fail(SystemExit())
            if beats:
                self.engine.write(self._beat)
            with self.engine.as_last_read() if beats else contextlib.nullcontext():
                if not self.over.done():
                    self.check()
        except RunOver:
            self.stop()
        except StoreUnavailable as error:
            if self.engine.lifetime.closed:
                self.fail(error)
            elif beats:
                logger().warning(
                    "session %r: run %s cannot renew its lease: %s", self.engine.id, self.token, error
                )
        except TurnkeepError as error:
            self.fail(error)

    def _beat(self, change: Change) -> None:
        # A run that could not store its end must not seem to go on.
        if not (self.over.done() and runs.is_held(change.run, self.token)):
            runs.renew(change, self._holder())
