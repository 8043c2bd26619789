"""The agent loop: model, tools, model. It uses only public names, so copy it and make it your own.

It is written once, as a coroutine. `run` drives that without an event loop, as nothing in it then waits.
"""

import asyncio
import inspect
from collections.abc import Callable, Collection, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeVar

from turnkeep import AsyncSession, Conflict, Conversation, InvalidInput, Session, ToolCall

T = TypeVar("T")
Model = Callable[..., Any]
Tools = Mapping[str, Callable[..., Any]]
Reason = Literal["finished", "max_rounds", "approval", "waiting", "length", "refused", "cut"]

EARLY_STOPS: dict[str | None, Reason] = {"length": "length", "content-filter": "refused"}
NOT_FOR_SUMMARIES = ("tools", "tool_choice", "parallel_tool_calls", "toolConfig", "tool_config", "budget")


@dataclass(frozen=True, slots=True)
class Outcome:
    """Why the loop stopped, the model's latest text, and the calls that are still open."""

    reason: Reason
    text: str | None
    pending: list[ToolCall]


def run(
    session: Session, model: Model, tools: Tools | None = None, /, *, format: str, **options: Any
) -> Outcome:
    """Calls `model(**request)` and the tools that it asks for, from wherever the session stands.

    The options are `max_rounds`, `safe_to_repeat`, `needs_approval`, `parallel`, `context_window`,
    `summarize` and `on_event`. All others go to `session.request`, and so on to the model.
    """
    if not isinstance(session, Session):
        raise InvalidInput("run() takes a Session; for an AsyncSession, await run_async()")
    if isinstance(tools, Mapping) and any(map(inspect.iscoroutinefunction, tools.values())):
        raise InvalidInput("a tool is async, so the loop must be run_async()")
    return drive(Loop.of(session, model, tools, format, options).run())


async def run_async(
    session: AsyncSession | Session,
    model: Model,
    tools: Tools | None = None,
    /,
    *,
    format: str,
    **options: Any,
) -> Outcome:
    """As `run`. The model and the tools may be async, and those that are not run in worker threads."""
    session = AsyncSession(session) if isinstance(session, Session) else session
    return await AsyncLoop.of(session, model, tools, format, options).run()


@dataclass
class Loop:
    session: Any
    call_model: Model
    tools: Tools
    format: str
    params: dict[str, Any]
    max_rounds: int | None = field(default=None, kw_only=True)
    safe_to_repeat: Collection[str] = field(default=(), kw_only=True)
    needs_approval: Collection[str] = field(default=(), kw_only=True)
    parallel: bool = field(default=False, kw_only=True)
    context_window: int = field(default=0, kw_only=True)
    summarize: Callable[[str], Any] | None = field(default=None, kw_only=True)
    on_event: Callable[[Any], Any] | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls, session: Any, model: Model, tools: Tools | None, format: str, options: dict[str, Any]
    ) -> Self:
        if not callable(model) or not isinstance(tools or {}, Mapping):
            raise InvalidInput("pass the session, a callable for the model, and a dict of names to functions")
        ours = {one.name: options.pop(one.name) for one in fields(cls) if one.kw_only and one.name in options}
        if isinstance(ours.get("safe_to_repeat"), str) or isinstance(ours.get("needs_approval"), str):
            raise InvalidInput("safe_to_repeat and needs_approval take a list of names, not one name")
        return cls(session, model, tools or {}, format, options, **ours)

    async def run(self) -> Outcome:
        asked = False
        while True:
            ran = await self.run_tools(await done(self.session.pending_tool_calls))
            conversation = await done(self.session.conversation)
            if reason := self.reason_to_stop(conversation, ran, asked):
                return Outcome(reason, conversation.last_assistant_content, conversation.pending_tool_calls)
            window = self.context_window
            if window and conversation.context_size(self.params.get("counter")) > window * 3 // 4:
                await self.compact(keep_tokens=window // 4)
            try:
                await self.ask()
            except Exception as error:
                remedy = await done(self.session.recover(error))
                keep = min(window or 0, conversation.context_size()) // 8
                if not (remedy == "retry" or (remedy and window and await self.compact(keep))):
                    raise
                await self.ask()
            asked = True

    def reason_to_stop(self, conversation: Conversation, ran: list[str], asked: bool) -> Reason | None:
        replies = (
            one for one in reversed(conversation.messages) if one.role == "assistant" and not one.info.summary
        )
        last = next(replies, None)
        waits = any(call.status == "awaiting_approval" for call in conversation.pending_tool_calls)
        if "taken" in ran or (last and last.status == "streaming"):
            return "waiting"
        if asked and last and last.status == "cut":
            return "cut"
        # A call that was approved long after its turn gives the model something new to answer.
        if not conversation.needs_reply and (waits or "answered" not in ran or conversation.finished):
            return "approval" if waits else EARLY_STOPS.get(last.info.finish if last else None, "finished")
        limit = conversation.max_rounds if self.max_rounds is None else self.max_rounds
        return "max_rounds" if conversation.rounds >= limit else None

    async def ask(self) -> None:
        budget = {"budget": self.context_window} if self.context_window else {}
        request = await done(self.session.request(self.format, **budget | self.params))
        await self.take(self.session, request, self.on_event)

    async def take(
        self, session: Any, request: dict[str, Any], on_event: Callable[[Any], Any] | None
    ) -> None:
        reply = await self.call(self.call_model, **request)
        streams = any(hasattr(reply, name) for name in ("__next__", "__anext__", "__enter__", "__aenter__"))
        if streams or (isinstance(reply, Mapping) and "stream" in reply):
            await self.drain(session.record(reply, request=request), on_event or (lambda event: None))
        else:
            await done(session.add_response(reply, request=request))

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
            except InvalidInput:
                await done(self.session.add_tool_result(call.id, call.name, str(output)))
        return "answered"

    async def compact(self, keep_tokens: int) -> bool:
        summarize = self.summarize or self.summarize_with_model
        chunk = self.context_window // 2
        return bool(await done(self.session.compact(summarize, keep_tokens=keep_tokens, chunk_tokens=chunk)))

    async def write_summary(self, scratch: Any, prompt: str) -> Any:
        params = {key: value for key, value in self.params.items() if key not in NOT_FOR_SUMMARIES}
        await done(scratch.add_user_message(prompt))
        await self.take(scratch, await done(scratch.request(self.format, **params)), None)
        return next(iter((await done(scratch.messages))[1:]), None)

    # All that differs between the sync loop and the async one.

    def summarize_with_model(self, prompt: str) -> Any:
        return drive(self.write_summary(Session(), prompt))

    async def call(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        if inspect.iscoroutine(result := function(**arguments)):
            result.close()
            raise InvalidInput(f"{function!r} is async, so the loop must be run_async()")
        return result

    async def drain(self, events: Any, on_event: Callable[[Any], Any]) -> None:
        with closing(events):
            for event in events:
                on_event(event)

    async def together(self, jobs: list[Coroutine[Any, Any, str]]) -> list[str]:
        with ThreadPoolExecutor(min(len(jobs), 32)) as pool:
            return list(pool.map(drive, jobs))


class AsyncLoop(Loop):
    def summarize_with_model(self, prompt: str) -> Any:
        return self.write_summary(AsyncSession(), prompt)

    async def call(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(**arguments)
        return await done(await asyncio.to_thread(function, **arguments))

    async def drain(self, events: Any, on_event: Callable[[Any], Any]) -> None:
        async with aclosing(events):
            async for event in events:
                await done(on_event(event))

    async def together(self, jobs: list[Coroutine[Any, Any, str]]) -> list[str]:
        return list(await asyncio.gather(*jobs))


async def done(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def drive(job: Coroutine[Any, Any, T]) -> T:
    try:
        job.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise InvalidInput("something in the loop is async, so it must be run_async()")
