"""The real programs rewind, fork, compact, delegate and are interrupted, and we read what they would send."""

import json
import time

import pytest

import turnkeep
from tests.transcripts.programs.codex_server import codex_server
from tests.transcripts.programs.machine import CLAUDE, prompting
from tests.transcripts.programs.sent import sent_in, texts_in

pytestmark = pytest.mark.slow


def store_of(machine):
    return turnkeep.open(machine.home / ".turnkeep" / "sessions")


def imported(machine, program, name="last"):
    ran = machine.turnkeep("import", f"{program}:{name}")
    assert "line " not in ran.stderr
    return store_of(machine).session(ran.stdout.strip(), create=False)


def assert_sent_alike(session, request):
    """`request` is the last, so the session has one more reply."""
    *ours, _ = sent_in(session.request("anthropic", model=CLAUDE, max_tokens=1))[:-1]

    def core(found):
        return [one for one in found if one[0] != "user" and "sorting fruit" not in str(one)]

    assert sorted(core(ours), key=str) == sorted(core(sent_in(request)), key=str)


def typed(session):
    parts = (part for one in session.messages if one.role == "user" for part in one.parts)
    return [part.text for part in parts if part.type == "text" and not part.synthetic]


def assert_paid_once(machine):
    """The model says of each reply that it took 50 tokens."""
    assert store_of(machine).usage().output == 50 * len(machine.requests())


def when_hanging(machine):
    deadline = time.monotonic() + 60
    while not (machine.project / "hanging").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_claude_code(machine):
    machine.run("claude", "-p", "Answer one", "--name", "Fruit")
    session = imported(machine, "claude-code")
    machine.ask("claude-code", "Answer two", session.id)
    (file,) = machine.home.glob(".claude/projects/*/*.jsonl")
    second = [one for one in map(json.loads, file.read_text().splitlines()) if one["type"] == "user"][-1]

    def control(**request):
        return json.dumps({"type": "control_request", "request_id": "1", "request": request}) + "\n"

    command, prompt = prompting("claude-code", "HANG on", session.id)
    machine.run(*command, input=control(subtype="rewind_conversation", target_message_uuid=second["uuid"]))
    assert typed(imported(machine, "claude-code")) == ["Answer one"]
    with machine.started(*command) as process:
        print(prompt, end="", file=process.stdin, flush=True)
        when_hanging(machine)
        process.communicate(control(subtype="interrupt"), timeout=60)
    machine.ask("claude-code", "DELEGATE sub", session.id)
    requests = machine.ask("claude-code", "WORK three", session.id, "given.png")

    assert typed(imported(machine, "claude-code")) == ["Answer one", "HANG on", "DELEGATE sub", "WORK three"]
    assert_sent_alike(session, requests[-1])
    assert [branch.messages[0].text for branch in session.branches()] == ["Answer two"]
    (child,) = (store := store_of(machine)).sessions(parent=session.id)
    assert (child.title, typed(store.session(child.id))) == ("Ask a subagent", ["Answer sub"])
    assert {info.title for info in store.sessions()} == {"Fruit", "Ask a subagent"}

    machine.run("claude", "-p", "Answer forked", "--resume", session.id, "--fork-session")
    assert len(machine.turnkeep("import", "--from", "claude-code", "--all").stdout.split()) == 2
    assert_paid_once(machine)

    machine.run("claude", "-p", "/compact", "--resume", session.id)
    (request,) = machine.ask("claude-code", "Answer four", session.id)
    assert "one." not in str(texts_in(request, "assistant"))
    assert_sent_alike(imported(machine, "claude-code", session.id), request)


def test_codex(machine):
    with codex_server(machine) as codex:
        thread = codex.call("thread/start", approvalPolicy="never")["thread"]["id"]
        codex.turn(thread, "WORK one")
        second = codex.turn(thread, "Answer two")
        fork = codex.call("thread/fork", threadId=thread)["thread"]["id"]
        codex.turn(fork, "Answer forked")
        codex.call("thread/revert", threadId=thread, beforeTurnId=second)
        codex.call("thread/name/set", threadId=thread, name="Fruit")
        turn = codex.call("turn/start", threadId=thread, input=[{"type": "text", "text": "HANG on"}])["turn"]
        when_hanging(machine)
        codex.call("turn/interrupt", threadId=thread, turnId=turn["id"])
        codex.ended_turn()
        codex.turn(thread, "Answer three")
        request = machine.requests()[-1]

    session = imported(machine, "codex", thread)
    assert typed(session) == ["WORK one", "HANG on", "Answer three"]
    assert_sent_alike(session, request)
    assert [branch.messages[0].text for branch in session.branches()] == ["Answer two"]
    statuses = [call.status for one in session.messages for call in one.tool_calls]
    assert statuses[:3] == ["completed", "error", "completed"]
    assert typed(imported(machine, "codex", fork)) == ["WORK one", "Answer two", "Answer forked"]
    assert {info.id: info.title for info in store_of(machine).sessions()}[thread] == "Fruit"
    assert_paid_once(machine)

    machine.ask("codex", "DELEGATE sub", thread)
    assert len(machine.turnkeep("import", "--from", "codex", "--all").stdout.split()) == 3
    (child,) = (store := store_of(machine)).sessions(parent=thread)
    assert typed(store.session(child.id)) == ["Answer sub"]


def test_codex_lists_and_shows_what_was_carried(machine):
    machine.ask("claude-code", "WORK one")
    name = machine.turnkeep("carry", "claude-code:last", "--to", "codex").stdout.split()[-1]
    with codex_server(machine) as codex:
        assert [(one["id"], one["preview"]) for one in codex.call("thread/list")["data"]] == [
            (name, "WORK one")
        ]
        (turn,) = codex.call("thread/read", threadId=name, includeTurns=True)["thread"]["turns"]
    assert "Working on one." in [item.get("text") for item in turn["items"]]


def test_pi(machine):
    for prompt in ("WORK one", "FILL up", "WORK two"):
        requests = machine.ask("pi", prompt, "last")
        session = imported(machine, "pi")
    assert typed(session) == ["WORK one", "FILL up", "WORK two"]
    assert_sent_alike(session, requests[-1])
    assert session.conversation.system_prompt == requests[-1]["system"][0]["text"]
    assert_paid_once(machine)


def test_all_of_opencodes_sessions_come_in(machine):
    machine.ask("opencode", "DELEGATE sub")
    parent, child = machine.turnkeep("import", "--from", "opencode", "--all").stdout.split()
    assert [info.id for info in store_of(machine).sessions(parent=parent)] == [child]
    assert parent in machine.turnkeep("search", "handing").stdout


def test_a_long_folders_name_is_shortened_as_claude_code_does(machine):
    machine.project = machine.project / ("d" * 150) / ("é\U0001f600_" * 30)
    machine.project.mkdir(parents=True)
    machine.ask("claude-code", "Answer one")
    machine.turnkeep("carry", "claude-code:last", "--to", "claude-code")
    (folder,) = machine.home.glob(".claude/projects/*")
    assert len(list(folder.glob("*.jsonl"))) == 2
