"""The folder, the SQLite file and the PostgreSQL dump of the release open whole, and can be carried on."""

import json

import pytest

import turnkeep
from tests.compatibility import surveying
from tests.compatibility.command import command
from tests.compatibility.comparing import losses
from tests.compatibility.frozen import RELEASE
from tests.compatibility.opaque import not_sent_back
from tests.judges import faults
from tests.support import USUAL, said

pytestmark = pytest.mark.slow

SESSIONS = RELEASE.expected("sessions")
IMPORTED = RELEASE.expected("imported")


def assert_verified(target):
    report = json.loads(command("verify", "--json", "--store", target))
    assert {entry["session"]: entry["problems"] for entry in report} == {name: [] for name in SESSIONS}


def test_every_session_reads_as_it_did(old_store, old_target):
    now = {name: surveying.session_in(old_store, old_target, name) for name in SESSIONS}
    assert losses(SESSIONS, now) == []


def test_listing_and_search_find_what_they_did_and_verify_finds_no_damage(old_store, old_target):
    assert_verified(old_target)
    assert losses(RELEASE.expected("catalogue"), surveying.catalogue_of(old_store)) == []


def test_reading_the_folder_writes_nothing(old_folder):
    def contents():
        paths = [old_folder, *old_folder.rglob("*")]
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}

    before = contents()
    with turnkeep.open(old_folder) as store:
        surveying.catalogue_of(store)
        for name in SESSIONS:
            session = store.session(name)
            session.branches()
            session.request("anthropic")
    command("show", "killed", "--store", old_folder)
    assert_verified(old_folder)
    assert contents() == before


def test_every_session_can_be_continued(old_store, old_target):
    for name, then in SESSIONS.items():
        session = old_store.session(name)
        for call in session.pending_tool_calls:
            if call.status == "awaiting_approval":
                session.approve(call.id)
            session.start_tool(call.id, retry=call.status == "running")
            session.add_tool_result(call.id, call.name, "Done at last.")
        session.add_user_message("Are you there?")
        session.add_assistant_message("I am.")
        session.add_user_message("Then carry onward.")

        reopened = old_store.session(name)
        ids = [message["id"] for message in then["conversation"]["messages"]]
        assert [message.id for message in reopened.messages][: len(ids)] == ids, name
        assert len({message.id for message in reopened.messages}) == len(reopened) >= len(ids) + 3, name
        assert [one.id for one in reopened.branches()] == [one["id"] for one in then["branches"]], name
        assert reopened.pending_tool_calls == [], name
        for format, model in USUAL.items():
            request = reopened.request(format, model=model)
            assert faults(format, request) == [], (name, format)
            assert "Then carry onward." in said(request), (name, format)
    assert {hit.session_id for hit in old_store.search("onward", limit=100)} == set(SESSIONS)
    assert_verified(old_target)


def test_redo_and_switch_go_where_they_did(old_store):
    now = {name: surveying.redo_all(old_store.session(name)) for name in SESSIONS}
    assert now == RELEASE.expected("redo")
    session = old_store.session("branches")
    for branch in SESSIONS["branches"]["branches"]:
        session.switch(branch["id"])
        assert branch["messages"][-1]["id"] == session.messages[-1].id


def test_reasoning_and_opaque_data_go_back_to_their_issuers(old_store):
    for name, expected in RELEASE.expected("opaque").items():
        session = old_store.session(name)
        assert not_sent_back(session, expected) == [], name


@pytest.mark.parametrize("name", ["kimi", "glm", "minimax", "grok", "openai-responses"])
def test_opaque_data_goes_to_no_other_vendor(old_folder, name):
    # This is how every signature in these sessions begins.
    signature = "ZmFrZS1zaWduYXR1cmUt"
    assert signature in json.dumps(SESSIONS[name]["stored"])
    with turnkeep.open(old_folder) as store:
        for format in ("anthropic", "gemini", "bedrock"):
            assert signature not in said(store.session(name).request(format, model=USUAL[format])), format


_OPUS, _CHAT = "claude-opus-5-5", ("openai-chat", "gpt-4.1")
_EDITED = ["after the edit"], ["before the edit", "during the edit"]
# For each session: the model, what it must see and in which order, and what it must not see.
VIEWS = {
    "edited-anthropic": (("anthropic", _OPUS), *_EDITED),
    "edited-bedrock": (("bedrock", f"us.anthropic.{_OPUS}"), *_EDITED),
    "set-aside": (("openai-responses", "gpt-5.5"), ["Nine.", "after the refusal"], ["the server refused"]),
    "compacted": (
        _CHAT,
        ["The second summary.", "Go through every aisle.", "the kept tail", "after its call was summarised"],
        ["summarised first", "The first summary.", "summarised second"],
    ),
    "uncompacted": (_CHAT, ["This is in view again."], ["An undone summary."]),
    "pruned": (_CHAT, ["The head.", "The tail."], ["This output was pruned.", "The middle."]),
    "interruptions": (_CHAT, ["Thirty screws.", "Typed in the meantime.", "Cut off in a call."], []),
    "killed": (_CHAT, ["Say something.", "These are dying"], []),
    "repaired": (_CHAT, ["This survives.", "So does this."], ["This will be damaged."]),
    "ses_madeup": (_CHAT, ["A summary.", "Go on."], ["OpenCode summarised this.", "No model sees this."]),
    IMPORTED["interim-results.json"]: (("anthropic", _OPUS), ["Half done.", "All done."], []),
}


def test_the_model_sees_what_it_did(old_store):
    for name, ((format, model), shown, hidden) in VIEWS.items():
        text = said(old_store.session(name).request(format, model=model))
        places = [text.find(words) for words in shown]
        assert -1 not in places and places == sorted(places), (name, text)
        assert [words for words in hidden if words in text] == [], name


def test_thinking_is_still_bound_to_its_prompt_and_tools(old_store):
    for format, model, change in [
        ("anthropic", _OPUS, {"system_prompt": "You are someone else."}),
        (
            "bedrock",
            f"us.anthropic.{_OPUS}",
            {"tools": [{"name": "stock", "input_schema": {"type": "object"}}]},
        ),
    ]:
        session = old_store.session(format)
        assert "The stock tool knows." in said(session.request(format, model=model))
        session.configure(**change)
        assert "The stock tool knows." not in said(session.request(format, model=model))


def test_a_retry_of_what_the_release_stored_is_known_for_one(old_store):
    calls, interruptions = old_store.session("calls"), old_store.session("interruptions")
    before = calls.info, interruptions.info
    calls.add_tool_result("call_named", "stock", "Seven.", message_id="result-1")
    interruptions.add_user_message("Count the screws.", message_id="request-1")
    assert (calls.info, interruptions.info) == before
    with pytest.raises(turnkeep.Conflict):
        calls.add_user_message("This id is taken.", message_id="result-1")
    with pytest.raises(turnkeep.Conflict):
        calls.start_tool("call_running")


def test_importing_again_finds_the_same_sessions(old_store, old_target):
    before = old_store.sessions()
    assert surveying.import_all(old_target, RELEASE.histories) == IMPORTED
    assert old_store.sessions() == before
    now = surveying.flaws_in(old_store, IMPORTED)
    for name, rules in RELEASE.expected("flaws").items():
        assert set(rules) <= set(now[name]), name


def test_the_integrations_get_back_what_they_gave(old_store, old_target):
    assert surveying.agent_items(old_store) == RELEASE.expected("agent-items")

    given = json.loads((RELEASE.histories / "opencode-revert.json").read_bytes())
    old_store.session(name := given["info"]["id"]).redo()
    exported = json.loads(command("export", name, "--to", "opencode", "--store", old_target))
    assert losses(given["messages"], exported["messages"]) == []

    recorder = turnkeep.MessageStore("message-store", store=old_store)
    recorder.complete_tool_part("reply-1", "call_3", "more.txt")
    assert recorder.message("reply-1")["parts"][2]["state"]["output"] == "more.txt"


def test_a_copy_can_be_brought_up_to_date(old_folder, tmp_path):
    target, name = RELEASE.restore("sqlite", f"sqlite:///{tmp_path / 'store.db'}"), "custom-ids-unicode"
    with turnkeep.open(old_folder) as source:
        source.session(name).add_user_message("This is new.")
    command("copy", old_folder, target, "--session", name)
    with turnkeep.open(target) as store:
        assert store.session(name).messages[-1].text == "This is new."
