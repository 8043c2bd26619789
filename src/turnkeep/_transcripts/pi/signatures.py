"""pi keeps each API's opaque data in strings of its own. This converts them, both ways."""

from turnkeep._model.parts import Item, ReasoningPart, Wire
from turnkeep._model.values import EMPTY, freeze, to_text
from turnkeep._providers import anthropic, bedrock, gemini, openai_chat, openai_responses
from turnkeep._providers.gemini.read import SIGNATURE
from turnkeep._providers.openai_chat.reasoning import KEYS
from turnkeep._providers.openai_responses.body import UNSTORED
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.fields import Json, parsed_or, rest, text_at

_RESPONSES, _GEMINI, _CHAT = (one.PROVIDER.name for one in (openai_responses, gemini, openai_chat))
_CLAUDE = (anthropic.PROVIDER.name, bedrock.PROVIDER.name)

# The provider's format that each of pi's APIs speaks. The first for a format is the one to write.
FORMATS = {
    "anthropic-messages": _CLAUDE[0],
    "bedrock-converse-stream": _CLAUDE[1],
    "openai-completions": _CHAT,
    **dict.fromkeys(("openai-responses", "openai-codex-responses", "azure-openai-responses"), _RESPONSES),
    **dict.fromkeys(("google-generative-ai", "google-vertex", "google-gemini-cli"), _GEMINI),
}


def read_thinking(block: Json, spoken: str) -> ReasoningPart:
    text, signature = text_at(block, "thinking"), text_at(block, "thinkingSignature")
    if signature and spoken in _CLAUDE:
        seal = {"redactedData" if block.get("redacted") else "signature": signature}
        return ReasoningPart(text, metadata=freeze({spoken: seal}))
    if spoken == _RESPONSES and isinstance(item := parsed_or(signature, None), dict):
        return ReasoningPart(text, Wire(spoken, UNSTORED, rest(item, {"type"})))
    if spoken == _CHAT and signature in KEYS:
        return ReasoningPart(text, Wire(spoken, signature))
    return ReasoningPart(text, _gemini(signature, spoken))


def thinking_signature(part: ReasoningPart, spoken: str) -> Json:
    wire = part.wire if part.wire and part.wire.format == spoken else Wire("")
    if seal := seal_of(part, spoken):
        redacted = {"redacted": True} if seal.get("redactedData") else {}
        return {"thinkingSignature": seal.get("signature") or seal["redactedData"], **redacted}
    if spoken == _RESPONSES and wire.keys.get("encrypted_content"):
        return {"thinkingSignature": to_text({"type": "reasoning", **wire.keys})}
    signature = wire.form if wire.form in KEYS else wire.keys.get(SIGNATURE)
    return {"thinkingSignature": signature} if signature else {}


def read_text(block: Json, spoken: str) -> Wire | None:
    signature = text_at(block, "textSignature")
    if spoken != _RESPONSES or not signature:
        return _gemini(signature, spoken)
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
    if spoken != _RESPONSES:
        return _gemini(text_at(block, "thoughtSignature"), spoken)
    keys = {"id": text_at(block, "id").partition("|")[2], "namespace": text_at(block, "namespace")}
    return Wire(spoken, item=Item.of({key: value for key, value in keys.items() if value}))


def call_keys(name: str, wire: Wire | None, is_own: bool) -> Json:
    item = wire.item.id if is_own and wire and wire.item else None
    return {"id": f"{name}|{item}" if item else name} | _gemini_key(wire, "thoughtSignature")


def _gemini(signature: str, spoken: str) -> Wire | None:
    return Wire(spoken, "", freeze({SIGNATURE: signature})) if signature and spoken == _GEMINI else None


def _gemini_key(wire: Wire | None, key: str) -> Json:
    signature = (wire.keys if wire and wire.format == _GEMINI else EMPTY).get(SIGNATURE)
    return {key: signature} if signature else {}
