"""What the next request would show the model of each message, and which repairs it would need."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._model.calls import needs_reply
from turnkeep._model.history import History
from turnkeep._model.messages import Info, Message, is_reply, is_whole_summary, with_binding
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.setup import Setup
from turnkeep._model.view import model_view
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS, format_serving
from turnkeep._render.budget import context_size
from turnkeep._render.renderer import Options, Renderer, target_of
from turnkeep._render.sent import digests_of
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._wire import fixes
from turnkeep._wire.families.hosts import HOSTS
from turnkeep._wire.rules import Breach, Fix, Repair

_ANY_QUESTION = Message(Info("the next message", "user"), (TextPart("Go on."),))
_ALL_REASONING_GOES = (fixes.REASONING_FOREIGN, fixes.REASONING_BOUND)
_SOME_REASONING_GOES = (fixes.REASONING_UNSIGNED, fixes.REASONING_JOINED, fixes.REASONING_LAST)


class Addressee(NamedTuple):
    """Whom a request is for. What is left out is taken from the last reply."""

    format: str | None = None
    model: str | None = None
    profile: str | None = None


class NextRequest(NamedTuple):
    to: Addressee
    # The messages in view, in the order in which they are sent, each less the parts that are not.
    view: list[Message]
    # The ids of those of which nothing is sent, and of those that the last request's budget left out.
    unsent: frozenset[str]
    trimmed: frozenset[str]
    tokens: int
    repairs: list[Repair]
    # It is the user's turn, so the request is the one that would follow another message of theirs.
    awaits_user: bool
    # What the last request had and the session does not store: "a system prompt", "tools", or both.
    unstored: list[str]


def next_request(history: History, setup: Setup, given: Addressee) -> NextRequest:
    """A session stores no budget, so the request is taken to begin where the last one did."""
    last = next((at for at in reversed(range(len(history))) if is_reply(history[at])), None)
    to = _completed(given, history)
    options = Options(to.format or FOR_PLAIN_MESSAGES.name, to.model, to.profile)
    unstored = [] if last is None else list(_unstored(setup, history[last]))
    if unstored and last is not None and (head := history[last].info.origin.binding.head):
        # It is taken to have those too, so the reasoning that is bound to them stays.
        history = History(
            with_binding(one, head="") if one.info.origin.binding.head == head else one for one in history
        )
    view = model_view(history)
    trimmed = view[: 0 if last is None else _trimmed(history, last, view)]
    if trimmed:
        history = History(view := view[len(trimmed) :])
    awaits_user = not needs_reply(history)
    breaches = Renderer().explained(
        history.plus(_ANY_QUESTION) if awaits_user else history, setup, options, {}
    )[1]
    restarts_at, target = PROVIDERS[options.format].writer.restarts_at, target_of(setup, options, {})
    view = view[max((at for at, one in enumerate(view) if restarts_at(target, one)), default=0) :]
    fixes_at = _fixes_by_place(breaches)
    sent = [_as_sent(message, fixes_at.get(message.id, ())) for message in view]
    return NextRequest(
        to._replace(format=options.format),
        [one for one in sent if one is not None],
        frozenset(message.id for message, one in zip(view, sent, strict=True) if one is None),
        frozenset(message.id for message in trimmed),
        context_size(history, setup, None),
        [one.repair for one in breaches],
        awaits_user,
        unstored,
    )


def _completed(given: Addressee, history: History) -> Addressee:
    last = next((one.info for one in reversed(history) if is_reply(one) and one.model), None)
    spoken = (
        name
        for one in reversed(history)
        if is_reply(one) and one.model == (last and last.model_id)
        for name in (one.info.origin.format, one.info.origin.spelling.form)
    )
    format = next((name for name in spoken if name in PROVIDERS), None)
    if given.model is not None:
        return given._replace(format=given.format or format_serving(given.model) or format)
    if last is None or last.model_id is None:
        return given._replace(format=given.format or format)
    format = format or format_serving(last.model_id)
    if given.format not in (None, format):
        return given
    host = last.provider_id if last.provider_id in HOSTS else None
    return Addressee(format, last.model_id, given.profile or host)


def _unstored(setup: Setup, last: Message) -> Iterator[str]:
    notes, (system, tools) = last.info.origin.request, digests_of(setup)
    if notes.system_digest and not system:
        yield "a system prompt"
    if notes.tools_digest not in ("", tools):
        yield "tools"


def _trimmed(history: History, last: int, view: list[Message]) -> int:
    """How many of the messages in view come before the first that the last reply saw."""
    start = history[last].info.origin.request.view_start
    if any(map(is_whole_summary, history[last:])):
        return 0
    return next((at for at, message in enumerate(view) if message.id == start), 0)


def _fixes_by_place(breaches: list[Breach]) -> dict[str, list[Fix]]:
    found: dict[str, list[Fix]] = {}
    for one in breaches:
        found.setdefault(one.repair.place, []).append(one.fix)
    return found


def _as_sent(message: Message, made: Sequence[Fix]) -> Message | None:
    transcript = TRANSCRIPTS.get(message.info.origin.format)
    if (sent := transcript.as_sent(message) if transcript else message) is None or fixes.EMPTY in made:
        return None
    thoughts = sum(type(part) is ReasoningPart for part in sent.parts)
    if any(fix in _ALL_REASONING_GOES or (fix in _SOME_REASONING_GOES and thoughts == 1) for fix in made):
        return replace(sent, parts=tuple(part for part in sent.parts if type(part) is not ReasoningPart))
    return sent
