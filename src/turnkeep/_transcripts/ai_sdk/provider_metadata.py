"""A part's `providerMetadata`, in which the SDK keeps the signatures and ids that a provider wants back."""

from turnkeep._model.messages import Message
from turnkeep._model.parts import ReasoningPart, TextPart, ToolPart, Wire
from turnkeep._model.values import FrozenDict, freeze
from turnkeep._transcripts.common import signed_parts
from turnkeep._transcripts.common.signed_parts import ANTHROPIC, BEDROCK, GEMINI, RESPONSES
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.fields import Json, object_at, text_at, without_nulls

FORMAT = "ai-sdk"
# The name under which we note what the SDK has no field for. No provider looks at another's entry.
OURS = "turnkeep"

_KEYS = ("providerMetadata", "callProviderMetadata", "providerOptions", "experimental_providerMetadata")
_NAMES = {ANTHROPIC: "anthropic", BEDROCK: "bedrock", GEMINI: "google", RESPONSES: "openai"}
_ISSUERS = {ANTHROPIC: ("anthropic",), GEMINI: ("google", "vertex"), RESPONSES: ("openai", "azure")}


def metadata_in(part: Json) -> Json:
    return next(filter(None, (object_at(part, key) for key in _KEYS)), {})


def our_notes(part: Json) -> Json:
    return object_at(metadata_in(part), OURS)


def kept_of(part: Json) -> FrozenDict | None:
    kept: FrozenDict = freeze({name: one for name, one in metadata_in(part).items() if name != OURS})
    return kept or None


def _signer(part: Json) -> tuple[str, Json]:
    """The format of the provider that has an entry, and that entry."""
    metadata = metadata_in(part)
    found = ((signed_parts.format_of(name), object_at(metadata, name)) for name in metadata)
    return next((one for one in found if one[0]), ("", {}))


def thought_of(text: str, part: Json) -> ReasoningPart:
    format, entry = _signer(part)
    keys = ("signature", "thoughtSignature", "reasoningEncryptedContent")
    signature = next(filter(None, (text_at(entry, key) for key in keys)), "")
    redacted = text_at(entry, "redactedData") or text_at(entry, "redactedContent")
    if not format:
        # Version 4 had them on the part, and only for Anthropic.
        format, signature, redacted = ANTHROPIC, text_at(part, "signature"), text_at(part, "data")
    made = signed_parts.thought(text, format, signature, redacted, text_at(entry, "itemId"))
    metadata = freeze({**(made.metadata or {}), **(kept_of(part) or {})})
    return ReasoningPart(made.text, made.wire, metadata=metadata or None)


def text_wire_of(part: Json) -> Wire | None:
    format, entry = _signer(part)
    return signed_parts.text_wire(
        format, *(text_at(entry, key) for key in ("thoughtSignature", "itemId", "phase"))
    )


def call_wire_of(part: Json) -> Wire | None:
    format, entry = _signer(part)
    return signed_parts.call_wire(format, text_at(entry, "thoughtSignature"), text_at(entry, "itemId"))


def metadata_for(message: Message, part: TextPart | ReasoningPart | ToolPart) -> Json:
    """A file names no model, so a signature goes in only if the provider of that name would take it."""
    origin = message.info.origin
    if origin.set_aside:
        return {}
    if origin.format == FORMAT:
        return dict(part.metadata or {})
    format, entry = _entry_for(part)
    is_theirs = not origin.issuer or format == BEDROCK or origin.issuer in _ISSUERS.get(format, ())
    name = origin.issuer if origin.issuer in ("vertex", "azure") else _NAMES.get(format, "")
    return {name: entry} if entry and is_theirs else {}


def _entry_for(part: TextPart | ReasoningPart | ToolPart) -> tuple[str, Json]:
    for format in (ANTHROPIC, BEDROCK):
        if type(part) is ReasoningPart and (seal := seal_of(part, format)):
            return format, seal
    wire = part.notes.wire if isinstance(part, ToolPart) else part.wire
    if wire is not None and wire.format == GEMINI:
        return GEMINI, without_nulls({"thoughtSignature": wire.keys.get("thoughtSignature")})
    if wire is not None and wire.format == RESPONSES:
        keys = wire.item.keys if wire.item else wire.keys if type(part) is ReasoningPart else {}
        names = {"itemId": "id", "reasoningEncryptedContent": "encrypted_content", "phase": "phase"}
        return RESPONSES, without_nulls({name: keys.get(key) for name, key in names.items()})
    return "", {}
