"""The wrappers that the providers' batch services put around each request, and each reply."""

from turnkeep._errors import InvalidInput
from turnkeep._wire.fields import Json

# OpenAI's, Anthropic's, Google's and Bedrock's, in that order.
_NAMES = ("custom_id", "key", "recordId")
_REQUESTS = ("body", "params", "request", "modelInput")
_REPLIES = (("response", "body"), ("result", "message"), ("response",), ("modelOutput",))
_CONVERSATIONS = ("/chat/completions", "/responses", "/messages", "/completions")


def is_wrapper(record: Json) -> bool:
    if "role" in record or "type" in record:
        return False
    has_request = any(isinstance(record.get(key), dict) for key in _REQUESTS)
    is_named = not record.keys().isdisjoint(_NAMES)
    return has_request or (is_named and not record.keys().isdisjoint(("response", "result", "error")))


def name_of(record: Json) -> str | None:
    return next((name for key in _NAMES if isinstance(name := record.get(key), str)), None)


def unwrapped(record: Json) -> tuple[Json | None, Json | None]:
    """The request and the reply. A file of results may have the reply alone."""
    if isinstance(url := record.get("url"), str) and not url.partition("?")[0].endswith(_CONVERSATIONS):
        raise InvalidInput(f"a request to {url[:60]!r} is no conversation")
    request = next((found for key in _REQUESTS if isinstance(found := record.get(key), dict)), None)
    reply = next(filter(None, (_at(record, path) for path in _REPLIES)), None)
    if request is None and reply is None:
        raise InvalidInput("its request failed, so it has no reply to read")
    return request, reply


def _at(value: object, path: tuple[str, ...]) -> Json | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else None
