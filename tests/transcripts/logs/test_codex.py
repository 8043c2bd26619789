import json

import pytest

import turnkeep
from tests.support import assert_valid, said
from tests.transcripts.logs.made_up import SESSION, Codex, typed

OTHER = SESSION.replace("0b6a", "ffff")


@pytest.fixture
def log():
    log = Codex()
    log.user("One?")
    log.reply("One.")
    return log


def path_of(home, name):
    return home / f".codex/sessions/2026/03/01/rollout-2026-03-01T00-00-00-{name}.jsonl"


def test_the_older_layout_has_bare_items():
    records = [
        {"id": SESSION, "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": "<environment_context>x"}],
        },
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "List it."}]},
        {"type": "local_shell_call", "call_id": "a", "status": "completed", "action": {"command": ["ls"]}},
        {"type": "function_call_output", "call_id": "a", "output": {"content": "No.", "success": False}},
    ]
    history = turnkeep.read("\n".join(map(json.dumps, records)))
    assert typed(history) == ["List it."]
    assert history.messages[-1].parts[0].state.error == "No."
    assert_valid(history)


@pytest.mark.parametrize("is_ahead", [True, False])
def test_usage_may_come_before_its_reply_and_in_two_kinds_of_record(log, is_ahead):
    log.user("Two?")
    log.count() if is_ahead else None
    log.say("Two.")
    usage = {
        "input_tokens": 120,
        "cached_input_tokens": 20,
        "output_tokens": 50,
        "reasoning_output_tokens": 0,
    }
    if not is_ahead:
        log.add("token_usage_record", usage=usage)
        log.count()
    replies = [one.usage for one in turnkeep.read(log.text).messages if one.role == "assistant"]
    assert replies == [turnkeep.Usage(input=100, output=50, cache_read=20)] * 2


def test_a_free_text_call_and_a_search(log):
    log.item("web_search_call", status="completed", action={"type": "search", "query": "bolt sizes"})
    log.item("custom_tool_call", call_id="p", name="apply_patch", input="*** Begin Patch")
    log.item("custom_tool_call_output", call_id="p", output="Done.")
    history = turnkeep.read(log.text)
    assert all(
        words in said(history.request("anthropic")) for words in ("bolt sizes", "*** Begin Patch", "Done.")
    )
    assert "custom_tool_call_output" in said(history.request("openai-responses", model="gpt-5.5"))


def test_a_compaction_keeps_the_users_words_in_view_and_stores_them_as_a_note(log):
    log.compact("In short.", "One?")
    history = turnkeep.read(log.text)
    assert typed(history) == ["One?", "One.", "In short."]
    sent = said(history.request("anthropic"))
    assert "One?" in sent and "One." not in sent


def test_an_encrypted_summary_goes_to_openai_and_its_messages_to_another_program(log, cli, tmp_path):
    log.add(
        "compacted", message="", replacement_history=[{"type": "compaction", "encrypted_content": "c2Vh"}]
    )
    log.user("Two?")
    sent = said(turnkeep.read(log.text).request("openai-responses", model="gpt-5.5"))
    assert "c2Vh" in sent and "One." not in sent
    ran = cli("convert", log.save(tmp_path / "in.jsonl"), "--to", "pi")
    assert "encrypted summaries" in ran.err and "One." in said(turnkeep.read(ran.out).request("anthropic"))


def test_an_aborted_turn(log):
    log.user("Two?")
    log.say("Tw")
    log.event("turn_aborted", reason="interrupted")
    log.user("<turn_aborted>\nThe user stopped it.\n</turn_aborted>")
    history = turnkeep.read(log.text)
    assert typed(history)[-1] == "Tw" and history.messages[-2].status == "cut"


def test_a_rollback_is_a_branch(log, cli, tmp_path):
    log.user("Two?")
    log.reply("Two.")
    log.event("thread_rolled_back", num_turns=1)
    log.user("Three?")
    cli("import", log.save(tmp_path / "in.jsonl"))
    session = turnkeep.open().session(SESSION)
    assert typed(session) == ["One?", "One.", "Three?"] and len(session.branches()) == 1


@pytest.mark.parametrize("is_fork", [True, False])
def test_a_revert_or_a_fork_goes_on_from_another_file(log, is_fork, cli, home):
    end = len(log.records)
    log.user("Two?")
    log.reply("Two.")
    log.save(path_of(home, SESSION))
    later = Codex(
        OTHER if is_fork else SESSION, end, history_base={"thread_id": SESSION, "end_ordinal_exclusive": end}
    )
    later.records[0]["timestamp"] = later.records[1]["timestamp"] = "2026-03-02T00:00:00Z"
    later.user("Three?")
    later.records[-1]["timestamp"] = later.records[-2]["timestamp"] = "2026-03-02T00:00:01Z"
    later.save(path_of(home, OTHER if is_fork else f"{SESSION}_{OTHER}"))
    (home / ".codex/session_index.jsonl").write_text(
        json.dumps({"id": later.session, "thread_name": "Named"})
    )
    assert cli("import", "--from", "codex", "--all").status == 0
    store = turnkeep.open()
    session = store.session(later.session)
    assert typed(session) == ["One?", "One.", "Three?"]
    assert (len(session.branches()), len(store.sessions())) == ((0, 2) if is_fork else (1, 1))
    assert store.usage().output == 100
    assert {info.id: info.title for info in store.sessions()}[later.session] == "Named"
    with pytest.warns(UserWarning, match=f"its start is missing, as that is in the rollout '{SESSION}'"):
        assert typed(turnkeep.read(later.text)) == ["Three?"]


def test_a_spawned_agent_is_a_child_session(log, cli, home):
    agent = Codex(OTHER, source={"subagent": {"thread_spawn": {"parent_thread_id": SESSION}}})
    agent.user("Look in the cellar.")
    agent.save(path_of(home, OTHER))
    log.event("item_completed", item={"tool": "spawn_agent", "receiver_thread_ids": [OTHER]})
    cli("import", log.save(path_of(home, SESSION)))
    assert [info.id for info in turnkeep.open().sessions(parent=SESSION)] == [OTHER]


def test_encrypted_summaries_go_back_to_codex_and_elsewhere_give_way_to_what_fits(log, cli, tmp_path):
    asked = {"type": "message", "role": "user", "content": "One?"}
    for number in range(5):
        log.reply(f"Part {number}: " + "word " * 30_000)
        log.add(
            "compacted",
            replacement_history=[asked, {"type": "compaction", "encrypted_content": f"c2Vh{number}"}],
        )
    log.user("Two?")

    def sent(target):
        file = cli("convert", log.save(tmp_path / "in.jsonl"), "--to", target).out
        assert file.count("Part ") >= 5
        return said(turnkeep.read(file).request("openai-responses", model="gpt-5.5"))

    assert "c2Vh4" in sent("codex") and "Part" not in sent("codex")
    elsewhere = sent("claude-code")
    assert [number for number in range(5) if f"Part {number}" in elsewhere] == [3, 4]
    assert elsewhere.count("One?") == elsewhere.count("Two?") == 1


def test_what_an_older_fork_copied_was_paid_for_in_its_source(log):
    fork = Codex(OTHER, forked_from_id=SESSION)
    fork.records[1:] = [record | {"timestamp": fork.records[0]["timestamp"]} for record in log.records]
    fork.user("Two?")
    fork.count()
    # That was only to go on from the total of its source.
    fork.records.pop()
    fork.reply("Two.")
    history = turnkeep.read(fork.text)
    assert typed(history) == ["One?", "One.", "Two?", "Two."] and history.usage.output == 50
