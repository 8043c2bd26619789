"""The repair pass, file by file: each is sent as it is, converted, or replaced by a note."""

from typing import NamedTuple, TypeAlias

from turnkeep._model import inline
from turnkeep._model.parts import Content, FilePart, TextPart
from turnkeep._render import images
from turnkeep._render.fit_file import Fitted, fit
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Finding, Target, Where, Writer

_MANY: Finding = ("many images", 0)
# When the oldest files must give way, a quarter of the limit is freed at once, so that a cache lasts.
_STRIDES = 4
# A quarter of a small count would be one file, so up to half of it goes.
_LEAST_STRIDE = 4
_USUAL_LABELS = (*media.IMAGE_TYPES, "image/jpg")
_REASONS = {fixes.MEDIA_BROKEN: "it cannot be opened", fixes.MEDIA_REFUSED: "the provider refused it"}


class SentFile(NamedTuple):
    """A file that the request holds, unless it is too `old` for a limit on the whole."""

    place: str
    stored: FilePart
    sent: FilePart
    side: int = 0
    pages: int = 0
    old: bool = False


Files: TypeAlias = list[SentFile]


def screen_file(writer: Writer, part: FilePart, where: Where, files: Files) -> list[Content]:
    if is_set_aside(part, writer.origin.refused_files, writer.target):
        return _instead(writer, fixes.MEDIA_REFUSED, part)
    kind_is_taken = where != "system" and media.kind_of(part) in writer.profile.media
    if not kind_is_taken or part.url.endswith(",") or not writer.takes_file(part, where):
        return _instead(writer, fixes.MEDIA, part)
    limits = writer.file_limits
    if _MANY in writer.known:
        limits = limits._replace(side=limits.side_of_many)
    # What a model made goes back as it is, as a signature may cover it.
    fitted = fit(part, limits) if inline.is_inline(part) and where != "assistant" else Fitted(None, part.mime)
    if not fitted.mime:
        return _instead(writer, fitted.fix or fixes.MEDIA, part)
    if fitted.fix is fixes.MEDIA_TYPE and part.mime in _USUAL_LABELS and writer.reads_image_type():
        fitted = fitted._replace(fix=None)
    sent = part if fitted.fix is None else inline.recast(part, fitted.mime, fitted.data)
    files.append(
        SentFile(writer.place, part, sent, fitted.side, fitted.pages, ("file", len(files)) in writer.known)
    )
    if files[-1].old:
        return _instead(writer, fixes.MEDIA_LIMIT, part)
    if fitted.fix is fixes.MEDIA_TYPE:
        writer.report(fitted.fix, part.mime)
    elif fitted.fix is not None:
        writer.report(fitted.fix, media.label(part))
    return [sent, TextPart(fitted.note)] if fitted.note else [sent]


def _instead(writer: Writer, fix: Fix, part: FilePart) -> list[Content]:
    if text := inline.text_of(part):
        writer.report(fixes.MEDIA_TEXT, media.label(part))
        return [TextPart(stand_in_text.of_text_file(part, text))]
    writer.report(fix, media.label(part))
    why = _REASONS.get(fix, "this model cannot take it here")
    return [TextPart(f"[Left out, as {why}: {media.label(part)}]")]


def set_aside_note(part: FilePart, format: str, model: str) -> str:
    """An entry for `Origin.refused_files`. An empty format or model stands for all of them."""
    return f"{media.digest(part)} {format} {model}"


def is_set_aside(part: FilePart, notes: tuple[str, ...], target: Target) -> bool:
    digest = media.digest(part) if notes else ""
    for note in notes:
        known_by, format, model = [*note.split(" ", 2), "", ""][:3]
        if (
            known_by == digest
            and format in ("", target.format)
            and (not model or target.model in ("", model))
        ):
            return True
    return False


def find_excess(writer: Writer, files: Files) -> None:
    """Picks the files that are over a limit on the whole request. The oldest give way."""
    limits = writer.file_limits
    kinds = [media.kind_of(file.sent) for file in files]
    counts = dict(limits.counts)
    large = sum(file.side > limits.side_of_many for file in files)
    if large and (count := min(kinds.count("image"), counts.get("image", len(files)))) > limits.many:
        # Where they cannot be scaled down, either the large ones go or the oldest: whichever loses fewer.
        if images.can_convert() or large <= count - limits.many:
            writer.found.add(_MANY)
            return
        counts["image"] = limits.many
    measures = [([int(one == kind) for one in kinds], most) for kind, most in counts.items()]
    measures.append(
        ([file.pages or kind == "image" for file, kind in zip(files, kinds, strict=True)], limits.all_pages)
    )
    measures.append(([len(file.sent.url) - file.sent.url.find(",") - 1 for file in files], limits.total))
    for weights, most in measures:
        writer.found.update(("file", number) for number in _oldest(files, weights, most))


def _oldest(files: Files, weights: list[int], most: int) -> list[int]:
    if (excess := sum(weights) - most) <= 0:
        return []
    stride = max(most // _STRIDES, min(most // 2, _LEAST_STRIDE), 1)
    rounded, freed, numbers = -(-excess // stride) * stride, 0, []
    for number, (file, weight) in enumerate(zip(files, weights, strict=True)):
        # The newest message loses no more than it must.
        if freed >= (excess if file.place == files[-1].place else rounded):
            break
        if weight:
            freed += weight
            numbers.append(number)
    return numbers
