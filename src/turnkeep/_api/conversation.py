"""Conversation: the whole history as an immutable value."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest import message as inputs
from turnkeep._ingest.history import Source, adopted, read_history
from turnkeep._ingest.reply import name_calls
from turnkeep._model import calls
from turnkeep._model.history import History
from turnkeep._model.messages import (
    Message,
    content_of,
    count_round,
    is_from_user,
    is_reply,
    spending,
    with_info,
)
from turnkeep._model.parts import Result, ToolCall
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.size import Counter
from turnkeep._model.usage import Usage
from turnkeep._model.values import expect_count, expect_text, thaw
from turnkeep._model.view import late_notice
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._render.budget import context_size
from turnkeep._render.renderer import Options, Renderer, Request
from turnkeep._wire.families.by_name import Profile


class Snapshot(NamedTuple):
    """The session's history that a value grew from, so that saving can tell what was added."""

    session_id: str
    history: History


class State(NamedTuple):
    history: History
    setup: Setup
    rounds: int = 0
    finished: bool = False
    snapshot: Snapshot | None = None


class Conversation:
    """A history, with a round counter and a runaway guard. Each `with_*` returns a new value.

    Wherever a message goes in, a string, a wire dict or an SDK object will do.
    """

    __slots__ = ("_renderer", "_state")
    _state: State
    _renderer: Renderer

    def __init__(
        self,
        system_prompt: str | None = None,
        messages: Iterable[Any] | None = None,
        rounds: int = 0,
        max_rounds: int = 10,
        finished: bool = False,
        *,
        tools: Sequence[Any] | None = None,
    ) -> None:
        source = read_messages([] if messages is None else messages)
        setup = Setup(
            source.setup.system if system_prompt is None else system_messages(system_prompt),
            take_tools(tools),
            expect_count(max_rounds, "max_rounds"),
        )
        history = History(adopted(source.messages, setup))
        self._hold(State(history, setup, expect_count(rounds, "rounds"), bool(finished)), Renderer())

    def _hold(self, state: State, renderer: Renderer) -> None:
        object.__setattr__(self, "_state", state)
        object.__setattr__(self, "_renderer", renderer)

    @classmethod
    def _of(cls, state: State, renderer: Renderer | None = None) -> "Conversation":
        value = cls.__new__(cls)
        value._hold(state, renderer or Renderer())
        return value

    def with_user_message(self, text: Any) -> "Conversation":
        """A user's message starts a new turn: `rounds` goes back to 0, and `finished` to False."""
        message, results = calls.split_results(inputs.user_message(text))
        value = self
        for part in results:
            value = value._with_result(part.call_id, part.result, part.tool)
        return value if message is None else value._with(message)

    def with_assistant_message(self, message: Any) -> "Conversation":
        """One reply is one round. It may be a provider's whole response."""
        history, setup = self._state[:2]
        reply = name_calls(inputs.assistant_message(message), len(history))
        return self._with(self._renderer.mark(reply, history, setup))

    def with_tool_result(self, tool_call_id: str, content: Any, *, is_error: bool = False) -> "Conversation":
        return self._with_result(
            expect_text(tool_call_id, "tool_call_id"), inputs.tool_result(content, is_error)
        )

    def finish(self) -> "Conversation":
        return self._of(self._state._replace(finished=True), self._renderer)

    def _with(self, message: Message) -> "Conversation":
        history, setup, rounds, finished, snapshot = self._state
        message = with_info(replace(message, place=None), id=f"#{len(history) + 1}", session_id="")
        state = State(history.plus(message), setup, *count_round(rounds, finished, message), snapshot)
        return self._of(state, self._renderer)

    def _with_result(self, call_id: str, result: Result, name: str = "") -> "Conversation":
        history = self._state.history
        call_id = call_id or calls.open_call_named(history, name)
        position, index = calls.locate(
            zip(reversed(range(len(history))), reversed(history), strict=True), call_id
        )
        reply = calls.answer(history[position], index, result)
        value = self._of(self._state._replace(history=history.replacing(position, reply)), self._renderer)
        late = reply is not history[position] and position + 1 < len(history)
        return value._with(notice) if late and (notice := late_notice(history, reply, index)) else value

    def request(
        self,
        format: str,
        *,
        model: str | None = None,
        profile: Profile | str | None = None,
        cache: bool | str = False,
        budget: int | None = None,
        counter: Counter | None = None,
        **params: Any,
    ) -> Request:
        """Valid keyword arguments for the format's official SDK, with `params` merged in.

        `model` picks the quirks, and `profile` overrides it. `cache` places cache marks: True, or "1h".
        `budget` leaves out the oldest messages until the request fits that many tokens, by `counter`.
        """
        options = Options(format, model, profile, cache, budget, counter)
        return self._renderer.request(self._state.history, self._state.setup, options, params)

    def context_size(self, counter: Counter | None = None) -> int:
        """The tokens in the next request: the provider's last count, plus an estimate for what came after."""
        return context_size(self._state.history, self._state.setup, counter)

    @property
    def messages(self) -> Sequence[Message]:
        """Without the system prompt, and with each result inside its call."""
        return self._state.history

    @property
    def system_prompt(self) -> str | None:
        return self._state.setup.system_prompt

    @property
    def tools(self) -> list[dict[str, Any]]:
        return [thaw(tool) for tool in self._state.setup.tools]

    @property
    def rounds(self) -> int:
        return self._state.rounds

    @property
    def max_rounds(self) -> int:
        return self._state.setup.max_rounds

    @property
    def finished(self) -> bool:
        return self._state.finished

    @property
    def runaway(self) -> bool:
        return self.rounds >= self.max_rounds

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The last reply's unanswered calls, until a user message follows, and any held for approval."""
        return calls.pending_calls(self._state.history)

    @property
    def needs_reply(self) -> bool:
        """Whether it is the model's turn: it has not yet answered the user's or a tool's last word."""
        return not self.finished and calls.needs_reply(self._state.history)

    @property
    def last_assistant_content(self) -> str | None:
        """The text of the latest reply that has any."""
        return next(
            (text for one in reversed(self._state.history) if is_reply(one) and (text := one.text)), None
        )

    @property
    def usage(self) -> Usage:
        return Usage._of(spending(*self._state.history))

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
        """Equal when they say the same, whatever ids and times a store gave their messages."""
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


def read_messages(messages: object) -> Source:
    if isinstance(messages, Conversation):
        return Source(list(messages.messages), messages._state.setup, "", None, {})
    if isinstance(messages, str | bytes | dict) or not isinstance(messages, Iterable):
        raise InvalidInput(
            f"messages must be a list, not {type(messages).__name__}; read() takes a whole request"
        )
    return read_history(list(messages))


def from_source(source: Source) -> Conversation:
    rounds = 0
    for message in reversed(source.messages):
        if is_from_user(message):
            break
        rounds += is_reply(message)
    return Conversation._of(State(History(source.messages), source.setup, rounds))
