import pytest

import turnkeep
from tests.support import assert_valid, said
from tests.transcripts.logs.made_up import IMAGE, SESSION, ClaudeCode, typed


@pytest.fixture
def log():
    log = ClaudeCode()
    log.user("One?")
    log.reply("One.")
    return log


def imported(cli, log, tmp_path):
    ran = cli("import", log.save(tmp_path / f"{SESSION}.jsonl"))
    assert ran.status == 0, ran
    return turnkeep.open().session(ran.out.strip(), create=False)


def test_a_rewind_is_a_branch(log, cli, tmp_path):
    fork = log.last
    log.user("Two?")
    log.reply("Two.")
    log.user("Three?", parentUuid=fork)
    session = imported(cli, log, tmp_path)
    assert typed(session) == ["One?", "One.", "Three?"]
    assert [one.text for one in session.siblings(session.messages[-1])] == ["Two?", "Three?"]
    assert session.usage.output == 100


@pytest.mark.parametrize("explicit", [True, False])
def test_a_rewind_that_nothing_has_followed(log, explicit):
    fork = log.last
    log.user("Two?")
    log.note("last-prompt", leafUuid=fork, explicit=explicit)
    assert typed(turnkeep.read(log.text)) == ["One?", "One.", *["Two?"] * (not explicit)]


def test_results_and_notes_between_the_records_of_a_reply_make_no_branch(log, cli, tmp_path):
    log.user("Both?")
    first = log.call("a", "msg_x")
    log.result("a", "First.")
    log.attach("hook_additional_context", "Mind the step.")
    second = log.call("b", "msg_x", parentUuid=first)
    log.add("progress", data={"message": "Half way."})
    log.result("b", "Second.", parentUuid=second)
    log.reply("Both.")
    session = imported(cli, log, tmp_path)
    assert [len(one.tool_calls) for one in session.messages if one.role == "assistant"] == [0, 2, 0]
    assert not session.branches()
    request = session.request("anthropic")
    assert "Mind the step." in said(request) and not request.repairs


def test_records_that_are_repeated_or_ahead_of_their_parent(log):
    log.user("Two?")
    log.reply("Two.")
    log.records[1], log.records[2] = log.records[2], log.records[1]
    log.records += log.records[:2]
    assert typed(turnkeep.read(log.text)) == ["One?", "One.", "Two?", "Two."]


def test_a_compaction_keeps_its_preserved_segment(log):
    kept = log.user("Two?")
    log.reply("Two.")
    log.compact("In short.", kept)
    sent = said(turnkeep.read(log.text).request("anthropic"))
    assert "One" not in sent and sent.index("In short.") < sent.index("Two?") < sent.index("It is March.")


def test_a_boundary_with_no_summary_yet_hides_nothing(log):
    log.compact("In short.")
    log.records.pop()
    assert "One." in said(turnkeep.read(log.text).request("anthropic"))


def test_interruptions_and_errors(log):
    log.user("Two?")
    log.block({"type": "text", "text": "Tw"}, "msg_cut")
    log.user([{"type": "text", "text": "[Request interrupted by user]"}])
    log.user("Again?")
    error = {
        "role": "assistant",
        "model": "<synthetic>",
        "content": [{"type": "text", "text": "API Error: 529"}],
    }
    log.add("assistant", message=error, isApiErrorMessage=True)
    log.user("Once more?")
    log.call("killed", "msg_last")
    history = turnkeep.read(log.text)
    replies = [one for one in history.messages if one.role == "assistant"]
    assert [one.status for one in replies] == ["complete", "cut", "cut", "complete"]
    assert replies[2].error == "API Error: 529"
    assert typed(history) == ["One?", "One.", "Two?", "Tw", "Again?", "Once more?"]
    sent = said(history.request("anthropic"))
    assert "529" not in sent and "may have run" in sent
    assert_valid(history)


def test_attachments(log):
    log.attach("queued_command", "<system-reminder>A new message.</system-reminder>", prompt="Also nuts.")
    log.attach("file", filename="a.txt", content={"type": "text", "file": {"content": "Shelf nine."}})
    log.attach(
        "file", filename="a.png", content={"type": "image", "file": {"base64": IMAGE, "type": "image/png"}}
    )
    log.attach("hook_success", stdout="Linted.")
    log.attach("prompt_snapshot", systemPrompt=["Be brief.", "Be kind."])
    log.user("<command-name>/cost</command-name>")
    log.user("<system-reminder>Hush.</system-reminder> But I typed this.")
    log.note("api-request-blob", message={"role": "user", "content": "Not said."})
    history = turnkeep.read(log.text)
    assert typed(history)[2:] == ["Also nuts.", "<system-reminder>Hush.</system-reminder> But I typed this."]
    assert history.system_prompt == "Be brief.\n\nBe kind."
    sent, stored = said(history.request("anthropic")), repr(history.messages)
    assert "Shelf nine." in sent and IMAGE in sent and "/cost" in sent
    assert "Linted." in stored and "Linted." not in sent and "Not said." not in stored


@pytest.mark.parametrize(
    ("notes", "title"),
    [
        ([{"type": "summary", "summary": "Of another", "leafUuid": "elsewhere"}], "One?"),
        ([{"type": "summary", "summary": "Its own", "leafUuid": "uuid-1"}], "Its own"),
        ([{"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Made"}], "Mine"),
    ],
)
def test_titles(log, notes, title, cli, tmp_path):
    log.records[:0] = notes
    imported(cli, log, tmp_path)
    assert turnkeep.open().sessions()[0].title == title


@pytest.mark.parametrize("place", ["within", "beside", "inline"])
def test_a_subagent_is_a_child_session(log, place, cli, tmp_path):
    agent = ClaudeCode(isSidechain=True, agentId="a1")
    agent.records = [{"type": "mode"}] * 50
    agent.user("Look in the cellar.")
    agent.reply("It is empty.")
    log.call("task", "msg_task")
    if place == "inline":
        log.records += agent.records
    else:
        agent.save(tmp_path / (f"{SESSION}/subagents" * (place == "within")) / "agent-a1.jsonl")
    log.result("task", "Nothing there.", toolUseResult={"agentId": "a1"})
    for _ in range(2):
        assert typed(imported(cli, log, tmp_path)) == ["One?", "One."]
    store = turnkeep.open()
    (child,) = store.sessions(parent=SESSION)
    assert typed(store.session(child.id)) == ["Look in the cellar.", "It is empty."]
    assert "One?" in cli("show", "last").out
    assert len(store.sessions()) == 2 and store.usage().output == 150


def test_an_agents_id_is_never_a_path(log, cli, tmp_path):
    agent = ClaudeCode(isSidechain=True, agentId="a1")
    agent.user("Look in the cellar.")
    agent.save(tmp_path / "agent-x" / "other.jsonl")
    log.call("task", "msg_task")
    log.result("task", "Nothing there.", toolUseResult={"agentId": "x/other"})
    imported(cli, log, tmp_path)
    assert len(turnkeep.open().sessions()) == 1


def test_a_comment_on_one_of_several_results_stays_in_view(log):
    first, second = log.call("a", "msg_x"), log.call("b", "msg_x")
    result = {"type": "tool_result", "tool_use_id": "a", "content": "First."}
    log.user([result, {"type": "text", "text": "Yes, but gently."}], parentUuid=first)
    log.result("b", "Second.", parentUuid=second)
    log.reply("Gently done.")
    assert typed(turnkeep.read(log.text))[2:] == ["Yes, but gently.", "Gently done."]


@pytest.mark.parametrize("kind", ["progress", "attachment"])
def test_a_late_record_on_an_earlier_message_does_not_end_the_session_there(log, kind):
    early = log.last
    log.user("Two?")
    log.add(kind, parentUuid=early, attachment={"type": "hook_success", "stdout": "Late."})
    assert typed(turnkeep.read(log.text)) == ["One?", "One.", "Two?"]


@pytest.mark.parametrize("is_repeated", [True, False])
def test_a_boundary_that_hangs_on_an_old_record(log, is_repeated):
    old, kept = log.last, log.user("Two?")
    log.records += log.records[:2] * is_repeated
    log.add("system", subtype="stop_hook_summary", parentUuid=old)
    log.compact("In short.", kept)
    history = turnkeep.read(log.text)
    assert typed(history) == ["One?", "One.", "Two?", "In short."]
    assert "One" not in (sent := said(history.request("anthropic"))) and "Two?" in sent


def test_what_follows_a_compaction_may_hang_on_the_end_of_what_it_kept(log):
    kept = log.user("Two?")
    log.compact("In short.", kept)
    log.records[-3]["compactMetadata"]["preservedSegment"]["tailUuid"] = kept
    log.reply("Two.", parentUuid=kept)
    sent = said(turnkeep.read(log.text).request("anthropic"))
    assert "One" not in sent and sent.index("In short.") < sent.index("Two?") < sent.index("Two.")
