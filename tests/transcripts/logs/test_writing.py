"""What is written for a program, as we read it back. tests/transcripts/programs has the programs read it."""

import base64
import json

import pytest

import turnkeep
from tests.judges import faults
from tests.providers.made_up import attached, pdf, picture
from tests.support import CASES, said, strings
from tests.transcripts.logs.made_up import IMAGE, LOGS, ClaudeCode, typed
from tests.transcripts.opencode import sessions
from tests.transcripts.opencode.beats import beats
from turnkeep._api.session import engine_of
from turnkeep._operations.export import export
from turnkeep._transcripts.registry import TRANSCRIPTS

FORMATS = [kind.format for kind in LOGS]
each_target = pytest.mark.parametrize("target", FORMATS)


def written(session, target):
    return export(engine_of(session), TRANSCRIPTS[target])


def session_of(*contents):
    session = turnkeep.open("memory:").session()
    for content in contents:
        session.add_user_message(content)
    return session


def gist(history):
    """What a model is told, less the labels that a program's file needs."""
    found = [one for one in beats(history.request("anthropic", model="other")) if one[1] != "thinking"]
    words = [word for one in found for word in strings(one[2:]) if one[1] != "call"]
    return [one[3:] for one in found if one[1] == "call"], sorted(
        word.removeprefix("Error: ").rpartition(":\n\n")[2] for word in words
    )


@each_target
def test_from_each_program_to_each(log, target, cli, tmp_path):
    ran = cli("convert", log.save(tmp_path / "in.jsonl"), "--to", target)
    before, after = turnkeep.read(log.text), turnkeep.read(ran.out, target)
    assert typed(after) == typed(before) and after.usage.by_model == before.usage.by_model
    sent = said(after.request("anthropic"))
    assert sent.count(IMAGE) == 2 and "41 bolts" in sent and "No such shelf." in sent
    # Only pi's note is not about the program itself.
    assert ("no skills" in sent, "own tools and surroundings" in ran.err) == (
        log.format == "pi",
        log.format != "pi",
    )
    takes_reasoning = target == "pi" or (log.format == "codex") == (target == "codex")
    assert ("c2ln" in ran.out, "Left out: reasoning" in ran.err) == (takes_reasoning, not takes_reasoning)


@pytest.mark.parametrize("state", [name for name in sessions.STATES if name != "empty"])
def test_the_view_is_the_same_from_any_state(state):
    sessions.STATES[state](session := session_of())
    for target in FORMATS:
        again = turnkeep.read(written(session, target).document)
        assert gist(again) == gist(session), target
        # What a summary stands for is there for people to scroll back to.
        questions = typed([one for one in session.messages if one.role == "user"])
        assert sorted(typed([one for one in again.messages if one.role == "user"])) == sorted(questions)


@each_target
def test_every_broken_history_becomes_a_file_that_needs_no_repair(target, tmp_path):
    document = written(sessions.build("all/cases", tmp_path), target).document
    again = turnkeep.read(json.dumps(document, ensure_ascii=False).encode())
    calls = [call for one in again.messages for call in one.tool_calls]
    assert len({call.id for call in calls}) == len(calls) > 40
    assert all(call.status in ("completed", "error") for call in calls)
    request = again.request("openai-responses", model="gpt-5.5")
    assert faults("openai-responses", request) == []
    prompts = said([turnkeep.read(case["input"]).system_prompt or "" for case in CASES.values()])
    sent = said(request) + said([call.input for call in calls]) + prompts
    assert [text for case in CASES.values() for text in case["keeps"] if text not in sent] == []


@each_target
def test_files_are_fitted_or_named(target):
    link = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    files = [(picture((3000, 10)), "image/png"), (pdf(1), "application/pdf"), (b"no image", "image/png")]
    file = written(session_of(*([attached(*one)] for one in files), [link]), target)
    large, *others = [part for one in turnkeep.read(file.document).messages for part in one.parts]
    assert int.from_bytes(base64.b64decode(large.url.partition(",")[2])[16:20], "big") == 2000
    assert [part.type for part in others] == ["file" if target == "claude-code" else "text", "text", "text"]
    assert "https://example.com/a.png" in others[-1].text
    assert len(file.left_out) == 4 - (target == "claude-code")


def test_a_tail_that_begins_with_a_note_that_stays_behind(cli, tmp_path):
    log = ClaudeCode()
    log.user("One?")
    log.reply("One.")
    kept = log.attach("date", "<system-reminder>It is May.</system-reminder>")
    log.user("Two?")
    log.reply("Two.")
    log.compact("In short.", kept)
    for target in (*FORMATS, "opencode"):
        ran = cli("convert", log.save(tmp_path / "in.jsonl"), "--to", target)
        sent = said((again := turnkeep.read(ran.out)).request("anthropic"))
        assert "One" not in sent and "Two?" in sent
        # By the size of a kept reply's prompt, a program would compact again.
        assert again.messages[-1].usage.total == 0


def test_an_empty_session_is_refused(cli):
    turnkeep.open().session("s")
    cli("export", "s", "--to", "pi").failed(2, "no messages")


@each_target
def test_a_signature_that_is_bound_to_the_old_system_prompt_stays_behind(target, cli, tmp_path):
    log = ClaudeCode().work()
    (path := tmp_path / "in.jsonl").write_text(log.text.replace("claude-sonnet-4-6", "claude-opus-5-6"))
    assert "c2ln" not in cli("convert", path, "--to", target).out
