"""chat: a conversation in the terminal, stored as it goes."""

import contextlib
import io
import re
import sys
import textwrap
from dataclasses import dataclass
from typing import Annotated, Any

import typer

import turnkeep
from turnkeep import Conflict, InvalidInput, Profile, Session, Store, TurnkeepError
from turnkeep._cli import branches, session_lookup, terminal
from turnkeep._cli.connect import Connection, connect, explain
from turnkeep._cli.options import (
    NewIdOption,
    ParamOption,
    ProfileOption,
    StoreOption,
    format_option,
    parse_params,
    session_argument,
)
from turnkeep._cli.printer import Printer
from turnkeep._model.arguments import counted
from turnkeep._model.ids import LAST, expect_session_id
from turnkeep._operations import recover
from turnkeep._providers.registry import PROVIDERS, format_serving
from turnkeep._wire.fields import Json, as_object

_FENCE = '"""'
_HELP = f"""\
/model [NAME [FORMAT]]  show the model, or go on with another
/undo, /redo            take back your last message and its reply, or restore them
/retry                  ask again after an error or a stopped reply
/exit                   leave, as Ctrl-D does
{_FENCE}                     on a line of its own, begins and ends a message of several lines"""
_EARLY_STOPS = {
    "length": "The reply reached its length limit.",
    "refused": "The provider refused to go on.",
    "max_rounds": "The model kept calling tools, and a chat has none.",
    "waiting": "Another program is answering in this session.",
    "stopped": "Another program stopped the reply. What had arrived is kept.",
}


def chat(
    name: Annotated[
        str | None, session_argument("A session to continue. By default a new one is created.")
    ] = None,
    resume: Annotated[bool, typer.Option("--continue", "-c", help="Continue the last session.")] = False,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            metavar="NAME",
            help="The model to talk to, by default the one that last replied.",
        ),
    ] = None,
    format: Annotated[
        str | None, format_option("--format", "The API's format, by default chosen from the model's name.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address of a server of your own.")
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="The system prompt.")] = None,
    context_window: Annotated[
        int | None,
        typer.Option(metavar="TOKENS", help="Compact the conversation to keep it within this many tokens."),
    ] = None,
    profile: ProfileOption = None,
    param: ParamOption = None,
    new_id: NewIdOption = None,
    store: StoreOption = None,
) -> None:
    """Talk to a model, and store the conversation as it goes.

    It needs the provider's extra and its usual key, such as ANTHROPIC_API_KEY. A server of your own needs no
    key, but its address is not stored, so pass --base-url each time. A chat has no tools.

    Ctrl-C stops a reply and keeps the conversation. You can type `/model NAME` to change the model, `/undo`,
    `/redo`, `/retry`, `/help` or `/exit`. A line of three double quotes begins and ends a message of several
    lines.

    Examples:
      turnkeep chat --model claude-sonnet-4-6
      turnkeep chat --continue --model gpt-5.5
      turnkeep chat --model qwen3.5 --base-url http://localhost:8080/v1
    """
    if sum((name is not None, resume, new_id is not None)) > 1:
        raise InvalidInput("give only one of a session, --continue and --id")
    if context_window is not None and context_window < 1:
        raise InvalidInput("--context-window takes the model's number of tokens, such as 128000")
    params = parse_params(param) | {"profile": profile, "context_window": context_window}
    with turnkeep.open(store) as opened:
        session = (
            session_lookup.find(opened, LAST if name is None else name)
            if resume or name is not None
            else None
        )
        if new_id is not None and expect_session_id(new_id) in session_lookup.chosen_ids(opened, None):
            raise Conflict(f"the id {new_id!r} is taken; leave out --id to go on with that session")
        connection = _first_connection(session, model, format, base_url)
        Profile.of(connection.format, connection.model, profile)
        if session is not None and system is not None:
            session.configure(system_prompt=system)
        Chat(opened, session, connection, base_url, params, new_id, system).run()


def _first_connection(
    session: Session | None, model: str | None, format: str | None, url: str | None
) -> Connection:
    if model:
        return connect(model, format, url)
    replies = (one for one in reversed(session.messages if session else ()) if one.model)
    if (last := next(replies, None)) is None or last.model is None:
        raise InvalidInput("say which model to talk to, with --model")
    # The address is not stored, and a conversation with a local model must not go to a vendor by default.
    if format is None and last.info.origin.format in PROVIDERS and format_serving(last.model, url):
        format = last.info.origin.format
    return connect(last.model, format, url)


class Reply:
    """Calls the model, and prints each stream's text as it arrives."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stream = PROVIDERS[connection.format].stream()
        self._kind = ""

    def call(self, **request: Any) -> Any:
        self.end()
        self._stream = PROVIDERS[self._connection.format].stream()
        return self._connection.client.call(**request)

    def on_event(self, event: object) -> None:
        printed = len(self._stream.growth)
        self._stream.feed(as_object(event, "a stream event"))
        for _, kind, text in self._stream.growth[printed:]:
            # Only a terminal is shown the reasoning.
            if kind == "text" or sys.stdout.isatty():
                if kind != self._kind:
                    self.end()
                terminal.say(text, "" if kind == "text" else "dim", end="")
                self._kind = kind

    def end(self) -> None:
        if self._kind:
            terminal.say()
        self._kind = ""


@dataclass
class Chat:
    """A new session is made only with its first message."""

    store: Store
    session: Session | None
    connection: Connection
    base_url: str | None
    params: Json
    new_id: str | None
    system: str | None

    def run(self) -> None:
        interactive = terminal.is_interactive()
        if interactive:
            self._welcome()
        elif isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        while True:
            try:
                line = _read_line("\n> " if interactive else None)
                if line is None or line.rstrip() in ("/exit", "/quit"):
                    break
                if line.strip() == _FENCE:
                    self._send(_read_fenced(interactive))
                # A path, such as /etc/hosts, is no command.
                elif re.match(r"/[a-z]+(\s|$)", line):
                    self._obey(line.split())
                else:
                    self._send(line)
            except KeyboardInterrupt:
                if not interactive:
                    raise
                terminal.say("\n(Ctrl-D or /exit leaves.)", "dim")
            except TurnkeepError as error:
                # A script cannot change its mind, and its next line may rest on this one.
                if not interactive:
                    raise
                terminal.complain(str(error))
        if self.session is not None:
            terminal.remark(f"Stored as {self.session.id}.", "dim")

    def _welcome(self) -> None:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  # It gives input() line editing.
        if self.session is not None:
            terminal.say(f"{self.session.id}: {counted(len(self.session), 'message')}", "bold")
            Printer(brief=True).update(self.session.messages[-2:])
            terminal.say()
        terminal.remark(f"{self._model()}. /help lists the commands.", "dim")

    def _model(self) -> str:
        format, model, client = self.connection
        return f"Talking to {model} ({format}) at {client.address}"

    def _obey(self, command: list[str]) -> None:
        match command:
            case ["/help"]:
                terminal.say(_HELP, stream=sys.stderr)
            case ["/model", *words] if len(words) <= 2:
                if words:
                    self._switch_model(*words)
                terminal.remark(f"{self._model()}.", "dim")
            case ["/undo"]:
                terminal.remark(branches.undo_in(self._begun()), "dim")
            case ["/redo"]:
                terminal.remark(branches.redo_in(self._begun()), "dim")
            case ["/retry"]:
                if not self._begun().conversation.needs_reply:
                    raise Conflict("the last message has its reply; /undo takes both back")
                self._answer(self._free())
            case _:
                typed = " ".join(command)
                raise InvalidInput(f"{typed!r} is no command; see /help, or put a space before it to send it")

    def _switch_model(self, model: str, format: str | None = None) -> None:
        # A server of the user's own goes on speaking the format that has worked so far.
        format = format or (self.connection.format if self.base_url else None)
        self.connection = connect(model, format, self.base_url)

    def _begun(self) -> Session:
        if self.session is None:
            raise Conflict("nothing has been said yet")
        return self.session

    def _free(self) -> Session:
        """Refuses a session with an agent's pending calls, which a chat would answer with "no such tool"."""
        session = self._begun()
        if any(call.status == "pending" for call in session.pending_tool_calls):
            raise Conflict(
                "a tool call here is due to be run by its agent; let that finish, or chat in a fork"
            )
        return session

    def _send(self, text: str) -> None:
        if not text.strip():
            return
        if self.session is None:
            self.session = self.store.session(self.new_id, system_prompt=self.system, title=_title(text))
        self._free().add_user_message(text)
        self._answer(self.session)

    def _answer(self, session: Session) -> None:
        connection, reply, summaries = self.connection, Reply(self.connection), _summaries(session)
        given = {"model": connection.model, "tools": [], **connection.client.params, **self.params}
        options = {key: value for key, value in given.items() if value is not None}
        try:
            with contextlib.ExitStack() as stack:
                stack.callback(reply.end)
                outcome = turnkeep.run(
                    session, reply.call, format=connection.format, on_event=reply.on_event, **options
                )
        except KeyboardInterrupt:
            terminal.remark("Stopped. What had arrived is kept.", "yellow")
            return
        except (TurnkeepError, typer.Exit):
            raise
        except Exception as error:
            too_long = not self.params["context_window"] and recover.is_overflow(error)
            hint = " (with --context-window, the conversation is compacted)" * too_long
            raise TurnkeepError(explain(error, connection.client.address) + hint) from error
        if _summaries(session) > summaries:
            terminal.remark("Earlier messages were summarised, to fit the context window.", "dim")
        if outcome.reason == "cut":
            address = connection.client.address
            raise TurnkeepError(f"{address} ended the reply early; what had arrived is kept. {outcome.error}")
        if outcome.reason in _EARLY_STOPS:
            terminal.remark(_EARLY_STOPS[outcome.reason], "yellow")


def _summaries(session: Session) -> int:
    return sum(bool(message.info.summary) for message in session.messages)


def _title(text: str) -> str:
    """Whole words only, as `redact` would miss a secret that was cut in two."""
    return textwrap.shorten(
        text[:1000], 60, placeholder="\u2026", break_long_words=False, break_on_hyphens=False
    )


def _read_fenced(interactive: bool) -> str:
    lines = []
    while (line := _read_line(". " if interactive else None)) is not None and line.strip() != _FENCE:
        lines.append(line)
    return "\n".join(lines)


def _read_line(prompt: str | None) -> str | None:
    """None at the end of the input."""
    if prompt is None:
        line = sys.stdin.readline() if sys.stdin else ""
        return line.rstrip("\r\n") if line else None
    try:
        return input(prompt)
    except EOFError:
        terminal.say()
        return None
