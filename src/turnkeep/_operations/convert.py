"""Rendering a history that was read from a request body, along with the rest of that body."""

from turnkeep._ingest.history import Source
from turnkeep._model.history import History
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import PROVIDERS
from turnkeep._render.renderer import Options, Renderer
from turnkeep._render.request import Request
from turnkeep._wire.fields import Json
from turnkeep._wire.provider import Provider
from turnkeep._wire.rules import Breach


def own_params(source: Source) -> Json:
    """What the body says besides its history, system prompt, tools and model."""
    if not isinstance(source.format, Provider):
        return {}
    taken = {key for provider in PROVIDERS.values() for key in provider.body.taken}
    return source.format.body.other_params(source.body, frozenset({*taken, source.format.body.system_key}))


def model_for(source: Source, format: str, model: str | None) -> str | None:
    return source.model if model is None and format == source.format.name else model


def convert(
    source: Source, format: str, model: str | None, profile: Profile | str | None, params: Json | None = None
) -> tuple[Request, list[Breach]]:
    """The body's model and parameters hold only in its own format."""
    kept = own_params(source) if format == source.format.name else {}
    options = Options(format, model_for(source, format, model), profile)
    return Renderer().explained(History(source.messages), source.setup, options, kept | (params or {}))
