"""Tool calls and their results as blocks."""

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from turnkeep._model.calls import INTERRUPTED, is_pruned, result_of
from turnkeep._model.parts import FilePart, ProviderPart, Result, ResultPart, TextPart, ToolPart
from turnkeep._model.values import EMPTY, to_text
from turnkeep._viewer.blocks import Block, Code, Fields, Fold, Notice, Tone
from turnkeep._viewer.display import counted, duration, one_line, uncoloured
from turnkeep._viewer.files import file_block, suffix_of

# The names that common agents give to their tools' arguments.
_COMMANDS = ("command", "cmd")
_PATHS = ("file_path", "filePath", "path", "filename")
_CONTENTS = ("content", "contents", "file_text")
_EDITS = (("old_string", "new_string"), ("oldString", "newString"), ("old_str", "new_str"))
_TELLING = (*_COMMANDS, "pattern", "query", "url", *_PATHS)

_LONGEST_FIELD = 160
# Comparing lines takes quadratic time at worst.
_MOST_DIFF_LINES = 500


def call_block(part: ToolPart, latest: bool) -> Fold:
    """`latest` is whether the conversation has yet to move on from the call's reply."""
    state, notes = part.state, part.notes
    word, tone, remark = _standing(part, latest)
    blocks: list[Block] = list(_arguments(part))
    for interim in notes.interim:
        blocks += _result(interim, "Interim output")
    if part.answered:
        result = result_of(state)
        blocks += _result(result, "Error" if result.is_error else "Output")
    # OpenCode keeps here what a command had printed before it was stopped.
    partial = _first_text(state.metadata or EMPTY, ("output",))
    if partial and state.status != "completed":
        blocks += _result(Result(partial), "Output so far")
    if remark:
        blocks.append(Notice(remark, tone))
    marks = [word]
    if notes.approved and word != "approved":
        marks.append("approved")
    if notes.input is not None:
        marks.append("edited")
        blocks.append(Notice(f"Its approver changed the arguments to {to_text(notes.input)}"))
    if notes.retries:
        marks.append(f"retried {counted(notes.retries, 'time')}")
    if is_pruned(state):
        marks.append("pruned")
        blocks.append(Notice("Pruned: the record keeps this output, but the model no longer sees it."))
    decided = [("decided by", notes.decided_by)] if notes.decided_by else []
    blocks.append(Fields([("call id", part.call_id), *decided]))
    took = duration(state.time.start, state.time.end) if state.time else ""
    return Fold("tool", one_line(part.tool) or "unnamed", _gist(part), blocks, ", ".join(marks), tone, took)


def _standing(part: ToolPart, latest: bool) -> tuple[str, Tone, str]:
    status, error = part.state.status, part.state.error or ""
    if status == "completed":
        return "completed", "good", ""
    if status == "error":
        if error.startswith(INTERRUPTED) or (part.state.metadata or EMPTY).get("interrupted"):
            return "interrupted", "waiting", ""
        return "denied" if error.startswith("[denied]") else "error", "bad", ""
    if status == "awaiting_approval":
        return "awaiting approval", "waiting", "It has not run, and waits for someone to approve or deny it."
    if status == "running":
        return "running" if latest else "interrupted", "waiting", "No result was recorded. It may have run."
    if part.notes.approved:
        return "approved", "waiting", "It was approved, and has not started."
    return "pending" if latest else "never started", "waiting", "It has not run."


def _gist(part: ToolPart) -> str:
    given = part.state.input
    if part.notes.malformed:
        return one_line(part.notes.arguments or "")
    if telling := _first_text(given, _TELLING):
        return one_line(telling)
    if part.state.title:
        return one_line(part.state.title)
    return one_line(", ".join(f"{key}: {_spelled(value)}" for key, value in given.items()))


def _first_text(given: Mapping[str, Any], keys: tuple[str, ...]) -> str:
    return next((value for key in keys if isinstance(value := given.get(key), str)), "")


def _spelled(value: object) -> str:
    return value if isinstance(value, str) and value.strip() else to_text(value)


def _arguments(part: ToolPart) -> Iterator[Block]:
    if part.notes.malformed:
        yield Code(part.notes.arguments or "", label="Arguments, which are not a JSON object")
        return
    given = dict(part.state.input)
    short, long = [], []
    for old, new in _EDITS:
        if diff := _diff(given.get(old), given.get(new)):
            long.append(Code(diff, "diff", f"{old} \u2192 {new}"))
            del given[old], given[new]
    for key, value in given.items():
        text = _spelled(value)
        if key in _COMMANDS and isinstance(value, str):
            long.append(Code(text, "bash", key))
        elif len(text) <= _LONGEST_FIELD and "\n" not in text:
            short.append((key, text))
        elif isinstance(value, str):
            long.append(Code(value, suffix_of(_first_text(given, _PATHS)) if key in _CONTENTS else "", key))
        else:
            long.append(json_block(value, key))
    if short:
        yield Fields(short)
    yield from long


def _diff(old: object, new: object) -> str:
    if not isinstance(old, str) or not isinstance(new, str) or old == new:
        return ""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if len(before) + len(after) > _MOST_DIFF_LINES:
        return ""
    return "\n".join(list(difflib.unified_diff(before, after, n=_MOST_DIFF_LINES, lineterm=""))[3:])


def json_block(value: object, label: str = "") -> Code:
    return Code(json.dumps(value, indent=2, ensure_ascii=False), "json", label)


def _result(result: Result, label: str) -> Iterator[Block]:
    pieces = (TextPart(result.content),) if isinstance(result.content, str) else result.content
    shown = [piece for piece in pieces if not isinstance(piece, TextPart) or piece.text]
    if not shown:
        yield Notice(f"{label}: empty.")
    for piece in shown:
        if isinstance(piece, FilePart):
            yield file_block(piece)
        elif isinstance(piece, ProviderPart):
            yield provider_block(piece)
        else:
            yield _output(uncoloured(piece.text), label)
            label = ""


def _output(text: str, label: str) -> Code:
    if text.startswith(("{", "[")):
        try:
            # This only adds space, so that numbers and repeated keys stay as the tool wrote them.
            return Code(msgspec.json.format(text, indent=2), "json", label)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            pass
    return Code(text, "diff" if text.startswith(("diff --git ", "--- a/")) else "", label)


def result_block(part: ResultPart) -> Fold:
    failed = part.result.is_error
    blocks = [*_result(part.result, "Error" if failed else "Output"), Fields([("call id", part.call_id)])]
    name, gist = one_line(part.tool) or "result", one_line(uncoloured(part.result.text))
    state = ("final result" if part.follows else "no open call") + ", error" * failed
    return Fold("tool", name, gist, blocks, state, "bad" if failed else "good" if part.follows else "waiting")


def provider_block(part: ProviderPart) -> Fold:
    keys = part.wire.keys
    given = keys.get("input") or keys.get("action")
    gist = part.text or (_first_text(given, _TELLING) if isinstance(given, dict) else "")
    blocks: list[Block] = [Code(part.text)] if part.text else []
    blocks.append(json_block(keys, f"As {part.wire.format} sent it"))
    return Fold("other", one_line(part.kind), one_line(gist), blocks)
