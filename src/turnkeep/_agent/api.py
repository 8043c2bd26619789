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
    """Calls the model and the tools that it asks for, until the model has answered.

    A run starts from wherever the session stands, so the same call answers a new message, continues after an
    approval, and recovers from a crash. Every step is stored as it happens. If a tool raises, the model is
    told and the run goes on. If the model function raises, the exception reaches you, unless
    `Session.recover` finds a way to retry.

    Only one run at a time drives a session. If another is in progress, in any process, this call returns at
    once with the reason "waiting", and the other run answers whatever has been added.

    Args:
        session: The session to run. An `AsyncSession` needs `run_async`.
        model: The function that calls the model, such as `client.messages.create`. It is called with a
            request's keyword arguments, and returns a response or a stream. The model's name goes in the
            keyword `model=`.
        tools: A list of typed functions or `Tool` objects, which the run declares to the model and whose
            arguments it validates. It can also be a dict from names to plain functions, for tools whose
            definitions the session already has; those get the model's arguments unchecked.
        format: The `Format` of the requests that the model function takes.
        max_rounds: The most replies to ask for after each user message. The default is the session's setting.
        safe_to_repeat: The names of tools to run again if a crash left a call running. Any other tool is not
            run again, and the model is told that it may have run.
        needs_approval: The names of tools whose calls are held until `Session.approve` or `Session.deny`, or
            a function that takes a `ToolCall` and returns whether to hold it. If that function raises, the
            call is held.
        parallel: Whether to run the tool calls of one reply at the same time.
        context_window: The model's limit in tokens. The run compacts the history to stay within it.
        summarize: A function that takes a prompt and returns a summary, for compaction. By default the run's
            own model writes the summary.
        on_event: A function that is called with each of the provider's own events when a reply streams. For
            events that are the same for every provider, use `stream`.
        tool_context: Any value, such as the signed-in user. Tools receive it as `ToolContext.value`, and the
            model never sees it.
        on_tool_error: A function that is called with the `ToolCall` and the exception when a tool raises. It
            returns what to tell the model, or None for the exception's own name and message. If it raises,
            the run ends with that exception.
        output_type: A dataclass, a pydantic model or another type that the answer must have. The validated
            answer is `Outcome.output`. If the answer does not fit, the model is asked once more, and a second
            failure ends the run as "cut".
        ephemeral: Content to send after the user's last message in every request of this run, without storing
            it.
        lease_seconds: How long after this process dies another machine may take over the session. On the same
            machine, a death is noticed at once.
        **params: Arguments for `Session.request`, and through it for the provider, such as
            `model="claude-sonnet-4-6"`, `cache=True` and `max_tokens=1024`.

    Returns:
        An `Outcome`, whose `reason` says why the run ended.

    Raises:
        InvalidInput: An option or a tool is not valid, or a tool is async. This is checked before anything
            runs.

    Examples:
        >>> def ask(**request):  # stands in for client.chat.completions.create
        ...     reply = {"role": "assistant", "content": "Hello."}
        ...     return {"choices": [{"message": reply, "finish_reason": "stop"}]}
        >>> session = turnkeep.Session()
        >>> question = session.add_user_message("Hi")
        >>> outcome = turnkeep.run(session, ask, format="openai-chat", model="gpt-5.5")
        >>> outcome.reason, outcome.text
        ('finished', 'Hello.')
    """
    lease = _lease_for(plan, "run")
    try:
        if lease.take():
            _go_through(plan, lease)
    finally:
        # Ctrl-C may land before the loop's first step.
        lease.stop()
    if (outcome := lease.over.result()).reason == "stopped":
        # A tool that was running at the stop has finished since, so the pending calls are read again.
        return dataclasses.replace(outcome, pending=plan.session.pending_tool_calls)
    return outcome


@_takes_arguments_of(Plan)
def stream(plan: Plan) -> Generator[Event, None, None]:
    """Runs the session as `run` does, and yields each `Event` as it happens.

    It takes the same arguments as `run`. The run begins when you ask for the first event, and goes no faster
    than you read. Closing the generator stops the run. If the run fails, you get a `RunFailed` event and then
    the exception.
    """
    return _events_of(plan, _lease_for(plan, "stream"))


@_takes_arguments_of(Plan)
def start(plan: Plan) -> str:
    """Starts a run in a background thread, and returns a cursor from which to follow it.

    It takes the same arguments as `run`. The run goes on whether or not anyone listens, and Python waits for
    it before exiting. If it fails, the exception is logged and its followers get a `RunFailed` event.

    Returns:
        A cursor for `Session.follow`, which then yields the run's events in any process. If a run was already
        in progress, no new one starts and the cursor is that run's.
    """
    if (lease := _lease_for(plan, "start")).take():
        _log_failure_of(lease)
        Worker("run", daemon=False).submit(functools.partial(_go_through, plan, lease), last=True)
    return str(lease.cursor)


@_takes_arguments_of(Plan)
async def run_async(plan: Plan) -> Outcome:
    """Runs the session as `run` does, under asyncio.

    It takes the same arguments as `run`, with either a `Session` or an `AsyncSession`. The model function and
    the tools may be async, and those that are not run in worker threads. Cancelling it stops the run.
    """
    async with AsyncRun(plan) as running:
        return await running.outcome()


@_takes_arguments_of(Plan)
def stream_async(plan: Plan) -> AsyncGenerator[Event, None]:
    """Runs the session as `run_async` does, and yields each `Event` for `async for`.

    It takes the same arguments as `run`. Closing the generator stops the run.
    """
    return _async_events_of(plan)


@_takes_arguments_of(Plan)
async def start_async(plan: Plan) -> str:
    """Starts a run as a task on the event loop, and returns a cursor from which to follow it.

    It takes the same arguments as `run`, and otherwise works as `start` does. If the event loop shuts down
    first, the run counts as dead and `store.sessions(interrupted=True)` lists its session. To let runs finish
    at shutdown, wait for the tasks that are named "turnkeep-run".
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
    """A run in the background has no caller to raise to, so its failure is logged."""

    def log(over: Any) -> None:
        if isinstance(error := over.exception(), Exception):
            logger().error(
                "session %r: its run in the background has failed", lease.engine.id, exc_info=error
            )

    lease.over.add_done_callback(log)
