"""Rendering a history that was read from a request body, along with the rest of that body."""

from turnkeep import Conversation, Profile, Request, Session
from turnkeep._api.conversation import from_source
from turnkeep._ingest.history import Source
from turnkeep._providers.registry import REGISTRY
from turnkeep._wire.fields import Json, object_at, respell
from turnkeep._wire.names import BEDROCK, CHAT, GEMINI, OPENCODE

# What reading took into the history, its setup and its model.
_TAKEN = frozenset({"messages", "input", "contents", "tools", "functions", "model", "modelId"})
_GEMINI_HOLDERS = ("generationConfig", "config")

# A server may have parameters that share a name with those of `request`: Ollama has `format`.
_RESERVED = frozenset({"self", "format", "profile", "cache", "budget", "counter"})


def own_params(source: Source) -> Json:
    """What the body says besides its history, system prompt, tools and model."""
    if source.format == OPENCODE:
        return {}
    taken = _TAKEN | {REGISTRY[source.format].system_key}
    params = dict(source.body)
    if source.format == GEMINI:
        # The SDK takes in one `config` what the REST API spreads over the body.
        params = respell(params, frozenset(_GEMINI_HOLDERS))
        for holder in _GEMINI_HOLDERS:
            params |= respell(object_at(params, holder), taken)
        taken |= set(_GEMINI_HOLDERS)
    elif source.format == BEDROCK and "toolConfig" in params:
        params["toolConfig"] = {k: v for k, v in object_at(params, "toolConfig").items() if k != "tools"}
    elif source.format == CHAT and params.get("functions") and (choice := params.pop("function_call", None)):
        # The old `functions` go out as `tools`, which have their own way to choose one.
        named = {"type": "function", "function": choice}
        params.setdefault("tool_choice", choice if isinstance(choice, str) else named)
    return {key: value for key, value in params.items() if key not in taken}


def model_for(source: Source, format: str, model: str | None) -> str | None:
    return source.model if model is None and format == source.format else model


def render_source(
    source: Source, format: str, model: str | None, profile: Profile | str | None, params: Json | None = None
) -> Request:
    """The body's model and parameters hold only in its own format."""
    kept = own_params(source) if format == source.format else {}
    return render(
        from_source(source), format, model_for(source, format, model), profile, kept | (params or {})
    )


def render(
    history: Conversation | Session,
    format: str,
    model: str | None,
    profile: Profile | str | None,
    params: Json,
) -> Request:
    passed = {key: value for key, value in params.items() if key not in _RESERVED}
    request = history.request(format, model=model, profile=profile, **passed)
    request.update({key: value for key, value in params.items() if key in _RESERVED})
    return request
