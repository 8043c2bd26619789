"""What a model or host accepts, as data. The rule ids are those of docs/reference/rules.md."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from turnkeep._errors import InvalidInput

ALL_MEDIA = frozenset({"image", "document", "audio", "video"})

# Values for some of the fields of `Quirks`.
Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Quirks:
    """The fields of a `Profile`. Each default is the choice that any server takes."""

    issuer: str | None = None
    """A name for the backend that issues this model's signatures and encrypted data.

    Such data is sent back only to a profile with the same issuer, so give two accounts with one vendor
    different issuers. With None, the model's name decides.
    """
    prefill: bool = False
    """Whether a request may end on a reply (A9, G6, L5, M5)."""
    assistant_first: bool = False
    """Whether a request may begin with a reply (A11, B4, L3)."""
    repeated_roles: bool = False
    """In Chat, whether two messages in a row may have the same role (L4)."""
    user_after_result: bool = False
    """In Chat and Bedrock, whether a user's text may directly follow a tool result (M3, B6)."""
    later_system: bool = False
    """Whether a system message may come after the first turn (A24, L2, M4)."""
    developer_role: bool = False
    """In Chat and Responses, whether a system message may have the role "developer"."""
    text_after_calls: bool = False
    """In Responses, whether text may follow a tool call within one reply (D3)."""
    text_beside_calls: bool = False
    """In Chat, whether one message may hold both text and tool calls (M7)."""
    free_ids: bool = False
    """In Chat, whether a call's id may be other than nine letters or digits (M1)."""
    unknown_keys: bool = False
    """In Chat, whether the server ignores keys beyond the standard ones (M6)."""
    reasoning: Literal["none", "own", "required"] = "own"
    """Which reasoning is sent back to the model (B8, D1, M6, R14).

    "none" sends none, "own" sends what the same issuer wrote, and "required" also adds a placeholder to any
    reply that has tool calls but no reasoning.
    """
    binds_reasoning: bool = True
    """For Claude, whether reasoning is valid only while everything before it is unchanged (A15)."""
    call_signatures: bool = True
    """For Gemini, whether the first tool call of each reply needs a signature (G4, G14)."""
    call_ids: bool = False
    """For Gemini, whether tool calls may carry the ids that Gemini gave them (G12)."""
    server_parts: bool = False
    """For Gemini, whether the parts from its built-in tools may be sent back (G13)."""
    result_media: bool = False
    """In Gemini and Bedrock, whether a tool result may hold media (G8, B9)."""
    result_status: bool = False
    """In Bedrock, whether a tool result may have a status (B9)."""
    cache_points: bool = False
    """In Bedrock and Chat, whether the model accepts cache marks (B11, X7)."""
    media: Collection[str] = ALL_MEDIA
    """The kinds of file that the model accepts: any of "image", "document", "audio" and "video"."""
    caches_unmarked: bool = False
    """Whether the host caches prompts automatically, without cache marks (X7)."""
    short_cache: bool = False
    """Whether the host lacks the one-hour cache that `cache="1h"` asks for (X7)."""
    family: str = ""
    """The model's family, such as "mistral". It selects the limits on files and on tool schemas."""
    host: str = ""
    """Who serves the model, such as "groq".

    It is "" for the model's own maker, and "gateway" if the model's name has a prefix that names no known
    host.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.media, set | frozenset | list | tuple) or not ALL_MEDIA.issuperset(self.media):
            raise InvalidInput(f"media must be a set of any of {', '.join(sorted(ALL_MEDIA))}")
        object.__setattr__(self, "media", frozenset(self.media))
