"""Histories into and out of files: convert and export."""

from collections.abc import Iterator

from turnkeep import InvalidInput, Request, Session
from turnkeep._api.session import engine_of, render
from turnkeep._cli import files, session_lookup, terminal
from turnkeep._cli.import_files import in_memory
from turnkeep._cli.options import (
    MARKDOWN,
    FileArgument,
    FromOption,
    IgnoredStoreOption,
    ModelOption,
    OutputOption,
    ParamOption,
    ProfileOption,
    SessionArgument,
    StoreOption,
    ToOption,
    parse_params,
    targets,
)
from turnkeep._ingest.history import Source
from turnkeep._model.arguments import counted, expect_name
from turnkeep._operations import convert as conversion
from turnkeep._operations import export as exporting
from turnkeep._operations.read_sources import Found
from turnkeep._providers.registry import PROVIDERS
from turnkeep._render.renderer import Options
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Document
from turnkeep._wire.fields import Json


def convert(
    file: FileArgument,
    to: ToOption,
    source_format: FromOption = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    param: ParamOption = None,
    output: OutputOption = None,
    store: IgnoredStoreOption = None,
) -> None:
    """Turn a history file into a valid request.

    The request goes to stdout, and each repair to stderr. If you convert to the file's own format, its model
    and other parameters are kept. For Bedrock, bytes are written as base64. A file of many conversations
    gives one request per line.

    Examples:
      turnkeep convert broken.json --to anthropic > fixed.json
      turnkeep convert - --to openai-chat --model mistral-large < request.json
    """
    _expect_target(to, model or profile or param)
    files.expect_apart(file, output)
    params, source = parse_params(param), files.load_all(file, source_format)
    if not isinstance(source, Source):
        _convert_many(source, file, Options(to, model, profile), params, output)
    elif to in PROVIDERS:
        _write_request(conversion.convert(source, to, model, profile, params)[0], output)
        _remark_on_params(_lost_params(source, to, params))
    else:
        _write_record(in_memory(file, source), to, output)


def _convert_many(many: Iterator[Found], file: str, to: Options, params: Json, output: str | None) -> None:
    if to.format == MARKDOWN or isinstance(TRANSCRIPTS.get(to.format), Log):
        raise InvalidInput(
            f"{file} holds many conversations, and {to.format} only one; import them, then export"
        )
    converted = 0
    lost: dict[str, None] = {}

    def convert_one(found: Found) -> None:
        nonlocal converted
        document: Document
        if to.format in PROVIDERS:
            request = conversion.convert(found.source, to.format, to.model, to.profile, dict(params))[0]
            document, remarks = request, list(map(str, request.repairs))
            lost.update(dict.fromkeys(_lost_params(found.source, to.format, params)))
        else:
            written = exporting.export(engine_of(in_memory(file, found.source)), TRANSCRIPTS[to.format])
            document, remarks = written.document, list(written.left_out)
        put(terminal.as_json(document, None))
        converted += 1
        for remark in remarks:
            terminal.remark(f"{found.place}: {remark}", "yellow")

    def summary() -> str:
        _remark_on_params(list(lost))
        return f"Converted {counted(converted, 'conversation')}."

    with files.writing(output) as put:
        files.for_each(many, convert_one, summary)


def _lost_params(source: Source, to: str, given: Json) -> list[str]:
    return (
        [] if to == source.format.name else [key for key in conversion.own_params(source) if key not in given]
    )


def _remark_on_params(left: list[str]) -> None:
    if left:
        terminal.remark(f"Parameters are not converted, so these were left out: {', '.join(left)}", "dim")


def export(
    name: SessionArgument,
    to: ToOption,
    model: ModelOption = None,
    profile: ProfileOption = None,
    param: ParamOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Write a stored session in another format.

    The format can be a provider's request, another program's session file, or Markdown. Any repairs are
    listed on stderr.

    Examples:
      turnkeep export last --to anthropic --param max_tokens=1024
      turnkeep export support-42 --to markdown -o support-42.md
    """
    _expect_target(to, model or profile or param)
    with session_lookup.opened(store, name) as session:
        if to in PROVIDERS:
            _write_request(render(session, Options(to, model, profile), parse_params(param)), output)
        else:
            _write_record(session, to, output)


def _expect_target(to: str, request_options: object) -> None:
    if expect_name(to, targets()) not in PROVIDERS and request_options:
        raise InvalidInput(f"--model, --profile and --param shape a request, and {to} is not one")


def _write_request(request: Request, output: str | None) -> None:
    files.write(terminal.as_json(request), output)
    for repair in request.repairs:
        terminal.remark(str(repair), "yellow")


def _write_record(session: Session, to: str, output: str | None) -> None:
    if to == MARKDOWN:
        from turnkeep._viewer import render_markdown

        files.write(terminal.harmless(render_markdown(session)), output)
        return
    written = exporting.export(engine_of(session), program := TRANSCRIPTS[to])
    if isinstance(program, Log):
        files.write("".join(terminal.as_json(record, None) for record in written.document), output)
    else:
        files.write(terminal.as_json(written.document), output)
    for sentence in written.left_out:
        terminal.remark(sentence, "yellow")
    if isinstance(program, Log):
        terminal.remark(
            f"Its id is {written.id}. `turnkeep carry` puts one where {program.title} looks.", "dim"
        )
