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
from turnkeep._model.arguments import expect_count, expect_text
from turnkeep._model.ids import new_session_id, optional_message_id
from turnkeep._model.messages import Message, last_reply_text, with_metadata
from turnkeep._model.parts import ToolCall
from turnkeep._model.size import TokenCounter
from turnkeep._model.state import Snapshot, State
from turnkeep._model.usage import Usage
from turnkeep._model.values import thaw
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
    """One stored conversation, with methods to add to it and to turn it into requests.

    `Store.session` opens a durable session. Calling `Session()` directly makes one that lives in memory.

    Once a method has returned, its change is stored. Every read sees what other threads and processes have
    written, and threads may share one `Session` object. `len(session)` is the number of messages on the
    current branch, and a session is true even when it is empty.

    Args:
        system_prompt: The system prompt to send with every request.
        tools: Tool definitions to send with every request, in any provider's shape.
        max_rounds: The most replies that `run` asks for after each user message.

    Examples:
        >>> session = turnkeep.Session("Be brief.")
        >>> question = session.add_user_message("Where is order 17?")
        >>> session.request("openai-chat")["messages"]
        [{'role': 'system', 'content': 'Be brief.'},
         {'role': 'user', 'content': 'Where is order 17?'}]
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
        """The session's id, which `Store.session` takes to open it again."""
        return self._engine.id

    @property
    def system_prompt(self) -> str | None:
        """The text of the system prompt, or None if there is none. `configure` changes it."""
        return self._engine.read(lambda tree: tree.header.setup.system_prompt)

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Copies of the stored tool definitions, each in the shape that it was given in.

        `configure` changes them. The functions that you pass to `run` are not stored, so they are not here.
        """
        return [thaw(tool) for tool in self._engine.read(lambda tree: tree.header.setup.tools)]

    @property
    def conversation(self) -> Conversation:
        """A snapshot of the current branch, as an immutable `Conversation`.

        Later changes to the session do not affect it. You can extend it and pass the result to `save`.
        """
        return self._engine.read(self._snapshot)

    def _snapshot(self, tree: Tree) -> Conversation:
        place, history = tree.place_of(tree.head), tree.history.whole()
        state = State(history, tree.header.setup, place.rounds, place.finished, Snapshot(tree.id, history))
        return conversation_of(state, self._renderer)

    @property
    def messages(self) -> Sequence[Message]:
        """All the messages on the current branch, oldest first.

        The system prompt is not among them, and each tool result is inside the reply that made its call. This
        loads the whole branch, so use `recent_messages` to page through a long session.
        """
        return self._engine.read(lambda tree: tree.history.whole())

    def recent_messages(self, limit: int = 50, *, before: str | Message | None = None) -> list[Message]:
        """Returns the newest messages, oldest first, without loading any others.

        Args:
            limit: The most messages to return. A shorter list means that you have reached the start.
            before: A message or its id. Only earlier messages are returned, so pass the first message of one
                page to get the page before it.

        Raises:
            NotFound: The session has no message `before`.
        """
        most, name = expect_count(limit, "limit"), None if before is None else _id_of(before)
        return self._engine.read(lambda tree: read_recent.recent_messages(tree, most, name))

    def siblings(self, message: str | Message) -> list[Message]:
        """Returns a message and its alternatives on other branches, oldest first.

        The alternatives are the messages that follow the same message, such as the versions of an edited
        question or of a regenerated reply.

        Args:
            message: A message on any branch, or its id.

        Raises:
            NotFound: The session has no such message.
        """
        name = _id_of(message)
        return self._engine.read(lambda tree: read_recent.siblings(tree, name))

    @property
    def last_assistant_text(self) -> str | None:
        """The text of the latest reply that has any text, or None if no reply has."""
        return self._engine.read(lambda tree: last_reply_text(reversed(tree.history)))

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The tool calls that still need a result.

        These are the unanswered calls of the last reply, until a user message follows it. A call that is held
        for approval stays in the list even then, and so does an approved call until it is started. Check a
        call's `status` before you run it: after a crash, "running" means that it may already have run.
        """
        return self._engine.read(lambda tree: calls.pending_calls(tree.history))

    @property
    def usage(self) -> Usage:
        """The tokens that the session has spent on every branch, including on summaries."""
        return usage_in(self._engine)

    @property
    def info(self) -> SessionInfo:
        """The session's title, owner, metadata, times and length, as `Store.sessions` lists them."""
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
        """Builds a valid request for a provider from the current branch.

        Whatever the provider would refuse is repaired in the request and listed in `Request.repairs`. The
        stored messages do not change. The next reply that you store through this object is taken to answer
        this request.

        Args:
            format: The provider's `Format`, such as "anthropic" or "openai-responses".
            model: The model's name. It goes into the request, and selects the `Profile` of what that model
                accepts. Without a model, a history that ends on a reply is left that way.
            profile: A `Profile`, or the name of a model family or a host, such as "mistral" or "llama.cpp".
                Use it when the model's name does not say enough.
            cache: True places prompt cache marks where the provider takes them, and "1h" asks it to keep the
                cache for an hour. These marks replace any that are in the history.
            budget: The most tokens that the request may have. The oldest messages are left out until it fits,
                but a summary and the user message that is being answered are kept. Leave room for the reply.
            counter: A function that returns the number of tokens in a text. It replaces Turnkeep's estimate
                when `budget` is applied.
            ephemeral: Content to send after the user's last message without storing it, such as the time or
                retrieved passages. It can be anything that `add_user_message` takes.
            **params: Other parameters for the provider, such as `max_tokens=1024`, which are merged into the
                request. A system prompt or tools among them replace the session's for this request.

        Returns:
            Keyword arguments for the provider's official SDK. They are your own copy, so you may change them.

        Raises:
            InvalidInput: The format or the profile is unknown, or no valid request fits `budget`. In that
                case the message gives the smallest budget that would do.

        Examples:
            >>> session = turnkeep.Session()
            >>> question = session.add_user_message("Hi")
            >>> session.request("anthropic", model="claude-sonnet-4-6", max_tokens=64)
            {'messages': [{'role': 'user', 'content': 'Hi'}],
             'model': 'claude-sonnet-4-6',
             'max_tokens': 64}
        """
        options = Options(format, model, profile, cache, budget, counter, ephemeral_message(ephemeral))
        request = render(self, options, params)
        self._sent = sent_with(request)
        return request

    def to_api_format(self) -> list[dict[str, Any]]:
        """Returns only the list of messages of an Anthropic request, with its repairs made.

        Use `request` to get a whole request, or one for another provider.
        """
        return list(self.request("anthropic")["messages"])

    # Adding

    def add_user_message(
        self, content: object, *, message_id: str | None = None, metadata: Mapping[str, object] | None = None
    ) -> Message:
        """Stores a user message, and returns it as it was stored.

        Args:
            content: A string, the bytes of an image or a PDF, a provider's content block, or a list of those.
                It can also be a whole message in any provider's format, as a dict or an SDK's object.
            message_id: An id of your choice, which makes the call safe to retry: adding the same content
                under the same id again does nothing.
            metadata: Your own notes on the message, as `annotate` takes them.

        Raises:
            Conflict: A message with this `message_id` has other content, or has been taken back.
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
        """Stores a reply that you wrote or put together yourself, and returns it as it was stored.

        To store a provider's response, use `add_response`, which also keeps its model and usage.

        Args:
            content: A string, content blocks, a message in any provider's format, or None if there are only
                calls.
            tool_calls: The calls that the reply makes. Each is a dict with "id", "name" and "input", or is in
                any provider's shape.
            message_id: An id that makes the call safe to retry, as in `add_user_message`.
            metadata: Your own notes on the message, as `annotate` takes them.

        Raises:
            Conflict: A message with this `message_id` has other content, or has been taken back.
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
        """Stores a provider's response as a reply, and returns it as it was stored.

        The reply keeps the response's text, reasoning, tool calls, model, stop reason and usage. In later
        requests it comes straight after the last message that the model saw, even if another message arrived
        while the model was writing. If its question has been undone since `request`, the reply is stored on
        the branch that was left.

        Args:
            response: Any provider's response, as an SDK's object or a dict.
            request: The request that it answers. The default is the last one that this object built, which it
                forgets after an undo, a rewind or the like. Pass it if those, or other threads, may come in
                between. A copy from `copy.copy`, `copy.deepcopy` or `pickle` works, but the plain dict from
                `request.copy()` does not.
            message_id: An id that makes the call safe to retry, as in `add_user_message`.
            metadata: Your own notes on the message, as `annotate` takes them.

        Raises:
            InvalidInput: The response is a provider's error rather than a reply. Pass that to `recover`.
            Conflict: The reply repeats a secret that was redacted after the request was built, or
                `message_id` belongs to another message.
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
        """Stores a streamed reply as it arrives, and yields the stream's events unchanged.

        New text is stored five times a second, so a process that is killed loses about the last 0.2 seconds,
        or more if it was too busy to keep up. Meanwhile, other processes see the reply with the status
        "streaming". If the recording process dies, they see "cut" at once on the same machine, and within 30
        seconds from another machine or on Windows.

        If the stream ends early for any reason, the text so far is kept and `Message.status` is "cut". The
        tool calls of a cut reply never become pending: each gets an error result that says it did not run. If
        you leave the loop early, the reply is marked as cut when the generator is closed or collected.

        Args:
            stream: Any provider's stream or stream manager, sync or async, or the boto3 response that holds a
                stream.
            format: The stream's `Format`. It is detected if you leave it out.
            request: The request that the stream answers, as in `add_response`.
            metadata: Your own notes on the reply, as `annotate` takes them.

        Returns:
            A generator of the stream's own events, which is async if the stream is. You must iterate over it
            for the reply to be stored.

        Raises:
            Conflict: The stream holds a secret that was redacted while it was under way.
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
        """Stores the result of a tool call, and returns the reply that holds the call.

        The result reaches its call even if that is many turns back, or has been undone or compacted. Adding
        the same result again does nothing. Until a call has a result, requests answer it with an
        "[interrupted]" error that says whether it may have run.

        Args:
            tool_use_id: The call's id. If the provider has reused an id, it means the latest unanswered call.
            tool_name: The tool's name. The id alone finds the call, so this may be None.
            output: What the tool returned. A string stays text. Content blocks, the bytes of an image or a
                PDF, and the images in an MCP result are sent as media. Any other data is sent as JSON. A dict
                counts as a block only if it has exactly a block's shape; one that holds an image or a PDF and
                other data too is sent as both media and JSON.
            is_error: Whether the tool failed.
            message_id: An id that makes the call safe to retry. It can instead be the id of the reply that
                holds the call, which helps when a server reuses call ids.
            metadata: Your own notes, which are merged into those of the reply.

        Raises:
            NotFound: No call has this id.
            Conflict: The call already has a different result.
        """
        call_id, result = expect_text(tool_use_id, "tool_use_id"), tool_result(output, is_error)
        name, notes = optional_message_id(message_id), expect_metadata(metadata)
        return self._engine.write(
            lambda change: annotated(change, add.add_result(change, call_id, result, name), notes)
        )

    def annotate(self, message: str | Message, values: Mapping[str, object], /) -> Message:
        """Adds your own notes to a message's `Message.metadata`, and returns the updated message.

        Notes are never sent to a model. Use them for such things as a rating or a trace id.

        Args:
            message: A message on any branch, or its id.
            values: JSON values by key, which are merged with the existing notes at the top level. A value of
                None removes its key.

        Raises:
            NotFound: The session has no such message.
        """
        name, notes = _id_of(message), expect_metadata(values)
        return self._engine.write(lambda change: annotate(change, name, notes))

    def save(self, conversation: Conversation) -> Conversation:
        """Stores what you have added to a snapshot, and returns a new snapshot.

        Args:
            conversation: A value that was built from `Session.conversation` with its `with_*` methods. An
                empty session takes any `Conversation`.

        Raises:
            Conflict: The session's messages have changed since the snapshot was taken.

        Examples:
            >>> session = turnkeep.Session()
            >>> saved = session.save(session.conversation.with_user_message("Hi"))
            >>> len(session)
            1
        """
        if not isinstance(conversation, Conversation):
            raise InvalidInput(f"save() takes a Conversation, not {type(conversation).__name__}")
        with self._engine.lock:
            self._engine.write(lambda change: save.save(change, state_of(conversation)))
            return self.conversation

    # Tool calls

    def start_tool(self, call_id: str, *, retry: bool = False) -> Message:
        """Claims a tool call before you run it, and returns the reply that holds it.

        The call's status becomes "running", and never goes back to "pending". If several workers claim one
        call, only one of them succeeds. `run` does this for you.

        Args:
            call_id: The call's id.
            retry: Whether to claim a call that is already running. Pass True only if the tool is safe to
                repeat.

        Raises:
            NotFound: No call has this id.
            Conflict: The call has already been started, is waiting for approval, has a result, or is on a
                branch that was left.
        """
        return tool_calls.start(self._engine, call_id, retry)

    def ask_approval(self, call_id: str) -> Message:
        """Holds a pending tool call until it is approved or denied, and returns the reply that holds it.

        The call's status becomes "awaiting_approval". Any process can then call `approve` or `deny`.

        Args:
            call_id: The call's id.

        Raises:
            NotFound: No call has this id.
            Conflict: The call has already been started or has a result.
        """
        return self._engine.write(lambda change: tool_calls.ask_approval(change, call_id))

    def approve(
        self, call_id: str, *, input: Mapping[str, object] | None = None, by: str | None = None
    ) -> Message:
        """Lets a held tool call go ahead, and returns the reply that holds it.

        This does not run the tool. The call becomes "pending" and stays in `pending_tool_calls` until the
        next `run`, or your own loop, starts it.

        Args:
            call_id: The call's id.
            input: Arguments that replace all of the model's. The record keeps both sets, the model is told of
                the change, and `run` validates them as it would the model's.
            by: Who decided. It is stored as `ToolCall.decided_by`.

        Raises:
            NotFound: No call has this id.
            Conflict: The call has already been started or has a result.
        """
        return self._engine.write(lambda change: tool_calls.approve(change, call_id, input, by))

    def deny(self, call_id: str, reason: str | None = None, *, by: str | None = None) -> Message:
        """Refuses a tool call that has not started, and returns the reply that holds it.

        The call gets an error result that tells the model it was denied. This can also take back an approval.

        Args:
            call_id: The call's id.
            reason: An explanation for the model.
            by: Who decided. It is stored as `ToolCall.decided_by`.

        Raises:
            NotFound: No call has this id.
            Conflict: The call has already been started or has a result.
        """
        return self._engine.write(lambda change: tool_calls.deny(change, call_id, reason, by))

    # Runs

    @property
    def running(self) -> bool:
        """Whether a run is in progress on this session, in any process."""
        return self._engine.read(lambda tree: tree.run.is_live)

    def stop(self) -> bool:
        """Stops the run that is in progress, in whichever process, and returns whether there was one.

        The run ends within a second, with the reason "stopped". The text so far is kept as a cut reply, and
        no further tool starts. A tool that is already running is left to finish, and its result is stored.
        """
        return runs.stop(self._engine)

    def follow(self, after: str | None = None) -> Generator[Event, None, None]:
        """Yields the events of a run, which may be in any process, until that run has ended.

        Closing the generator does not stop the run. If the session has never been run, nothing is yielded.

        Args:
            after: A cursor from `start` or from an `Event`. The events of that cursor's run then follow from
                just after it. Without a cursor, you get the latest run's events from its start.
        """
        return follow_live.follow(follow.follower(self._engine, after))

    # Moving through history

    def _move(self, draw_up: Callable[[Change], T]) -> T:
        result = self._engine.write(draw_up)
        self._sent = None
        return result

    def undo_last(self) -> list[Message]:
        """Takes back the user's last message and everything after it, and returns those messages.

        Nothing is erased: they remain as a branch, and `redo` brings them back. A message that a program
        wrote in the user's place does not count as the user's.

        Examples:
            >>> session = turnkeep.Session()
            >>> question = session.add_user_message("Name a colour.")
            >>> reply = session.add_assistant_message("Red.")
            >>> [message.text for message in session.undo_last()]
            ['Name a colour.', 'Red.']
            >>> len(session), len(session.redo())
            (0, 2)
        """
        return self._move(branching.undo)

    def redo(self) -> list[Message]:
        """Reverses the last `undo_last`, `rewind`, `switch`, `replace` or `clear`.

        You can reverse up to 100 of these in a row. Once a message has been added, there is nothing to redo.

        Returns:
            The messages that came back, or an empty list if there was nothing to redo.
        """
        return self._move(branching.redo)

    def rewind(self, message_id: str | Message, *, before: bool = False) -> list[Message]:
        """Goes back to a message, and returns the messages that were taken back.

        They remain as a branch.

        Args:
            message_id: The message that becomes the last one, or its id.
            before: Whether to take back that message too, as you would to edit a question.

        Raises:
            NotFound: The session has no such message.
        """
        return self._move(lambda change: branching.rewind(change, _id_of(message_id), before))

    def branches(self) -> list[Branch]:
        """Returns the branches that the session has left, oldest first."""
        return self._engine.read(branching.branches)

    def switch(self, branch: Branch | str) -> None:
        """Makes another branch the current one.

        Args:
            branch: A `Branch` from `branches`, its id, or the id of the message to end on.

        Raises:
            NotFound: The session has no such branch or message.
        """
        self._move(lambda change: branching.switch(change, _id_of(branch)))

    def clear(self) -> None:
        """Starts again with no messages, keeping the system prompt and the tools.

        The old messages remain as a branch.
        """
        self._move(lambda change: branching.keep_first(change, 0))

    def replace(self, new_messages: Iterable[object] | Conversation) -> None:
        """Replaces the current branch with other messages.

        The old messages remain as a branch.

        Args:
            new_messages: A list of messages in any provider's format, or a `Conversation`. A system prompt
                among them replaces the session's.
        """
        messages, setup = read_messages(new_messages)
        self._move(lambda change: replace.replace_history(change, messages, setup))

    def fork(self, id: str | None = None, *, at: str | Message | None = None) -> "Session":
        """Copies the current branch into a new session in the same store, and returns that session.

        The fork has the same settings, and `SessionInfo.forked_from` says where it came from. Its unanswered
        tool calls count as "running", because the original session may still run them.

        Args:
            id: The new session's id. By default one is generated.
            at: The last message to copy, or its id. By default the whole branch is copied.

        Raises:
            Conflict: A session with this id already exists.
            NotFound: The session has no message `at`.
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
        """Replaces the older messages with a summary in what the model sees.

        The stored messages all remain, and `undo_compaction` shows them to the model again. No lock is held
        while the summary is written, and messages that arrive meanwhile stay in view. If this raises, nothing
        has changed. `run` compacts for you when it is given a `context_window`.

        Args:
            summarize: A function, sync or async, that takes a prompt and returns the summary as a string or
                as a provider's response. A response's usage is counted as the session's.
            keep_tokens: How many tokens of the newest messages the model goes on seeing in full.
            instructions: Text that replaces Turnkeep's own instructions at the start of the prompt.
            chunk_tokens: The most tokens of transcript to put in one prompt. A longer transcript is
                summarised in several calls.
            counter: A function that returns the number of tokens in a text, in place of Turnkeep's estimate.

        Returns:
            The summary, or None if there was nothing to summarise.

        Raises:
            InvalidInput: The summary was empty, cut off or refused.
            Conflict: The messages were undone, compacted or redacted while the summary was being written.
        """
        steps = compact.compacting(self._engine, summarize, keep_tokens, instructions, chunk_tokens, counter)
        step = compact.advance(steps, None)
        while isinstance(step, str):
            summary = summarize(step)
            step = compact.advance(steps, wait_for(summary) if inspect.isawaitable(summary) else summary)
        return step

    def undo_compaction(self) -> None:
        """Shows the model the messages that the last compaction summarised, and keeps the later ones.

        Raises:
            NotFound: The current branch has no compaction.
        """
        self._move(compact.undo_compaction)

    def prune(
        self, *, keep_tokens: int = 40_000, min_tokens: int = 20_000, counter: TokenCounter | None = None
    ) -> int:
        """Hides old tool output from the model, and returns the number of results that were hidden.

        The output stays in the store. The results of the last reply are never hidden.

        Args:
            keep_tokens: How many tokens of the newest tool output the model goes on seeing.
            min_tokens: Nothing is hidden unless that frees at least this many tokens, so that the provider's
                prompt cache is seldom invalidated.
            counter: A function that returns the number of tokens in a text, in place of Turnkeep's estimate.
        """
        keep, least = expect_count(keep_tokens, "keep_tokens"), expect_count(min_tokens, "min_tokens")
        return self._engine.write(lambda change: prune.prune(change, keep, least, counter))

    def recover(self, error: object) -> Literal["retry", "compact"] | None:
        """Looks at an error from a provider, and says what will make the next request succeed.

        Call it on the object that built the request, which knows the model that refused. `run` calls it for
        you.

        Args:
            error: An SDK's exception, a response body, or the text of one.

        Returns:
            "retry" if the provider refused a signature, encrypted data or a file. That is now left out of
            requests, so build the request again. "compact" if the request was too long. None if the error is
            about something else, or nothing more can be left out.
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
        """Stores the settings that you pass, and leaves the others as they are.

        Pass None to clear any setting but `max_rounds`.

        Args:
            system_prompt: The system prompt to send with every request.
            tools: Tool definitions to send with every request, in any provider's shape.
            title: A title to show in lists.
            metadata: Your own JSON about the session. It replaces the old metadata.
            owner: Who the session belongs to, for `Store.scoped`. Its child sessions change owner with it.
            max_rounds: The most replies that `run` asks for after each user message.
            result_limit: The most tokens of each tool result to send. A longer result is sent as its
                beginning and its end, and stays whole in the store.

        Raises:
            InvalidInput: You tried to change the owner of a child session, or did so through a scoped store.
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
        """Permanently replaces a secret with "[redacted]", and returns how many times it was found.

        It covers every branch, and the notes, title, metadata, system prompt and tools. It also finds the
        secret JSON-escaped, URL-encoded or in the bytes of an attached file. It does not reach forks, copies
        or backups, the ids of sessions and messages, or the owner. In SQLite it rewrites the whole database.
        If it is interrupted, call it again.

        Args:
            secret: The exact text to erase, which must have at least three characters.
        """
        count = redact.redact(self._engine, secret)
        self._catalogue.erase()
        # These hold copies of what was sent. `_sent` must stay, to tell whether its reply has the secret.
        self._last_sent, self._renderer = None, Renderer()
        return count


def session_on(catalogue: Catalogue, engine: Engine) -> Session:
    return _attached(Session, catalogue, engine)


def children_of(session: Session) -> list[Session]:
    """Oldest first."""
    catalogue = session._catalogue
    listed = sorted(
        catalogue.listed(catalogue.owner(None), None, None, session.id), key=lambda one: one.header.created
    )
    return [session_on(catalogue, catalogue.engine(one.id)) for one in listed]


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
