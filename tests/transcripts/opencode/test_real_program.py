"""The real OpenCode imports our exports and carries them on, and sends a model what we would."""

import json
import os

import jsonschema
import pytest

import turnkeep
from tests.internals import export_opencode
from tests.judges import faults
from tests.support import CASES, said, strings
from tests.transcripts.namespace import namespace_command
from tests.transcripts.opencode import isolation, sessions
from tests.transcripts.opencode.beats import beats
from tests.transcripts.opencode.mock_model import ANSWER

pytestmark = pytest.mark.slow

PROMPT = "Go on."
CLAUDE, GPT = "anthropic/mock-claude", "mockai/mock-gpt"

# The samples themselves are imported too, and their exports would have the same ids.
EXPORTED = [origin for origin in sessions.ORIGINS if not origin.startswith("opencode/")]
if os.environ.get("TURNKEEP_TEST_PROFILE") != "long":
    # Each import takes a second or more. `all/cases` holds every case and every rich history.
    EXPORTED = [origin for origin in EXPORTED if origin.startswith(("state/", "brute/", "parts/", "all/"))]
    EXPORTED += ["fork/image", "fork/revert-pending", "continued/compaction-tail"]
# OpenCode's own way of sending these differs from ours, as docs/topics/coding-agents.md says.
SENT_OTHERWISE = (
    "case/",
    "rich/",
    "all/",
    "state/cut",
    "state/awaiting_approval",
    "state/answered_by_every_provider",
)
BROUGHT_BACK = ["state/compacted_inside_a_turn", "continued/compaction-tail"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One database for all, so that a shared id would show as a missing message or part."""
    if (binary := isolation.find_binary()) is None:
        pytest.skip("OPENCODE IS NOT TESTED: run `python3 dev.py install`")
    if (namespace := namespace_command()) is None:
        pytest.skip("OPENCODE IS NOT TESTED: it runs only in a network namespace, made by `unshare --net`")
    folder = tmp_path_factory.mktemp("opencode")
    jobs, kept = {}, {}
    for name, path in sessions.SAMPLES.items():
        jobs[name] = {"file": str(path), "models": [CLAUDE, GPT], "prompt": PROMPT}
    for number, origin in enumerate(EXPORTED):
        session = sessions.build(origin, folder)
        (path := folder / f"{number}.json").write_text(json.dumps(exported := export_opencode(session)))
        kept[origin] = {"session": session, "conversation": session.conversation, "exported": exported}
        jobs[origin] = {"file": str(path), "models": [CLAUDE, GPT], "prompt": PROMPT}
        jobs[origin]["export"] = origin in BROUGHT_BACK
    report = isolation.continue_sessions(binary, namespace, folder, list(jobs.values()))
    results = {name: result | kept.get(name, {}) for name, result in zip(jobs, report["jobs"], strict=True)}
    return results | {"components": report["components"], "folder": folder}


def only_requests(result):
    assert result["status"] == 0, result["output"]
    assert [len(requests) for requests in result["requests"]] == [1, 1]
    return [request for (request,) in result["requests"]]


@pytest.mark.parametrize("name", sessions.SAMPLES)
def test_we_show_a_model_what_opencode_does(run, name):
    to_claude, to_gpt = only_requests(run[name])
    ours = turnkeep.read(sessions.SAMPLES[name]).with_user_message(PROMPT)
    assert beats(ours.request("anthropic", model="mock-claude")) == beats(to_claude)

    # On Chat, the two join texts differently, and we label a failure and a moved attachment.
    def words(request):
        found = [[str(beat)] if beat[1] == "call" else strings(beat[2:]) for beat in beats(request)]
        text = "".join(word for beat in found for word in beat if word != "text")
        return "".join(
            text.replace("Error: ", "").replace("[An attachment follows the results.]", "").split()
        )

    ours = ours.with_assistant_message(ANSWER).with_user_message(PROMPT)
    assert words(ours.request("openai-chat", model="mock-gpt", profile="gpt-4")) == words(to_gpt)


@pytest.mark.parametrize("origin", EXPORTED)
def test_opencode_stores_an_export_whole_and_in_order(run, origin):
    result = run[origin]
    assert result["status"] == 0, result["output"]
    assert result["stored"] == [without_stray_keys(message) for message in result["exported"]["messages"]]


def without_stray_keys(message):
    """OpenCode writes `synthetic` on a file, but its schema has no such key and its import drops it."""
    parts = [
        {key: part[key] for key in part if (part["type"], key) != ("file", "synthetic")}
        for part in message["parts"]
    ]
    return message | {"parts": parts}


@pytest.mark.parametrize("origin", EXPORTED)
def test_opencode_carries_an_export_on(run, origin):
    result = run[origin]
    to_claude, to_gpt = only_requests(result)
    added = result["after"]["messages"][len(result["stored"]) :]
    texts = [part["text"] for message in added for part in message["parts"] if part["type"] == "text"]
    assert texts == [PROMPT, ANSWER] * 2
    # Which of too many images to leave out is for OpenCode to decide.
    assert [fault for fault in faults("anthropic", to_claude) if not fault.startswith("A26")] == []
    assert faults("openai-chat", to_gpt, "gpt-4.1") == []
    if not origin.startswith(SENT_OTHERWISE):
        ours = result["conversation"].with_user_message(PROMPT).request("anthropic", model="mock-claude")
        assert beats(to_claude) == beats(ours)


def test_opencode_sends_all_that_the_cases_must_keep(run):
    for request in only_requests(run["all/cases"]):
        sent = said(request)
        lost = {text for case in CASES.values() for text in case["keeps"] if text not in sent}
        # OpenCode has a system prompt of its own.
        prompts = [turnkeep.read(case["input"]).system_prompt or "" for case in CASES.values()]
        assert [text for text in lost if text not in said(prompts)] == []


def test_opencode_tells_the_model_of_every_open_call(run):
    to_claude, _ = only_requests(run["state/awaiting_approval"])
    ours = run["state/awaiting_approval"]["conversation"].with_user_message(PROMPT).request("anthropic")
    # It gives results in the order of their calls, and we in that of their arrival.
    assert sorted(beats(to_claude), key=str) == sorted(beats(ours), key=str)


@pytest.mark.parametrize("origin", BROUGHT_BACK)
def test_what_opencode_added_comes_back_into_the_same_session(run, origin):
    result = run[origin]
    session, before = result["session"], list(result["conversation"].messages)
    store = sessions.open_store(origin, run["folder"])
    assert sessions.imported(store, result["after"]).id == session.id
    assert session.messages[: len(before)] == before
    assert [message.text for message in session.messages[len(before) :]] == [PROMPT, ANSWER] * 2
    again = export_opencode(session)["messages"]
    assert [one["parts"] for one in again] == [one["parts"] for one in result["after"]["messages"]]


@pytest.mark.parametrize("origin", sessions.ORIGINS)
def test_an_export_fits_the_schema_that_opencode_publishes(run, origin, tmp_path):
    def check(name, value):
        schema = {"$ref": f"#/components/schemas/{name}", "components": run["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    exported = export_opencode(sessions.build(origin, tmp_path))
    check("Session", exported["info"])
    for message in map(without_stray_keys, exported["messages"]):
        check("Message", message["info"])
        for part in message["parts"]:
            check("Part", part)
