"""The quirks of models and hosts, as data. The rule ids are those of docs/providers.md."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

from turnkeep._errors import InvalidInput
from turnkeep._wire.names import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES, expect_name

_MEDIA = frozenset({"image", "document", "audio", "video"})


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a model or host accepts. Each default is the strictest choice.

    Start from a known one with `dataclasses.replace(Profile.of("openai-chat", "qwen3.5"), ...)`.
    """

    # Opaque data returns only where the issuer is the same. None leaves it to the model's name.
    issuer: str | None = None
    prefill: bool = False  # a request may end on the assistant (A9, G6, L5, M5)
    assistant_first: bool = False  # and begin with it (A11, B4, L3)
    repeated_roles: bool = False  # Chat: two user or two assistant messages may be neighbours (L4)
    user_after_result: bool = False  # Chat, Bedrock: user text may directly follow a result (M3, B6)
    later_system: bool = False  # system messages may come after the first (A24, L2, M4)
    developer_role: bool = False
    text_after_calls: bool = False  # Responses: a message may follow a call in one reply (D3)
    text_beside_calls: bool = False  # Chat: one message may hold both (M7)
    free_ids: bool = False  # Chat: call ids need not be nine letters or digits (M1)
    unknown_keys: bool = False  # Chat: keys beyond the standard ones are tolerated (M6)
    reasoning: Literal["none", "own", "required"] = "own"  # whose reasoning goes back (B8, D1, M6, R14)
    binds_reasoning: bool = True  # Claude: reasoning is bound to all that came before it (A15)
    call_signatures: bool = True  # Gemini: each step's first call needs a signature (G4, G14)
    call_ids: bool = False  # Gemini: calls may carry the ids that it issued (G12)
    server_parts: bool = False  # Gemini: server tool parts may go back (G13)
    result_media: bool = False  # Gemini, Bedrock: media may sit inside a result (G8, B9)
    result_status: bool = False  # Bedrock: a result may have a status (B9)
    cache_points: bool = False  # Bedrock: the model takes cache marks (B11)
    media: Collection[str] = _MEDIA

    def __post_init__(self) -> None:
        if not isinstance(self.media, set | frozenset | list | tuple) or not _MEDIA.issuperset(self.media):
            raise InvalidInput(f"media must be a set of any of {', '.join(sorted(_MEDIA))}")
        object.__setattr__(self, "media", frozenset(self.media))

    @staticmethod
    def of(format: str, model: str | None = None, name: str | None = None) -> "Profile":
        """The profile that `request` would use for this model, under the named profile if one is given."""
        if model is not None and not (isinstance(model, str) and model):
            raise InvalidInput(f"model must be the name of a model, not {model!r}")
        named = None if name is None else expect_name(name, (*_FAMILIES, *_HOSTS), "profile")
        return _look_up(expect_name(format), model, named)


_Settings = dict[str, Any]

_LENIENT: _Settings = {
    "prefill": True,
    "assistant_first": True,
    "repeated_roles": True,
    "user_after_result": True,
    "later_system": True,
    "text_after_calls": True,
    "text_beside_calls": True,
    "free_ids": True,
    "unknown_keys": True,
    "binds_reasoning": False,
    "call_signatures": False,
}
_OPEN: _Settings = _LENIENT | {"prefill": False, "assistant_first": False, "later_system": False}
_OPENAI: _Settings = _LENIENT | {"issuer": "openai", "developer_role": True}
_BEDROCK_FULL: _Settings = {"result_media": True, "result_status": True, "cache_points": True}
_CLAUDE: _Settings = _OPEN | _BEDROCK_FULL | {"issuer": "anthropic", "media": {"image", "document"}}
_GEMINI_2: _Settings = _OPEN | {"issuer": "google", "prefill": True}
_GEMINI_3: _Settings = _GEMINI_2 | dict.fromkeys(
    ("call_signatures", "call_ids", "server_parts", "result_media"), True
)
_MISTRAL: _Settings = {"issuer": "mistral", "reasoning": "none", "call_signatures": False, "media": {"image"}}
_DEEPSEEK: _Settings = _OPEN | {"issuer": "deepseek", "text_after_calls": False, "media": ()}

# The first pattern found in a model's name wins. A minor version is one digit, so a date is never one.
_FAMILIES: dict[str, tuple[str, _Settings]] = {
    "claude-4.5": (
        r"claude-(instant|v?[23])|claude-[a-z]+-4(?![-.][6-9](?!\d))(?!\d)",
        _CLAUDE | {"prefill": True},
    ),
    "claude-4.6": (r"claude-([a-z]+-4[-.][67]|sonnet-5(?![-.]\d(?!\d)))(?!\d)", _CLAUDE),
    "claude-4.8": (
        r"claude-(opus-4[-.]8|(opus|fable|mythos)-5(?![-.]\d(?!\d)))(?!\d)",
        _CLAUDE | {"later_system": True},
    ),
    "claude-5.5": (
        r"claude-(opus|fable|mythos)-5[-.]\d(?!\d)",
        _CLAUDE | {"later_system": True, "binds_reasoning": True},
    ),
    "claude": (r"claude", _CLAUDE | {"binds_reasoning": True}),
    "gemini-2": (r"gemini-[12](?!\d)", _GEMINI_2),
    "gemini-3": (r"gemini-3(\.[01])?(?![.\d])", _GEMINI_3),
    "gemini": (r"gemini", _GEMINI_3 | {"prefill": False}),
    "deepseek-chat": (r"deepseek-(chat|v3)", _DEEPSEEK),
    "deepseek": (r"deepseek", _DEEPSEEK | {"reasoning": "required"}),
    "qwen": (r"qwen|qwq", _OPEN | {"issuer": "qwen"}),
    "mistral-v3": (r"mixtral|mistral-(7b|nemo)|(stral|pixtral).*-(23\d\d|240\d)", _MISTRAL),
    "mistral": (r"stral|pixtral", _MISTRAL | {"text_beside_calls": True}),
    "gpt-oss": (r"gpt-oss", _OPEN | {"issuer": "gpt-oss"}),
    "gpt-4": (r"gpt-[34]|chatgpt", _OPENAI | {"reasoning": "none"}),
    "openai": (r"(^|[/.:])(gpt-|o\d|codex|computer-use)", _OPENAI),
    "nova": (r"nova-", _OPEN | _BEDROCK_FULL | {"issuer": "amazon"}),
    "llama": (r"llama", _OPEN | {"issuer": "meta", "user_after_result": False}),
}

# A host's settings go on top of its model's.
_LOCAL: _Settings = {"prefill": False, "later_system": False, "developer_role": False}
_HOSTS: dict[str, _Settings] = {
    "vertex": {"issuer": "vertex", "call_ids": False, "server_parts": False},
    "llama.cpp": _LOCAL | {"issuer": "llama.cpp", "call_signatures": False},
    "ollama": _LOCAL | {"issuer": "ollama", "call_signatures": False, "media": {"image"}},
    "vllm": _LOCAL | {"issuer": "vllm", "call_signatures": False},
}

# With no model named: the format's own vendor, short of what only some of its models take.
_VENDORS: dict[str, _Settings] = {
    ANTHROPIC: _CLAUDE | {"binds_reasoning": True},
    CHAT: _OPENAI,
    RESPONSES: _OPENAI,
    GEMINI: _GEMINI_3,
    BEDROCK: _CLAUDE | {"binds_reasoning": True, "media": Profile().media},
}


@functools.lru_cache(maxsize=256)
def _look_up(format: str, model: str | None, name: str | None) -> Profile:
    lowered = (model or "").lower()
    if name in _FAMILIES:
        settings = _FAMILIES[name][1]
    elif model is None:
        settings = _VENDORS[format] | {"issuer": "", "prefill": True}
    else:
        found = (settings for pattern, settings in _FAMILIES.values() if re.search(pattern, lowered))
        # A signature on a Chat call is Gemini's own extension, which other servers may refuse.
        settings = next(found, {"issuer": lowered, "call_signatures": format == GEMINI})
    if format != RESPONSES and settings.get("issuer") == "openai":
        # R14 is about reasoning items, which only that format has.
        settings = settings | {"reasoning": "own"}
    if name is None and format == GEMINI and lowered.startswith(("projects/", "publishers/")):
        name = "vertex"
    return Profile(**(settings | _HOSTS.get(name or "", {})))


def choose(format: str, model: str | None, profile: Profile | str | None) -> Profile:
    if not isinstance(profile, Profile):
        return Profile.of(format, model, profile)
    issuer = Profile.of(format, model).issuer
    return profile if profile.issuer is not None else replace(profile, issuer=issuer)
