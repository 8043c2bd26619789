"""The ways to run the loop: to its end, as a stream of events, or in the background."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, ParamSpec, TypeVar

from turnkeep._agent.callers import Caller, Worker
from turnkeep._agent.lease import Lease
from turnkeep._agent.listening import Listener
from turnkeep._agent.loop import Loop
from turnkeep._agent.on_event_loop import AsyncRun
from turnkeep._agent.plan import Plan
from turnkeep._api.session import engine_of
from turnkeep._errors import InvalidInput, TurnkeepError
from turnkeep._log import logger
from turnkeep._model.outcome import Outcome
from turnkeep._threads import in_thread
from turnkeep.events import Event

P = ParamSpec("P")
R = TypeVar("R")

# An event loop keeps only a weak reference to a task.
_in_background: set["asyncio.Task[None]"] = set()


def _takes_arguments_of(make: Callable[P, Plan]) -> Callable[[Callable[[Plan], R]], Callable[P, R]]:
    """Gives a function of a plan the plan's own signature, so that the options are written once."""

    def decorate(body: Callable[[Plan], Any]) -> Any:
        async def awaiting(*args: P.args, **kwargs: P.kwargs) -> Any:
            return await body(make(*args, **kwargs))

        def calling(*args: P.args, **kwargs: P.kwargs) -> Any:
            return body(make(*args, **kwargs))

        function: Any = functools.wraps(body)(awaiting if inspect.iscoroutinefunction(body) else calling)
        gives, signature = body.__annotations__["return"], inspect.signature(make)
        function.__signature__ = signature.replace(return_annotation=gives)
        function.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
        function.__annotations__["return"] = gives
        return function

    return decorate


@_takes_arguments_of(Plan)
def run(plan: Plan) -> Outcome:
    """Calls `model(**request)` and the tools that it asks for, from wherever the session stands.

    `model` is an SDK's function, such as `client.messages.create`, and may give a response or a stream.
    `tools` is a list of typed functions, which the loop declares itself, or maps names to functions. A tool's
    exception goes back to the model, and the model's reaches you.

    One run at a time drives a session. If another is live, in any process, this one returns "waiting" at
    once, and the other answers whatever has been added.

    Args:
        format: The provider's format, in which each request is made.
        max_rounds: The most replies for each user message. The default is the session's.
        safe_to_repeat: The names of tools to run again if a crash left them running.
        needs_approval: The names of tools whose calls are held until `approve` or `deny`, or a function that
            says so of a `ToolCall`.
        parallel: Whether to run one reply's calls at the same time.
        context_window: The model's limit in tokens. The history is compacted to stay within it.
        summarize: What writes a compaction's summary, in place of `model`.
        on_event: Is called with each of the provider's own events in a stream.
        tool_context: The `value` of the `ToolContext` that a tool may ask for.
        on_tool_error: Is called with the `ToolCall` and the exception when a tool raises, and returns what
            the model is told, or None for the exception's own words. If it raises, so does the run.
        output_type: A type that the answer must have. `Outcome.output` then holds it.
        ephemeral: Content that is sent after the user's message throughout the run, and not stored.
        lease_seconds: How long a run on another machine takes to be found dead.
        params: Go to `session.request`, and so to the model: `model="claude-sonnet-4-6", max_tokens=1024`.
    """
    lease = _lease_for(plan, "run")
    try:
        if lease.take():
            _go_through(plan, lease)
    finally:
        # Ctrl-C may land before the loop's first step.
        lease.stop()
    if (outcome := lease.over.result()).reason == "stopped":
        # The tool that held up this thread has its result by now.
        return dataclasses.replace(outcome, pending=plan.session.pending_tool_calls)
    return outcome


@_takes_arguments_of(Plan)
def stream(plan: Plan) -> Generator[Event, None, None]:
    """Runs as `run` does and with the same options, yielding each event. Closing it stops the run.

    The run begins with the first event and goes no faster than you read. An exception is raised after its
    `run_failed`.
    """
    return _events_of(plan, _lease_for(plan, "stream"))


@_takes_arguments_of(Plan)
def start(plan: Plan) -> str:
    """Takes the session and runs it in a thread, with the options of `run`, whether or not anyone listens.

    It returns a cursor, from which `session.follow(after=cursor)` gives every event. If a run is live
    already, the cursor is that one's.
    """
    if (lease := _lease_for(plan, "start")).take():
        _log_failure_of(lease)
        Worker("run", daemon=False).submit(functools.partial(_go_through, plan, lease), last=True)
    return str(lease.cursor)


@_takes_arguments_of(Plan)
async def run_async(plan: Plan) -> Outcome:
    """Runs as `run` does and with the same options. Cancelling it stops the run.

    The model and the tools may be async, and those that are not run in worker threads.
    """
    async with AsyncRun(plan) as running:
        return await running.outcome()


@_takes_arguments_of(Plan)
def stream_async(plan: Plan) -> AsyncGenerator[Event, None]:
    """Runs as `run_async` does, yielding each event for `async for`. Closing it stops the run."""
    return _async_events_of(plan)


@_takes_arguments_of(Plan)
async def start_async(plan: Plan) -> str:
    """Takes the session and runs it in the background of the event loop, as `start` does in a thread.

    If the event loop shuts down first, the session is listed by `store.sessions(interrupted=True)`. To let
    such runs end instead, wait for the tasks that are named "turnkeep-run".
    """
    running = await AsyncRun(plan).__aenter__()
    _log_failure_of(running.lease)
    _in_background.add(task := asyncio.create_task(running.watch_over(), name="turnkeep-run"))
    task.add_done_callback(_in_background.discard)
    return str(running.lease.cursor)


def _lease_for(plan: Plan, name: str) -> Lease:
    if plan.given_session is not plan.session:
        raise InvalidInput(f"{name}() takes a Session; for an AsyncSession, use {name}_async()")
    if any(callee.is_async for callee in plan.toolbox.callees.values()):
        raise InvalidInput(f"a tool is async, so the loop must be {name}_async()")
    return Lease(engine_of(plan.session), plan.lease_seconds)


def _go_through(plan: Plan, lease: Lease) -> None:
    with contextlib.closing(Loop(plan, Caller(lease)).steps()) as steps:
        for _ in steps:
            pass


def _events_of(plan: Plan, lease: Lease) -> Generator[Event, None, None]:
    is_taken, listener = lease.take(), Listener(lease)
    with contextlib.closing(Loop(plan, Caller(lease, pauses=True)).steps()) as steps:
        for _ in steps if is_taken else ():
            arrived = listener.arrived()
            yield from listener.news() if arrived is None else arrived
    try:
        yield from listener.news()
    except TurnkeepError:
        # The store that cannot be read may be why the run has failed.
        lease.over.result()
        raise
    lease.over.result()


async def _async_events_of(plan: Plan) -> AsyncGenerator[Event, None]:
    async with AsyncRun(plan, pauses=True) as running:
        listener, goes_on = Listener(running.lease), True
        while goes_on:
            goes_on = await running.next_pause()
            arrived = listener.arrived() if goes_on else None
            for event in await in_thread(lambda: list(listener.news())) if arrived is None else arrived:
                yield event
        await running.outcome()


def _log_failure_of(lease: Lease) -> None:
    """In the background, no caller gets the exception."""

    def log(over: Any) -> None:
        if isinstance(error := over.exception(), Exception):
            logger().error(
                "session %r: its run in the background has failed", lease.engine.id, exc_info=error
            )

    lease.over.add_done_callback(log)
