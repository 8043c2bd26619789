"""Tool calls as blocks."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias

from turnkeep._model.arguments import counted
from turnkeep._model.calls import INTERRUPTED, as_told, interruption, is_pruned, reason_for_denial, result_of
from turnkeep._model.parts import Result, ResultPart, ToolPart
from turnkeep._model.values import EMPTY, to_text
from turnkeep._model.view import CLEARED
from turnkeep._viewer.blocks import Block, Code, Fields, Fold, Notice, Tone, only
from turnkeep._viewer.display import duration, first_text, one_line, self_contained, uncoloured
from turnkeep._viewer.files import suffix_of
from turnkeep._viewer.results import COMMANDS, PATHS, TELLING, both_sides, is_cut, json_block, result_blocks

# Of a reply: the conversation has moved on from it; it is the last; or it is, and its tools may be at work.
Recency: TypeAlias = Literal["past", "last", "live"]

CUT = "cut by result_limit"
PRUNED = "pruned"

_CONTENTS = ("content", "contents", "file_text")
_EDITS = (("old_string", "new_string"), ("oldString", "newString"), ("old_str", "new_str"))
_LONGEST_FIELD = 160
# Comparing lines takes quadratic time at worst.
_MOST_DIFF_LINES = 500


def told_of(part: ToolPart) -> Result:
    """What a request has as a call's result, before any limit on its size."""
    if is_pruned(part.state):
        return Result(CLEARED)
    return as_told(part, result_of(part.state) if part.answered else interruption(part))


def call_block(part: ToolPart, sent: ToolPart | None, limit: int | None, recency: Recency) -> Fold:
    """`sent` is the call as the next request has it, if it does."""
    state, notes, told = part.state, part.notes, told_of(sent) if sent else None
    word, tone, remark = _standing(part, recency)
    blocks = list(_arguments(part))
    interim = [block for one in notes.interim for block in result_blocks(one, "Interim output")]
    blocks += only("record", interim) if is_pruned(state) else interim
    blocks += both_sides(result_of(state) if part.answered else None, told, limit)
    remarks: list[Block] = []
    # OpenCode keeps here what a command had printed before it was stopped.
    partial = first_text(state.metadata or EMPTY, ("output",))
    if partial and state.status != "completed":
        remarks += result_blocks(Result(partial), "Output so far")
    if remark:
        remarks.append(Notice(remark, tone))
    by = f" by {one_line(notes.decided_by, 40)}" if notes.decided_by else ""
    marks = [word + by if word in ("approved", "denied") else word]
    if notes.approved and word != "approved":
        marks.append(f"approved{by}")
    if notes.input is not None:
        marks.append("edited")
        remarks.append(Notice(f"Its approver changed the arguments to {to_text(notes.input)}"))
    if notes.retries:
        marks.append(f"retried {counted(notes.retries, 'time')}")
    if is_pruned(state):
        marks.append(PRUNED)
        remarks.append(Notice("Pruned: the record keeps this output, but the model no longer sees it."))
    elif told and is_cut(told, limit):
        marks.append(CUT)
    if notes.decided_by:
        remarks.append(Fields([("decided by", notes.decided_by)]))
    blocks += [*only("record", remarks), Fields([("call id", part.call_id)])]
    took = duration(state.time.start, state.time.end) if state.time else ""
    return Fold("tool", one_line(part.tool) or "unnamed", _gist(part), blocks, ", ".join(marks), tone, took)


def _standing(part: ToolPart, recency: Recency) -> tuple[str, Tone, str]:
    status, error, noted = part.state.status, part.state.error or "", part.state.metadata or EMPTY
    if status == "completed":
        # To OpenCode a command that failed is a call that worked, with the code beside its output.
        if type(code := noted.get("exit")) is int and code:
            return f"exit code {code}", "bad", ""
        return "completed", "good", ""
    if status == "error":
        if error.startswith(INTERRUPTED) or noted.get("interrupted"):
            return "interrupted", "waiting", ""
        return "error" if reason_for_denial(error) is None else "denied", "bad", ""
    if status == "awaiting_approval":
        return "awaiting approval", "waiting", "It has not run, and waits for someone to approve or deny it."
    if status == "running":
        # A call that came in a file or with a fork is open, and nothing here has started it.
        is_running = recency == "live" and part.state.time is not None
        return (
            "running" if is_running else "interrupted",
            "waiting",
            "No result was recorded. It may have run.",
        )
    if part.notes.approved:
        return "approved", "waiting", "It was approved, and has not started."
    return "never started" if recency == "past" else "pending", "waiting", "It has not run."


def _gist(part: ToolPart) -> str:
    given = part.state.input
    if part.notes.malformed:
        return one_line(part.notes.arguments or "")
    if telling := first_text(given, TELLING):
        return one_line(telling)
    if part.state.title:
        return one_line(part.state.title)
    return gist_of(given)


def gist_of(values: Mapping[str, object]) -> str:
    return one_line(", ".join(f"{key}: {self_contained(spelled(value))}" for key, value in values.items()))


def spelled(value: object) -> str:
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
        text = spelled(value)
        if key in COMMANDS and isinstance(value, str):
            long.append(Code(text, "bash", key))
        elif len(text) <= _LONGEST_FIELD and "\n" not in text:
            short.append((key, text))
        elif isinstance(value, str):
            long.append(Code(value, suffix_of(first_text(given, PATHS)) if key in _CONTENTS else "", key))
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


def stray_result_block(part: ResultPart, is_sent: bool, limit: int | None) -> Fold:
    result, failed = part.result, part.result.is_error
    blocks = [*both_sides(result, result if is_sent else None, limit), Fields([("call id", part.call_id)])]
    name, gist = one_line(part.tool) or "result", one_line(uncoloured(result.text))
    state = ("final result" if part.follows else "no open call") + ", error" * failed
    state += f", {CUT}" * (is_sent and is_cut(result, limit))
    return Fold("tool", name, gist, blocks, state, "bad" if failed else "good" if part.follows else "waiting")
