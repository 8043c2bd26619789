"""A tool's result as blocks: what the record has, and what the model is sent in its place."""

from collections.abc import Iterator

import msgspec

from turnkeep._model.parts import FilePart, ProviderPart, Result, TextPart, pieces_of
from turnkeep._model.size import capped, cut_in
from turnkeep._model.values import to_text
from turnkeep._viewer.blocks import Block, Code, CutOutput, Fold, Notice, only
from turnkeep._viewer.display import first_text, one_line, uncoloured
from turnkeep._viewer.files import file_block

# The names that common agents give to the argument that says most about a call.
COMMANDS = ("command", "cmd")
PATHS = ("file_path", "filePath", "path", "filename")
TELLING = (*COMMANDS, "pattern", "query", "url", *PATHS)


def is_cut(result: Result, limit: int | None) -> bool:
    return capped(result, limit).content != result.content


def both_sides(stored: Result | None, told: Result | None, limit: int | None) -> list[Block]:
    """`told` is what a request has for it before the limit, or None if no request has it."""
    kept = [] if stored is None else list(result_blocks(stored))
    if told is None or (told == stored and not is_cut(told, limit)):
        return kept
    is_text = all(type(piece) is TextPart for piece in pieces_of(told))
    if told == stored and is_text and (cut := cut_in(text := told.text, limit or 0)):
        head, middle, tail = map(uncoloured, (text[: cut.start], text[cut.start : cut.end], text[cut.end :]))
        remark = Notice(
            f"Cut by result_limit: the model does not see the {len(middle):,} characters in the middle."
        )
        return [CutOutput(head, middle, tail, cut.note, _label(told)), *only("record", [remark])]
    return [*only("record", kept), *only("model", result_blocks(capped(told, limit)))]


def _label(result: Result) -> str:
    return "Error" if result.is_error else "Output"


def result_blocks(result: Result, label: str = "") -> Iterator[Block]:
    label = label or _label(result)
    shown = [piece for piece in pieces_of(result) if not isinstance(piece, TextPart) or piece.text]
    if not shown:
        yield Notice(f"{label}: empty.")
    for piece in shown:
        if isinstance(piece, FilePart):
            yield file_block(piece)
        elif isinstance(piece, ProviderPart):
            yield provider_block(piece)
        else:
            yield Code(text := uncoloured(piece.text), _language_of(text), label)
            label = ""


def _language_of(output: str) -> str:
    if output.startswith(("{", "[")):
        try:
            msgspec.json.decode(output, type=msgspec.Raw)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return ""
        return Code.JSON
    return "diff" if output.startswith(("diff --git ", "--- a/")) else ""


def json_block(value: object, label: str = "") -> Code:
    return Code(to_text(value), Code.JSON, label)


def provider_block(part: ProviderPart) -> Fold:
    keys = part.wire.keys
    given = keys.get("input") or keys.get("action")
    gist = part.text or (first_text(given, TELLING) if isinstance(given, dict) else "")
    blocks: list[Block] = [Code(part.text)] if part.text else []
    blocks.append(json_block(keys, f"As {part.wire.format} sent it"))
    return Fold("other", one_line(part.kind), one_line(gist), blocks)
