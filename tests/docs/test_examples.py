"""The manual's examples and the example agents run as they are written."""

import re
import runpy
import shlex
import shutil

import pytest
import typer

from tests import fakes
from tests.docs import reader
from tests.docs.pages import PAGES, ROOT, blocks_in, name_of
from tests.fakes import Reply
from tests.judges import faults
from tests.support import said
from turnkeep._cli.app import app

AGENTS = {
    "anthropic_agent.py": "anthropic",
    "openai_chat_agent.py": "openai-chat",
    "openai_responses_agent.py": "openai-responses",
    "gemini_agent.py": "gemini",
    "gemini_interactions_agent.py": "gemini-interactions",
    "bedrock_agent.py": "bedrock",
}


def having(*languages):
    return [page for page in PAGES if any(block.language in languages for block in blocks_in(page))]


def test_each_example_agent_carries_on_where_the_last_left_off(capsys):
    assert AGENTS.keys() == {path.name for path in (ROOT / "examples").glob("*.py")}
    for turn, (name, format) in enumerate(AGENTS.items(), 1):
        script = [Reply(calls=[("call_1", "find_order", {"number": 17})]), Reply("It is on its way.")]
        example, seen = runpy.run_path(str(ROOT / "examples" / name)), []
        example["main"](fakes.client(format, script, seen=seen), "Where is order 17?")
        assert "It is on its way." in capsys.readouterr().out
        assert said(seen[1]).count("on the van") == turn
        assert faults(format, seen[1], example["MODEL"]) == []


def shop_assistant(seen):
    """Calls `find_order` before each answer, if the request declares that tool."""
    while True:
        if "find_order" in str(seen[-1].get("tools")):
            yield Reply(calls=[(f"call_{len(seen)}", "find_order", {"number": 17})])
        yield Reply("Order 17 is on its way.")


@pytest.mark.slow
@pytest.mark.parametrize("page", having("python", "console"), ids=name_of)
def test_a_pages_examples_do_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").mkdir()
    for sample in (ROOT / "examples").glob("*.json"):
        shutil.copy(sample, tmp_path / "examples")
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.delenv(name, raising=False)
    seen = []
    with fakes.serve(shop_assistant(seen), seen) as url:
        for vendor, address in (("ANTHROPIC", url), ("OPENAI", f"{url}/v1")):
            monkeypatch.setenv(f"{vendor}_BASE_URL", address)
            monkeypatch.setenv(f"{vendor}_API_KEY", "none")
        reader.follow(page)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_saved_file_is_used(page):
    blocks = blocks_in(page)
    for at, block in enumerate(blocks):
        if block.file:
            others = "".join(other.text for other in blocks[:at] + blocks[at + 1 :])
            assert block.file in others or f"from {block.file.removesuffix('.py')} import" in others


@pytest.mark.parametrize("page", having("sh"), ids=name_of)
def test_the_commands_that_cannot_run_here_parse(page):
    commands = typer.main.get_command(app).commands
    script = "".join(block.text for block in blocks_in(page) if block.language == "sh")
    for line in re.findall(r"(?:^|\| )turnkeep ([^|>\n]*)", script, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```console\n$ echo 1\n2\n```\n",
        "```console\n$ echo 1\n```\n",
        "```console\n$ false\n```\n",
    ],
)
def test_a_page_that_is_wrong_fails(text, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        reader.follow(page)
