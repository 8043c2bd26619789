"""The example agents and the code in the docs run as they are written, and the docs cannot drift."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import turnkeep
from tests import fakes, rules_page, traffic
from tests.fakes import Reply
from tests.judges import faults
from tests.support import said
from turnkeep._cli.app import app
from turnkeep._wire.families import by_name, hosts

ROOT = Path(__file__).parent.parent
AGENTS = {
    "anthropic_agent.py": "anthropic",
    "openai_chat_agent.py": "openai-chat",
    "openai_responses_agent.py": "openai-responses",
    "gemini_agent.py": "gemini",
    "gemini_interactions_agent.py": "gemini-interactions",
    "bedrock_agent.py": "bedrock",
}
PAGES = [ROOT / "README.md", ROOT / "examples/web/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def exchange():
    return [Reply(calls=[("call_1", "find_order", {"number": 17})]), Reply("It is on its way.")]


def test_each_example_agent_carries_on_where_the_last_left_off(capsys):
    assert AGENTS.keys() == {path.name for path in (ROOT / "examples").glob("*.py")}
    for turn, (name, format) in enumerate(AGENTS.items(), 1):
        example, seen = runpy.run_path(str(ROOT / "examples" / name)), []
        example["main"](fakes.client(format, exchange(), seen=seen), "Where is order 17?")
        assert "It is on its way." in capsys.readouterr().out
        assert said(seen[1]).count("on the van") == turn
        assert faults(format, seen[1], example["MODEL"]) == []


def code_in(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if code_in(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    (program := tmp_path / "page.py").write_text("\n".join(code_in(page)))
    with fakes.serve(exchange() * 10) as url:
        for vendor, address in (("ANTHROPIC", url), ("OPENAI", f"{url}/v1")):
            monkeypatch.setenv(f"{vendor}_BASE_URL", address)
            monkeypatch.setenv(f"{vendor}_API_KEY", "none")
        finished = subprocess.run([sys.executable, program], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_api_page_names_the_whole_public_surface():
    page = (ROOT / "docs" / "api.md").read_text()
    classes = [turnkeep.Conversation, turnkeep.Session, turnkeep.Store, turnkeep.MessageStore]
    names = [*turnkeep.__all__, *(name for kind in classes for name in dir(kind) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", page)] == []


def test_the_rules_page_is_what_the_providers_declare():
    assert rules_page.PAGE.read_text(encoding="utf-8") == rules_page.page(), "run `python3 dev.py docs`"


def test_the_replay_is_held_to_the_traffic_page():
    page = "2 of 3 pass\n- `a/known#0`\n"
    assert traffic.untruths("reply\tx\ty\ta/known#0\twhy\n2 of 3 pass", page) == []
    assert len(traffic.untruths("reply\tx\ty\ta/new#0\twhy\n1 of 3 pass", page)) == 3


def test_the_providers_page_names_every_profile():
    page = (ROOT / "docs" / "providers.md").read_text()
    assert [name for name in (*by_name.FAMILIES, *hosts.HOSTS) if f"`{name}`" not in page] == []


def test_the_command_page_lists_every_command_and_option():
    rows = re.findall(
        r"^\| `(\w+)[^|]*\|[^|]*\|(.*)\|$", (ROOT / "docs" / "command.md").read_text(), re.MULTILINE
    )
    assert {name: set(re.findall(r"--[\w-]+", options)) for name, options in rows} == {
        name: {flag for one in command.params for flag in one.opts if flag.startswith("--")} - {"--store"}
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_the_command_page_shows_real_output():
    page = (ROOT / "docs" / "command.md").read_text()
    ((command, output),) = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
    ran = subprocess.run([sys.executable, "-m", *command.split()], cwd=ROOT, capture_output=True, text=True)
    assert ran.stdout == output
