"""The repair pass, result by result: every call gets exactly one, in a shape that the target takes."""

from turnkeep._model.calls import arrival, as_told, interruption, is_pruned, result_of
from turnkeep._model.parts import ANSWERED, Content, FilePart, ProviderPart, Result, TextPart, pieces_of
from turnkeep._model.view import CLEARED
from turnkeep._render.repair_content import block_note, screen, within_limit
from turnkeep._render.repair_files import Files
from turnkeep._wire import fixes
from turnkeep._wire.writer import Call, Writer


def answer(writer: Writer, calls: list[Call], files: Files, folded: set[str]) -> list[Content]:
    """Writes the results, and returns the media that must follow them in a user turn.

    `folded` gains the ids of calls whose later results have gone out with this one.
    """
    moved: list[Content] = []
    results = []
    for call in sorted(calls, key=_arrival) if len(calls) > 1 else calls:
        result = _result(writer, call, folded)
        if type(result.content) is not str or writer.target.setup.result_limit is not None:
            result = _screened(writer, call, result, files, moved)
        results.append((call, result))
    writer.write_results(results)
    return moved


def _arrival(call: Call) -> tuple[bool, int]:
    return arrival(call.part)


def _result(writer: Writer, call: Call, folded: set[str]) -> Result:
    part = call.part
    state, interim = part.state, part.notes.interim
    if is_pruned(state):
        folded.add(part.call_id)
        return Result(CLEARED)
    still_open = interim and (part.notes.deferred or not part.answered)
    if still_open and writer.takes_interim() and call.id == part.call_id:
        return interim[0]
    if state.status in ANSWERED:
        result = result_of(state)
    else:
        writer.report(fixes.UNANSWERED, part.call_id)
        result = interruption(part)
    if interim:
        writer.report(fixes.INTERIM, part.call_id)
        folded.add(part.call_id)
        ordered = (*interim, result) if part.answered else (result, *interim)
        result = Result(tuple(block for one in ordered for block in pieces_of(one)), result.is_error)
    return as_told(part, result)


def _screened(writer: Writer, call: Call, result: Result, files: Files, moved: list[Content]) -> Result:
    result = within_limit(writer, result, call.part.call_id)
    if isinstance(result.content, str):
        return result
    nested = writer.nests_media(result)
    kept: list[Content] = []
    for block in result.content:
        if type(block) is FilePart and not (nested and writer.takes_file(block, "result")):
            if type((screened := screen(writer, (block,), "user", files))[0]) is FilePart:
                writer.report(fixes.RESULT_MEDIA, call.part.call_id)
                moved += [TextPart(f"[Attached to the result of {call.name}]"), *screened]
                screened = [TextPart("[An attachment follows the results.]")]
            kept += screened
        elif type(block) is ProviderPart and not nested:
            kept.append(block_note(writer, fixes.FOREIGN_BLOCK, block))
        else:
            kept += screen(writer, (block,), "result", files)
    return Result(tuple(kept) or "", result.is_error, result.wire)
