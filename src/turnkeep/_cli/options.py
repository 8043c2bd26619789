"""The arguments and options that several commands share, and how the shell completes them."""

import contextlib
import re
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Annotated, Any

import typer

from turnkeep._cli import session_lookup
from turnkeep._errors import InvalidInput, TurnkeepError
from turnkeep._ingest.history import readable_formats
from turnkeep._model.ids import LAST
from turnkeep._model.values import loads
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.registry import TRANSCRIPTS

MARKDOWN = "markdown"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def targets() -> list[str]:
    return [*PROVIDERS, *(name for name, one in TRANSCRIPTS.items() if one.writes), MARKDOWN]


def _session_ids(context: typer.Context, incomplete: str) -> list[str]:
    target = context.params.get("store") or context.find_root().params.get("store")
    ids = [LAST]
    with contextlib.suppress(TurnkeepError), session_lookup.existing(target) as store:
        ids += [info.id for info in store.sessions()]
    # Some shells evaluate what they are offered.
    return [name for name in ids if name.startswith(incomplete) and re.fullmatch(r"[\w.-]+", name)]


def _among(names: Collection[str]) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        return [name for name in names if name.startswith(incomplete)]

    return complete


def format_option(flag: str, about: str, names: Collection[str] = PROVIDERS, metavar: str = "FORMAT") -> Any:
    return typer.Option(
        flag, metavar=metavar, help=f"{about} One of {', '.join(names)}.", autocompletion=_among(names)
    )


def session_argument(
    about: str = "A session's id, the start of one, or `last`.", metavar: str = "SESSION"
) -> Any:
    return typer.Argument(metavar=metavar, help=about, autocompletion=_session_ids, show_default=False)


SessionArgument = Annotated[str, session_argument()]
FILE_HELP = "A JSON file, `-` for stdin, or a coding agent's session as PROGRAM:ID or PROGRAM:last."
FileArgument = Annotated[str, typer.Argument(metavar="FILE", help=FILE_HELP)]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="STORE",
        help="The store to use: a folder, sqlite:///FILE or a postgresql:// URL. The default is "
        "TURNKEEP_STORE, or else ~/.turnkeep/sessions.",
        show_default=False,
    ),
]
# So that a script can pass --store to every command, even those that use none.
IgnoredStoreOption = Annotated[str | None, typer.Option("--store", hidden=True)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OwnerOption = Annotated[str | None, typer.Option(metavar="NAME", help="Include only this owner's sessions.")]
FromOption = Annotated[
    str | None,
    format_option("--from", "The file's format, which is detected by default.", readable_formats()),
]
ToOption = Annotated[str, format_option("--to", "The format to write.", targets())]
ModelOption = Annotated[
    str | None, typer.Option("--model", "-m", metavar="NAME", help="The model that the request is for.")
]
ProfileOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The model family or host whose rules apply, such as mistral or llama.cpp."
    ),
]
ParamOption = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        metavar="KEY=VALUE",
        help="Add a parameter to the request. The value is JSON or text. You can repeat this.",
    ),
]
NewIdOption = Annotated[str | None, typer.Option("--id", metavar="ID", help="The new session's id.")]
OutputOption = Annotated[
    str | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file. `-` means stdout.")
]


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    params = parse_pairs(pairs, "--param", "max_tokens=1024")
    if any(one.body.model_key in params for one in PROVIDERS.values()):
        raise InvalidInput("name the model with --model, not with --param")
    return params


def parse_pairs(pairs: list[str] | None, what: str, example: str) -> dict[str, Any]:
    values = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise InvalidInput(f"{what} takes KEY=VALUE, such as {example}, not {pair!r}")
        try:
            values[key] = loads(text)
        except ValueError as error:
            if text.startswith(("{", "[")):
                raise InvalidInput(f"{what} {key} is not JSON: {error}") from None
            values[key] = text
    return values


def parse_age(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]+)", text.strip())
    units = _UNITS | {spelled: name for name in _UNITS.values() for spelled in (name, name[:-1])}
    if found is None or found[2] not in units:
        raise InvalidInput(f"{text!r} is not an age; write a number and s, m, h, d or w, such as 30d")
    return timedelta(**{units[found[2]]: float(found[1])})
