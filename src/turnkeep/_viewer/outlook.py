"""The next request, summed up: whom it is for, what it holds, and its repairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turnkeep._model.arguments import counted
from turnkeep._viewer.display import one_line, short_count
from turnkeep._viewer.entries import Entry
from turnkeep._viewer.line import Line
from turnkeep._wire.rules import Repair

# Each repair also stands on its message, so a long run of alike ones need not be listed whole.
_MOST_ALIKE = 5


class Listed(NamedTuple):
    text: str
    # Of the entry that it is about, or "".
    anchor: str = ""


@dataclass(frozen=True, slots=True)
class Outlook:
    gist: str
    sentences: list[str]
    repairs: list[Listed]


def outlook_of(line: Line, entries: Sequence[Entry]) -> Outlook:
    request, to = line.request, line.request.to
    whom = f"{one_line(to.model)}, in the {to.format} format" if to.model else f"the {to.format} format"
    marks = Counter(mark for entry in entries if entry.kind != "compaction" for mark in entry.marks)
    before = ", before the user's next message" * request.awaits_user
    sentences = [f"It is for {whom}. It holds about {short_count(request.tokens)} tokens{before}."]
    if marks:
        each = ", ".join(f"{count:,} {mark}" for mark, count in marks.items())
        sentences.append(f"The messages of this branch are marked: {each}.")
    if request.budget is not None:
        sentences.append(f"It is taken to have the last request's budget, of {request.budget:,} tokens.")
    if request.differences:
        sentences.append(
            f"The last request had its own {' and '.join(request.differences)}, which this page cannot show: "
            "either that was passed with the request, or the session's has changed since."
        )
    gist = counted(len(request.repairs), "repair") if request.repairs else "no repairs"
    anchors = {message.id: entry.anchor for entry in entries for message in entry.messages}
    return Outlook(gist, sentences, _listed(request.repairs, anchors))


def _listed(repairs: Sequence[Repair], anchors: dict[str, str]) -> list[Listed]:
    alike: dict[tuple[str, str], list[Repair]] = {}
    for repair in repairs:
        alike.setdefault((repair.rule, repair.action), []).append(repair)
    listed = []
    for (rule, _), group in alike.items():
        listed += [Listed(str(one), anchors.get(one.place, "")) for one in group[:_MOST_ALIKE]]
        if rest := len(group[_MOST_ALIKE:]):
            listed.append(
                Listed(f"There {'is' if rest == 1 else 'are'} {rest:,} more of this kind. [{rule}]")
            )
    return listed
