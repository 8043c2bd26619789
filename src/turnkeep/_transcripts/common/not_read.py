"""What people take for a history and Turnkeep does not read: each by its name, with the next step."""

from collections.abc import Callable

from turnkeep._errors import InvalidInput
from turnkeep._wire.fields import Json

_REWRITE = 'rewrite it as a list of {"role": ..., "content": ...}'
_PICK = f"pick one conversation, and {_REWRITE}"
_COHERE = f"use Cohere's OpenAI-compatible API, or {_REWRITE}"
_CLAUDE_EVENTS = ("system", "assistant", "user", "result", "stream_event")
_CODEX_EVENTS = ("thread.", "turn.", "item.")


def _has(*keys: str) -> Callable[[Json], bool]:
    return lambda found: all(key in found for key in keys)


def _within(found: Json, key: str) -> Json:
    """The object at a key, or the first in the list there."""
    value = found.get(key)
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _holds_list(found: Json) -> bool:
    return any(isinstance(found.get(key), list) for key in ("messages", "contents", "input", "conversations"))


def _is_cohere_1(found: Json) -> bool:
    is_turn = "message" in found and found.get("role") in ("USER", "CHATBOT", "SYSTEM")
    is_request = isinstance(found.get("message"), str) and (
        "preamble" in found or ("model" in found and "role" not in found and not _holds_list(found))
    )
    is_listed = "message" in _within(found, "chat_history") or (
        "chat_history" in found and "message" in found
    )
    return is_turn or is_request or is_listed or "generation_id" in found


def _is_cohere_2(found: Json) -> bool:
    is_reply = "finish_reason" in found and bool(_within(found, "message")) and "index" not in found
    has_documents = bool(found.get("documents")) and str(found.get("model")).startswith(("command", "c4ai"))
    return (
        is_reply or has_documents or bool(found.get("tool_plan")) or "document" in _within(found, "content")
    )


def _is_claude_stream(found: Json) -> bool:
    """A saved session spells it `sessionId`."""
    return "session_id" in found and found.get("type") in _CLAUDE_EVENTS and "sessionId" not in found


def _is_telemetry(found: Json) -> bool:
    part = _within(found, "parts")
    return "role" in found and part.get("type") == "text" and "content" in part and "text" not in part


_KNOWN: tuple[tuple[Callable[[Json], bool], str, str], ...] = (
    (lambda found: isinstance(found.get("mapping"), dict), "an export from ChatGPT", _PICK),
    (_has("chat_messages"), "an export from Claude.ai", _PICK),
    (_has("header", "title", "products"), "an export of Gemini's activity from Google Takeout", _PICK),
    (_has("chunkedPrompt"), "a prompt saved by Google AI Studio", 'save the request that "Get code" shows'),
    (
        lambda found: "history" in _within(found, "chat") or "messages" in _within(found, "chat"),
        "an export from Open WebUI",
        'pass the list under "chat" and "messages" of one conversation',
    ),
    (
        lambda found: "conversationId" in found and ("isCreatedByUser" in found or "endpoint" in found),
        "an export from LibreChat",
        _PICK,
    ),
    (
        lambda found: _has("mes", "is_user")(found) or _has("user_name", "character_name")(found),
        "a chat from SillyTavern",
        _REWRITE,
    ),
    (_has("requests", "responderUsername"), "a chat exported from VS Code", _REWRITE),
    (_has("sessionId", "projectHash"), "a session of Gemini CLI", "read a checkpoint from its `/chat save`"),
    (
        _is_claude_stream,
        "the output of `claude -p`, which lacks the prompt",
        "read the session's own file, in ~/.claude/projects",
    ),
    (
        lambda found: str(found.get("type")).startswith(_CODEX_EVENTS),
        "the event stream of `codex exec --json`, which lacks the prompt",
        "read the session's own file, in ~/.codex/sessions",
    ),
    (
        _has("type", "sessionID", "part"),
        "the event stream of `opencode run --format json`, which lacks the prompt",
        "read what `opencode export` writes",
    ),
    (
        _has("chosen", "rejected"),
        "a preference record, which has two endings",
        "pick one of them, and make one list of the prompt's messages and it",
    ),
    (
        lambda found: (
            ("instruction" in found and "role" not in found and not _holds_list(found))
            or (found.keys() == {"input", "output"} and isinstance(found["output"], str))
        ),
        "an Alpaca record (an instruction and its output)",
        _REWRITE,
    ),
    (
        lambda found: isinstance(found.get("prompt"), list) and isinstance(found.get("completion"), list),
        "a training record with its prompt and its completion apart",
        "join the two lists",
    ),
    (_is_cohere_1, "in the format of Cohere's first chat API", _COHERE),
    (_is_cohere_2, "in the format of Cohere's second chat API", _COHERE),
    (
        lambda found: (
            isinstance(found.get("prompt"), str | list) and "role" not in found and not _holds_list(found)
        ),
        "a text completion's prompt, which has no turns",
        _REWRITE,
    ),
    (_is_telemetry, "a message from OpenTelemetry's traces", _REWRITE),
)


def refuse_by_name(value: object) -> None:
    """Raises if it is a record, or an entry of one, of a kind that is known and not read."""
    for is_it, name, next_step in _KNOWN:
        if isinstance(value, dict) and is_it(value):
            raise InvalidInput(f"this is {name}, and Turnkeep does not read that; {next_step}") from None
