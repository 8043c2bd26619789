"""carry and import --all, on the programs' folders in a scratch home."""

import os
import shlex
import stat
import uuid

import pytest

import turnkeep
from tests.cli.support import ids, talk
from tests.transcripts.logs.made_up import SESSION, ClaudeCode, Pi, typed

PLACES = {
    "claude-code": ".claude/projects/-shop/{}.jsonl",
    "codex": ".codex/sessions/2026/03/01/rollout-2026-03-01T00-00-00-{}.jsonl",
    "pi": ".pi/agent/sessions/--shop--/2026-03-01T00-00-00-000Z_{}.jsonl",
}


def keep(log, home, age=0):
    path = log.save(home / PLACES[log.format].format(log.session))
    os.utime(path, (1e9 - age,) * 2)
    return path


def asking(text, number, **shared):
    log = ClaudeCode(str(uuid.UUID(int=number << 120)), **shared)
    log.user(text)
    return log


def carried(ran, home):
    assert ran.status == 0, ran
    (path,) = home.rglob(f"*{shlex.split(ran.out)[-1]}.jsonl")
    assert str(path) in ran.err
    return path


@pytest.mark.parametrize("target", PLACES)
def test_carry_takes_each_kind_of_source_and_makes_a_new_session_each_time(log, target, cli, home):
    original = (path := keep(log, home)).read_bytes()
    cli("import", path)
    sources = (
        f"{log.format}:last",
        f"{log.format}:{SESSION}",
        f"{log.format}:{SESSION[:6]}",
        path,
        SESSION,
        "last",
    )
    files = [carried(cli("carry", source, "--to", target), home) for source in sources]
    assert len(set(files)) == len(sources) and path.read_bytes() == original
    for file in files:
        assert typed(turnkeep.read(file, target)) == typed(turnkeep.read(path))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not list(home.rglob(".turnkeep-*"))
    # What was carried was paid for once.
    assert cli("import", "--from", target, "--all").status == 0
    assert len(ids()) == 7 and turnkeep.open().usage().output == 100


def test_carry_never_overwrites(cli, home, monkeypatch):
    talk("s", "One?")
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(SESSION))
    first = (path := carried(cli("carry", "s", "--to", "claude-code"), home)).read_bytes()
    talk("s", "Two?")
    assert cli("carry", "s", "--to", "claude-code").status == 1
    assert path.read_bytes() == first and len(list(path.parent.iterdir())) == 1


def test_it_goes_on_in_its_own_folder(cli, home, tmp_path):
    (folder := tmp_path / "it's a.b").mkdir()
    source = keep(asking("One?", 1, cwd=str(folder)), home)
    ran = cli("carry", source, "--to", "claude-code")
    assert shlex.split(ran.out)[:5] == ["cd", str(folder), "&&", "claude", "--resume"]
    assert carried(ran, home).parent.name.endswith("-it-s-a-b")
    assert cli("carry", source, "--to", "pi", "--directory", ".").out.startswith("pi --session ")
    cli("carry", source, "--to", "pi", "--directory", "nowhere").failed(2, "nowhere")


def test_the_last_is_this_folders_if_it_has_one(cli, home, tmp_path):
    def last():
        return typed(turnkeep.read(cli("convert", "claude-code:last", "--to", "anthropic").out))

    keep(asking("Elsewhere?", 1), home, age=2)
    keep(asking("A subagent?", 2, isSidechain=True), home)
    (empty := ClaudeCode("empty")).note("queue-operation")
    keep(empty, home)
    assert last() == ["Elsewhere?"]
    keep(asking("Here?", 3, cwd=str(tmp_path)), home, age=3)
    assert last() == ["Here?"]


@pytest.mark.parametrize(
    ("target", "variable", "within"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "projects/*/"),
        ("codex", "CODEX_HOME", "sessions/*/*/*/"),
        ("pi", "PI_CODING_AGENT_DIR", "sessions/*/"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ""),
    ],
)
def test_a_programs_folder_may_have_been_moved(target, variable, within, cli, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(moved := tmp_path / "mov[e]d"))
    talk("s", "One?", "One.", system_prompt="Be brief.")
    assert "the system prompt" in cli("carry", "s", "--to", target).err
    assert len(list(moved.glob(f"{within}*.jsonl"))) == 1
    assert "One?" in cli("convert", f"{target}:last", "--to", "gemini").out


def test_what_is_not_there_is_named(cli, home, monkeypatch):
    talk("s", "One?")
    keep(asking("One?", 1), home)
    keep(asking("Two?", 2), home)
    cli("carry", "codex:last", "--to", "pi").failed(1, "Codex has no session", ".codex")
    cli("carry", "claude-code:*", "--to", "pi").failed(1, "no session '*'")
    cli("carry", "claude-code:0", "--to", "pi").failed(2, "start of 2 ids")
    cli("carry", "claude:last", "--to", "pi").failed(1, "claude-code")
    cli("carry", "s", "--to", "anthropic").failed(2, "unknown program", "codex")
    cli("import", "--all").failed(2, "--from")
    cli("import").failed(2, "FILE")
    monkeypatch.setenv("PATH", "")
    cli("carry", "s", "--to", "opencode").failed(1, "not on the PATH")


def test_import_all_goes_on_past_a_bad_file_and_later_adds_what_is_new(cli, home):
    keep(first := Pi("first").work(), home)
    (bad := Pi("bad")).message("user", words="Hello")
    keep(bad, home, age=1)
    ran = cli("import", "--from", "pi", "--all")
    assert (ran.status, ran.out) == (1, "first\n")
    assert "_bad.jsonl: line 2" in ran.err and "Imported 1 new session. 1 failed." in ran.err
    first.user("And walnuts?")
    keep(first, home)
    keep(Pi("bad").work(), home)
    ran = cli("import", "--from", "pi", "--all")
    assert ran.status == 0 and "Imported 1 new session; 1 had been imported before." in ran.err
    assert [hit.session_id for hit in turnkeep.open().search("walnuts")] == ["first"]
