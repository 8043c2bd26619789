"""Session: a history that changes, and is stored as it does."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from types import EllipsisType
from typing import Any, Literal, TypeVar, overload

from turnkeep._api.conversation import Conversation, conversation_of, read_messages, state_of
from turnkeep._engine.catalogue import Catalogue, open_catalogue
from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.spending import usage_in
from turnkeep._engine.tree import Tree
from turnkeep._errors import InvalidInput
from turnkeep._ingest.message import assistant_message, ephemeral_message, user_message
from turnkeep._ingest.result import tool_result
from turnkeep._log import logger
from turnkeep._model import calls
from turnkeep._model.ids import new_session_id, optional_message_id
from turnkeep._model.messages import Message, last_reply_text, with_metadata
from turnkeep._model.parts import ToolCall
from turnkeep._model.size import TokenCounter
from turnkeep._model.state import Snapshot, State
from turnkeep._model.usage import Usage
from turnkeep._model.values import expect_count, expect_text
from turnkeep._operations import (
    add,
    compact,
    configure,
    follow,
    follow_live,
    fork,
    prune,
    read_recent,
    record,
    recover,
    redact,
    replace,
    runs,
    save,
    tool_calls,
)
from turnkeep._operations import branch as branching
from turnkeep._operations.annotate import annotate, annotated, expect_metadata
from turnkeep._operations.branch import Branch
from turnkeep._operations.list_sessions import SessionInfo, info_of
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import Format
from turnkeep._render.renderer import Options, Renderer
from turnkeep._render.request import Request, sent_with
from turnkeep._render.sent import Sent
from turnkeep._threads import wait_for
from turnkeep.events import Event

T = TypeVar("T")
Chunk = TypeVar("Chunk")


class Session:
    """A handle on one stored history. `Session()` alone is in memory; `store.session()` gives a durable one.

    Once a method has returned, its change is stored. Every read sees what other handles have written, and
    threads may share a handle. `tools` are definitions in any provider's shape.
    """

    def __init__(
        self, system_prompt: str | None = None, *, tools: Sequence[object] | None = None, max_rounds: int = 10
    ) -> None:
        catalogue = open_catalogue("memory:", sync=False)
        self._attach(catalogue, catalogue.engine(new_session_id()))
        self._engine.create(
            configure.configuring(system_prompt=system_prompt, tools=tools, max_rounds=max_rounds)
        )

    def _attach(self, catalogue: Catalogue, engine: Engine) -> None:
        self._catalogue, self._engine = catalogue, engine
        self._renderer = Renderer()
        # The last request, until a reply answers it or this handle moves to another branch.
        self._sent: Sent | None = None
        # The same, but kept for `recover`, as a stream may be refused after it was handed to `record`.
        self._last_sent: Sent | None = None

    # Reading

    @property
    def id(self) -> str:
        """What `store.session` opens it by."""
        return self._engine.id

    @property
    def conversation(self) -> Conversation:
        """A snapshot, to read at leisure or to extend and `save`."""
        return self._engine.read(self._snapshot)

    def _snapshot(self, tree: Tree) -> Conversation:
        place, history = tree.place_of(tree.head), tree.history.whole()
        state = State(history, tree.header.setup, place.rounds, place.finished, Snapshot(tree.id, history))
        return conversation_of(state, self._renderer)

    @property
    def messages(self) -> Sequence[Message]:
        """The current branch, without the system prompt, and with each result inside its call."""
        return self._engine.read(lambda tree: tree.history.whole())

    def recent_messages(self, limit: int = 50, *, before: str | Message | None = None) -> list[Message]:
        """The newest `limit` messages, oldest first. It loads no others, however long the session is.

        For the page before, pass the first of these, or its id, as `before`.
        """
        most, name = expect_count(limit, "limit"), None if before is None else _id_of(before)
        return self._engine.read(lambda tree: read_recent.recent_messages(tree, most, name))

    def siblings(self, message: str | Message) -> list[Message]:
        """A message and its alternatives, oldest first: all that follow the same message, on any branch.

        They are the versions of a question that was edited, or of a reply that was made again.
        """
        name = _id_of(message)
        return self._engine.read(lambda tree: read_recent.siblings(tree, name))

    @property
    def last_assistant_text(self) -> str | None:
        """The text of the latest reply that has any."""
        return self._engine.read(lambda tree: last_reply_text(reversed(tree.history)))

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The last reply's unanswered calls, until a user message follows, and any held for approval."""
        return self._engine.read(lambda tree: calls.pending_calls(tree.history))

    @property
    def usage(self) -> Usage:
        """All that the session has spent, on every branch."""
        return usage_in(self._engine)

    @property
    def info(self) -> SessionInfo:
        """Its title, owner, metadata, times and length, as `store.sessions` lists them."""
        return self._engine.read(info_of)

    def __len__(self) -> int:
        return self._engine.read(lambda tree: len(tree.history))

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Session {self.id!r}>"

    def request(
        self,
        /,
        format: Format | str,
        *,
        model: str | None = None,
        profile: Profile | str | None = None,
        cache: bool | str = False,
        budget: int | None = None,
        counter: TokenCounter | None = None,
        ephemeral: object = None,
        **params: object,
    ) -> Request:
        """Valid keyword arguments for the format's official SDK, with `params` merged in.

        `model` goes into the request and picks the quirks to allow for, and `profile` overrides those.
        `cache` places cache marks: True, or "1h". `budget` leaves out the oldest messages until the request
        fits that many tokens, as `counter` counts them or else by an estimate. `ephemeral` is content that
        is sent after the user's last message and not stored, such as the time or retrieved passages.

        The next reply that this handle stores is taken to answer this request.
        """
        options = Options(format, model, profile, cache, budget, counter, ephemeral_message(ephemeral))
        request = render(self, options, params)
        self._sent = sent_with(request)
        return request

    def to_api_format(self) -> list[dict[str, Any]]:
        """Anthropic's `messages` list alone, repaired. `request` gives the whole, for any provider."""
        return list(self.request("anthropic")["messages"])

    # Adding

    def add_user_message(
        self, content: object, *, message_id: str | None = None, metadata: Mapping[str, object] | None = None
    ) -> Message:
        """Adds a user's message, and returns it as it was stored.

        `content` is a string, the bytes of an image or a PDF, content blocks, a list of those, or a whole
        message in any provider's format. Repeating an add with the same `message_id` and content does
        nothing, so a retry is safe. It raises `Conflict` if the content differs or the message was undone.
        `metadata` is your own notes on it, as in `annotate`.
        """
        message = with_metadata(user_message(content), expect_metadata(metadata))
        name = optional_message_id(message_id)
        return self._engine.write(lambda change: add.add_user(change, message, name))

    def add_assistant_message(
        self,
        content: object,
        tool_calls: Sequence[object] = (),
        *,
        message_id: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Message:
        """Adds a reply that you wrote or took apart. For a provider's response, use `add_response`.

        `content` is a string, content blocks, a wire message or None. Each call has an `id`, a `name` and an
        `input`, or is in any provider's shape. `message_id` and `metadata` are as in `add_user_message`.
        """
        reply, sent = assistant_message(content, tool_calls), self._sent
        # Unlike a response, it may have been written by hand: it answers a request only if that is current.
        if sent is not None and len(self) != sent.length:
            sent = None
        return self._add_reply(reply, sent, message_id, metadata)

    def add_response(
        self,
        response: object,
        *,
        request: Request | None = None,
        message_id: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Message:
        """Stores any provider's response, as an SDK's object or a dict, with its calls, reasoning and usage.

        It answers `request`, by default this handle's last, and is later shown after the last message that
        it saw. `message_id` and `metadata` are as in `add_user_message`. It raises `Conflict` if the reply
        repeats a secret that has been redacted since the request.
        """
        sent = self._answered(request)
        if response is None:
            raise InvalidInput("a response cannot be None; did the function that calls the model return it?")
        reply = assistant_message(response, modes=sent.target.modes if sent else frozenset())
        return self._add_reply(reply, sent, message_id, metadata)

    def _add_reply(
        self, reply: Message, sent: Sent | None, message_id: str | None, metadata: object
    ) -> Message:
        reply, name = with_metadata(reply, expect_metadata(metadata)), optional_message_id(message_id)
        stored = self._engine.write(
            lambda change: add.add_whole_reply(change, reply, sent, self._renderer, name)
        )
        self._sent = None
        return stored

    def _answered(self, request: Request | None) -> Sent | None:
        if request is not None and not isinstance(request, Request):
            raise InvalidInput(
                "request= takes the very object that request() returned, not a plain dict of it"
            )
        return (None if request is None else sent_with(request)) or self._sent

    @overload
    def record(
        self,
        stream: Mapping[str, object],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Generator[dict[str, Any], None, None]: ...
    @overload
    def record(
        self,
        stream: AsyncIterable[Chunk] | AbstractAsyncContextManager[AsyncIterable[Chunk]],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> AsyncGenerator[Chunk, None]: ...
    @overload
    def record(
        self,
        stream: Iterable[Chunk] | AbstractContextManager[Iterable[Chunk]],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Generator[Chunk, None, None]: ...
    def record(
        self,
        stream: object,
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> object:
        """Passes a stream's events through unchanged, storing the reply as it grows.

        It takes any provider's stream or stream manager, sync or async, or boto3's response that holds one.
        The reply answers `request`, by default this handle's last. If the stream stops short for any reason,
        the text so far is kept and the reply is marked as cut. `metadata` is as in `add_user_message`.
        """
        sent, notes = self._answered(request), expect_metadata(metadata)
        recording = record.Recording(self._engine, self._renderer, format, sent, notes)
        events = record.record(recording, stream)
        self._sent = None
        return events

    def add_tool_result(
        self,
        tool_use_id: str,
        tool_name: str | None,
        output: object,
        *,
        is_error: bool = False,
        message_id: str | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Message:
        """Gives a call its result, wherever the call is, and returns the reply that holds it.

        The id alone finds the call, so the name may be None. Text stays text, content blocks and the bytes
        of an image or a PDF stay media, and other data becomes JSON. The same result again does nothing, and
        another raises `Conflict`. `message_id` names this add, or else the reply that holds the call.
        `metadata` is merged into that reply's notes.
        """
        call_id, result = expect_text(tool_use_id, "tool_use_id"), tool_result(output, is_error)
        name, notes = optional_message_id(message_id), expect_metadata(metadata)
        return self._engine.write(
            lambda change: annotated(change, add.add_result(change, call_id, result, name), notes)
        )

    def annotate(self, message: str | Message, values: Mapping[str, object], /) -> Message:
        """Merges `values` into a message's `metadata`, and returns the message. None takes a key out.

        They are your own JSON, such as a rating or a trace id. No model is ever sent them.
        """
        name, notes = _id_of(message), expect_metadata(values)
        return self._engine.write(lambda change: annotate(change, name, notes))

    def save(self, conversation: Conversation) -> Conversation:
        """Stores what was added to a snapshot, and returns the new snapshot.

        It raises `Conflict` if the history has changed since `session.conversation` gave that snapshot.
        """
        if not isinstance(conversation, Conversation):
            raise InvalidInput(f"save() takes a Conversation, not {type(conversation).__name__}")
        with self._engine.lock:
            self._engine.write(lambda change: save.save(change, state_of(conversation)))
            return self.conversation

    # Tool calls

    def start_tool(self, call_id: str, *, retry: bool = False) -> Message:
        """Claims a call before you run it: of two workers, one gets it and the other gets `Conflict`.

        `retry` claims again a call that was started before and may have run.
        """
        return tool_calls.start(self._engine, call_id, retry)

    def ask_approval(self, call_id: str) -> Message:
        """Holds a pending call until some handle, in any process, approves or denies it."""
        return self._engine.write(lambda change: tool_calls.ask_approval(change, call_id))

    def approve(
        self, call_id: str, *, input: Mapping[str, object] | None = None, by: str | None = None
    ) -> Message:
        """Lets a held call go ahead. It stays in `pending_tool_calls` until it is started.

        `input` takes the place of all its arguments. The record keeps the model's too, the model is told, and
        `run` checks them as it would the model's. `by` says who decided.
        """
        return self._engine.write(lambda change: tool_calls.approve(change, call_id, input, by))

    def deny(self, call_id: str, reason: str | None = None, *, by: str | None = None) -> Message:
        """Refuses a call that has not started. The model gets an error that says so, with the `reason`."""
        return self._engine.write(lambda change: tool_calls.deny(change, call_id, reason, by))

    # Runs

    @property
    def running(self) -> bool:
        """Whether a run is live on it, in any process."""
        return self._engine.read(lambda tree: tree.run.is_live)

    def stop(self) -> bool:
        """Ends the live run within a second, in whichever process, and returns whether there was one.

        The text so far is kept, and no further tool starts. One that is under way goes on, and its result
        is stored.
        """
        return runs.stop(self._engine)

    def follow(self, after: str | None = None) -> Generator[Event, None, None]:
        """Yields the latest run's events from its start, or those of a cursor's run from after that cursor.

        The run may be in any process. It ends when that run has, and closing it stops nothing.
        """
        return follow_live.follow(follow.follower(self._engine, after))

    # Moving through history

    def _move(self, draw_up: Callable[[Change], T]) -> T:
        result = self._engine.write(draw_up)
        self._sent = None
        return result

    def undo_last(self) -> list[Message]:
        """Takes back the user's last message and all that followed, and returns them. Nothing is erased."""
        return self._move(branching.undo)

    def redo(self) -> list[Message]:
        """Reverses the last undo, rewind, switch, replace or clear, and returns the messages that came back.

        It does nothing once a message has been added since.
        """
        return self._move(branching.redo)

    def rewind(self, message_id: str | Message, *, before: bool = False) -> list[Message]:
        """Makes a message the last one, or with `before` takes it back too. Returns what was taken back."""
        return self._move(lambda change: branching.rewind(change, _id_of(message_id), before))

    def branches(self) -> list[Branch]:
        """The branches that have been left, oldest first."""
        return self._engine.read(branching.branches)

    def switch(self, branch: Branch | str) -> None:
        """Makes a branch the current one. It takes a `Branch`, its id, or the id of the message to end on."""
        self._move(lambda change: branching.switch(change, _id_of(branch)))

    def clear(self) -> None:
        """Starts afresh with the same system prompt and tools. The messages remain as a branch."""
        self._move(lambda change: branching.keep_first(change, 0))

    def replace(self, new_messages: Iterable[object] | Conversation) -> None:
        """Puts other messages, in any format, in place of the history. The old one remains as a branch."""
        messages, setup = read_messages(new_messages)
        self._move(lambda change: replace.replace_history(change, messages, setup))

    def fork(self, id: str | None = None, *, at: str | Message | None = None) -> "Session":
        """A new session in the same store, with the current branch, or the branch up to the message `at`.

        It raises `Conflict` if `id` is taken. Open calls count as running there, as they may yet run here.
        """
        last = None if at is None else _id_of(at)
        return _attached(type(self), self._catalogue, fork.fork(self._catalogue, self._engine, id, last))

    # Keeping it short

    def compact(
        self,
        summarize: Callable[[str], object],
        *,
        keep_tokens: int,
        instructions: str | None = None,
        chunk_tokens: int | None = None,
        counter: TokenCounter | None = None,
    ) -> Message | None:
        """Has the model see a summary in place of all but the newest `keep_tokens`. The record keeps it all.

        `summarize` maps a prompt to a string or a provider's response, and may be async. `instructions`
        replace the start of that prompt. With `chunk_tokens`, a longer transcript is summarised in pieces of
        that size. It returns the summary, or None if there was nothing to summarise.
        """
        steps = compact.compacting(self._engine, summarize, keep_tokens, instructions, chunk_tokens, counter)
        step = compact.advance(steps, None)
        while isinstance(step, str):
            summary = summarize(step)
            step = compact.advance(steps, wait_for(summary) if inspect.isawaitable(summary) else summary)
        return step

    def undo_compaction(self) -> None:
        """Has the model see again what the last compaction summarised. Later messages stay."""
        self._move(compact.undo_compaction)

    def prune(
        self, *, keep_tokens: int = 40_000, min_tokens: int = 20_000, counter: TokenCounter | None = None
    ) -> int:
        """Clears all but the newest `keep_tokens` of tool output from the view, and returns how many results.

        It waits until that frees `min_tokens`, so that a cached prefix changes seldom.
        """
        keep, least = expect_count(keep_tokens, "keep_tokens"), expect_count(min_tokens, "min_tokens")
        return self._engine.write(lambda change: prune.prune(change, keep, least, counter))

    def recover(self, error: object) -> Literal["retry", "compact"] | None:
        """Given a provider's refusal, as an exception, a response body or its text, says what will help.

        "retry": it refused opaque data or a file, which is now set aside. "compact": the request is too long.
        None: it is neither, or there is nothing left to set aside.
        """
        return recover.recover(self._engine, error, self._last_sent)

    # The session itself

    def configure(
        self,
        *,
        system_prompt: str | EllipsisType | None = ...,
        tools: Sequence[object] | EllipsisType | None = ...,
        title: str | EllipsisType | None = ...,
        metadata: Mapping[str, object] | EllipsisType | None = ...,
        owner: str | EllipsisType | None = ...,
        max_rounds: int | EllipsisType = ...,
        result_limit: int | EllipsisType | None = ...,
    ) -> None:
        """Stores the settings that are given, and leaves the others alone. None clears one.

        `metadata` is your own JSON. `result_limit` caps each result that is sent, in tokens.
        """
        configure.configure(
            self._catalogue,
            self._engine,
            system_prompt=system_prompt,
            tools=tools,
            title=title,
            metadata=metadata,
            owner=owner,
            max_rounds=max_rounds,
            result_limit=result_limit,
        )

    def redact(self, secret: str) -> int:
        """Replaces a secret with "[redacted]" on every branch, for good. Returns how often it was found."""
        count = redact.redact(self._engine, secret)
        self._catalogue.erase()
        # These hold copies of what was sent. `_sent` must stay, to tell whether its reply has the secret.
        self._last_sent, self._renderer = None, Renderer()
        return count


def session_on(catalogue: Catalogue, engine: Engine) -> Session:
    return _attached(Session, catalogue, engine)


def engine_of(session: Session) -> Engine:
    return session._engine


def renderer_of(session: Session) -> Renderer:
    return session._renderer


def render(
    session: Session,
    options: Options,
    params: dict[str, object],
    read: Callable[[Callable[[Tree], Request]], Request] | None = None,
) -> Request:
    """Here `params` may have any names, even those of the options. A run passes its lease's `read`."""

    def look(tree: Tree) -> Request:
        request = session._renderer.request(tree.history, tree.header.setup, options, dict(params))
        if (sent := sent_with(request)) is not None:
            sent.source = tree.id, tree.header.redactions
        return request

    request = (read or session._engine.read)(look)
    session._last_sent = sent_with(request)
    if request.repairs:
        rules = sorted({repair.rule for repair in request.repairs})
        logger().debug(
            "session %r: its request has %d repairs, under %s", session.id, len(request.repairs), rules
        )
    return request


def _attached(kind: type[Session], catalogue: Catalogue, engine: Engine) -> Session:
    session = kind.__new__(kind)
    session._attach(catalogue, engine)
    return session


def _id_of(value: Message | Branch | str) -> str:
    return value.id if isinstance(value, Message | Branch) else expect_text(value, "an id")
