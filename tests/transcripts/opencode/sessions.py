"""Sessions of every origin and in every state, to export."""

import json
import shutil

import turnkeep
from tests import fakes
from tests.fakes import Reply
from tests.internals import import_source
from tests.support import CASES, DATA, call
from turnkeep._operations.read_sources import read_source

SAMPLES = {path.stem: path for path in sorted((DATA / "opencode").glob("*.json"))}
RICH = json.loads((DATA / "rich.json").read_text())
BRUTE = sorted(path.name for path in (DATA / "brute").iterdir())


def sample(name):
    return json.loads(SAMPLES[name].read_text())


def imported(store, history, session_id=None):
    return import_source(store, read_source(history), session_id)[0]


def _round(session, name):
    session.add_user_message(f"Question {name}")
    session.add_assistant_message(f"Looking for {name}", [call(f"call_{name}")])
    session.add_tool_result(f"call_{name}", "stock", f"Found {name} " * 20)
    session.add_assistant_message(f"Answer {name}")


def _rounds(session):
    for name in "abc":
        _round(session, name)


def _compact(session, keep_tokens):
    summary = f"Summary of {len(session)} messages"
    assert session.compact(lambda prompt: summary, keep_tokens=keep_tokens)


def empty(session):
    session.configure(system_prompt="Be brief.", title="Nothing yet")


def compacted(session):
    _rounds(session)
    _compact(session, 0)
    _round(session, "d")


def compacted_inside_a_turn(session):
    _rounds(session)
    _compact(session, 20)


def compacted_twice(session):
    _rounds(session)
    _compact(session, 250)
    session.add_user_message("One more")
    session.add_assistant_message("Fine")
    _compact(session, 40)


def rewound_into_a_compaction(session):
    _rounds(session)
    _compact(session, 20)
    session.rewind(session.messages[-2])


def pruned(session):
    _rounds(session)
    session.add_user_message("Try another")
    session.add_assistant_message("", [call("call_failing")])
    session.add_tool_result("call_failing", "stock", "No such item " * 20, is_error=True)
    _round(session, "d")
    assert session.prune(keep_tokens=0, min_tokens=0) >= 4


def cut(session):
    session.add_user_message("Tell me a story")
    events = fakes.events("anthropic", Reply("Once upon a time there was a bolt.", reasoning="A short one."))
    list(session.record(list(events)[:-4], "anthropic"))
    assert session.messages[-1].status == "cut" and session.messages[-1].text


def awaiting_approval(session):
    session.add_user_message("Order three things")
    session.add_assistant_message("", [call(name) for name in ("held", "started", "denied", "waiting")])
    session.ask_approval("held")
    session.start_tool("started")
    session.deny("denied", "Too dear.")


def interrupted_by_the_user(session):
    session.add_user_message("First question")
    request = session.request("anthropic")
    session.add_user_message("Second question")
    session.add_response(fakes.reply("anthropic", Reply("First answer")), request=request)


def compacted_while_waiting_for_a_reply(session):
    _rounds(session)
    session.add_user_message("Last question")
    request = session.request("anthropic")
    session.add_user_message("Meanwhile")
    _compact(session, 60)
    session.add_response(fakes.reply("anthropic", Reply("Late answer")), request=request)


def branched(session):
    _rounds(session)
    session.undo_last()
    _round(session, "d")


def answered_by_every_provider(session):
    for number, format in enumerate(fakes.MODELS):
        session.add_user_message(f"Question {number}")
        session.request(format, model=fakes.MODELS[format])
        asking = Reply("Looking", [(f"call_{number}", "stock", {"item": "nuts"})], reasoning="Hm.")
        session.add_response(fakes.reply(format, asking))
        session.add_tool_result(f"call_{number}", "stock", {"count": number})
        session.add_response(fakes.reply(format, Reply(f"Answer {number}")))


def _record_parts(recorder):
    asked = recorder.append_user(text="Count the bolts", message_id="turn 1")
    reply = recorder.append_assistant(parent_id=asked)
    recorder.add_text_part(message_id=reply, text="Counting")
    for name in ("found", "failed"):
        recorder.add_tool_part(message_id=reply, tool="stock", call_id=name, input={"item": "bolts"})
    recorder.complete_tool_part(message_id=reply, call_id="found", output={"count": 41})
    recorder.error_tool_part(message_id=reply, call_id="failed", error="No such bin")
    recorder.add_step_finish(message_id=reply, tokens={"input": 5})
    recorder.complete_assistant(message_id=reply)


STATES = {
    build.__name__: build
    for build in (
        empty,
        compacted,
        compacted_inside_a_turn,
        compacted_twice,
        rewound_into_a_compaction,
        pruned,
        cut,
        awaiting_approval,
        interrupted_by_the_user,
        compacted_while_waiting_for_a_reply,
        branched,
        answered_by_every_provider,
    )
}
ORIGINS = [
    *(f"state/{name}" for name in STATES),
    *(f"case/{name}" for name in CASES),
    *(f"rich/{name}" for name in RICH),
    *(f"brute/{name}" for name in BRUTE),
    *(f"opencode/{name}" for name in SAMPLES),
    *(f"fork/{name}" for name in SAMPLES),
    *(f"continued/{name}" for name in SAMPLES),
    "parts/recorded",
    "all/cases",
]


def open_store(origin, folder):
    return turnkeep.open(folder / origin, sync=False)


def build(origin, folder):
    """One of ORIGINS, in a store that is named after it."""
    kind, name = origin.split("/")
    if kind == "brute":
        shutil.copytree(DATA / "brute" / name, folder / origin / name)
    store = open_store(origin, folder)
    if kind == "brute":
        session = store.session(name, create=False)
    elif kind == "state":
        STATES[name](session := store.session(name))
    elif kind == "all":
        histories = [*(case["input"] for case in CASES.values()), *RICH.values()]
        session = store.session(name)
        session.replace([message for one in histories for message in turnkeep.read(one).messages])
    elif kind == "parts":
        _record_parts(turnkeep.MessageStore(name, store=store))
        session = store.session(name)
    elif kind in ("case", "rich"):
        session = imported(store, CASES[name]["input"] if kind == "case" else RICH[name], name)
    elif kind == "opencode":
        session = imported(store, SAMPLES[name])
    else:
        session = imported(store, SAMPLES[name]).fork(f"{kind}-{name}")
        if kind == "continued":
            _round(session, "z")
    return session
