"""The history files that are imported. They are kept with the stores, to be imported again."""

import json

from tests.support import DATA, call


def _user(content, **more):
    return {"role": "user", "content": content, **more}


def _reply(content, **more):
    return {"role": "assistant", "content": content, **more}


def _result(call_id, content, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def _function(call_id, arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": "stock", "arguments": arguments}}


def _broken_anthropic():
    orphan = _result(
        "toolu_lost", [{"type": "text", "text": "It has no call."}], is_error=True, status="failed"
    )
    return [
        _user("Count them.", name="ann"),
        _reply([call("toolu_1"), call("toolu_1"), call("toolu_2") | {"input": "bolts"}, call("toolu_open")]),
        _user([{"type": "text", "text": "Text first."}, _result("toolu_1", "41"), _result("toolu_1", "41")]),
        _user([_result("toolu_2", "This is late."), orphan]),
    ]


def _interim_results():
    return [
        _user("Start the stocktaking."),
        _reply([call("toolu_slow")]),
        _user([_result("toolu_slow", "Half done.", status="running")]),
        _reply("I will wait."),
        _user([_result("toolu_slow", "All done.", status="completed")]),
    ]


def _broken_chat():
    return [
        _user("Count them."),
        _reply("One moment.", tool_calls=[]),
        _reply(None, tool_calls=[_function("call_1", '{"item": "bo')]),
        {"role": "tool", "tool_call_id": "call_1", "content": None},
        {"role": "tool", "tool_call_id": "call_lost", "name": "stock", "content": "It has no call."},
    ]


def _broken_responses():
    text = [{"type": "input_text", "text": "Of the wrong type."}]
    return {"input": [_user("Count them."), _reply(text, type="message", id="msg_1", status="incomplete")]}


def _broken_gemini():
    def response(name):
        return {"functionResponse": {"name": name, "response": {"output": "41"}}}

    calls = [{"functionCall": {"name": name, "args": {}}} for name in ("stock", "price")]
    return [
        {"role": "user", "parts": [{"text": "Count them."}]},
        {"role": "model", "parts": calls},
        {"role": "user", "parts": [response("stock")]},
        {"role": "user", "parts": [response("price"), {"text": "Beside it."}]},
    ]


def kimi_body():
    """Its reply names no model, so only its stored issuer says whose the reasoning is."""
    thought = "Kimi thought this in a request body."
    messages = [
        _user("Count them."),
        _reply("", reasoning_content=thought, tool_calls=[_function("functions.stock:0")]),
        {"role": "tool", "tool_call_id": "functions.stock:0", "content": "41"},
    ]
    return {"model": "kimi-k2-thinking", "messages": messages}


def _opencode():
    """It has the fields that the real export lacks, and a key of a later OpenCode wherever one can stand."""
    later = {"later": 1}
    span = {"start": 1_700_000_000_000, "end": 1_700_000_000_500, **later}
    tokens = {"input": 9, "output": 4, "reasoning": 2, "cache": {"read": 1, "write": 0}, "total": 16}
    notes = {"metadata": {"made": "up"}, **later}
    file = {"type": "file", "mime": "text/plain", "url": "data:text/plain;base64,Ym9sdHM=", **later}
    state = {"status": "completed", "input": {}, "output": "41", "title": "Stock", "time": span, **notes}
    tool = {"type": "tool", "callID": "call_1", "tool": "stock", "state": state | {"attachments": [file]}}
    signed = {"metadata": {"anthropic": {"signature": "bWFkZS11cA=="}}}
    claude = {
        "role": "assistant",
        "modelID": "claude-sonnet-4-6",
        "providerID": "anthropic",
        "finish": "stop",
    }
    kimi = claude | {
        "modelID": "kimi-k2-thinking",
        "providerID": "moonshotai",
        "tokens": tokens,
        "cost": 0.25,
    }
    turns = [
        ({"role": "user"}, [{"type": "text", "text": "OpenCode summarised this."}]),
        ({"role": "user"}, [{"type": "compaction", "auto": True, **later}]),
        (claude | {"summary": True, "parentID": "msg_made_2"}, [{"type": "text", "text": "A summary."}]),
        (
            {"role": "user"},
            [
                {"type": "text", "text": "Go on.", "synthetic": True, "time": span, **notes},
                {"type": "text", "text": "No model sees this.", "ignored": True},
                file | {"filename": "list.txt"},
            ],
        ),
        (claude, [{"type": "reasoning", "text": "Claude thought in OpenCode.", **signed}, tool | notes]),
        (
            kimi,
            [
                {"type": "reasoning", "text": "Kimi thought in OpenCode.", "time": span, **later},
                {"type": "text", "text": "There are 41."},
                {"type": "step-finish", "reason": "stop", "tokens": tokens, "cost": 0.25, **later},
            ],
        ),
    ]
    messages = []
    for number, (info, parts) in enumerate(turns, 1):
        name, time = f"msg_made_{number}", {"created": 1_700_000_000_000 + number, **later}
        ids = {"sessionID": "ses_madeup", "messageID": name}
        parts = [{"id": f"prt_made_{number}_{at}", **ids, **part} for at, part in enumerate(parts)]
        info = {"id": name, "sessionID": "ses_madeup", "time": time, **info}
        messages.append({"info": info, "parts": parts, **later})
    time = {"created": 1_700_000_000_000, "updated": 1_700_000_001_000}
    info = {"id": "ses_madeup", "slug": "made-up", "title": "Made up", "version": "0", "time": time}
    return {"info": info, "messages": messages}


RICH = json.loads((DATA / "rich.json").read_bytes())
ISSUERS = {
    **{f"rich-{name}.json": [(name, body.get("model") or body["modelId"])] for name, body in RICH.items()},
    "kimi.json": [("openai-chat", "kimi-k2-thinking")],
    "opencode-made-up.json": [("anthropic", "claude-sonnet-4-6"), ("openai-chat", "kimi-k2-thinking")],
}


def write(folder):
    bodies = {
        **{f"rich-{name}": body for name, body in RICH.items()},
        "broken-anthropic": _broken_anthropic(),
        "broken-openai-chat": _broken_chat(),
        "broken-openai-responses": _broken_responses(),
        "broken-gemini": _broken_gemini(),
        "interim-results": _interim_results(),
        "plain": [{"role": "system", "content": "Be brief."}, _user("Hi."), _reply("Hello.")],
        "kimi": kimi_body(),
        "opencode-made-up": _opencode(),
        "opencode-revert": json.loads((DATA / "opencode" / "revert-pending.json").read_bytes()),
    }
    folder.mkdir()
    for name, body in bodies.items():
        (folder / f"{name}.json").write_text(json.dumps(body) + "\n")
