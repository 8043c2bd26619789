"""check: which of a request's repairs are faults that a provider would refuse, and which are mere notes."""

import dataclasses
from typing import Annotated

import typer

from turnkeep import InvalidInput, Profile, Repair
from turnkeep._cli import files, terminal
from turnkeep._cli.options import (
    FileArgument,
    FromOption,
    IgnoredStoreOption,
    JsonOption,
    ModelOption,
    ProfileOption,
    format_option,
)
from turnkeep._ingest.history import Source
from turnkeep._operations import convert as bodies
from turnkeep._wire.names import CHAT, FORMATS, expect_name

# Faults in what a history says, which any translation would carry along. The other kinds are about how a
# format spells things or what it can hold, so in another format they are the ordinary cost of a hand-off.
_CARRIED = (
    *("unanswered", "orphan", "id-reused", "id-invalid", "id-mistral", "name", "arguments", "arguments-size"),
    *("empty-user", "ends-on-reply", "starts-wrong", "media-type", "media-limit", "surrogate"),
)

# Requests obey these rules everywhere, as it costs nothing, but only these issuers enforce them.
_ENFORCED_BY = {"D2": ("deepseek", "mistral"), "D3": ("deepseek",)}


def check(
    file: FileArgument,
    target: Annotated[str | None, format_option("--for", "By default the file's own format.")] = None,
    source_format: FromOption = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    json: JsonOption = False,
    store: IgnoredStoreOption = None,
) -> None:
    """Explain why a provider would refuse a history.

    It exits with 1 if there are faults. Notes are changes that only a hand-off or some models need.

    Examples:
      turnkeep check request.json
      turnkeep check request.json --for gemini --model gemini-3-pro --json
    """
    if target is not None:
        expect_name(target)
    source = files.load(file, source_format)
    if (format := target or source.format) not in FORMATS:
        raise InvalidInput(f"no provider takes the {format} format; say which to check for, with --for")
    model = bodies.model_for(source, format, model)
    faults = _faults(source, format, model, profile)
    seen = {(fault.place, fault.problem) for fault in faults}
    repairs = bodies.render_source(source, format, model, profile).repairs
    notes = [one for one in repairs if (one.place, one.problem) not in seen]
    if json:
        found = {"faults": faults, "notes": notes}
        lists = {name: list(map(_as_json, some)) for name, some in found.items()}
        terminal.say_json(
            {"valid": not faults, "from": source.format, "for": format, "model": model, **lists}
        )
    else:
        origin = f", coming from {source.format}" * (format != source.format)
        _explain(faults, notes, (f"{format} ({model})" if model else format) + origin)
        if notes and not _knows_quirks(format, model, profile) and format == source.format:
            terminal.say(
                "The notes hold for some models only; --model or --profile says which is meant.", "dim"
            )
    raise typer.Exit(bool(faults))


def _faults(source: Source, format: str, model: str | None, profile: str | None) -> list[Repair]:
    quirks = profile if _knows_quirks(format, model, profile) else _most_lenient(format, model)
    host = Profile.of(format, model, profile)
    repairs = bodies.render_source(source, format, model, quirks).repairs
    enforced = [one for one in repairs if host.issuer in _ENFORCED_BY.get(one.rule, (host.issuer,))]
    if format == CHAT and host.unknown_keys:
        # There, reasoning is only a key, which such a server overlooks.
        enforced = [one for one in enforced if one._kind != "reasoning-foreign"]
    if format == source.format:
        return enforced
    at_home = _faults(source, source.format, source.model, None) if source.format in FORMATS else []
    own = {(fault.place, fault.problem) for fault in at_home}
    # A provider's compaction block stands in for the beginning, which only that provider can tell.
    compacted = any(part.type == "provider" for first in source.messages[:1] for part in first.parts)
    carried = [kind for kind in _CARRIED if not (compacted and kind == "starts-wrong")]
    return [one for one in enforced if (one.place, one.problem) in own or one._kind in carried]


def _knows_quirks(format: str, model: str | None, profile: str | None) -> bool:
    if profile is not None or model is None:
        return profile is not None
    return dataclasses.replace(Profile.of(format, model), issuer="?") != Profile.of(format, "?")


def _most_lenient(format: str, model: str | None) -> Profile:
    """A request for an unknown model assumes the worst of it. A verdict has to assume the best."""
    return dataclasses.replace(
        Profile.of(format),
        issuer=Profile.of(format, model).issuer,
        binds_reasoning=False,
        call_signatures=False,
    )


def _as_json(repair: Repair) -> dict[str, str]:
    return {name: getattr(repair, name) for name in ("rule", "place", "problem", "action")}


def _explain(faults: list[Repair], notes: list[Repair], target: str) -> None:
    for index, one in enumerate((*faults, *notes)):
        is_fault = index < len(faults)
        terminal.say("fault" if is_fault else "note", "red" if is_fault else "yellow", end=" ")
        terminal.say(f"{one.place}: {one.problem} [{one.rule}]")
        terminal.say(f"  Turnkeep's repair: {one.action}", "dim")
    besides = f", {terminal.counted(len(notes), 'note')}" if notes else ""
    if faults:
        verdict = f"{terminal.counted(len(faults), 'fault')}{besides} for {target}."
        terminal.say(f"{verdict} `turnkeep convert` makes these repairs.", "bold")
    else:
        terminal.say(f"No faults{besides} for {target}.", "green")
