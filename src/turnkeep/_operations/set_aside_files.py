"""Finding the files that a provider's refusal is about, and keeping them out of later requests."""

import base64
import itertools
from collections.abc import Iterator

from turnkeep._engine.change import Change
from turnkeep._model import inline
from turnkeep._model.messages import Message, is_response, with_origin
from turnkeep._model.parts import FilePart, Part, ResultPart, ToolPart
from turnkeep._model.view import model_view
from turnkeep._providers.refusals import Refusal
from turnkeep._render.repair_files import Files, SentFile, set_aside_note
from turnkeep._render.sent import Sent
from turnkeep._wire import media

# Files that take less of a request than this are not why it has too many bytes.
_HEAVY = 1_000_000


def set_aside_files(change: Change, refusal: Refusal, sent: Sent | None) -> bool:
    """Returns whether there was any to set aside."""
    view = model_view(change.tree.history)
    format = sent.target.format if sent else ""
    # Another model may well see what this one is blind to, or take more.
    is_models_own = refusal.unsupported or refusal.too_many or refusal.kind == "bytes"
    model = sent.target.model if sent and is_models_own else ""
    holders = {message.id: message for message in view}
    notes: dict[str, list[str]] = {}
    files = [
        file
        for file in (sent.files if sent else _files_in(view))
        if file.place in holders
        and set_aside_note(file.stored, format, model) not in holders[file.place].info.origin.refused_files
    ]
    for file in _blamed(files, refusal, sent, view):
        notes.setdefault(file.place, []).append(set_aside_note(file.stored, format, model))
    for place, new in notes.items():
        message = change.get(number := change.tree.number_of(place))
        refused = tuple(dict.fromkeys((*message.info.origin.refused_files, *new)))
        change.update(number, with_origin(message, refused_files=refused))
    return bool(notes)


def _blamed(files: Files, refusal: Refusal, sent: Sent | None, view: list[Message]) -> Files:
    if refusal.kind == "bytes":
        return _older_half(files, [media.byte_size(file.sent) for file in files], _HEAVY)
    files = [file for file in files if not refusal.media or media.kind_of(file.sent) in refusal.media]
    if refusal.unsupported:
        return files
    if refusal.too_many:
        return _older_half(files, [file.pages or 1 for file in files], 1)
    if refusal.by_address:
        files = [file for file in files if not inline.is_inline(file.sent)]
    named = [file for file in files if any(name in refusal.text for name in _addresses(file.sent))]
    return named or (_at(files, refusal.path, sent) if sent else []) or _untried(files, sent, view) or files


def _older_half(files: Files, weights: list[int], least: int) -> Files:
    if (total := sum(weights)) < least:
        return []
    before = itertools.accumulate(weights, initial=0)
    return [
        file
        for file, weight, freed in zip(files, weights, before, strict=False)
        if weight and freed < total / 2
    ]


def _addresses(part: FilePart) -> list[str]:
    """The URL of a file, or the id under which a provider holds it."""
    if inline.is_inline(part):
        return []
    return (
        [part.url] if part.url else [one for one in _strings(part.wire and part.wire.keys) if len(one) > 12]
    )


def _at(files: Files, path: tuple[str | int, ...], sent: Sent) -> Files:
    """Those at the deepest step of the path that has any. A gateway's path may be into another format."""
    if len(path) < 2 or not isinstance(path[1], int):
        return []
    node = sent.turn(path[1])
    found: Files = []
    for step in (*path[2:], None):
        texts = list(_strings(node))
        if not (here := [file for file in found or files if any(_holds(text, file.sent) for text in texts)]):
            break
        found = here
        if isinstance(node, dict):
            node = node.get(step, node)
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            node = node[step]
    return found


def _holds(text: str, part: FilePart) -> bool:
    if not inline.is_inline(part):
        return text in _addresses(part)
    return len(text) >= media.byte_size(part) and (text == part.url or text.endswith(inline.payload(part)))


def _untried(files: Files, sent: Sent | None, view: list[Message]) -> Files:
    """The files since the last reply in this format. That reply shows that earlier ones are accepted."""
    newer = set()
    for message in reversed(view):
        newer.add(message.id)
        answered = is_response(message) and message.status == "complete"
        if answered and (sent is None or message.info.origin.format == sent.target.format):
            break
    return [file for file in files if file.place in newer]


def _files_in(view: list[Message]) -> Files:
    return [SentFile(one.id, file, file) for one in view for part in one.parts for file in _files_of(part)]


def _files_of(part: Part) -> list[FilePart]:
    if type(part) is ToolPart:
        return list(part.state.attachments or ())
    inner = part.result.content if type(part) is ResultPart else (part,)
    return [one for one in inner if type(one) is FilePart]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str | bytes):
        yield value if isinstance(value, str) else base64.b64encode(value).decode()
