"""Conversation: the whole history as an immutable value."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from turnkeep._errors import InvalidInput
from turnkeep._ingest.history import Source, adopted, read_history
from turnkeep._ingest.message import assistant_message, ephemeral_message, user_message
from turnkeep._ingest.reply import name_calls
from turnkeep._ingest.result import tool_result
from turnkeep._model import calls
from turnkeep._model.arguments import expect_count, expect_text
from turnkeep._model.history import History
from turnkeep._model.messages import Message, content_of, last_reply_text, spending
from turnkeep._model.parts import ToolCall
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.size import TokenCounter
from turnkeep._model.state import State, state_after, with_message, with_tool_result, with_user_message
from turnkeep._model.usage import Usage, usage_of
from turnkeep._model.values import thaw
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import Format
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._render.budget import context_size
from turnkeep._render.renderer import Options, Renderer
from turnkeep._render.request import Request


class Conversation:
    """A history as an immutable value, with a count of the rounds in the current turn.

    Each `with_*` method returns a new value that shares its messages with the old one. Conversations can be
    hashed and pickled. Two are equal if they say the same, whatever ids and times a store gave their
    messages. `len(conversation)` is the number of messages.

    Args:
        system_prompt: The system prompt. It overrides one that is among `messages`.
        messages: The messages to start with, in any provider's format.
        rounds: The number of replies since the user last spoke.
        max_rounds: The number of rounds at which `runaway` becomes true.
        finished: The starting value of the `finished` flag.
        tools: Tool definitions to send with every request, in any provider's shape.

    Examples:
        >>> asked = turnkeep.Conversation("Be brief.").with_user_message("Hi")
        >>> answered = asked.with_assistant_message("Hello.")
        >>> asked.needs_reply, answered.needs_reply, answered.rounds
        (True, False, 1)
    """

    __slots__ = ("_renderer", "_state")
    _state: State
    _renderer: Renderer

    def __init__(
        self,
        system_prompt: str | None = None,
        messages: "Iterable[object] | Conversation | None" = None,
        rounds: int = 0,
        max_rounds: int = 10,
        finished: bool = False,
        *,
        tools: Sequence[object] | None = None,
    ) -> None:
        read, given = read_messages([] if messages is None else messages)
        setup = Setup(
            given.system if system_prompt is None else system_messages(system_prompt),
            take_tools(tools),
            expect_count(max_rounds, "max_rounds"),
        )
        history = History(adopted(read, setup))
        self._hold(State(history, setup, expect_count(rounds, "rounds"), bool(finished)), Renderer())

    def _hold(self, state: State, renderer: Renderer) -> None:
        object.__setattr__(self, "_state", state)
        object.__setattr__(self, "_renderer", renderer)

    @classmethod
    def _of(cls, state: State, renderer: Renderer | None = None) -> "Conversation":
        """Pickles call this by its name."""
        value = cls.__new__(cls)
        value._hold(state, renderer or Renderer())
        return value

    def with_user_message(self, text: object) -> "Conversation":
        """Returns a copy with a user message added, `rounds` reset to 0 and `finished` reset to False.

        Args:
            text: Any content that `Session.add_user_message` takes.
        """
        return self._of(with_user_message(self._state, user_message(text)), self._renderer)

    def with_assistant_message(self, message: object) -> "Conversation":
        """Returns a copy with a reply added, which counts as one round.

        Args:
            message: A string, a message in any provider's format, or a provider's whole response.
        """
        history, setup = self._state[:2]
        reply = self._renderer.mark(name_calls(assistant_message(message), len(history)), history, setup)
        return self._of(with_message(self._state, reply), self._renderer)

    def with_tool_result(
        self, tool_call_id: str, content: object, *, is_error: bool = False
    ) -> "Conversation":
        """Returns a copy in which a tool call has its result.

        Args:
            tool_call_id: The call's id.
            content: Any output that `Session.add_tool_result` takes.
            is_error: Whether the tool failed.

        Raises:
            NotFound: No call has this id.
            Conflict: The call already has a different result.
        """
        call_id, result = expect_text(tool_call_id, "tool_call_id"), tool_result(content, is_error)
        return self._of(with_tool_result(self._state, call_id, result), self._renderer)

    def finish(self) -> "Conversation":
        """Returns a copy in which `finished` is true, until the next user message."""
        return self._of(self._state._replace(finished=True), self._renderer)

    def request(
        self,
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
        """Builds a valid request for a provider.

        It takes the same arguments as `Session.request`, and returns the same kind of `Request`.
        """
        options = Options(format, model, profile, cache, budget, counter, ephemeral_message(ephemeral))
        return self._renderer.request(self._state.history, self._state.setup, options, params)

    def context_size(self, counter: TokenCounter | None = None) -> int:
        """Estimates the number of tokens in the next request.

        The figure is the provider's last reported count, plus an estimate for what has been added since.

        Args:
            counter: A function that returns the number of tokens in a text, in place of Turnkeep's estimate.
        """
        return context_size(self._state.history, self._state.setup, counter)

    @property
    def messages(self) -> Sequence[Message]:
        """All the messages, oldest first.

        The system prompt is not among them, and each tool result is inside the reply that made its call.
        """
        return self._state.history

    @property
    def system_prompt(self) -> str | None:
        """The text of the system prompt, or None if there is none."""
        return self._state.setup.system_prompt

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Copies of the tool definitions, each in the shape that it was given in."""
        return [thaw(tool) for tool in self._state.setup.tools]

    @property
    def rounds(self) -> int:
        """The number of replies since the user last spoke."""
        return self._state.rounds

    @property
    def max_rounds(self) -> int:
        """The number of rounds at which `runaway` becomes true, and `run` stops."""
        return self._state.setup.max_rounds

    @property
    def finished(self) -> bool:
        """Whether `finish` has been called since the user last spoke."""
        return self._state.finished

    @property
    def runaway(self) -> bool:
        """Whether `rounds` has reached `max_rounds`, so that a loop should stop."""
        return self.rounds >= self.max_rounds

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The tool calls that still need a result, as in `Session.pending_tool_calls`."""
        return calls.pending_calls(self._state.history)

    @property
    def needs_reply(self) -> bool:
        """Whether it is the model's turn, because a user message or a tool result is still unanswered.

        It is also true after a reply that was cut off, and it is false once `finished` is set.
        """
        return not self.finished and calls.needs_reply(self._state.history)

    @property
    def last_assistant_content(self) -> str | None:
        """The text of the latest reply that has any text, or None if no reply has."""
        return last_reply_text(reversed(self._state.history))

    @property
    def usage(self) -> Usage:
        """The tokens that all its replies have spent."""
        return usage_of(spending(*self._state.history))

    def __len__(self) -> int:
        return len(self._state.history)

    def __bool__(self) -> bool:
        return True

    def _summary(self) -> tuple[object, ...]:
        return (
            self.system_prompt,
            self._state.setup.tools,
            len(self),
            self.rounds,
            self.max_rounds,
            self.finished,
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Conversation):
            return NotImplemented
        return self._summary() == other._summary() and all(
            ours is theirs or content_of(ours) == content_of(theirs)
            for ours, theirs in zip(self.messages, other.messages, strict=True)
        )

    def __hash__(self) -> int:
        return hash(self._summary())

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"a Conversation cannot change, so {name} cannot be set; with_* returns a new one"
        )

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._state,)

    def __repr__(self) -> str:
        return f"<Conversation of {len(self)} messages, round {self.rounds} of {self.max_rounds}>"


def conversation_of(state: State, renderer: Renderer | None = None) -> Conversation:
    return Conversation._of(state, renderer)


def from_source(source: Source) -> Conversation:
    return Conversation._of(state_after(source.messages, source.setup))


def state_of(conversation: Conversation) -> State:
    return conversation._state


def read_messages(messages: object) -> tuple[list[Message], Setup]:
    if isinstance(messages, Conversation):
        return list(messages.messages), messages._state.setup
    if isinstance(messages, str | bytes | dict) or not isinstance(messages, Iterable):
        raise InvalidInput(
            f"messages must be a list, not {type(messages).__name__}; read() takes a whole request"
        )
    return read_history(list(messages))[:2]
