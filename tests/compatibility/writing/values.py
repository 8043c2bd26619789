"""The values that are pickled."""

import dataclasses

import turnkeep
from tests import fakes
from tests.compatibility.writing import formats, histories, vendors
from tests.compatibility.writing.script import SETUP, scripted, stock
from tests.support import PNG

_OPUS = formats.MODELS["anthropic"]
_SNAPSHOTS = {
    "anthropic": formats.ISSUERS["anthropic"],
    "edited-bedrock": formats.ISSUERS["edited-bedrock"],
    "kimi": vendors.ISSUERS["kimi"],
    "calls": [],
    "compacted": [],
    "ses_madeup": histories.ISSUERS["opencode-made-up.json"],
}
ISSUERS = {
    "built": [("anthropic", _OPUS)],
    "read": [("anthropic", _OPUS)],
    "read-kimi": histories.ISSUERS["kimi.json"],
    "read-broken": [],
    **{f"snapshot-{name}": issuers for name, issuers in _SNAPSHOTS.items()},
}


def values(store, folder):
    """`folder` holds the history files."""
    reply = fakes.reply("anthropic", scripted(_OPUS, "I will look.", "A pickled thought.", [stock("call_1")]))
    built = (
        turnkeep.Conversation(**SETUP, max_rounds=4)
        .with_user_message(["How many bolts? \x00 \ud800", PNG])
        .with_assistant_message(reply)
        .with_tool_result("call_1", "41")
        .with_assistant_message("There are 41.")
        .finish()
    )
    broken = turnkeep.read([*turnkeep.read(folder / "interim-results.json").messages, *_flawed(folder)])
    waiting = turnkeep.Session(**SETUP)
    waiting.add_user_message("How many bolts?")
    options = {"format": "anthropic", "model": _OPUS, "needs_approval": ["stock"]}
    calls = store.session("calls")
    return {
        "built": built,
        "read": turnkeep.read(folder / "rich-anthropic.json"),
        "read-kimi": turnkeep.read(folder / "kimi.json"),
        "read-broken": broken,
        **{f"snapshot-{name}": store.session(name).conversation for name in _SNAPSHOTS},
        "message": store.session("anthropic").messages[1],
        "streaming-message": _streaming_message(),
        "request": broken.request("openai-chat", model="mistral-large", max_tokens=100),
        "profile": dataclasses.replace(
            turnkeep.Profile.of("openai-chat", "qwen3.5"), media={"image"}, issuer="my-server"
        ),
        "branch": store.session("branches").branches()[0],
        "session-info": store.session("fork").info,
        "search-hit": store.search("plum")[0],
        "usage": store.session("kimi").usage,
        "tool-call": next(call for call in calls.pending_tool_calls if call.approved),
        "outcome": turnkeep.run(waiting, lambda **request: reply, {"stock": lambda item: 41}, **options),
    }


def _flawed(folder):
    return turnkeep.read(folder / "broken-anthropic.json").messages


def _streaming_message():
    session = turnkeep.Session()
    session.add_user_message("Say something.")
    events = session.record(fakes.events("anthropic", scripted(_OPUS, "Something.")))
    next(events)
    message = session.messages[-1]
    events.close()
    return message
