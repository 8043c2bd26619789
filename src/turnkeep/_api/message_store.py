"""MessageStore: a session, recorded part by part in OpenCode's own terms."""

import itertools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from turnkeep._api.store import Store, open
from turnkeep._engine.change import Change, expect_message_id
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._ingest import message as inputs
from turnkeep._model import calls, codec
from turnkeep._model.messages import Info, Message, with_info
from turnkeep._model.parts import (
    NO_TOKENS,
    CacheTokens,
    Part,
    Span,
    StepFinishPart,
    TextPart,
    Tokens,
    ToolPart,
)
from turnkeep._model.usage import Usage
from turnkeep._model.values import expect_text, freeze, thaw
from turnkeep._operations import add as editing
from turnkeep._stores.contract import expect_session_id
from turnkeep._stores.files.backend import FileBackend
from turnkeep._stores.files.log import FileLog
from turnkeep._stores.targets import folder_path
from turnkeep._wire.fields import as_object, count_at, object_at

_COUNTS = ("input", "output", "reasoning", "cache_read", "cache_write")


class MessageStore:
    """Records messages part by part, and hands them out as `{"info": ..., "parts": [...]}` dicts.

    `dir` is the session's own folder. Without it, the session is in `store`, or else in the default store.
    """

    def __init__(
        self, session_id: str, dir: str | os.PathLike[str] | None = None, *, store: Store | None = None
    ) -> None:
        if dir is not None and store is not None:
            raise InvalidInput("give either dir or store, not both")
        self._dir: Path | None = None
        if dir is not None:
            self._dir = Path(folder_path(dir))
            self._engine = Engine(FileLog(str(self._dir), True), expect_session_id(session_id))
        else:
            store = store if isinstance(store, Store) else open(store)
            self._engine = store._engine(session_id)
            if isinstance(store._backend, FileBackend):
                self._dir = Path(store._backend.root, session_id)
        if not self._engine.exists() and not self._engine.create(lambda change: None):
            self._engine.read(lambda ledger: None)

    @property
    def session_id(self) -> str:
        return self._engine.id

    @property
    def dir(self) -> Path | None:
        """The session's own folder. None in a store that has no folders."""
        return self._dir

    @property
    def messages(self) -> list[dict[str, Any]]:
        return [_as_dict(message) for message in self._engine.read(lambda ledger: ledger.history)]

    @property
    def count(self) -> int:
        return self._engine.read(lambda ledger: len(ledger.history))

    def message(self, id: str) -> dict[str, Any] | None:
        found = self._engine.read(lambda ledger: Change(ledger).find(expect_text(id, "id")))
        return None if found is None else _as_dict(found)

    def append_user(self, text: str, message_id: str | None = None) -> str:
        """Returns the message's id."""
        message = Message(Info("", "user"), (TextPart(expect_text(text, "text")),))
        name = None if message_id is None else expect_message_id(message_id)
        return self._engine.write(lambda change: editing.add(change, message, name)).id

    def append_assistant(
        self,
        message_id: str | None = None,
        parent_id: str | None = None,
        model_id: str | None = None,
        provider_id: str | None = None,
    ) -> str:
        """Begins a reply, for `complete_assistant` to end. Returns the message's id."""
        given = {"parent_id": parent_id, "model_id": model_id, "provider_id": provider_id}
        fields = {key: None if value is None else expect_text(value, key) for key, value in given.items()}
        info = replace(Info("", "assistant", tokens=NO_TOKENS, cost=0.0), **fields)
        name = None if message_id is None else expect_message_id(message_id)

        def append(change: Change) -> str:
            # A retry finds the reply with whatever parts it has gained since.
            begun = change.find(name)
            if (
                begun
                and begun.role == "assistant"
                and all(getattr(begun.info, k) == v for k, v in fields.items())
            ):
                return begun.id
            if begun:
                raise Conflict(f"message {name!r} already exists with other content; choose another id")
            added = change.append(Message(info, ()), name)
            return change.update(change.last_number, with_info(added, parent_id=parent_id)).id

        return self._engine.write(append)

    def add_text_part(self, message_id: str, text: str) -> str:
        """Returns the part's id."""
        part = TextPart(expect_text(text, "text"))
        return self._add_part(message_id, lambda change, message: part)

    def add_tool_part(self, message_id: str, tool: str, call_id: str, input: Any) -> str:
        """Adds a call that is already running. Returns the part's id."""
        call = calls.new_call(expect_text(call_id, "call_id"), expect_text(tool, "tool"), input)

        def running(change: Change, message: Message) -> Part:
            if message.role != "assistant":
                raise InvalidInput(f"message {message_id!r} is the {message.role}'s, and cannot call a tool")
            return replace(call, state=replace(call.state, time=Span(change.now)))

        return self._add_part(message_id, running)

    def complete_tool_part(self, message_id: str, call_id: str, output: Any) -> None:
        self._answer(message_id, call_id, output, False)

    def error_tool_part(self, message_id: str, call_id: str, error: Any) -> None:
        self._answer(message_id, call_id, str(error) if isinstance(error, BaseException) else error, True)

    def add_step_finish(self, message_id: str, tokens: Mapping[str, Any] | Usage | None = None) -> str:
        """Ends one model call. Returns the part's id."""
        counts = freeze(thaw(_tokens(tokens)))

        def finish(change: Change, message: Message) -> Part:
            step = itertools.takewhile(lambda part: type(part) is not StepFinishPart, reversed(message.parts))
            return StepFinishPart(
                "tool-calls" if any(type(part) is ToolPart for part in step) else "stop", counts
            )

        return self._add_part(message_id, finish)

    def complete_assistant(self, message_id: str, tokens: Mapping[str, Any] | Usage | None = None) -> None:
        """Sets the time of completion and the token counts: `input` or `total_input`, and so on."""
        counts = None if tokens is None else _tokens(tokens)

        def complete(change: Change) -> None:
            number = change.ledger.number_of(expect_text(message_id, "message_id"))
            message = change.get(number)
            time = replace(message.info.time, completed=max(change.now, message.info.time.created))
            change.update(number, with_info(message, time=time, tokens=counts or message.info.tokens))

        self._engine.write(complete)

    def _add_part(self, message_id: str, make: Callable[[Change, Message], Part]) -> str:
        def add(change: Change) -> str:
            number = change.ledger.number_of(expect_text(message_id, "message_id"))
            message = change.get(number)
            part = change.stamped(make(change, message), message.id)
            change.update(number, replace(message, parts=(*message.parts, part)))
            return part.id

        return self._engine.write(add)

    def _answer(self, message_id: str, call_id: str, output: Any, is_error: bool) -> None:
        result = inputs.tool_result(output, is_error)

        def answer(change: Change) -> None:
            number = change.ledger.number_of(expect_text(message_id, "message_id"))
            parts = enumerate(change.get(number).parts)
            found = [
                (not part.answered, at)
                for at, part in parts
                if type(part) is ToolPart and part.call_id == call_id
            ]
            if not found:
                raise NotFound(
                    f"message {message_id!r} has no tool call {call_id!r}; add_tool_part comes first"
                )
            change.answer_at(number, max(found)[1], result)

        self._engine.write(answer)


def _tokens(given: Mapping[str, Any] | Usage | None) -> Tokens:
    counts = as_object({} if given is None else given, "tokens")
    if counts and not any(str(key).removeprefix("total_") in (*_COUNTS, "cache") for key in counts):
        raise InvalidInput(
            f"tokens has none of the keys {', '.join(_COUNTS)}; providers count in different ways, "
            "so convert their usage, or let Session.add_response() read it"
        )
    fresh, output, reasoning, read, write = (
        count_at(counts, key) or count_at(counts, f"total_{key}") for key in _COUNTS
    )
    cache = object_at(counts, "cache")
    return Tokens(
        fresh,
        output,
        reasoning,
        CacheTokens(count_at(cache, "read") or read, count_at(cache, "write") or write),
    )


def _as_dict(message: Message) -> dict[str, Any]:
    data = codec.to_json(message)
    data.pop("turnkeep", None)
    if message.role == "assistant":
        unset = {
            "parentID": None,
            "modelID": None,
            "providerID": None,
            "tokens": thaw(NO_TOKENS),
            "cost": 0.0,
        }
        data["info"] |= {key: value for key, value in unset.items() if key not in data["info"]}
    return data
