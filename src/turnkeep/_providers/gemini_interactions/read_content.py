"""The blocks of content inside a step, into the model."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import inline
from turnkeep._model.parts import Content, FilePart, ProviderPart, TextPart, Wire
from turnkeep._model.values import freeze
from turnkeep._providers.gemini_interactions.body import FORMAT
from turnkeep._providers.gemini_interactions.whole_steps import words_of
from turnkeep._wire import media
from turnkeep._wire.fields import Json, respell, rest, text_at, wire, without_nulls
from turnkeep._wire.unread_keys import beside

MEDIA = ("image", "audio", "video", "document")
# What may stand beside a file's type and content.
MEDIA_KEYS = ("resolution", "processing", "channels", "sample_rate", "name", "annotations", "uri")

_SPELLED = frozenset({"type", "text", "data", "mime_type", *MEDIA_KEYS})


def kind_of_block(block: Json) -> str:
    kind = text_at(block, "type")
    # An agent's stream may give a text no type, and the SDK then calls it audio.
    is_untyped = kind in ("", "audio") and "text" in block and block.keys().isdisjoint(("data", "uri"))
    return "text" if is_untyped else kind


def read_content(block: Json) -> Content:
    block = without_nulls(block)
    if (kind := kind_of_block(block)) == "text":
        return TextPart(text_at(block, "text"), wire(FORMAT, beside(block, {"type", "text"}, "text")))
    if kind in MEDIA and ("data" in block or block.get("uri")):
        return _read_file(kind, respell(block, _SPELLED))
    if not kind:
        raise InvalidInput('a content block has no "type"')
    whole = freeze(block)
    return ProviderPart(kind, Wire(FORMAT, "", whole), words_of(whole))


def _read_file(kind: str, block: Json) -> FilePart:
    mime, name = text_at(block, "mime_type"), text_at(block, "name") or None
    vague = media.UNKNOWN if kind == "document" else f"{kind}/*"
    if "data" in block:
        file = media.inline_file(mime or vague, text_at(block, "data"))
        if not mime and (seen := media.inspect(file)):
            file = replace(file, mime=seen[0])
        keys = beside(block, {"type", "mime_type", "data"}, "data")
        return media.inline_file(file.mime, inline.payload(file), name, Wire(FORMAT, "", keys))
    uri = text_at(block, "uri")
    # Other providers need a type, but our guess at one does not go back to Gemini.
    keys = (
        rest(block, {"type", "uri", "mime_type"})
        if mime
        else rest(block | {"mime_type": None}, {"type", "uri"})
    )
    file = FilePart(mime or media.guess_type(uri.partition("?")[0], vague), uri, name, Wire(FORMAT, "", keys))
    return file if mime or media.kind_of(file) == kind else replace(file, mime=vague)
