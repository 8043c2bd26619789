"""The agent loop: model, tools, model.

It is written once, as a coroutine. `run` drives that without an event loop, as nothing in it then waits.
"""

import asyncio
import functools
import inspect
import warnings
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar

from turnkeep._api.async_twins import AsyncSession, read_in_turn
from turnkeep._api.session import Session, engine_of
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput, Redacted
from turnkeep._model.parts import ToolCall
from turnkeep._model.size import TokenCounter
from turnkeep._operations.read_recent import Standing, standing, text_of_turn
from turnkeep._providers.registry import Format
from turnkeep._render.budget import context_size

T = TypeVar("T")
Model = Callable[..., object]
Tools = Mapping[str, Callable[..., object]]
Reason = Literal["finished", "max_rounds", "approval", "waiting", "length", "refused", "cut"]

EARLY_STOPS: dict[str | None, Reason] = {"length": "length", "content-filter": "refused"}
NOT_FOR_SUMMARIES = ("tools", "tool_choice", "parallel_tool_calls", "toolConfig", "tool_config", "budget")
REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


@dataclass(frozen=True, slots=True)
class Outcome:
    """Where `run` left a session."""

    reason: Reason
    """Why it stopped:

    - "finished": the model has answered.
    - "max_rounds": it is still calling tools.
    - "approval": a call is held for `approve` or `deny`.
    - "waiting": another worker is streaming a reply, or has just claimed a call.
    - "length", "refused": the provider stopped at the token limit, or refused.
    - "cut": the reply ended early, or the provider failed. Run again to go on.
    """
    text: str | None
    """The model's latest text since the user spoke."""
    pending: list[ToolCall]
    """The calls that have no result."""
    error: str | None = None
    """Why the reply was "cut" or "refused", in the provider's words if it gave any."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as plain JSON."""
        pending = [call.to_dict() for call in self.pending]
        return {"reason": self.reason, "text": self.text, "pending": pending, "error": self.error}

    def __setstate__(self, state: list[Any]) -> None:
        # A pickle of an earlier version lacks the later fields.
        Outcome.__init__(self, *state)


def run(
    session: Session,
    model: Model,
    tools: Tools | None = None,
    /,
    *,
    format: Format | str,
    max_rounds: int | None = None,
    safe_to_repeat: Collection[str] | None = None,
    needs_approval: Collection[str] | None = None,
    parallel: bool | None = False,
    context_window: int | None = None,
    summarize: Callable[[str], object] | None = None,
    on_event: Callable[[Any], object] | None = None,
    **params: object,
) -> Outcome:
    """Calls `model(**request)` and the tools that it asks for, from wherever the session stands.

    `model` is an SDK's function, such as `client.messages.create`, and may give a response or a stream.
    `tools` maps names to functions. A tool's exception goes back to the model, and the model's reaches you.

    Args:
        format: The provider's format, in which each request is made.
        max_rounds: The most replies for each user message. The default is the session's.
        safe_to_repeat: The names of tools to run again if a crash left them running.
        needs_approval: The names of tools whose calls are held until `approve` or `deny`.
        parallel: Whether to run one reply's calls at the same time.
        context_window: The model's limit in tokens. The history is compacted to stay within it.
        summarize: What writes a compaction's summary, in place of `model`.
        on_event: Is called with each event of a stream.
        params: Go to `session.request`, and so to the model: `model="claude-sonnet-4-6", max_tokens=1024`.
    """
    if not isinstance(session, Session):
        raise InvalidInput("run() takes a Session; for an AsyncSession, await run_async()")
    if isinstance(tools, Mapping) and any(map(inspect.iscoroutinefunction, tools.values())):
        raise InvalidInput("a tool is async, so the loop must be run_async()")
    loop = Loop.of(
        session,
        model,
        tools,
        format,
        params,
        max_rounds=max_rounds,
        safe_to_repeat=safe_to_repeat,
        needs_approval=needs_approval,
        parallel=parallel,
        context_window=context_window,
        summarize=summarize,
        on_event=on_event,
    )
    return drive(loop.run())


async def run_async(
    session: AsyncSession | Session,
    model: Model,
    tools: Tools | None = None,
    /,
    *,
    format: Format | str,
    max_rounds: int | None = None,
    safe_to_repeat: Collection[str] | None = None,
    needs_approval: Collection[str] | None = None,
    parallel: bool | None = False,
    context_window: int | None = None,
    summarize: Callable[[str], object] | None = None,
    on_event: Callable[[Any], object] | None = None,
    **params: object,
) -> Outcome:
    """Calls `model(**request)` and the tools that it asks for, as `run` does and with the same options.

    The model and the tools may be async, and those that are not run in worker threads.
    """
    session = AsyncSession(session) if isinstance(session, Session) else session
    loop = AsyncLoop.of(
        session,
        model,
        tools,
        format,
        params,
        max_rounds=max_rounds,
        safe_to_repeat=safe_to_repeat,
        needs_approval=needs_approval,
        parallel=parallel,
        context_window=context_window,
        summarize=summarize,
        on_event=on_event,
    )
    return await loop.run()


@dataclass
class Loop:
    session: Any
    call_model: Model
    tools: Tools
    format: str
    params: dict[str, Any]
    max_rounds: int | None = None
    safe_to_repeat: Collection[str] = ()
    needs_approval: Collection[str] = ()
    parallel: bool = False
    context_window: int = 0
    summarize: Callable[[str], Any] | None = None
    on_event: Callable[[Any], Any] | None = None

    @classmethod
    def of(
        cls,
        session: Any,
        model: Model,
        tools: Tools | None,
        format: str,
        params: dict[str, Any],
        **options: Any,
    ) -> Self:
        """Among the `options`, None stands for the default."""
        if not callable(model) or not isinstance(tools or {}, Mapping):
            raise InvalidInput("pass the session, a callable for the model, and a dict of names to functions")
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            expect_option(name, value)
        return cls(session, model, tools or {}, format, params, **given)

    async def run(self) -> Outcome:
        asked, compacts = False, bool(self.context_window)
        while True:
            ran = await self.run_tools(await done(self.session.pending_tool_calls))
            now, ended = await self.look(functools.partial(self.standing, ran, asked))
            if ended is not None:
                return ended
            window = self.context_window
            if compacts and await self.context_size(self.params.get("counter")) > window * 3 // 4:
                try:
                    await self.compact(keep_tokens=window // 4)
                except InvalidInput as error:
                    warnings.warn(f"{error}. Meanwhile requests are trimmed to fit.", stacklevel=1)
                    compacts = False
            if not (asked := await self.ask_until_taken()):
                cut = outcome("cut", now, await self.look(text_of_turn))
                return replace(cut, error="The model's stream held no event.")

    def standing(self, ran: list[str], asked: bool, tree: Tree) -> tuple[Standing, Outcome | None]:
        """With the outcome if the run ends here. Only then is its text sought, which may be a long walk."""
        now = standing(tree)
        reason = self.reason_to_stop(now, ran, asked)
        return now, outcome(reason, now, text_of_turn(tree)) if reason else None

    async def context_size(self, counter: TokenCounter | None = None) -> int:
        return await self.look(lambda tree: context_size(tree.history, tree.header.setup, counter))

    async def ask_until_taken(self) -> bool:
        """Asks again for as long as `recover` sets something aside, but compacts only once."""
        may_compact = bool(self.context_window)
        while True:
            try:
                asked = await self.ask()
            except Redacted:
                continue
            except Exception as error:
                if not (remedy := await self.remedy(error, may_compact)):
                    raise
            else:
                # A refusal may also come as the first event of a stream.
                last = (await self.look(standing)).last_reply
                failed = asked and last and last.status == "cut" and not last.parts
                if not (last and failed and (remedy := await self.remedy(last.error, may_compact))):
                    return asked
            may_compact = may_compact and remedy == "retry"

    async def remedy(self, error: object, may_compact: bool) -> str | None:
        remedy: str | None = await done(self.session.recover(error))
        if remedy != "compact":
            return remedy
        keep = min(self.context_window, await self.context_size()) // 8
        return remedy if may_compact and await self.compact(keep) else None

    def reason_to_stop(self, now: Standing, ran: list[str], asked: bool) -> Reason | None:
        last = now.last_reply
        waits = any(call.status == "awaiting_approval" for call in now.pending)
        if "taken" in ran or (last and last.status == "streaming"):
            return "waiting"
        if asked and last and last.error:
            return "cut" if last.status == "cut" else "refused"
        # A call that was approved long after its turn gives the model something new to answer.
        if not now.needs_reply and (waits or "answered" not in ran or now.finished):
            return "approval" if waits else EARLY_STOPS.get(last.info.finish if last else None, "finished")
        limit = now.max_rounds if self.max_rounds is None else self.max_rounds
        return "max_rounds" if now.rounds >= limit else None

    async def ask(self) -> bool:
        budget = {"budget": self.context_window} if self.context_window else {}
        request = await done(self.session.request(self.format, **budget | self.params))
        return await self.take(self.session, request, self.on_event)

    async def take(
        self, session: Any, request: dict[str, Any], on_event: Callable[[Any], Any] | None
    ) -> bool:
        """False if the model gave a stream with nothing in it."""
        reply = await self.call(self.call_model, **request)
        if is_stream(reply):
            return await self.drain(session.record(reply, request=request), on_event or (lambda event: None))
        try:
            return bool(await done(session.add_response(reply, request=request)))
        except InvalidInput:
            if not (reply.get("error") if isinstance(reply, Mapping) else getattr(reply, "error", None)):
                raise
        # A gateway may send an error in place of a response, as it would in a stream.
        return await self.drain(session.record([reply], request=request), lambda event: None)

    async def run_tools(self, calls: list[ToolCall]) -> list[str]:
        # Results find their calls by id, so calls that share one must take turns.
        if self.parallel and len({call.id for call in calls}) == len(calls) > 1:
            return await self.together([self.run_tool(call) for call in calls])
        return [await self.run_tool(call) for call in calls]

    async def run_tool(self, call: ToolCall) -> str:
        # One that may have run is left open: the request says so, and a late result can still reach it.
        again = call.status == "running" and call.name in self.safe_to_repeat
        held = call.name in self.needs_approval and not call.approved
        if call.status != "pending" and (held or not again):
            return "left"
        try:
            if held:
                await done(self.session.ask_approval(call.id))
                return "left"
            await done(self.session.start_tool(call.id, retry=again))
        except Conflict:
            return "taken"
        try:
            if call.name not in self.tools:
                raise LookupError(
                    f"there is no tool {call.name!r}; there are: {', '.join(self.tools) or 'none'}"
                )
            output, failed = await self.call(self.tools[call.name], **call.input), False
        except Exception as error:
            output, failed = f"{type(error).__name__}: {error}", True
        # If another worker repeated the call, the first result stands.
        with suppress(Conflict):
            try:
                await done(self.session.add_tool_result(call.id, call.name, output, is_error=failed))
            except InvalidInput as error:
                text, failed = as_text(output, error)
                await done(self.session.add_tool_result(call.id, call.name, text, is_error=failed))
        return "answered"

    async def compact(self, keep_tokens: int) -> bool:
        summarize = self.summarize or self.summarize_with_model
        chunk = self.context_window // 2
        while True:
            with suppress(Redacted):
                summary = self.session.compact(summarize, keep_tokens=keep_tokens, chunk_tokens=chunk)
                return bool(await done(summary))

    async def write_summary(self, scratch: Any, prompt: str) -> Any:
        params = {key: value for key, value in self.params.items() if key not in NOT_FOR_SUMMARIES}
        room = min(self.context_window // 8, 4096)
        params |= {key: max(params[key], room) for key in REPLY_LIMITS if isinstance(params.get(key), int)}
        await done(scratch.add_user_message(prompt))
        await self.take(scratch, await done(scratch.request(self.format, **params)), None)
        return next(iter((await done(scratch.messages))[1:]), None)

    # All that differs between the sync loop and the async one.

    async def look(self, at: Callable[[Tree], T]) -> T:
        return engine_of(self.session).read(at)

    def summarize_with_model(self, prompt: str) -> Any:
        return drive(self.write_summary(Session(), prompt))

    async def call(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        if inspect.iscoroutine(result := function(**arguments)):
            result.close()
            raise InvalidInput(f"{function!r} is async, so the loop must be run_async()")
        return result

    async def drain(self, events: Any, on_event: Callable[[Any], Any]) -> bool:
        if inspect.isasyncgen(events):
            raise InvalidInput("the model's stream is async, so the loop must be run_async()")
        event = None
        with closing(events):
            for event in events:
                on_event(event)
        return event is not None

    async def together(self, jobs: list[Coroutine[Any, Any, str]]) -> list[str]:
        with ThreadPoolExecutor(min(len(jobs), 32)) as pool:
            return list(pool.map(drive, jobs))


class AsyncLoop(Loop):
    async def look(self, at: Callable[[Tree], T]) -> T:
        return await read_in_turn(self.session, at)

    def summarize_with_model(self, prompt: str) -> Any:
        return self.write_summary(AsyncSession(), prompt)

    async def call(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(**arguments)
        return await done(await asyncio.to_thread(function, **arguments))

    async def drain(self, events: Any, on_event: Callable[[Any], Any]) -> bool:
        event = None
        async with aclosing(events):
            async for event in events:
                await done(on_event(event))
        return event is not None

    async def together(self, jobs: list[Coroutine[Any, Any, str]]) -> list[str]:
        return list(await asyncio.gather(*jobs))


def expect_option(name: str, value: Any) -> None:
    if name in ("safe_to_repeat", "needs_approval"):
        names = isinstance(value, Collection) and not isinstance(value, str)
        if not (names and all(isinstance(one, str) for one in value)):
            raise InvalidInput(f"{name} takes a list of names of tools")
    elif name in ("max_rounds", "context_window") and not (type(value) is int and value >= 0):
        raise InvalidInput(f"{name} takes a whole number")
    elif name in ("summarize", "on_event") and not callable(value):
        raise InvalidInput(f"{name} takes a function")


def as_text(output: object, refusal: InvalidInput) -> tuple[str, bool]:
    """An output that has no JSON form, and whether it had to become an error."""
    try:
        return str(output), False
    except Exception:
        return f"The tool ran, but its output cannot be shown: {refusal}", True


def is_stream(reply: Any) -> bool:
    if isinstance(reply, Mapping):
        return "stream" in reply
    if isinstance(reply, Sequence) or hasattr(reply, "model_dump"):
        return False
    return any(hasattr(reply, name) for name in ("__iter__", "__aiter__", "__enter__", "__aenter__"))


def outcome(reason: Reason, now: Standing, text: str | None) -> Outcome:
    last = now.last_reply if reason in ("cut", "refused") else None
    return Outcome(reason, text, now.pending, last.error if last else None)


async def done(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def drive(job: Coroutine[Any, Any, T]) -> T:
    try:
        job.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise InvalidInput("something in the loop is async, so it must be run_async()")
