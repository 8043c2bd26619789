"""Reaching a model for a chat, and saying in one line why that failed."""

import re
from typing import NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._providers.registry import format_serving, provider_named
from turnkeep._wire.client import Client


class Connection(NamedTuple):
    format: str
    model: str
    client: Client


def connect(model: str, format: str | None, base_url: str | None) -> Connection:
    """Sends nothing yet."""
    if base_url is not None and not re.match(r"https?://[^/\s]", base_url):
        raise InvalidInput("--base-url must start with http:// or https://, as in http://localhost:8080/v1")
    if (format := format or format_serving(model, base_url)) is None:
        raise InvalidInput(f"cannot tell who serves the model {model!r}; give --base-url or --format")
    if (sdk := provider_named(format).sdk) is None:
        raise InvalidInput(f"there is no SDK to chat with in the {format} format; give another --format")
    return Connection(format, model, sdk.connect(base_url))


def explain(error: Exception, address: str) -> str:
    """An SDK's error in one line."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int):
        body = getattr(error, "body", None)
        body = body.get("error", body) if isinstance(body, dict) else None
        said = body.get("message") if isinstance(body, dict) else getattr(error, "message", None)
        return f"{address} answered {status}: {str(said or error)[:500]}"
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if lost := next((one for one in reversed(causes) if isinstance(one, OSError)), None):
        return f"cannot reach {address}: {lost.strerror or lost}; is the server running?"
    return f"the call to {address} failed: {str(error)[:500] or type(error).__name__}"
