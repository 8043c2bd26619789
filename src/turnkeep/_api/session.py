"""Session: a history that changes, and is stored as it does."""

import inspect
import os
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Literal, TypeVar, overload

from msgspec.structs import replace

from turnkeep._api.conversation import Conversation, Snapshot, State, read_messages
from turnkeep._engine.change import Change, expect_message_id
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Ledger
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._ingest import message as inputs
from turnkeep._ingest.history import adopted
from turnkeep._model import calls
from turnkeep._model.messages import Message, spending, with_origin, with_part
from turnkeep._model.parts import ToolCall, ToolPart
from turnkeep._model.redaction import Redactor
from turnkeep._model.size import Counter
from turnkeep._model.usage import Usage
from turnkeep._model.values import expect_count, expect_text
from turnkeep._operations import add as editing
from turnkeep._operations import branch as branching
from turnkeep._operations import compact as shortening
from turnkeep._operations import record as recording
from turnkeep._operations import recover as refusals
from turnkeep._operations import replace as replacing
from turnkeep._operations.branch import Branch
from turnkeep._operations.configure import UNSET, Unset, configuring
from turnkeep._operations.list_sessions import SessionInfo, describe_session
from turnkeep._render.renderer import Options, Renderer, Request, Sent
from turnkeep._stores.contract import Backend, expect_session_id
from turnkeep._stores.memory import MemoryBackend
from turnkeep._threads import wait_for
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.names import ANTHROPIC

T = TypeVar("T")


def new_session_id() -> str:
    return f"ses_{os.urandom(10).hex()}"


class Session:
    """A handle on one stored history. `Session()` alone is in memory; `store.session()` gives a durable one.

    Once a method has returned, its change is stored. Every read sees what other handles have written.
    """

    def __init__(
        self, system_prompt: str | None = None, *, tools: Sequence[Any] | None = None, max_rounds: int = 10
    ) -> None:
        backend, session_id = MemoryBackend(), new_session_id()
        self._attach(backend, Engine(backend.log(session_id), session_id))
        self._engine.create(configuring(system_prompt=system_prompt, tools=tools, max_rounds=max_rounds))

    def _attach(self, backend: Backend, engine: Engine) -> None:
        self._backend, self._engine = backend, engine
        self._renderer = Renderer()
        # The last request, until a reply answers it or this handle moves to another branch.
        self._sent: Sent | None = None
        self._last_format: str | None = None

    @classmethod
    def _on(cls, backend: Backend, engine: Engine) -> "Session":
        session = cls.__new__(cls)
        session._attach(backend, engine)
        return session

    # Reading

    @property
    def id(self) -> str:
        return self._engine.id

    @property
    def conversation(self) -> Conversation:
        """A snapshot, to read at leisure or to extend and `save`."""
        return self._engine.read(self._snapshot)

    def _snapshot(self, ledger: Ledger) -> Conversation:
        place, snapshot = ledger.place_of(ledger.head), Snapshot(ledger.id, ledger.history)
        state = State(ledger.history, ledger.header.setup, place.rounds, place.finished, snapshot)
        return Conversation._of(state, self._renderer)

    @property
    def messages(self) -> Sequence[Message]:
        """The current branch, without the system prompt, and with each result inside its call."""
        return self._engine.read(lambda ledger: ledger.history)

    @property
    def last_assistant_text(self) -> str | None:
        return self.conversation.last_assistant_content

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The last reply's unanswered calls, until a user message follows, and any held for approval."""
        return self.conversation.pending_tool_calls

    @property
    def usage(self) -> Usage:
        """All that the session has spent, on every branch."""
        messages = self._engine.read(lambda ledger: {one.id: one for one in ledger.records.values()})
        return Usage._of(spending(*messages.values()))

    @property
    def info(self) -> SessionInfo:
        return self._engine.read(
            lambda ledger: describe_session(ledger.id, ledger.header, ledger.at, len(ledger.branch))
        )

    def __len__(self) -> int:
        return len(self.messages)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Session {self.id!r}>"

    def request(
        self,
        /,
        format: str,
        *,
        model: str | None = None,
        profile: Profile | str | None = None,
        cache: bool | str = False,
        budget: int | None = None,
        counter: Counter | None = None,
        **params: Any,
    ) -> Request:
        """As `Conversation.request`. The next reply is taken to answer this one."""
        history, setup = self._engine.read(lambda ledger: (ledger.history, ledger.header.setup))
        options = Options(format, model, profile, cache, budget, counter)
        request = self._renderer.request(history, setup, options, params)
        self._sent, self._last_format = request._sent, format
        return request

    def to_api_format(self) -> list[dict[str, Any]]:
        """Anthropic's `messages` list alone, repaired."""
        return list(self.request(ANTHROPIC)["messages"])

    # Adding

    def add_user_message(self, content: Any, *, message_id: str | None = None) -> Message:
        """Repeating an add with the same `message_id` and content does nothing, so a retry is safe."""
        message, name = inputs.user_message(content), _optional_id(message_id)
        return self._engine.write(lambda change: editing.add_user(change, message, name))

    def add_assistant_message(
        self, content: Any, tool_calls: Sequence[Any] = (), *, message_id: str | None = None
    ) -> Message:
        reply, sent = inputs.assistant_message(content, tool_calls), self._sent
        # Unlike a response, it may have been written by hand: it answers a request only if that is current.
        if sent is not None and self._engine.read(lambda ledger: len(ledger.history)) != sent.length:
            sent = None
        return self._add_reply(reply, sent, message_id)

    def add_response(
        self, response: Any, *, request: Request | None = None, message_id: str | None = None
    ) -> Message:
        """Records any provider's reply to `request`, by default this handle's last."""
        sent = self._answered(request)
        if response is None:
            raise InvalidInput("a response cannot be None; did the function that calls the model return it?")
        reply = inputs.assistant_message(response, stores_items=not sent or sent.target.stores_items)
        return self._add_reply(reply, sent, message_id)

    def _add_reply(self, reply: Message, sent: Sent | None, message_id: str | None) -> Message:
        name = _optional_id(message_id)
        sent = sent if sent and sent.fits(reply.info.origin.format) else None

        def add(change: Change) -> Message:
            history, setup = change.ledger.history, change.header.setup
            marked = self._renderer.mark(sent.mark(reply) if sent else reply, history, setup)
            return editing.add_reply(change, marked, sent, name)

        stored = self._engine.write(add)
        self._sent = None
        return stored

    def _answered(self, request: Request | None) -> Sent | None:
        if request is not None and not isinstance(request, Request):
            raise InvalidInput("request= takes the very object that request() returned, not a copy of it")
        return self._sent if request is None else request._sent

    @overload
    def record(
        self,
        stream: Iterable[Any] | AbstractContextManager[Any],
        format: str | None = None,
        *,
        request: Request | None = None,
    ) -> Generator[Any, None, None]: ...
    @overload
    def record(
        self,
        stream: AsyncIterable[Any] | AbstractAsyncContextManager[Any],
        format: str | None = None,
        *,
        request: Request | None = None,
    ) -> AsyncGenerator[Any, None]: ...
    def record(self, stream: Any, format: str | None = None, *, request: Request | None = None) -> Any:
        """Passes a stream's events through, storing the reply as it grows.

        If the stream stops short for any reason, the text so far is kept and the reply is marked as cut.
        """
        events = recording.record(
            recording.Recording(self._engine, self._renderer, format, self._answered(request)), stream
        )
        self._sent = None
        return events

    def add_tool_result(
        self,
        tool_use_id: str,
        tool_name: str | None,
        output: Any,
        *,
        is_error: bool = False,
        message_id: str | None = None,
    ) -> Message:
        """Gives a call its result, wherever the call is. The id alone finds it, so the name may be None.

        Repeating a result does nothing. `message_id` names this add, or else the call's reply.
        """
        call_id, result = expect_text(tool_use_id, "tool_use_id"), inputs.tool_result(output, is_error)
        name = _optional_id(message_id)
        return self._engine.write(lambda change: editing.add_result(change, call_id, result, name))

    def save(self, conversation: Conversation) -> Conversation:
        """Stores what was added to a snapshot, and returns the new one. Conflict if the history has moved."""
        if not isinstance(conversation, Conversation):
            raise InvalidInput(f"save() takes a Conversation, not {type(conversation).__name__}")
        with self._engine.lock:
            self._engine.write(lambda change: replacing.save(change, conversation._state))
            return self.conversation

    # Tool calls

    def start_tool(self, call_id: str, *, retry: bool = False) -> Message:
        """Claims a call: of two workers, one gets it and the other gets Conflict.

        `retry` claims again a call that was started before and may have run.
        """
        seen: list[ToolPart] = []

        def start(part: ToolPart, change: Change) -> ToolPart:
            # This runs first on what the handle last saw, and again if the store had moved on.
            seen.append(part)
            if retry and part.state.status == "running" and part != seen[0]:
                raise Conflict(f"tool call {call_id!r} has just been claimed by another worker")
            return calls.start(part, change.now, retry)

        return self._edit_call(call_id, start, current_only=True)

    def ask_approval(self, call_id: str) -> Message:
        """Holds a pending call until some handle, in any process, approves or denies it."""
        return self._edit_call(call_id, lambda part, _: calls.ask_approval(part))

    def approve(self, call_id: str) -> Message:
        """The call becomes pending again, and stays in `pending_tool_calls` until it is started."""
        return self._edit_call(call_id, lambda part, _: calls.approve(part))

    def deny(self, call_id: str, reason: str | None = None) -> Message:
        """Answers the call with an error that tells the model so."""

        def deny(change: Change) -> Message:
            number, index = change.locate(expect_text(call_id, "call_id"))
            return change.answer_at(
                number, index, calls.denial(calls.call_at(change.get(number), index), reason)
            )

        return self._engine.write(deny)

    def _edit_call(
        self, call_id: str, edit: Callable[[ToolPart, Change], ToolPart], current_only: bool = False
    ) -> Message:
        def apply(change: Change) -> Message:
            number, index = change.locate(expect_text(call_id, "call_id"))
            if current_only and not change.is_current(number):
                raise Conflict(f"tool call {call_id!r} is on a branch that has been left; switch to it first")
            part = edit(calls.call_at(change.get(number), index), change)
            return change.edit_call(number, index, lambda message, at: with_part(message, at, part))

        return self._engine.write(apply)

    # Moving through history

    def _move(self, draw_up: Callable[[Change], T]) -> T:
        result = self._engine.write(draw_up)
        self._sent = None
        return result

    def undo_last(self) -> list[Message]:
        """Takes back the user's last message and all that followed, and returns them."""
        return self._move(branching.undo)

    def redo(self) -> list[Message]:
        """Reverses the last undo, rewind, switch, replace or clear, unless messages were added since."""
        return self._move(branching.redo)

    def rewind(self, message_id: str | Message, *, before: bool = False) -> list[Message]:
        """Makes a message the last one, or with `before` takes it back too. Returns what was taken back."""
        return self._move(lambda change: branching.rewind(change, _id_of(message_id), before))

    def branches(self) -> list[Branch]:
        """The branches that have been left, oldest first."""
        return self._engine.read(branching.branches)

    def switch(self, branch: Branch | str) -> None:
        self._move(lambda change: branching.switch(change, _id_of(branch)))

    def clear(self) -> None:
        self._move(lambda change: branching.keep_first(change, 0))

    def replace(self, new_messages: Iterable[Any] | Conversation) -> None:
        """Puts other messages, in any format, in place of the history. The old one remains as a branch."""
        source = read_messages(new_messages)

        def replace_all(change: Change) -> None:
            ours, theirs = change.header.setup, source.setup
            change.configure(
                setup=replace(ours, system=theirs.system or ours.system, tools=theirs.tools or ours.tools)
            )
            replacing.replace_all(change, adopted(source.messages, change.header.setup))

        self._move(replace_all)

    def fork(self, id: str | None = None, *, at: str | Message | None = None) -> "Session":
        """A new session with the current branch, or the branch up to the message `at`."""
        name = new_session_id() if id is None else expect_session_id(id)
        fill = self._engine.read(lambda ledger: branching.forking(ledger, None if at is None else _id_of(at)))
        engine = Engine(self._backend.log(name), name, self._engine.scope)
        if not engine.create(fill):
            raise Conflict(f"the id {name!r} is taken; choose another for the fork")
        return self._on(self._backend, engine)

    # Keeping it short

    def compact(
        self,
        summarize: Callable[[str], Any],
        *,
        keep_tokens: int,
        instructions: str | None = None,
        chunk_tokens: int | None = None,
        counter: Counter | None = None,
    ) -> Message | None:
        """Has the model see a summary in place of all but the newest `keep_tokens`. Returns the summary.

        `summarize` maps a prompt to a string or a provider's response, and may be async. With
        `chunk_tokens`, it reads a longer transcript in pieces of that size. None if there was nothing to do.
        """
        steps = shortening.compacting(
            self._engine, summarize, keep_tokens, instructions, chunk_tokens, counter
        )
        step = shortening.advance(steps, None)
        while isinstance(step, str):
            summary = summarize(step)
            step = shortening.advance(steps, wait_for(summary) if inspect.isawaitable(summary) else summary)
        return step

    def undo_compaction(self) -> None:
        """Has the model see again what the last compaction summarised. Later messages stay."""
        self._move(shortening.undo_compaction)

    def prune(
        self, *, keep_tokens: int = 40_000, min_tokens: int = 20_000, counter: Counter | None = None
    ) -> int:
        """Clears all but the newest `keep_tokens` of tool output from the view, and returns how many results.

        It waits until that frees `min_tokens`, so that a cached prefix changes seldom.
        """
        keep, least = expect_count(keep_tokens, "keep_tokens"), expect_count(min_tokens, "min_tokens")
        return self._engine.write(lambda change: shortening.prune(change, keep, least, counter))

    def recover(self, error: object) -> Literal["retry", "compact"] | None:
        """Given a provider's refusal, says what will help.

        "retry": it refused opaque data, which is now set aside. "compact": the request is too long.
        None: it is neither, or there is nothing left to set aside.
        """
        kind = refusals.classify(error)
        if kind != "opaque":
            return "compact" if kind else None

        def set_aside(change: Change) -> bool:
            for number in change.ledger.branch:
                if refusals.holds_opaque_data(message := change.get(number), self._last_format):
                    change.update(number, with_origin(message, set_aside=True))
            return bool(change)

        return "retry" if self._engine.write(set_aside) else None

    # The session itself

    def configure(
        self,
        *,
        system_prompt: str | Unset | None = UNSET,
        tools: Sequence[Any] | Unset | None = UNSET,
        title: str | Unset | None = UNSET,
        metadata: Mapping[str, Any] | Unset | None = UNSET,
        owner: str | Unset | None = UNSET,
        max_rounds: int | Unset = UNSET,
        result_limit: int | Unset | None = UNSET,
    ) -> None:
        """Sets what is given, and None clears it. `result_limit` caps each result sent, in tokens."""
        if self._engine.scope is not None and owner not in (UNSET, self._engine.scope):
            raise InvalidInput("a store that is scoped to one owner cannot give a session to another")
        self._engine.write(
            configuring(
                system_prompt=system_prompt,
                tools=tools,
                title=title,
                metadata=metadata,
                owner=owner,
                max_rounds=max_rounds,
                result_limit=result_limit,
            )
        )

    def redact(self, secret: str) -> int:
        """Replaces a secret with "[redacted]" on every branch, for good. Returns how often it was found."""
        if len(expect_text(secret, "secret").strip()) < 3:
            raise InvalidInput("a secret must have at least 3 characters, or redacting would wreck the text")
        count, leftovers = (
            self._move(lambda change: editing.redact(change, Redactor(secret))),
            Redactor(secret),
        )
        with self._engine.lock:
            self._engine.log.scrub(leftovers.data)
        self._renderer = Renderer()
        return count + leftovers.count


def _optional_id(message_id: str | None) -> str | None:
    return None if message_id is None else expect_message_id(message_id)


def _id_of(value: Message | Branch | str) -> str:
    return value.id if isinstance(value, Message | Branch) else expect_text(value, "an id")
