"""check: why a provider would refuse a history."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import typer

from turnkeep import InvalidInput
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
from turnkeep._model.arguments import counted
from turnkeep._operations import check as verdicts
from turnkeep._operations.check import Verdict
from turnkeep._operations.convert import model_for
from turnkeep._operations.read_sources import Found
from turnkeep._providers.registry import PROVIDERS, provider_named


def check(
    file: FileArgument,
    target: Annotated[
        str | None, format_option("--for", "The format to check for, by default the file's own.")
    ] = None,
    source_format: FromOption = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    json: JsonOption = False,
    store: IgnoredStoreOption = None,
) -> None:
    """Explain why a provider would refuse a history.

    Each finding gives the place, the problem, the id of the provider's rule, and the repair that Turnkeep
    would make. A fault is something that the provider would refuse, and makes the command exit with 1. A note
    is a change that is needed only for some models, or only because the history comes from another provider.
    In a file of many conversations, each one is checked and named by its line.

    Examples:
      turnkeep check request.json
      turnkeep check request.json --for gemini --model gemini-3-pro --json
    """
    if target is not None:
        provider_named(target)
    if not isinstance(source := files.load_all(file, source_format), Source):
        raise typer.Exit(_check_many(source, target, model, profile, json))
    report = _report(source, target, model, profile)
    if json:
        terminal.say_json(report.as_json())
    else:
        _explain(report.verdict)
        _conclude(report, profile)
    raise typer.Exit(bool(report.verdict.faults))


class _Report(NamedTuple):
    verdict: Verdict
    source: str
    format: str
    model: str | None

    def as_json(self) -> dict[str, object]:
        lists = {name: list(map(dataclasses.asdict, some)) for name, some in self.verdict._asdict().items()}
        facts = {
            "valid": not self.verdict.faults,
            "from": self.source,
            "for": self.format,
            "model": self.model,
        }
        return {**facts, **lists}


def _report(source: Source, target: str | None, model: str | None, profile: str | None) -> _Report:
    if (format := target or verdicts.own_format(source)) not in PROVIDERS:
        raise InvalidInput(f"no provider takes the {format} format; say which to check for, with --for")
    model = model_for(source, format, model)
    return _Report(verdicts.check(source, format, model, profile), source.format.name, format, model)


def _check_many(
    many: Iterator[Found], target: str | None, model: str | None, profile: str | None, json: bool
) -> bool:
    """Whether any has a fault."""
    faulty: Counter[bool] = Counter()

    def check_one(found: Found) -> None:
        report = _report(found.source, target, model, profile)
        faulty[bool(report.verdict.faults)] += 1
        if json:
            terminal.say_json({"place": found.place, **report.as_json()}, None)
        else:
            _explain(report.verdict, f"{found.place}: ")

    def summary() -> str:
        return f"Checked {counted(faulty.total(), 'conversation')}; {faulty[True]:,} with faults."

    files.for_each(many, check_one, summary)
    return bool(faulty[True])


def _explain(verdict: Verdict, place: str = "") -> None:
    for index, one in enumerate((*verdict.faults, *verdict.notes)):
        is_fault = index < len(verdict.faults)
        terminal.say("fault" if is_fault else "note", "red" if is_fault else "yellow", end=" ")
        terminal.say(f"{place}{one.place}: {one.problem} [{one.rule}]")
        terminal.say(f"  Turnkeep's repair: {one.action}", "dim")


def _conclude(report: _Report, profile: str | None) -> None:
    (faults, notes), source, format, model = report
    target = (f"{format} ({model})" if model else format) + f", coming from {source}" * (format != source)
    besides = f", {counted(len(notes), 'note')}" if notes else ""
    if faults:
        verdict = f"{counted(len(faults), 'fault')}{besides} for {target}."
        terminal.say(f"{verdict} `turnkeep convert` makes these repairs.", "bold")
    else:
        terminal.say(f"No faults{besides} for {target}.", "green")
    if notes and not verdicts.knows_quirks(format, model, profile) and format == source:
        terminal.say("The notes apply only to some models; name yours with --model or --profile.", "dim")
