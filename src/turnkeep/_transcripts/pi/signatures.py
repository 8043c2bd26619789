"""pi keeps each API's opaque data in strings of its own. This converts them, both ways."""

from turnkeep._model.parts import Item, ReasoningPart, Wire
from turnkeep._model.values import EMPTY, freeze, to_text
from turnkeep._providers.gemini.read import SIGNATURE
from turnkeep._providers.openai_chat.reasoning import KEYS
from turnkeep._providers.openai_responses.body import UNSTORED
from turnkeep._transcripts.common.signed_parts import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    GEMINI,
    RESPONSES,
    call_wire,
    text_wire,
    thought,
)
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.fields import Json, parsed_or, rest, text_at

# The provider's format that each of pi's APIs speaks. The first for a format is the one to write.
FORMATS = {
    "anthropic-messages": ANTHROPIC,
    "bedrock-converse-stream": BEDROCK,
    "openai-completions": CHAT,
    **dict.fromkeys(("openai-responses", "openai-codex-responses", "azure-openai-responses"), RESPONSES),
    **dict.fromkeys(("google-generative-ai", "google-vertex", "google-gemini-cli"), GEMINI),
}


def read_thinking(block: Json, spoken: str) -> ReasoningPart:
    text, signature = text_at(block, "thinking"), text_at(block, "thinkingSignature")
    if spoken == RESPONSES and isinstance(item := parsed_or(signature, None), dict):
        return ReasoningPart(text, Wire(spoken, UNSTORED, rest(item, {"type"})))
    if spoken == CHAT and signature in KEYS:
        return ReasoningPart(text, Wire(spoken, signature))
    return (
        thought(text, spoken, redacted=signature)
        if block.get("redacted")
        else thought(text, spoken, signature)
    )


def thinking_signature(part: ReasoningPart, spoken: str) -> Json:
    wire = part.wire if part.wire and part.wire.format == spoken else Wire("")
    if seal := seal_of(part, spoken):
        redacted = {"redacted": True} if seal.get("redactedData") else {}
        return {"thinkingSignature": seal.get("signature") or seal["redactedData"], **redacted}
    if spoken == RESPONSES and wire.keys.get("encrypted_content"):
        return {"thinkingSignature": to_text({"type": "reasoning", **wire.keys})}
    signature = wire.form if wire.form in KEYS else wire.keys.get(SIGNATURE)
    return {"thinkingSignature": signature} if signature else {}


def read_text(block: Json, spoken: str) -> Wire | None:
    signature = text_at(block, "textSignature")
    if spoken != RESPONSES or not signature:
        return text_wire(spoken, signature)
    keys = found if isinstance(found := parsed_or(signature, None), dict) else {"id": signature}
    return Wire(spoken, "output_text", item=Item.of(freeze({"type": "message"} | rest(keys, {"v"}))))


def text_signature(wire: Wire | None) -> Json:
    if wire and wire.item and wire.item.id:
        phase = {"phase": wire.item.phase} if wire.item.phase else {}
        return {"textSignature": to_text({"v": 1, "id": wire.item.id, **phase})}
    return _gemini_key(wire, "textSignature")


def call_id(name: str) -> str:
    """In the Responses API, pi joins a call's id and its item's."""
    return name.partition("|")[0]


def read_call(block: Json, spoken: str) -> Wire | None:
    if spoken != RESPONSES:
        return call_wire(spoken, text_at(block, "thoughtSignature"))
    keys = {"id": text_at(block, "id").partition("|")[2], "namespace": text_at(block, "namespace")}
    return Wire(spoken, item=Item.of({key: value for key, value in keys.items() if value}))


def call_keys(name: str, wire: Wire | None, is_own: bool) -> Json:
    item = wire.item.id if is_own and wire and wire.item else None
    return {"id": f"{name}|{item}" if item else name} | _gemini_key(wire, "thoughtSignature")


def _gemini_key(wire: Wire | None, key: str) -> Json:
    signature = (wire.keys if wire and wire.format == GEMINI else EMPTY).get(SIGNATURE)
    return {key: signature} if signature else {}
