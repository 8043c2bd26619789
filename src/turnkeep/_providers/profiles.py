"""From a format, a model's name and a host's to the quirks that a request allows for."""

import functools
import re
from dataclasses import dataclass, replace

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import expect_name
from turnkeep._providers.registry import Format, provider_named
from turnkeep._wire.families import by_name
from turnkeep._wire.families.by_name import FAMILIES
from turnkeep._wire.families.hosts import HOSTS, host_named, host_of
from turnkeep._wire.provider import Provider
from turnkeep._wire.quirks import ALL_MEDIA, Quirks


@dataclass(frozen=True, kw_only=True)
class Profile(Quirks):
    """What a model and its host accept in a request.

    A model's name usually selects the right profile. For a model that Turnkeep does not know, start from a
    similar profile, change it with `dataclasses.replace`, and pass it to `Session.request` as `profile=`. The
    ids in parentheses below name the rules that each field affects.

    Examples:
        >>> import dataclasses
        >>> similar = turnkeep.Profile.of("openai-chat", "qwen3.5")
        >>> mine = dataclasses.replace(similar, media={"image"})
        >>> mine.family, mine.media
        ('qwen', frozenset({'image'}))
    """

    @staticmethod
    def of(format: Format | str, model: str | None = None, name: str | None = None) -> "Profile":
        """Returns the profile that a request for this model would use.

        Args:
            format: The request's `Format`.
            model: The model's name. Without one, the rules of the format's own vendor apply.
            name: The name of a model family, such as "mistral", which replaces the model's own family. Or the
                name of a host, such as "llama.cpp", whose rules apply on top of the model's.

        Raises:
            InvalidInput: The format or the name is unknown.
        """
        if model is not None and not (isinstance(model, str) and model):
            raise InvalidInput(f"model must be the name of a model, not {model!r}")
        named = None if name is None else expect_name(name, (*FAMILIES, *HOSTS), "profile")
        return _look_up(provider_named(format), model, named)


@functools.lru_cache(maxsize=256)
def _look_up(provider: Provider, model: str | None, name: str | None) -> Profile:
    models, lowered = provider.models, (model or "").lower()
    named = (
        name if name in HOSTS else next((h for at, h in models.hosts.items() if re.match(at, lowered)), "")
    )
    host = host_named(host_name := named or host_of(lowered))
    own_family = by_name.family_of(lowered)
    family = name if name in FAMILIES else own_family or host.family
    if family:
        settings = FAMILIES[family][1] | (by_name.traits_of(lowered) if family == own_family else {})
    elif model is None:
        settings = models.default | {"issuer": "", "prefill": True}
    else:
        settings = by_name.UNKNOWN | {"issuer": lowered}
    if family or model is not None:
        settings = settings | models.adjusted.get(family, {})
    # A prefix changes nobody's issuer, so that what is stored for a name keeps going back to it.
    issuer = {} if named else {"issuer": settings["issuer"] if own_family or name else lowered}
    media = set(settings.get("media", ALL_MEDIA))
    if family == own_family and by_name.is_text_only(lowered):
        media &= {"document"}
    media = media.intersection(host.passes).union(host.reads, models.reads)
    settings = settings | host.settings | issuer | models.fixed
    return replace(Profile(**settings), media=media, family=family, host=host_name)


def choose(format: str, model: str | None, profile: Profile | str | None) -> Profile:
    if not isinstance(profile, Profile):
        return Profile.of(format, model, profile)
    return profile if profile.issuer is not None else replace(profile, issuer=issuer_of(format, model))


def issuer_of(format: str, model: str | None) -> str:
    return Profile.of(format, model).issuer or ""
