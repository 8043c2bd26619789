"""MessageStore: a session, recorded part by part in OpenCode's own terms."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from turnkeep._api.store import Store, catalogue_of, open
from turnkeep._engine.catalogue import open_folder
from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput
from turnkeep._ingest.result import tool_result
from turnkeep._model import calls, codec
from turnkeep._model.arguments import expect_text
from turnkeep._model.ids import optional_message_id
from turnkeep._model.messages import Info, Message
from turnkeep._model.parts import NO_TOKENS, TextPart
from turnkeep._model.usage import Usage
from turnkeep._model.values import thaw
from turnkeep._operations import add, record_parts


class MessageStore:
    """A lower-level way to write a session part by part, in OpenCode's terms.

    Most programs should use `Session`. This class suits a program that already has OpenCode's model of
    messages and parts, and it returns messages as `{"info": ..., "parts": [...]}` dicts. What it writes is an
    ordinary session. A write to an unknown message or call raises `NotFound`.

    Args:
        session_id: The session's id. The session is created if it does not exist.
        dir: A folder for this session alone.
        store: The store to keep the session in, in place of `dir`. With neither, the default store is used.

    Examples:
        >>> recorder = turnkeep.MessageStore("job-1", dir="sessions/job-1")
        >>> reply = recorder.append_assistant(parent_id=recorder.append_user("Hi"))
        >>> part = recorder.add_text_part(reply, "Hello.")
        >>> recorder.complete_assistant(reply, {"input": 12, "output": 3})
        >>> recorder.message(reply)["parts"][0]["text"]
        'Hello.'
    """

    def __init__(
        self, session_id: str, dir: str | os.PathLike[str] | None = None, *, store: Store | None = None
    ) -> None:
        if dir is not None and store is not None:
            raise InvalidInput("give either dir or store, not both")
        self._folder: str | None
        if dir is not None:
            self._engine, self._folder = open_folder(dir, session_id)
        else:
            catalogue = catalogue_of(store if isinstance(store, Store) else open(store))
            self._engine, self._folder = catalogue.engine(session_id), catalogue.folder_of(session_id)
        if not self._engine.exists() and not self._engine.create(lambda change: None):
            self._engine.read(lambda tree: None)

    @property
    def session_id(self) -> str:
        """The id under which `Store.session` opens the same session."""
        return self._engine.id

    @property
    def dir(self) -> Path | None:
        """The session's own folder, or None if its store is not a folder."""
        return None if self._folder is None else Path(self._folder)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The messages on the current branch, oldest first, as copies that you may change."""
        return [_as_dict(message) for message in self._engine.read(lambda tree: tree.history.whole())]

    @property
    def count(self) -> int:
        """The number of messages on the current branch."""
        return self._engine.read(lambda tree: len(tree.history))

    def message(self, id: str) -> dict[str, Any] | None:
        """Returns a copy of a message, or None if there is no such message.

        Args:
            id: The id of a message on any branch.
        """
        found = self._engine.read(lambda tree: Change(tree).find(expect_text(id, "id")))
        return None if found is None else _as_dict(found)

    def append_user(self, text: str, message_id: str | None = None) -> str:
        """Adds a user message, and returns its id.

        Args:
            text: The message's text.
            message_id: An id of your choice. Adding the same text under the same id again does nothing.
        """
        message = Message(Info("", "user"), (TextPart(expect_text(text, "text")),))
        name = optional_message_id(message_id)
        return self._engine.write(lambda change: add.add(change, message, name)).id

    def append_assistant(
        self,
        message_id: str | None = None,
        parent_id: str | None = None,
        model_id: str | None = None,
        provider_id: str | None = None,
    ) -> str:
        """Begins an empty reply, and returns its id.

        Add its parts, and then end it with `complete_assistant`.

        Args:
            message_id: An id of your choice.
            parent_id: The id of the user message that it answers.
            model_id: The model that writes it.
            provider_id: The provider that serves the model, such as "anthropic".
        """
        given = {"parent_id": parent_id, "model_id": model_id, "provider_id": provider_id}
        fields = {key: None if value is None else expect_text(value, key) for key, value in given.items()}
        name = optional_message_id(message_id)
        return self._engine.write(lambda change: record_parts.begin_reply(change, name, fields))

    def add_text_part(self, message_id: str, text: str) -> str:
        """Adds text to the end of a message, and returns the new part's id.

        Args:
            message_id: The message's id.
            text: The text to add.
        """
        part = TextPart(expect_text(text, "text"))
        return self._engine.write(lambda change: record_parts.add_part(change, message_id, part))

    def add_tool_part(self, message_id: str, tool: str, call_id: str, input: object) -> str:
        """Adds a tool call to a reply with the status "running", and returns the new part's id.

        Args:
            message_id: The reply's id.
            tool: The tool's name.
            call_id: The id that the model gave the call.
            input: The call's arguments, as a dict or as JSON text.
        """
        call = calls.new_call(expect_text(call_id, "call_id"), expect_text(tool, "tool"), input)
        return self._engine.write(lambda change: record_parts.add_running_call(change, message_id, call))

    def complete_tool_part(self, message_id: str, call_id: str, output: object) -> None:
        """Stores the result of a tool call.

        Args:
            message_id: The id of the reply that holds the call.
            call_id: The call's id.
            output: Any output that `Session.add_tool_result` takes.

        Raises:
            Conflict: The call already has a different result.
        """
        result = tool_result(output, False)
        self._engine.write(lambda change: record_parts.answer_call(change, message_id, call_id, result))

    def error_tool_part(self, message_id: str, call_id: str, error: object) -> None:
        """Stores the failure of a tool call.

        Args:
            message_id: The id of the reply that holds the call.
            call_id: The call's id.
            error: A text, or an exception whose message is stored.

        Raises:
            Conflict: The call already has a different result.
        """
        result = tool_result(str(error) if isinstance(error, BaseException) else error, True)
        self._engine.write(lambda change: record_parts.answer_call(change, message_id, call_id, result))

    def add_step_finish(self, message_id: str, tokens: Mapping[str, object] | Usage | None = None) -> str:
        """Marks the end of one model call within a reply, and returns the new part's id.

        Args:
            message_id: The reply's id.
            tokens: That call's token counts, as `complete_assistant` takes them.
        """
        counts = record_parts.read_tokens(tokens)
        return self._engine.write(lambda change: record_parts.add_step_finish(change, message_id, counts))

    def complete_assistant(self, message_id: str, tokens: Mapping[str, object] | Usage | None = None) -> None:
        """Ends a reply, storing the time and its token counts.

        Args:
            message_id: The reply's id.
            tokens: A `Usage`, or a dict with any of the keys `input`, `output`, `reasoning`, `cache_read` and
                `cache_write`. Each key may begin with `total_`.
        """
        counts = None if tokens is None else record_parts.read_tokens(tokens)
        self._engine.write(lambda change: record_parts.complete_reply(change, message_id, counts))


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
