"""What the next request would show the model of each message, and which repairs it would need."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import needs_reply
from turnkeep._model.history import History
from turnkeep._model.messages import Info, Message, is_reply, with_binding
from turnkeep._model.origin import NO_ORIGIN, RequestNotes
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.setup import Setup
from turnkeep._model.view import model_view
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS, format_serving
from turnkeep._render.budget import Scale
from turnkeep._render.renderer import Options, Renderer
from turnkeep._render.request import sent_with
from turnkeep._render.sent import Sent, digests_of
from turnkeep._transcripts.common.steps import spoken_in
from turnkeep._transcripts.registry import as_sent
from turnkeep._wire import fixes
from turnkeep._wire.families.hosts import HOSTS
from turnkeep._wire.rules import Breach, Fix, Repair
from turnkeep._wire.writer import Target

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
    # The ids of those of which nothing is sent, and of those that a budget leaves out.
    unsent: frozenset[str]
    trimmed: frozenset[str]
    # The limit on each result, which a budget may have lowered, and the budget if it leaves anything out.
    result_limit: int | None
    budget: int | None
    tokens: int
    repairs: list[Repair]
    # It is the user's turn, so the request is the one that would follow another message of theirs.
    awaits_user: bool
    # In what the last request differed from the session as it stands: "system prompt", "tools", or both.
    differences: list[str]


def next_request(history: History, setup: Setup, given: Addressee) -> NextRequest:
    """It is taken to have the budget of the last request."""
    last = next((one.info.origin for one in reversed(history) if is_reply(one)), NO_ORIGIN)
    to, differing = _completed(given, history), _differences(last.request, setup)
    if "" in differing.values():
        # What the session lacks is passed with each request, so the reasoning that is bound to it stays.
        history = _unbound(history, last.binding.head)
    awaits_user = not needs_reply(history)
    budget = last.request.budget and last.request.budget[0]
    options = Options(to.format or FOR_PLAIN_MESSAGES.name, to.model, to.profile, budget=budget)
    sent, breaches = _rendered(history.plus(_ANY_QUESTION) if awaits_user else history, setup, options)
    whole = _since_restart(model_view(history), sent.target)
    view = _since_restart([one for one in sent.view or () if one is not _ANY_QUESTION], sent.target)
    fixes_at = _fixes_by_place(breaches)
    shown = [_as_sent(message, fixes_at.get(message.id, ())) for message in view]
    trimmed = frozenset({one.id for one in whole} - {one.id for one in view})
    limit = sent.target.setup.result_limit
    scale = Scale(history, setup, None)
    return NextRequest(
        to=to._replace(format=options.format),
        view=[one for one in shown if one is not None],
        unsent=frozenset(message.id for message, one in zip(view, shown, strict=True) if one is None),
        trimmed=trimmed,
        result_limit=limit,
        budget=options.budget if trimmed or limit != setup.result_limit else None,
        tokens=round(scale.of_setup() + sum(scale.of(one, limit) for one in view)),
        repairs=[one.repair for one in breaches],
        awaits_user=awaits_user,
        differences=list(differing),
    )


def _differences(notes: RequestNotes, setup: Setup) -> dict[str, str]:
    """For whatever a request had that is not the session's, the digest of the session's own."""
    system, tools = digests_of(setup)
    digests = {"system prompt": (notes.system_digest, system), "tools": (notes.tools_digest, tools)}
    return {name: stored for name, (sent, stored) in digests.items() if sent not in ("", stored)}


def _unbound(history: History, head: str) -> History:
    return History(
        with_binding(one, head="") if head and one.info.origin.binding.head == head else one
        for one in history
    )


def _rendered(history: History, setup: Setup, options: Options) -> tuple[Sent, list[Breach]]:
    try:
        request, breaches = Renderer().explained(history, setup, options, {})
    except InvalidInput:
        # What has been added since does not fit in that budget.
        request, breaches = Renderer().explained(history, setup, options._replace(budget=None), {})
    sent = sent_with(request)
    assert sent is not None
    return sent, breaches


def _since_restart(view: list[Message], target: Target) -> list[Message]:
    """A provider's own summary stands for all that came before it."""
    restarts_at = PROVIDERS[target.format].writer.restarts_at
    return view[max((at for at, one in enumerate(view) if restarts_at(target, one)), default=0) :]


def _completed(given: Addressee, history: History) -> Addressee:
    last = next((one.info for one in reversed(history) if is_reply(one) and one.model), None)
    spoken = (
        spoken_in(one.info)
        for one in reversed(history)
        if is_reply(one) and one.model == (last and last.model_id)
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


def _fixes_by_place(breaches: list[Breach]) -> dict[str, list[Fix]]:
    found: dict[str, list[Fix]] = {}
    for one in breaches:
        found.setdefault(one.repair.place, []).append(one.fix)
    return found


def _as_sent(message: Message, made: Sequence[Fix]) -> Message | None:
    if (sent := as_sent(message)) is None or fixes.EMPTY in made:
        return None
    thoughts = sum(type(part) is ReasoningPart for part in sent.parts)
    if any(fix in _ALL_REASONING_GOES or (fix in _SOME_REASONING_GOES and thoughts == 1) for fix in made):
        return replace(sent, parts=tuple(part for part in sent.parts if type(part) is not ReasoningPart))
    return sent
