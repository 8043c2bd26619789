"""Parts that carry a provider's signatures and ids, spelled as its own reader would, so that they go back."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeep._model.parts import Item, Part, ReasoningPart, TextPart, ToolPart, Wire
from turnkeep._model.values import freeze
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.reader import Draft

ANTHROPIC = "anthropic"
BEDROCK = "bedrock"
GEMINI = "gemini"
RESPONSES = "openai-responses"
CHAT = "openai-chat"

_VENDORS = {"bedrock": BEDROCK, "anthropic": ANTHROPIC, "google": GEMINI, "vertex": GEMINI, "gemini": GEMINI}
_VENDORS |= dict.fromkeys(("openai", "azure", "xai"), RESPONSES)


def format_of(vendor: str) -> str:
    """The format in which a vendor signs, given a library's name for it such as "google-gla", or ""."""
    return next((format for name, format in _VENDORS.items() if name in vendor.lower()), "")


def thought(text: str, format: str, signature: str = "", redacted: str = "", item: str = "") -> ReasoningPart:
    """`redacted` is reasoning that is encrypted whole, and `item` is the id that Responses gave it."""
    if format in (ANTHROPIC, BEDROCK) and (signature or redacted):
        seal = {"redactedData": redacted} if redacted else {"signature": signature}
        return ReasoningPart(text, metadata=freeze({format: seal}))
    if format == GEMINI:
        return ReasoningPart(
            text, Wire(format, "", freeze({"thoughtSignature": signature} if signature else {}))
        )
    if format == RESPONSES and (signature or item.startswith("rs")):
        keys = {"id": item, "encrypted_content": signature}
        summary = {"summary": [{"type": "summary_text", "text": text}] if text else []}
        return ReasoningPart(text, Wire(format, "", freeze({k: v for k, v in keys.items() if v} | summary)))
    # A signature whose issuer is not known can go nowhere, but it stays in the record.
    return ReasoningPart(text, Wire("", "", freeze({"signature": signature})) if signature else None)


def text_wire(format: str, signature: str = "", item: str = "", phase: str = "") -> Wire | None:
    if format == RESPONSES and item.startswith("msg"):
        return Wire(format, "output_text", item=Item(item, "completed", "message", phase or None))
    return (
        Wire(format, "", freeze({"thoughtSignature": signature})) if format == GEMINI and signature else None
    )


def call_wire(format: str, signature: str = "", item: str = "") -> Wire | None:
    return Wire(format, item=Item(item)) if format == RESPONSES and item else text_wire(format, signature)


def close_reply(draft: Draft) -> None:
    """Says in which format the reply's reasoning can go back, once it has all its parts."""
    draft.form = next(filter(None, map(_signed_in, draft.parts)), "")
    if not draft.form and any(type(part) is ReasoningPart for part in draft.parts):
        draft.form = CHAT


def _signed_in(part: Part) -> str:
    if type(part) is ReasoningPart and (
        sealed := [one for one in (ANTHROPIC, BEDROCK) if seal_of(part, one)]
    ):
        return sealed[0]
    wire = part.notes.wire if type(part) is ToolPart else getattr(part, "wire", None)
    is_opaque = wire is not None and (type(part) is not TextPart or wire.keys or wire.item)
    return wire.format if wire and is_opaque and wire.format in PROVIDERS else ""


def add_thought(draft: Draft, part: ReasoningPart) -> None:
    """Libraries make a part of each summary in a Responses item, which must go back as one."""
    last = draft.parts[-1] if draft.parts else None
    if type(last) is ReasoningPart and last.wire and part.wire and _same_item((last.wire, part.wire)):
        summary = [*last.wire.keys["summary"], *part.wire.keys["summary"]]
        wire = replace(last.wire, keys=freeze(last.wire.keys | part.wire.keys | {"summary": summary}))
        draft.parts[-1] = replace(last, text="\n\n".join(filter(None, (last.text, part.text))), wire=wire)
    else:
        draft.parts.append(part)


def _same_item(wires: Sequence[Wire]) -> bool:
    first, second = (
        one.keys.get("id") if isinstance(one.keys.get("summary"), list) else None for one in wires
    )
    return bool(first) and first == second
