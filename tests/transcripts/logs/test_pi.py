import json

import pytest

import turnkeep
from tests.support import assert_valid, said
from tests.transcripts.logs.made_up import SESSION, Pi, typed


@pytest.fixture
def log():
    log = Pi()
    log.user("One?")
    log.reply("One.")
    return log


def sent(log):
    return said(turnkeep.read(log.text).request("anthropic"))


def test_a_branch_with_its_summary(log, cli, tmp_path):
    fork = log.last
    log.user("Two?")
    log.add("branch_summary", parentId=fork, summary="We tried two.")
    log.add("session_info", name="Numbers")
    cli("import", log.save(tmp_path / "in.jsonl"))
    session = (store := turnkeep.open()).session(SESSION)
    assert typed(session) == ["One?", "One."] and len(session.branches()) == 1
    assert "We tried two." in sent(log) and store.sessions()[0].title == "Numbers"


def test_a_compaction_may_keep_from_an_entry_that_is_no_message(log):
    kept = log.add("thinking_level_change", thinkingLevel="high")
    log.user("Two?")
    log.compact("In short.", kept)
    assert "One" not in sent(log) and "Two?" in sent(log)


def test_the_first_version_has_no_ids(log):
    log.user("Two?")
    log.add("compaction", summary="In short.", firstKeptEntryIndex=3)
    for entry in log.records[1:]:
        del entry["id"], entry["parentId"]
    assert "One" not in sent(log) and "Two?" in sent(log)


def test_what_pi_shows_no_model_is_kept_and_not_sent(log):
    log.reply("Half a wor", stopReason="aborted")
    log.reply("Never", stopReason="error", errorMessage="Overloaded")
    log.message("bashExecution", command="ls", output="secret.txt", exitCode=0, excludeFromContext=True)
    log.message("bashExecution", command="make", output="no target", exitCode=2)
    history = turnkeep.read(log.text)
    assert [one.error for one in history.messages[2:4]] == ["The reply was cut off.", "Overloaded"]
    for words in ("Half a wor", "Never", "secret.txt"):
        assert words in repr(history.messages) and words not in sent(log)
    assert "no target" in sent(log)


def test_an_edit_of_the_context_holds_on_its_branch_alone(log):
    question, _ = log.user("Two?"), log.reply("Looking.", log.call("a"))
    fork = log.result("a", "A long list.")
    log.add("context_edit", targetId=fork, replacement={"content": "A list."})
    log.add("context_edit", targetId=question, replacement=None)
    assert "A list." in sent(log) and "long" not in sent(log) and "Two?" not in sent(log)
    assert "A long list." in repr(turnkeep.read(log.text).messages)
    log.add("label", parentId=fork, targetId=fork, label="before")
    assert "A long list." in sent(log) and "Two?" in sent(log)


def test_system_messages_add_up(log):
    tools = [
        {"name": name, "description": "", "parameters": {"type": "object"}} for name in ("read", "write")
    ]
    log.message("system", content="", sections={"a": "Be brief.", "b": "Be rude."}, toolsAdded=tools)
    log.message("system", content="", sections={"b": None}, toolsRemoved=[{"name": "write"}])
    request = turnkeep.read(log.text).request("anthropic")
    assert (request["system"], [tool["name"] for tool in request["tools"]]) == ("Be brief.", ["read"])


def test_other_spending_counts_too(log):
    log.add("usage", kind="cache_warm", usage={"cacheRead": 1000, "cost": {"total": 0.5}})
    log.add("branch_summary", summary="We tried.", usage={"input": 5, "cost": {"total": 1}})
    log.add("compaction", summary="In short.", usage={"input": 7, "cost": {"total": 2}})
    usage = turnkeep.read(log.text).usage
    assert (usage.input, usage.cache_read, usage.cost) == (112, 1020, 3.75)
    assert list(usage.by_model) == ["claude-sonnet-4-6"]


@pytest.mark.parametrize(
    ("api", "model", "format", "thought", "call"),
    [
        (
            "openai-responses",
            "gpt-5.5",
            "openai-responses",
            {
                "thinkingSignature": json.dumps(
                    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
                )
            },
            {"id": "a|fc_1"},
        ),
        ("google-generative-ai", "gemini-3-pro", "gemini", {}, {"thoughtSignature": "c2ln"}),
    ],
)
def test_other_providers_signatures_go_back_to_them_and_to_pi(
    log, api, model, format, thought, call, cli, tmp_path
):
    log.user("Two?")
    log.reply(
        "Looking.",
        {"type": "thinking", "thinking": "Hm.", **thought},
        log.call("a") | call,
        api=api,
        model=model,
    )
    log.result(call.get("id", "a"), "Two.")
    again = cli("convert", log.save(tmp_path / "in.jsonl"), "--to", "pi").out
    for history in map(turnkeep.read, (log.text, again)):
        assert "c2ln" in json.dumps(history.request(format, model=model), default=repr).replace(
            "b'sig'", "c2ln"
        )
        assert not history.pending_tool_calls
        assert_valid(history)


def test_a_message_of_an_unknown_kind_is_kept_and_reported_once(log):
    for _ in range(2):
        log.message("poll", question="Tea or coffee?")
    with pytest.warns(UserWarning, match="line 4: records of the kind 'poll' are not known") as caught:
        history = turnkeep.read(log.text)
    assert len(caught) == 1 and repr(history.messages).count("Tea or coffee?") == 2
    assert "Tea" not in said(history.request("anthropic"))
