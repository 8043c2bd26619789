"""The repair pass, block by block: what a target cannot take becomes a note, and is reported."""

from collections.abc import Sequence

from turnkeep._model.parts import (
    Content,
    FilePart,
    Part,
    ProviderPart,
    Result,
    ResultPart,
    TextPart,
    result_files,
)
from turnkeep._model.size import capped
from turnkeep._render.repair_files import Files, screen_file
from turnkeep._wire import fixes, stand_in_text
from turnkeep._wire.provider_parts import UNSPOKEN
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Where, Writer, is_cache_mark

EMPTY_MESSAGE = TextPart("(empty message)")


def screen(writer: Writer, parts: Sequence[Part], where: Where, files: Files) -> list[Content]:
    kept: list[Content] = []
    for part in parts:
        if type(part) is TextPart:
            if part.ignored:
                continue
            if (part.text and not part.text.isspace()) or writer.keeps_blank(part):
                kept.append(part)
            else:
                beside_text = any(type(other) is TextPart and other.text.strip() for other in parts)
                writer.report(fixes.BLANK, refused=not writer.overlooks_blank(part, beside_text))
        elif type(part) is FilePart:
            kept += screen_file(writer, part, where, files)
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
    return [
        TextPart(stand_in_text.of_stray_result(part.tool, result)),
        *screen(writer, result_files(result), "user", files),
    ]


def _screen_block(writer: Writer, part: ProviderPart, where: Where) -> list[Content]:
    own = part.wire.format == writer.format and (writer.native or where != "assistant")
    refusal = writer.refuses_block(part, where) if own else fixes.FOREIGN_BLOCK
    if refusal is None:
        return [part]
    if is_cache_mark(part):
        return []
    note = block_note(writer, refusal, part)
    return [] if part.wire.form == UNSPOKEN else [note]


def block_note(writer: Writer, refusal: Fix, part: ProviderPart) -> TextPart:
    writer.report(refusal, part.kind)
    if not part.text.strip():
        return TextPart("[Content that this model cannot take was left out.]")
    return TextPart(stand_in_text.of_block(part))
