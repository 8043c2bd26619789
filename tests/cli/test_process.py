"""The command as a real process: on a terminal, on a pipe, under Ctrl-C, and chatting with a local server."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time

import pytest

import turnkeep
from tests import fakes
from tests.cli.support import ids, stored, talk, texts
from tests.fakes import Refusal, Reply
from tests.judges import faults
from tests.support import STOCK, call, said

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "turnkeep"]
PATIENCE_SECONDS = 60

needs_terminal = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pty")


@pytest.fixture(autouse=True)
def tk(cli, monkeypatch):
    """Nothing here may leave the machine, or look for an instance's credentials."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return cli


class Terminal:
    def __init__(self, process, handle):
        self.process, self.handle, self.screen, self.at = process, handle, b"", 0

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (found := self.screen.find(text.encode(), self.at)) < 0:
            assert time.monotonic() < deadline and self.read(), (text, self.screen)
        self.at = found + len(text.encode())

    def read(self):
        """False once the program has gone."""
        if select.select([self.handle], [], [], 0.1)[0]:
            try:
                data = os.read(self.handle, 65536)
            except OSError:
                return False
            self.screen += data
            return bool(data)
        return True

    def type(self, text):
        os.write(self.handle, text.encode())

    def finish(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.read():
            assert time.monotonic() < deadline, self.screen
        assert b"Traceback" not in self.screen
        return self.process.wait(PATIENCE_SECONDS)


@contextlib.contextmanager
def on_terminal(*arguments):
    ours, theirs = os.openpty()
    # It takes the pty as its controlling terminal, so that typing Ctrl-C sends a real SIGINT.
    start = (
        "import fcntl, signal, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from turnkeep._cli import main; sys.exit(main())"
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        [sys.executable, "-c", start, *arguments], start_new_session=True, **streams
    ) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)


def test_version_and_help_import_nothing_heavy():
    probe = (
        "import sys; from turnkeep._cli import main; main(['--version']); main(['chat', '--help']); "
        "print(*sys.modules, file=sys.stderr)"
    )
    ran = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    assert ran.stdout.startswith(f"turnkeep {turnkeep.__version__}\nUsage: turnkeep chat")
    heavy = {
        "rich",
        "jinja2",
        "markdown_it",
        "pygments",
        "openai",
        "anthropic",
        "boto3",
        "psycopg",
        "sqlite3",
    }
    assert heavy.isdisjoint(ran.stderr.split())


@needs_terminal
def test_a_closed_pipe_is_quiet():
    talk("s", "many words\n" * 50_000)
    with subprocess.Popen([*COMMAND, "show", "s"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal.SIGPIPE)


def test_a_pipe_gets_utf_8_in_any_locale():
    history = json.dumps(["Grüße 世界 \U0001f600"]).encode()
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    out = subprocess.check_output(
        [*COMMAND, "convert", "-", "--to", "openai-chat"], input=history, env=legacy
    )
    assert json.loads(out)["messages"][0]["content"] == "Grüße 世界 \U0001f600"


def test_the_shell_completes_session_ids():
    talk("support-1", "Hi", target="other")
    talk("su$(oops)", "Hi", target="other")
    asking = {
        "_TURNKEEP_COMPLETE": "complete_bash",
        "COMP_WORDS": "turnkeep --store other show su",
        "COMP_CWORD": "4",
    }
    assert subprocess.check_output(COMMAND, env=os.environ | asking, text=True).split() == ["support-1"]


@needs_terminal
def test_follow_shows_a_running_agent_once():
    session = turnkeep.open().session("s")
    session.add_user_message("Count the bolts.")
    reply = Reply("aaabbbccc", [("c1", "stock", {})])
    with on_terminal("show", "s", "--follow") as terminal:
        terminal.expect("Count the bolts.")
        for event in session.record(fakes.events("anthropic", reply)):
            if text := event.get("delta", {}).get("text"):
                terminal.expect(text)
        terminal.expect("not started")
        session.add_tool_result("c1", None, "41 in all\n" + "row\n" * 50 + "the end")
        terminal.expect("41 in all")
        session.undo_last()
        terminal.expect("2 messages taken back")
        terminal.type("\x03")
        assert terminal.finish() == 130
    assert terminal.screen.count(b"aaabbbccc") == terminal.screen.count(b"aaa") == 1
    assert b"\x1b[" in terminal.screen and b"--full" in terminal.screen and b"the end" not in terminal.screen


@needs_terminal
def test_a_terminal_is_asked_before_anything_is_erased(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    talk("s", "My key is sk-12345.")
    with on_terminal("redact", "s") as terminal:
        terminal.expect("Secret")
        terminal.type("sk-12345\n")
        assert terminal.finish() == 0 and b"sk-12345" not in terminal.screen
    assert texts("s") == ["My key is [redacted]."]
    for answer, left in (("\n", ["s"]), ("y\n", [])):
        with on_terminal("delete", "last") as terminal:
            terminal.expect("Delete s for good?")
            terminal.type(answer)
            assert terminal.finish() == len(left) and ids() == left and b"\x1b" not in terminal.screen


@needs_terminal
def test_copy_shows_progress_on_a_terminal():
    talk("a", "Hi")
    talk("b", "Hi")
    with on_terminal("copy", "spare") as terminal:
        terminal.expect("Copying")
        terminal.expect("2 copied")


# chat


@needs_terminal
def test_ctrl_c_stops_the_reply_and_keeps_the_conversation():
    seen = []
    script = [
        Reply("aaabbbccc", stall_after=3),
        Reply("Second \x1b[2J."),
        Refusal(400, "No."),
        Reply("Third."),
    ]
    with (
        fakes.serve(script, seen) as url,
        on_terminal("chat", "--model", "qwen3.5", "--base-url", url, "--id", "s") as terminal,
    ):

        def enter(line, answer):
            terminal.expect("> ")
            terminal.type(line)
            terminal.expect(answer)

        enter("One\n", "aaabbb")
        # Python overlooks a signal that comes just as it enters a read, so let it settle in the stall.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while texts("s")[-1] != "aaabbb":
            assert time.monotonic() < deadline
            time.sleep(0.02)
        terminal.type("\x03")
        terminal.expect("Stopped")
        assert [(one.text, one.status) for one in stored("s").messages][1:] == [("aaabbb", "cut")]
        enter("Two\n", "Second")
        enter("/undo\n", "Took back 2 messages")
        enter("/nonsense\n", "no command")
        enter("/model other anthropic\n", "other (anthropic)")
        enter("Three\n", "answered 400: No.")
        enter("/retry\n", "Third.")
        enter("\x04", "Stored as s")
        assert terminal.finish() == 0 and b"\x1b[2J" not in terminal.screen
    assert texts("s") == ["One", "aaabbb", "Three", "Third."]
    assert faults("openai-chat", seen[1]) == faults("anthropic", seen[3]) == [] and "aaabbb" in said(seen[3])


@pytest.mark.parametrize("format", fakes.MODELS)
def test_chat_streams_through_each_sdk_and_continues(tk, monkeypatch, format):
    monkeypatch.setitem(fakes._ROUTES, "/converse-stream", "bedrock")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "fake")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    seen, model = [], fakes.MODELS[format]
    named = ["--format", format] if format in ("openai-responses", "gemini-interactions") else []
    with fakes.serve([Reply("First.", reasoning="Hm."), Reply("Second.")], seen) as url:
        first = tk("chat", "-m", model, *named, "--base-url", url, "--system", "Be brief.", stdin=b"One\n")
        second = tk("chat", "--continue", "--base-url", url, stdin=b'"""\n/two\nlines\n"""\n')
    assert (first[:2], second[:2]) == ((0, "First.\n"), (0, "Second.\n")), (first, second)
    session = stored(*ids())
    assert [one.text for one in session.messages] == ["One", "First.", "/two\nlines", "Second."]
    assert {one.info.origin.format for one in session.messages[1::2]} == {format}
    assert session.usage.output == 10 and session.info.title == "One"
    assert all(text in said(seen[1]) for text in ("Be brief.", "One", "First.", "/two\nlines"))


def test_chat_compacts_within_its_window_and_prints_no_summary(tk):
    talk("s", *["words " * 300] * 8)
    with fakes.serve([Reply("Gist."), Reply("Answer.")] + [Reply("Gist.")] * 9) as url:
        ran = tk("chat", "s", "-m", "qwen", "--base-url", url, "--context-window", "4000", stdin=b"Go on\n")
    assert ran.status == 0 and len(ran.out.splitlines()) == 1 and "summarised" in ran.err
    assert stored("s").conversation.context_size() < 2000


def test_chat_says_in_one_line_what_is_missing(tk, monkeypatch):
    tk("chat").failed(2, "--model")
    tk("chat", "--continue").failed(1, "empty")
    tk("chat", "-m", "qwen").failed(2, "--base-url")
    tk("chat", "-m", "qwen", "--base-url", "localhost:8080").failed(2, "http://")
    for model, missing in {"claude-x": "ANTHROPIC", "gpt-5": "OPENAI", "gemini-3": "GEMINI"}.items():
        tk("chat", "-m", model).failed(1, f"{missing}_API_KEY")
    tk("chat", "-m", "us.amazon.nova").failed(1, "AWS_REGION")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    tk("chat", "-m", "us.amazon.nova").failed(1, "credentials")
    monkeypatch.setitem(sys.modules, "anthropic", None)
    tk("chat", "-m", "claude-x").failed(1, "turnkeep[anthropic]")
    assert ids() == []


def test_chat_keeps_the_message_when_the_server_fails(tk):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unserved.getsockname()[1]}"
        ran = tk(
            "chat", "-m", "qwen", "--base-url", f"http://me:hunter2@{address}", "--id", "s", stdin=b"Hi\n"
        )
    ran.failed(1, f"cannot reach {address}")
    assert "hunter2" not in ran.err and texts("s") == ["Hi"]
    with fakes.serve([Refusal(400, "prompt is too long"), Reply("aaabbbccc", cut_after=2)]) as url:
        tk("chat", "s", "-m", "qwen", "--base-url", url, stdin=b"/retry\n").failed(1, "--context-window")
        ran = tk("chat", "s", "-m", "qwen", "--base-url", url, stdin=b"/retry\nNever sent\n")
    assert ran[:2] == (1, "aaa\n") and "early" in ran.err and texts("s") == ["Hi", "aaa"]
    tk("chat", "s", stdin=b"Again\n").failed(2, "--base-url")


def test_chat_leaves_an_agents_calls_and_tools_alone(tk):
    session, seen = turnkeep.open().session("s", tools=[STOCK]), []
    session.add_user_message("Go.")
    session.add_assistant_message("", [call("c1")])
    session.ask_approval("c1")
    with fakes.serve([Reply("It waits.")], seen) as url:
        assert tk("chat", "s", "-m", "qwen", "--base-url", url, stdin=b"Well?\n").out == "It waits.\n"
        session.approve("c1")
        tk("chat", "s", "--base-url", url, stdin=b"And now?\n").failed(1, "fork")
    assert "tools" not in seen[0] and len(session.conversation.tools) == 1
    assert [one.status for one in session.pending_tool_calls] == ["pending"]


def test_the_library_imports_nothing_heavy_until_it_is_used():
    program = (
        "import sys, turnkeep; print(*sys.modules); from turnkeep import *; print(run, open, *dir(turnkeep))"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    loaded, names = ran.stdout.splitlines()
    assert not {"asyncio", "sqlite3", "psycopg", "typer", "rich", "jinja2", "socket"} & set(loaded.split())
    assert "<built-in function open>" in names and "MessageStore" in names
