"""A streaming call to each provider, through its official SDK. Each SDK is imported only when used."""

import importlib
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from turnkeep._errors import InvalidInput, TurnkeepError
from turnkeep._wire.fields import Json
from turnkeep._wire.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, expect_name

# The SDKs insist on a key, and local servers ignore it.
_NO_KEY = "none"
_MAX_TOKENS = 8192

_FORMAT_BY_NAME = {
    BEDROCK: r"arn:aws|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|qwen|openai|writer)\.",
    ANTHROPIC: r"claude",
    GEMINI: r"(models/)?gemini",
    RESPONSES: r"(ft:)?(gpt-(?!oss)|o\d|chatgpt|codex)",
}


class Provider(NamedTuple):
    format: str
    model: str
    address: str
    call: Callable[..., Any]
    # What `request` needs for a chat, unless the user says otherwise.
    params: Json


def guess_format(model: str, base_url: str | None) -> str | None:
    """None if nothing says who serves the model. Someone's own server most likely speaks Chat."""
    format = next(
        (name for name, pattern in _FORMAT_BY_NAME.items() if re.match(pattern, model.lower())), None
    )
    return CHAT if format in (None, RESPONSES) and (base_url or os.environ.get("OPENAI_BASE_URL")) else format


def connect(model: str, format: str | None, base_url: str | None) -> Provider:
    """Sends nothing yet."""
    if base_url is not None and not re.match(r"https?://[^/\s]", base_url):
        raise InvalidInput("--base-url must start with http:// or https://, as in http://localhost:8080/v1")
    if (format := format or guess_format(model, base_url)) is None:
        raise InvalidInput(f"cannot tell who serves the model {model!r}; give --base-url or --format")
    return _CONNECTORS[expect_name(format)](format, model, base_url)


def _sdk(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise TurnkeepError(f"this model needs the {extra} extra: pip install 'turnkeep[{extra}]'") from None


def _stand_in_key(base_url: str | None, *variables: str) -> str | None:
    """None where the SDK will find the user's own."""
    if any(map(os.environ.get, variables)):
        return None
    if base_url:
        return _NO_KEY
    raise TurnkeepError(f"there is no API key; set {variables[0]}, or give --base-url for your own server")


def _anthropic(format: str, model: str, base_url: str | None) -> Provider:
    sdk, base_url = _sdk("anthropic", "anthropic"), base_url or os.environ.get("ANTHROPIC_BASE_URL")
    key = _stand_in_key(base_url, "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    # Unlike OpenAI's, this SDK adds the /v1 itself, and one --base-url should serve both.
    client = sdk.Anthropic(api_key=key, base_url=base_url and base_url.rstrip("/").removesuffix("/v1"))
    params = {"stream": True, "max_tokens": _MAX_TOKENS, "cache": True}
    return Provider(format, model, _host(client.base_url), client.messages.create, params)


def _openai(format: str, model: str, base_url: str | None) -> Provider:
    sdk, base_url = _sdk("openai", "openai"), base_url or os.environ.get("OPENAI_BASE_URL")
    client = sdk.OpenAI(api_key=_stand_in_key(base_url, "OPENAI_API_KEY"), base_url=base_url or None)
    if format == RESPONSES:
        return Provider(format, model, _host(client.base_url), client.responses.create, {"stream": True})
    params = {"stream": True, "stream_options": {"include_usage": True}}
    return Provider(format, model, _host(client.base_url), client.chat.completions.create, params)


def _gemini(format: str, model: str, base_url: str | None) -> Provider:
    sdk = _sdk("google.genai", "gemini")
    key = _stand_in_key(base_url, "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
    client = sdk.Client(api_key=key, http_options={"base_url": base_url} if base_url else None)

    def call(**request: Any) -> Any:
        # A bound method would not keep the client alive, and it closes when it is collected.
        return client.models.generate_content_stream(**request)

    return Provider(format, model, _host(base_url) if base_url else "Google", call, {})


def _bedrock(format: str, model: str, base_url: str | None) -> Provider:
    session = _sdk("boto3", "bedrock").Session(region_name=os.environ.get("AWS_REGION"))
    if not session.region_name:
        raise TurnkeepError("there is no AWS region; set AWS_REGION")
    if not os.environ.get("AWS_BEARER_TOKEN_BEDROCK") and session.get_credentials() is None:
        raise TurnkeepError("there are no AWS credentials; set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK")
    client = session.client("bedrock-runtime", endpoint_url=base_url)
    return Provider(format, model, _host(client.meta.endpoint_url), client.converse_stream, {"cache": True})


_CONNECTORS = {ANTHROPIC: _anthropic, CHAT: _openai, RESPONSES: _openai, GEMINI: _gemini, BEDROCK: _bedrock}


def _host(url: object) -> str:
    """Without any password in it."""
    return urlsplit(str(url)).netloc.rpartition("@")[2]


def explain(error: Exception, provider: Provider) -> str:
    """An SDK's error in one line."""
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int):
        body = getattr(error, "body", None)
        body = body.get("error", body) if isinstance(body, dict) else None
        said = body.get("message") if isinstance(body, dict) else getattr(error, "message", None)
        return f"{provider.address} answered {status}: {str(said or error)[:500]}"
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if lost := next((one for one in reversed(causes) if isinstance(one, OSError)), None):
        return f"cannot reach {provider.address}: {lost.strerror or lost}; is the server running?"
    return f"the call to {provider.address} failed: {str(error)[:500] or type(error).__name__}"
