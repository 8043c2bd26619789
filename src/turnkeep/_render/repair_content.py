"""The repair pass, block by block: what a target cannot take becomes a note, and is reported."""

from collections.abc import Iterable

from msgspec.structs import replace

from turnkeep._model import inline
from turnkeep._model.parts import Content, FilePart, Part, ProviderPart, Result, ResultPart, TextPart
from turnkeep._model.size import capped
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Where, Writer, is_cache_mark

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
                writer.report(fixes.BLANK)
        elif type(part) is FilePart:
            kept.append(_screen_file(writer, part, where, files))
        elif type(part) is ProviderPart:
            kept += _screen_block(writer, part, where)
        elif type(part) is ResultPart:
            kept += _labelled(writer, part, files)
    return kept


def within_limit(writer: Writer, result: Result, call_id: str) -> Result:
    if (short := capped(result, writer.target.setup.result_limit)).content == result.content:
        return result
    writer.report(fixes.CAPPED, call_id)
    return short


def _labelled(writer: Writer, part: ResultPart, files: Files) -> list[Content]:
    writer.report(fixes.ORPHAN, part.call_id or part.tool)
    result = within_limit(writer, part.result, part.call_id)
    attached = () if isinstance(result.content, str) else [p for p in result.content if type(p) is FilePart]
    return [
        TextPart(stand_in_text.of_stray_result(part.tool, result)),
        *screen(writer, attached, "user", files),
    ]


def _screen_block(writer: Writer, part: ProviderPart, where: Where) -> list[Content]:
    own = part.wire.format == writer.format and (writer.native or where != "assistant")
    refusal = writer.refuses_block(part, where) if own else fixes.FOREIGN_BLOCK
    if refusal is None:
        return [part]
    return [] if is_cache_mark(part) else [block_note(writer, refusal, part)]


def block_note(writer: Writer, refusal: Fix, part: ProviderPart) -> TextPart:
    writer.report(refusal, part.kind)
    if not part.text.strip():
        return TextPart("[Content that this model cannot take was left out.]")
    return TextPart(stand_in_text.of_block(part))


def _screen_file(writer: Writer, part: FilePart, where: Where, files: Files) -> Content:
    kind, side = media.kind_of(part), 0
    if (seen := media.inspect(part)) is not None:
        mime, side = seen
        if mime != part.mime:
            writer.report(fixes.MEDIA_TYPE, part.mime)
            part = replace(part, mime=mime, url=f"data:{mime};base64,{inline.payload(part)}")
    empty = inline.is_inline(part) and part.url.endswith(",")
    if where == "system" or empty or kind not in writer.profile.media or not writer.takes_file(part, where):
        if text := inline.text_of(part):
            writer.report(fixes.MEDIA_TEXT, media.label(part))
            return TextPart(stand_in_text.of_text_file(part, text))
        return _note(writer, fixes.MEDIA, part)
    if writer.file_limits and side > writer.file_limits.side:
        return _note(writer, fixes.MEDIA_LIMIT, part)
    files.append((kind, side))
    return _note(writer, fixes.MEDIA_LIMIT, part) if ("file", len(files) - 1) in writer.known else part


def _note(writer: Writer, fix: Fix, part: FilePart) -> TextPart:
    writer.report(fix, media.label(part))
    return TextPart(f"[Left out, as this model cannot take it here: {media.label(part)}]")


def find_excess(writer: Writer, files: Files) -> None:
    """Picks the files that are over a limit on the whole request. The oldest give way."""
    if (limits := writer.file_limits) is None:
        return
    for kind, most in limits.counts.items():
        numbers = [number for number, file in enumerate(files) if file[0] == kind]
        excess = set(numbers[:-most])
        if kind == "image" and len(numbers) - len(excess) > limits.many:
            large = [n for n in numbers if n not in excess and files[n][1] > limits.side_of_many]
            # Either the large ones go, or enough of the oldest to leave that many: whichever loses fewer.
            oldest = numbers[len(excess) : -limits.many]
            excess.update(large if len(large) <= len(oldest) else oldest)
        writer.found.update(("file", number) for number in excess)
