"""Running a reply's calls: check the arguments, hold for approval, claim, call, and store the result."""

import contextlib
import functools
import math
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Literal

from msgspec.structs import replace

from turnkeep._agent.callers import Caller, Worker
from turnkeep._agent.parameters import Arguments, BadArguments
from turnkeep._agent.plan import Plan
from turnkeep._agent.tool_context import ToolContext
from turnkeep._agent.toolbox import Callee
from turnkeep._engine.change import Change
from turnkeep._engine.liveness import now
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput, RunOver, TurnkeepError
from turnkeep._ingest.result import tool_result
from turnkeep._log import logger
from turnkeep._model import calls
from turnkeep._model.messages import with_part
from turnkeep._model.parts import Result, ToolCall, ToolPart
from turnkeep._operations import runs
from turnkeep._operations.read_recent import PlacedCall
from turnkeep._operations.run_notes import CallMoved
from turnkeep._providers.tool_definitions import parse

Steps = Generator[None, None, None]

_MOST_THREADS = 32


class Overtaken(Conflict):
    """Someone has changed a call since the loop looked at it."""


class ToolRunner:
    def __init__(self, plan: Plan, caller: Caller) -> None:
        self._plan, self._tools, self._caller, self._lease = plan, plan.toolbox, caller, caller.lease
        # Since the model was last asked: the parts that were found running or were started, whether there is
        # something new to tell it, and whether a worker outside any run has claimed a call.
        self._tried: set[str] = set()
        self.has_news = self.lost_a_claim = False
        # Each tool that runs in a thread of its own, with when to give up on it.
        self._apart: dict[Future[Any], tuple[float, ToolPart]] = {}

    def next_round(self) -> None:
        self._tried.clear()
        self.has_news = self.lost_a_claim = False

    def is_due(self, tree: Tree, part: ToolPart) -> bool:
        if part.state.status != "running":
            return part.state.status == "pending"
        # A running call is left open unless it is safe to repeat, and a late result can still reach it.
        is_free = part.id not in self._tried and not tree.run.is_at_work_on(part.id)
        return is_free and self._tools.is_safe_to_repeat(part.tool)

    def run(self, due: list[PlacedCall]) -> Steps:
        for call in due:
            with contextlib.suppress(Overtaken):
                yield from self._run(call)
            callee = self._tools.callees.get(call.part.tool)
            most = 1 if not self._plan.parallel else math.inf if callee and callee.is_async else _MOST_THREADS
            while len(self._apart) >= most:
                yield from self._wait_for_one()
        while self._apart:
            yield from self._wait_for_one()

    def pass_over(self, call: PlacedCall) -> Steps:
        """Closes a call that a run left unstarted, now that the conversation has moved on."""
        with contextlib.suppress(Overtaken):
            yield from self._refuse(call, calls.interruption(call.part))

    def _run(self, placed: PlacedCall) -> Steps:
        call, is_repeat = placed.part.call, placed.part.state.status == "running"
        if is_repeat:
            self._tried.add(placed.part.id)
        callee, arguments = self._tools.callees.get(call.name), self._checked(placed.part)
        if call.approved:
            is_held = False
        elif isinstance(arguments, Arguments):
            is_held = self._tools.needs_approval(replace(call, input=arguments.shown))
        else:
            is_held = callee is None and self._tools.is_guarded(call.name)
        if callee is not None and isinstance(arguments, Arguments) and not is_held:
            yield from self._start(placed, callee, arguments)
        elif is_repeat:
            return
        elif is_held:
            self._move(placed, calls.ask_approval(placed.part), "held")
            yield
        elif isinstance(arguments, Result):
            yield from self._refuse(placed, arguments)

    def _checked(self, part: ToolPart) -> Arguments | Result:
        """The arguments, or else what to tell the model."""
        if (callee := self._tools.callees.get(part.tool)) is None:
            names = ", ".join(self._tools.callees) or "none"
            return Result(f"LookupError: there is no tool {part.tool!r}; there are: {names}", True)
        try:
            return callee.parameters.check(part.call.input, functools.partial(self._declared, part.tool))
        except BadArguments as faults:
            logger().info("session %r: the tool %r was given bad arguments", self._lease.engine.id, part.tool)
            return Result(
                f"Error: the tool did not run. Correct these arguments and call it again.\n{faults}", True
            )
        except Exception as error:
            # One of the application's own validators has raised.
            return self._failure(part.call, error)

    def _declared(self, name: str) -> list[str]:
        setup = self._lease.read(lambda tree: self._plan.setup_with(tree.header.setup))
        schemas = [tool.schema for one in setup.tools for tool in parse(one) if tool.name == name]
        return list((schemas[0] or {}).get("properties") or ()) if schemas else []

    # Changing a call

    def _expect_as_seen(self, change: Change, call: PlacedCall) -> None:
        """Its approval and its arguments must be those that the loop has checked."""
        stored = calls.call_at(change.get(call.number), call.at)
        if stored != call.part or not change.is_current(call.number):
            self.lost_a_claim = self.lost_a_claim or stored.state.status == "running"
            raise Overtaken

    def _move(self, call: PlacedCall, moved: ToolPart, to: Literal["held", "started"]) -> None:
        def move(change: Change) -> None:
            self._expect_as_seen(change, call)
            change.edit_call(call.number, call.at, lambda reply, at: with_part(reply, at, moved))
            runs.note(change, CallMoved(call.number, call.at, to))

        self._lease.write(move)

    def _answer(self, call: PlacedCall, result: Result, change: Change) -> None:
        # If another worker has repeated the call, the first result stands.
        if not calls.call_at(change.get(call.number), call.at).answered:
            change.answer_at(call.number, call.at, result)
            if runs.is_held(change.run, self._lease.token):
                runs.note(change, CallMoved(call.number, call.at, "answered"))

    def _refuse(self, call: PlacedCall, result: Result) -> Steps:
        def refuse(change: Change) -> None:
            self._expect_as_seen(change, call)
            self._answer(call, result, change)

        self._lease.write(refuse)
        self.has_news = True
        yield

    # Running a tool

    def _start(self, call: PlacedCall, callee: Callee, arguments: Arguments) -> Steps:
        lease, part, claimed = self._lease, call.part, False
        perform = functools.partial(self._perform, call, callee, arguments)
        lease.begin_work(part.id)
        try:
            self._move(call, calls.start(part, now(), retry=True), "started")
            claimed = self.has_news = True
            self._tried.add(part.id)
            yield
            lease.check()
        except BaseException:
            never_ran = claimed and part.state.status == "pending"
            with contextlib.suppress(TurnkeepError):
                lease.end_work(
                    part.id,
                    functools.partial(self._answer, call, calls.interruption(part)) if never_ran else None,
                )
            raise
        if self._plan.parallel or callee.timeout or self._caller.runs_tools_apart:
            # The process waits for a tool at exit, unless the tool has a timeout or is async.
            worker = Worker("tool", daemon=bool(callee.timeout or callee.is_async))
            deadline = time.monotonic() + (callee.timeout or math.inf)
            self._apart[worker.submit(perform, last=True)] = deadline, part
        else:
            perform()
            yield

    def _wait_for_one(self) -> Steps:
        soonest = min(deadline for deadline, _ in self._apart.values()) - time.monotonic()
        wait([*self._apart, self._lease.over], None if soonest == math.inf else soonest, FIRST_COMPLETED)
        for future, (deadline, part) in list(self._apart.items()):
            if future.done():
                del self._apart[future]
                future.result()
            elif time.monotonic() >= deadline:
                del self._apart[future]
                logger().warning(
                    "session %r: the tool %r has timed out, and goes on", self._lease.engine.id, part.tool
                )
        if self._lease.over.done():
            raise RunOver
        yield

    def _perform(self, placed: PlacedCall, callee: Callee, arguments: Arguments) -> None:
        plan, call, result = self._plan, replace(placed.part.call, status="running"), None
        context = ToolContext(
            plan.tool_context, plan.given_session if callee.is_async else plan.session, call
        )
        try:
            try:
                output = self._caller.output(callee.parameters.call(arguments.values, context))
            except Exception as error:
                # This stands if `on_tool_error` raises.
                result = Result(f"The tool failed with {type(error).__name__}.", True)
                result = self._failure(call, error)
            else:
                result = _as_result(output, False)
        finally:
            self._store(placed, result)

    def _failure(self, call: ToolCall, error: Exception) -> Result:
        logger().error("session %r: the tool %r has failed", self._lease.engine.id, call.name, exc_info=error)
        told = self._plan.on_tool_error(call, error) if self._plan.on_tool_error else None
        return _as_result(error if told is None else told, True)

    def _store(self, call: PlacedCall, result: Result | None) -> None:
        def answer(result: Result | None) -> None:
            store = None if result is None else functools.partial(self._answer, call, result)
            self._lease.end_work(call.part.id, store)

        try:
            try:
                answer(result)
            except InvalidInput as error:
                answer(_unshown(error))
        except TurnkeepError as error:
            # The run may have ended, and then no caller would see this error.
            logger().error(
                "session %r: a result of the tool %r is lost: %s",
                self._lease.engine.id,
                call.part.tool,
                error,
            )
            raise


def _as_result(output: object, is_error: bool) -> Result:
    try:
        return tool_result(output, is_error)
    except InvalidInput as refusal:
        with contextlib.suppress(Exception):
            return Result(str(output), is_error)
        return _unshown(refusal)


def _unshown(refusal: InvalidInput) -> Result:
    return Result(f"The tool ran, but its output cannot be shown: {refusal}", True)
