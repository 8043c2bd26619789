"""check: why a provider would refuse a history."""

import dataclasses
from typing import Annotated

import typer

from turnkeep import InvalidInput, Repair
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
from turnkeep._operations import check as verdicts
from turnkeep._operations.convert import model_for
from turnkeep._providers.registry import PROVIDERS, provider_named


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
        provider_named(target)
    source = files.load(file, source_format)
    if (format := target or source.format.name) not in PROVIDERS:
        raise InvalidInput(f"no provider takes the {format} format; say which to check for, with --for")
    model = model_for(source, format, model)
    faults, notes = verdicts.check(source, format, model, profile)
    if json:
        found = {"faults": faults, "notes": notes}
        lists = {name: list(map(dataclasses.asdict, some)) for name, some in found.items()}
        terminal.say_json(
            {"valid": not faults, "from": source.format.name, "for": format, "model": model, **lists}
        )
    else:
        origin = f", coming from {source.format.name}" * (format != source.format.name)
        _explain(faults, notes, (f"{format} ({model})" if model else format) + origin)
        if notes and not verdicts.knows_quirks(format, model, profile) and format == source.format.name:
            terminal.say(
                "The notes hold for some models only; --model or --profile says which is meant.", "dim"
            )
    raise typer.Exit(bool(faults))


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
