"""The repair pass, block by block: what a target cannot take becomes a note, and is reported."""

from collections.abc import Iterable

from msgspec.structs import replace

from turnkeep._model import inline
from turnkeep._model.parts import Content, FilePart, Part, ProviderPart, Result, ResultPart, TextPart
from turnkeep._model.size import capped
from turnkeep._wire import labels, media
from turnkeep._wire.names import ANTHROPIC, BEDROCK, OPENCODE
from turnkeep._wire.writer import Where, Writer, is_cache_mark

# A26: no image may be over 8000 pixels, and once there are more than 20, none over 2000.
_MAX_SIDE, _MANY, _MAX_SIDE_OF_MANY = 8000, 20, 2000

EMPTY_MESSAGE = TextPart("(empty message)")

# The files sent so far, each as its kind and its longer side.
Files = list[tuple[str, int]]


def screen(writer: Writer, parts: Iterable[Part], where: Where, files: Files) -> list[Content]:
    kept: list[Content] = []
    for part in parts:
        if type(part) is TextPart:
            if part.ignored:
                continue
            if (part.text and not part.text.isspace()) or writer.keeps_blank(part):
                kept.append(part)
            else:
                writer.report("blank")
        elif type(part) is FilePart:
            if not _sent_as_text_by_opencode(writer, part):
                kept.append(_screen_file(writer, part, where, files))
        elif type(part) is ProviderPart:
            kept += _screen_block(writer, part, where)
        elif type(part) is ResultPart:
            kept += _labelled(writer, part, files)
        elif part.type == "subtask":
            kept.append(TextPart("The following tool was executed by the user"))
    return kept


def _sent_as_text_by_opencode(writer: Writer, part: FilePart) -> bool:
    return writer.origin.format == OPENCODE and part.mime in ("text/plain", "application/x-directory")


def within_limit(writer: Writer, result: Result, call_id: str) -> Result:
    if (short := capped(result, writer.target.setup.result_limit)).content == result.content:
        return result
    writer.report("capped", call_id)
    return short


def _labelled(writer: Writer, part: ResultPart, files: Files) -> list[Content]:
    writer.report("orphan", part.call_id or part.tool)
    result = within_limit(writer, part.result, part.call_id)
    attached = () if isinstance(result.content, str) else [p for p in result.content if type(p) is FilePart]
    return [TextPart(labels.of_stray_result(part.tool, result)), *screen(writer, attached, "user", files)]


def _screen_block(writer: Writer, part: ProviderPart, where: Where) -> list[Content]:
    own = part.wire.format == writer.format and (writer.native or where != "assistant")
    refusal = writer.refuses_block(part, where) if own else "foreign-block"
    if refusal is None:
        return [part]
    return [] if is_cache_mark(part) else [block_note(writer, refusal, part)]


def block_note(writer: Writer, refusal: str, part: ProviderPart) -> TextPart:
    writer.report(refusal, part.kind)
    if not part.text.strip():
        return TextPart("[Content that this model cannot take was left out.]")
    return TextPart(labels.of_block(part))


def _screen_file(writer: Writer, part: FilePart, where: Where, files: Files) -> Content:
    kind, side = media.kind_of(part), 0
    if (seen := media.inspect(part)) is not None:
        mime, side = seen
        if mime != part.mime:
            writer.report("media-type", part.mime)
            part = replace(part, mime=mime, url=f"data:{mime};base64,{inline.payload(part)}")
    empty = inline.is_inline(part) and part.url.endswith(",")
    if where == "system" or empty or kind not in writer.profile.media or not writer.takes_file(part, where):
        if text := inline.text_of(part):
            writer.report("media-text", media.label(part))
            return TextPart(labels.of_text_file(part, text))
        return _note(writer, "media", part)
    if side > _MAX_SIDE and writer.format in (ANTHROPIC, BEDROCK):
        return _note(writer, "media-limit", part)
    files.append((kind, side))
    return _note(writer, "media-limit", part) if ("file", len(files) - 1) in writer.known else part


def _note(writer: Writer, kind: str, part: FilePart) -> TextPart:
    writer.report(kind, media.label(part))
    return TextPart(f"[Left out, as this model cannot take it here: {media.label(part)}]")


def find_excess(writer: Writer, files: Files) -> None:
    """Picks the files that are over a limit on the whole request. The oldest give way."""
    for kind, most in writer.max_files.items():
        numbers = [number for number, file in enumerate(files) if file[0] == kind]
        excess = set(numbers[:-most])
        if kind == "image" and len(numbers) - len(excess) > _MANY:
            large = [n for n in numbers if n not in excess and files[n][1] > _MAX_SIDE_OF_MANY]
            # Either the large ones go, or enough of the oldest to leave 20: whichever loses fewer.
            oldest = numbers[len(excess) : -_MANY]
            excess.update(large if len(large) <= len(oldest) else oldest)
        writer.found.update(("file", number) for number in excess)
