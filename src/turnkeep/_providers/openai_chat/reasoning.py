"""The places where one Chat server or another puts a model's reasoning."""

from turnkeep._model.parts import ReasoningPart, Wire
from turnkeep._model.values import freeze
from turnkeep._wire.fields import Json, rest

KEYS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
# These hold signed blocks, which go back as they are. Their text is read only if no key above has any.
LISTS = ("reasoning_details", "thinking_blocks")
PLACES = frozenset(KEYS + LISTS)
# The form of reasoning that came as a block of the content.
BLOCK = "block"


def text_keys(message: Json) -> set[str]:
    """The keys that hold nothing but text. One with more in it is kept as it is."""
    return {key for key in KEYS if isinstance(message.get(key), str | None)}


def texts_in(message: Json) -> dict[str, list[str]]:
    """Each text of reasoning, with the keys that have it. Gateways mirror it under several."""
    found: dict[str, list[str]] = {}
    for key in KEYS:
        if isinstance(text := message.get(key), str):
            mirrored = (other for other in found if other and text and other.strip() == text.strip())
            found.setdefault(next(mirrored, text), []).append(key)
    if any(found):
        found.pop("", None)
        return found
    for key in LISTS:
        entries = message[key] if isinstance(message.get(key), list) else ()
        if text := "\n\n".join(filter(None, map(words_of, entries))):
            return {text: [key]}
    return found


def words_of(block: object) -> str:
    """The text of a block of reasoning, which may be in further blocks."""
    if isinstance(block, list):
        return "".join(map(words_of, block))
    if isinstance(block, dict):
        return words_of(block.get("text") or block.get("summary") or block.get("thinking"))
    return block if isinstance(block, str) else ""


def parts_in(message: Json, format: str) -> list[ReasoningPart]:
    return [ReasoningPart(text, Wire(format, " ".join(keys))) for text, keys in texts_in(message).items()]


def read_block(block: Json, format: str) -> ReasoningPart:
    """The block is kept whole, unless its text alone can make it again."""
    text = words_of(thinking := freeze(block.get("thinking")))
    plain = thinking == [{"type": "text", "text": text}]
    return ReasoningPart(text, Wire(format, BLOCK, rest(block, {"type", "thinking"} if plain else {"type"})))


def as_block(part: ReasoningPart) -> Json:
    keys = part.wire.keys if part.wire else {}
    return {"type": "thinking", "thinking": [{"type": "text", "text": part.text}], **keys}
