"""One entry in a registry is all that a new provider or transcript needs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import turnkeep
from tests import toys
from tests.cli.conftest import cli  # noqa: F401
from tests.support import STOCK, assert_valid, rules, said
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.registry import TRANSCRIPTS

ASK = {"ref": "first ask", "gadget": "stock", "with": {"item": "bolts"}}
BODY = {
    "preamble": "Be brief.",
    "gadgets": [{"gadget": "stock", "does": STOCK["description"], "takes": STOCK["input_schema"]}],
    "lines": [{"by": "person", "says": "Bolts?"}, {"by": "toy", "says": "Looking.", "asks": [ASK]}],
    "pitch": 3,
}
DIARY = {"diary": [["user", "Bolts?"], ["assistant", "There are 41."]]}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "toy", toys.PROVIDER)
    monkeypatch.setitem(TRANSCRIPTS, "diary", toys.TRANSCRIPT)


def saved(document):
    Path("history.json").write_text(json.dumps(document))
    return "history.json"


@pytest.mark.parametrize("format", [None, "toy"])
def test_read_takes_a_body_and_every_other_provider_gets_it(format):
    conversation = turnkeep.read(BODY, format)
    assert (conversation.system_prompt, conversation.pending_tool_calls[0].input) == (
        "Be brief.",
        ASK["with"],
    )
    assert conversation.request("anthropic")["tools"] == [STOCK]
    assert turnkeep.read(BODY["lines"], format).messages[1].text == "Looking."
    assert_valid(conversation)


def test_request_repairs_by_the_providers_own_rules():
    session = turnkeep.Session("Be brief.", tools=[STOCK])
    session.add_user_message("Bolts?")
    session.add_assistant_message("Looking.", [{"id": "first ask", "name": "stock", "input": {}}])
    request = session.request("toy", model="toy-1")
    assert (request["preamble"], request["gadgets"]) == (BODY["preamble"], BODY["gadgets"])
    assert [line["by"] for line in request["lines"]] == ["person", "toy", "gadget"]
    assert rules(request) == ["Y2", "Y1"]


def test_a_repair_that_no_rule_names_is_still_reported():
    request = turnkeep.read([{"role": "tool", "tool_call_id": "lost", "content": "41"}]).request("toy")
    assert rules(request) == ["X6"]


def test_replies_streams_stop_reasons_and_errors_are_understood():
    session = turnkeep.Session()
    session.add_user_message("Bolts?")
    reply = session.add_response({"toy_line": BODY["lines"][1], "why": "done", "spent": [7, 2]})
    assert (reply.info.finish, reply.usage.total, reply.info.provider_id) == ("tool-calls", 9, "toys-inc")
    session.add_tool_result("first ask", None, "41")
    events = [{"toy_piece": "There are "}, {"toy_piece": "41"}, {"toy_end": "tired"}]
    assert list(session.record(iter(events))) == events
    assert (session.last_assistant_text, session.messages[-1].info.finish) == ("There are 41", "length")
    assert session.recover(RuntimeError("The toy is full.")) == "compact"


def test_check_asks_the_rule_what_is_a_fault(cli):  # noqa: F811
    def verdict(model):
        found = cli("check", saved(BODY), "--model", model, "--json").json
        return [[one["rule"] for one in found[kind]] for kind in ("faults", "notes")]

    assert verdict("easy") == [["Y1"], ["Y2"]]
    assert verdict("strict") == [["Y2", "Y1"], []]


def test_convert_goes_both_ways(cli):  # noqa: F811
    assert cli("convert", saved(BODY), "--to", "toy").json["pitch"] == 3
    assert "Looking." in said(cli("convert", saved(BODY), "--from", "toy", "--to", "gemini").json)
    assert cli("convert", saved(DIARY), "--to", "toy").json["lines"][1]["says"] == "There are 41."
    assert cli("convert", saved(BODY), "--to", "diary").json["diary"][1] == ["assistant", "Looking."]


@pytest.mark.parametrize(("document", "format"), [(BODY, "toy"), (DIARY, "diary")])
def test_import_stores_it_once_and_export_writes_it(cli, document, format):  # noqa: F811
    first, again = cli("import", saved(document)), cli("import", saved(document), "--from", format)
    assert f"Imported 2 messages from the {format} format" in first.err and first.out == again.out
    assert turnkeep.read(cli("export", first.out.strip(), "--to", format).json).messages[0].text == "Bolts?"


def test_the_help_offers_them():
    program = (
        "from tests import toys; from turnkeep._providers.registry import PROVIDERS as P; "
        "from turnkeep._transcripts.registry import TRANSCRIPTS as T; "
        "P['toy'], T['diary'] = toys.PROVIDER, toys.TRANSCRIPT; "
        "from turnkeep._cli import main; main(['convert', '--help'])"
    )
    root = Path(toys.__file__).parent.parent
    ran = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    offered = " ".join(ran.stdout.split())
    assert offered.count("bedrock, toy, opencode") == offered.count(", diary") == 2
