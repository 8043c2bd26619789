"""Which of a request's repairs are faults that a provider would refuse, and which are mere notes."""

import dataclasses
from typing import NamedTuple

from turnkeep._ingest.history import Source
from turnkeep._model.parts import ProviderPart
from turnkeep._operations.convert import convert
from turnkeep._providers.profiles import Profile
from turnkeep._wire import fixes
from turnkeep._wire.provider import Provider
from turnkeep._wire.rules import Breach, Fix, Repair


class Verdict(NamedTuple):
    faults: list[Repair]
    # Changes that only a hand-off or some models need.
    notes: list[Repair]


def own_format(source: Source) -> str:
    """A coding agent's file is meant for the provider that it last spoke to."""
    replies = (one for one in reversed(source.messages if source.tree else []) if one.role == "assistant")
    return next(filter(None, (one.info.origin.spelling.form for one in replies)), source.format.name)


def check(source: Source, format: str, model: str | None, profile: str | None) -> Verdict:
    request, breaches = convert(source, format, model, profile)
    faults = _faults(source, format, model, profile, breaches)
    seen = {(fault.place, fault.problem) for fault in faults}
    return Verdict(faults, [one for one in request.repairs if (one.place, one.problem) not in seen])


def _faults(
    source: Source, format: str, model: str | None, profile: str | None, breaches: list[Breach] | None = None
) -> list[Repair]:
    """`breaches` are those of the request for this model and profile, if it has been rendered already."""
    if not knows_quirks(format, model, profile):
        breaches = convert(source, format, model, _most_lenient(format, model))[1]
    elif breaches is None:
        breaches = convert(source, format, model, profile)[1]
    host = Profile.of(format, model, profile)
    enforced = [one for one in breaches if one.refused and one.rule.is_fault(one.fix, host)]
    if format == (home := source.format).name:
        return [one.repair for one in enforced]
    at_home = _faults(source, home.name, source.model, None) if isinstance(home, Provider) else []
    own = {(fault.place, fault.problem) for fault in at_home}
    return [
        repair
        for _, fix, repair, _ in enforced
        if (repair.place, repair.problem) in own or _is_carried(fix, source)
    ]


def _is_carried(fix: Fix, source: Source) -> bool:
    # A provider's compaction block stands in for the beginning, which only that provider can tell.
    compacted = any(type(part) is ProviderPart for first in source.messages[:1] for part in first.parts)
    return fix.carried and not (compacted and fix is fixes.STARTS_WRONG)


def knows_quirks(format: str, model: str | None, profile: str | None) -> bool:
    return profile is not None or bool(Profile.of(format, model).family)


def _most_lenient(format: str, model: str | None) -> Profile:
    """A request for an unknown model assumes the worst of it. A verdict has to assume the best."""
    named = Profile.of(format, model)
    return dataclasses.replace(
        Profile.of(format),
        issuer=named.issuer,
        host=named.host,
        binds_reasoning=False,
        call_signatures=False,
    )
