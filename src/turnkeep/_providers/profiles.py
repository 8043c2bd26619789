"""From a format, a model's name and a host's to the quirks that a request allows for."""

import functools
import re
from dataclasses import dataclass, replace

from turnkeep._errors import InvalidInput
from turnkeep._model.values import expect_name
from turnkeep._providers.registry import Format, provider_named
from turnkeep._wire.families.by_name import FAMILIES, HOSTS, family_of
from turnkeep._wire.provider import UNKNOWN_FAMILY, Provider
from turnkeep._wire.quirks import Quirks


@dataclass(frozen=True, kw_only=True)
class Profile(Quirks):
    """What a model or host accepts, for `request(profile=...)`. Each default is the strictest choice.

    Start from a known one with `dataclasses.replace(Profile.of("openai-chat", "qwen3.5"), ...)`.
    """

    @staticmethod
    def of(format: Format | str, model: str | None = None, name: str | None = None) -> "Profile":
        """The profile that `request` would use for this model.

        `name` is that of a family, such as "mistral", to use in place of the model's own, or that of a host,
        such as "llama.cpp", whose quirks go on top.
        """
        if model is not None and not (isinstance(model, str) and model):
            raise InvalidInput(f"model must be the name of a model, not {model!r}")
        named = None if name is None else expect_name(name, (*FAMILIES, *HOSTS), "profile")
        return _look_up(provider_named(format), model, named)


@functools.lru_cache(maxsize=256)
def _look_up(provider: Provider, model: str | None, name: str | None) -> Profile:
    models, lowered = provider.models, (model or "").lower()
    if family := name if name in FAMILIES else family_of(lowered):
        settings = FAMILIES[family][1] | models.adjusted.get(family, {})
    elif model is None:
        settings = models.default | {"issuer": "", "prefill": True}
    else:
        # A signature on a call is one provider's extension, which other servers may refuse.
        settings = {"issuer": lowered, "call_signatures": False} | models.adjusted.get(UNKNOWN_FAMILY, {})
    host = name or next((host for start, host in models.hosts.items() if re.match(start, lowered)), "")
    return Profile(**(settings | HOSTS.get(host, {})))


def choose(format: str, model: str | None, profile: Profile | str | None) -> Profile:
    if not isinstance(profile, Profile):
        return Profile.of(format, model, profile)
    return profile if profile.issuer is not None else replace(profile, issuer=issuer_of(format, model))


def issuer_of(format: str, model: str | None) -> str:
    return Profile.of(format, model).issuer or ""
