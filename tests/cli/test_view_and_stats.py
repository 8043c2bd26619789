"""What `view` and `stats` say of a session's prompts."""

import json
import re

import turnkeep
from tests import fakes
from tests.support import DATA
from tests.transcripts.logs.made_up import SESSION, ClaudeCode
from tests.viewer.test_page import Page, in_order


def spend(session, model, cached):
    session.add_user_message("Hi")
    request = session.request("anthropic", model=model)
    reply = fakes.Reply(
        "Ho", model=model, input_tokens=5000, cached_tokens=cached, cache_write_tokens=5000 - cached
    )
    session.add_response(fakes.reply("anthropic", reply), request=request)


def test_stats_and_the_page_name_the_same_causes(cli):
    session = turnkeep.open().session("s", system_prompt="Be brief.")
    spend(session, "claude-sonnet-4-6", 0)
    spend(session, "claude-sonnet-4-6", 5000)
    assert cli("stats", "s").out.splitlines()[-1].startswith("total")
    session.configure(system_prompt="Be long.")
    spend(session, "my-\x1b[31mfinetune", 0)
    (miss,) = (figures := cli("stats", "s", "--json").json)["cache_misses"]
    assert (miss["round"], miss["message"], miss["tokens"]) == (3, "msg_0006", 5000)
    assert miss["causes"] == ["system prompt", "model"]
    ran, page = cli("stats", "s"), cli("view", "s", "-o", "-").out
    for text in (ran.out, page):
        assert in_order(
            text, "5,000 tokens", "The system prompt changed. The model changed from claude-sonnet-4-6"
        )
        assert "\x1b" not in text
    assert (
        figures["cost"] is None and f"${figures['known_cost']:.4f}" in ran.err and figures["known_cost"] > 0
    )


def test_a_file_is_shown_as_its_import_is(cli):
    for file in sorted((DATA / "opencode").glob("*.json")):
        of_the_file = cli("view", file, "-o", "-").out
        store = f"store-{file.stem}"
        session = cli("import", file, "--store", store).out.strip()
        assert cli("view", session, "--store", store, "-o", "-").out == of_the_file, file.name
        assert ("taken back" in Page(of_the_file).text) == (file.stem == "revert-pending")


def test_an_export_that_cannot_be_imported_is_still_shown(cli):
    export = json.loads((DATA / "opencode" / "text.json").read_text())
    export["messages"] *= 2
    cli("import", "-", stdin=export).failed(2, "used twice")
    assert cli("view", "-", "-o", "-", stdin=export).out.count("<article") == len(export["messages"])


def test_a_coding_agents_file_shows_its_subagent_and_its_killed_call(cli, tmp_path):
    log, agent = ClaudeCode().work(), ClaudeCode(isSidechain=True, agentId="a1")
    log.user("Once more.")
    log.call("killed", "msg_z", stop="tool_use")
    agent.user("Look in the cellar.")
    agent.reply("It is empty.")
    agent.save(tmp_path / SESSION / "subagents" / "agent-a1.jsonl")
    text = Page(cli("view", log.save(tmp_path / f"{SESSION}.jsonl"), "-o", "-").out).text
    assert (
        in_order(text, "Child session", "It is empty.", "Once more.", "interrupted") and "running" not in text
    )


def test_whom_the_next_request_is_for(cli):
    def addressee(*options):
        body = {
            "model": "mistral-large",
            "messages": [{"role": "tool", "tool_call_id": "c", "content": "41"}],
        }
        page = cli("view", "-", "-o", "-", *options, stdin=json.dumps(body).encode()).out
        return re.search(r"It is for (.*?) format", page)[1]

    assert addressee() == "mistral-large, in the openai-chat"
    assert addressee("--for", "bedrock") == "the bedrock"
    assert addressee("--model", "gemini-3-pro") == "gemini-3-pro, in the gemini"
    cli("view", "-", "--for", "nobody", stdin=["Hi"]).failed(2, "nobody", "anthropic")
