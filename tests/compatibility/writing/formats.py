"""Replies in all five formats, whole and streamed, and reasoning that is bound to its prefix."""

import base64

from tests import fakes
from tests.compatibility.writing.script import SETUP, answer, scripted, stock, store_reply
from tests.support import PNG

MODELS = {
    "anthropic": "claude-opus-5-5",
    "openai-chat": "deepseek-v4-pro",
    "openai-responses": "gpt-5.5",
    "gemini": "gemini-3.6-flash",
    "bedrock": "us.anthropic.claude-opus-5-5",
}
BINDING = ("anthropic", "bedrock")
_PAGE = {"url": "https://example.com/prices", "title": "Prices"}
_CITED = "A bolt costs a penny."


def five_formats(store):
    for format, model in MODELS.items():
        session = store.session(format, **SETUP)
        session.add_user_message(["How many bolts are in the warehouse?", PNG])
        answer(session, format, model, "I will look.", "The stock tool knows.", [stock("call_whole")])
        session.start_tool("call_whole")
        session.add_tool_result("call_whole", "stock", {"count": 41})
        answer(
            session, format, model, "", "Nuts go with them.", [stock("call_stream", "nuts")], streamed=True
        )
        session.add_tool_result("call_stream", "stock", ["Here is the shelf.", PNG])
        for streamed in (False, True):
            session.request(format, model=model)
            store_reply(session, _WITH_SERVER_TOOLS[format](model, "streamed" if streamed else "whole"))
            session.add_user_message("Thank you." if streamed else "Check that price again.")


def _blob(text):
    return base64.b64encode(text.encode()).decode()


def _anthropic(model, way):
    call_id = f"srvtoolu_{way}"
    page = {"type": "web_search_result", **_PAGE, "encrypted_content": _blob(f"page {way}")}
    citation = {"type": "web_search_result_location", **_PAGE, "cited_text": "A penny."}
    citation["encrypted_index"] = _blob(f"index {way}")
    blocks = [
        {"type": "redacted_thinking", "data": _blob(f"redacted {way}")},
        {"type": "server_tool_use", "id": call_id, "name": "web_search", "input": {"query": "bolt price"}},
        {"type": "web_search_tool_result", "tool_use_id": call_id, "content": [page]},
    ]
    item = scripted(model, f"{_CITED} ({way})")
    if way == "whole":
        reply = fakes.reply("anthropic", item)
        return reply | {"content": [*blocks, reply["content"][0] | {"citations": [citation]}]}
    start, *text, stop, delta, end = fakes.events("anthropic", item)
    events = [start]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    text.append({"type": "content_block_delta", "delta": {"type": "citations_delta", "citation": citation}})
    return [*events, *(event | {"index": len(blocks)} for event in [*text, stop]), delta, end]


def _chat(model, way):
    """This format has no server tools, and its citations are annotations."""
    item = scripted(model, f"{_CITED} ({way})", f"I recall the price ({way}).")
    notes = [{"type": "url_citation", "url_citation": {**_PAGE, "start_index": 0, "end_index": 6}}]
    if way == "whole":
        reply = fakes.reply("openai-chat", item)
        reply["choices"][0]["message"]["annotations"] = notes
        return reply
    events = fakes.events("openai-chat", item)
    events[-2]["choices"][0]["delta"] |= {"annotations": notes, "refusal": "I cannot haggle."}
    return events


def _responses(model, way):
    reply = fakes.reply("openai-responses", scripted(model, f"{_CITED} ({way})", f"I will search ({way})."))
    search = {"type": "web_search_call", "id": f"ws_{way}", "status": "completed"}
    reply["output"].insert(1, search | {"action": {"type": "search", "query": "bolt price"}})
    reply["output"][2]["phase"] = "final_answer"
    citation = {"type": "url_citation", **_PAGE, "start_index": 0, "end_index": 6}
    reply["output"][2]["content"][0]["annotations"] = [citation]
    if way == "whole":
        return reply
    items = enumerate(reply["output"])
    return [
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}},
        *({"type": "response.output_item.done", "output_index": at, "item": item} for at, item in items),
        {"type": "response.completed", "response": reply},
    ]


def _gemini(model, way):
    item = scripted(model, f"{_CITED} ({way})", f"I will work it out ({way}).")
    chunks = [fakes.reply("gemini", item)] if way == "whole" else fakes.events("gemini", item)
    chunks[0]["candidates"][0]["content"]["parts"][:0] = [
        {"executableCode": {"language": "PYTHON", "code": f"print(41 / 41)  # {way}"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1.0"}},
    ]
    chunks[-1]["candidates"][0]["groundingMetadata"] = {"groundingChunks": [{"web": {"uri": _PAGE["url"]}}]}
    chunks[-1]["usageMetadata"]["toolUsePromptTokenCount"] = 40
    chunks[-1]["usageMetadata"]["totalTokenCount"] += 40
    return chunks[0] if way == "whole" else chunks


def _bedrock(model, way):
    item, citation = scripted(model, f"{_CITED} ({way})"), {"title": f"Prices ({way})"}
    redacted = {"reasoningContent": {"redactedContent": f"redacted {way}".encode()}}
    if way == "whole":
        reply = fakes.reply("bedrock", item)
        cited = {"citationsContent": {"content": [{"text": item.text}], "citations": [citation]}}
        reply["output"]["message"]["content"] = [redacted, cited]
        return reply
    start, *_, stop, usage = fakes.events("bedrock", item)
    events = [start]
    for index, deltas in enumerate([[redacted], [{"text": item.text}, {"citation": citation}]]):
        events += [{"contentBlockDelta": {"delta": delta, "contentBlockIndex": index}} for delta in deltas]
        events.append({"contentBlockStop": {"contentBlockIndex": index}})
    return [*events, stop, usage]


_WITH_SERVER_TOOLS = {
    "anthropic": _anthropic,
    "openai-chat": _chat,
    "openai-responses": _responses,
    "gemini": _gemini,
    "bedrock": _bedrock,
}


def edited_prefix(store):
    """The prompt changes and changes back, so only the later reply's note keeps the first thought out."""
    for format in BINDING:
        session, model = store.session(f"edited-{format}", **SETUP), MODELS[format]
        session.add_user_message("Count the washers.")
        answer(session, format, model, "Twelve.", "A thought from before the edit.")
        session.configure(system_prompt="You count in dozens.")
        session.add_user_message("Count them again.")
        answer(session, format, model, "One dozen.", "A thought from during the edit.")
        session.configure(system_prompt=SETUP["system_prompt"])
        session.add_user_message("And once more.")
        answer(session, format, model, "Still twelve.", "A thought from after the edit.")


def set_aside(store):
    """The second reply is also one that the server was told not to store."""
    session, model = store.session("set-aside", **SETUP), MODELS["openai-responses"]
    session.add_user_message("Count the rivets.")
    answer(session, "openai-responses", model, "Nine.", "A thought that the server refused.")
    session.add_user_message("Are you sure?")
    session.request("openai-responses", model=model)
    assert session.recover({"error": {"code": "invalid_encrypted_content"}}) == "retry"
    session.request("openai-responses", model=model, store=False)
    item = scripted(model, "Yes.", "A thought that came after the refusal.")
    session.add_response(fakes.reply("openai-responses", item))


def filler(store):
    """The second request ends on the assistant, so the model sees a turn that the record lacks."""
    session, model = store.session("filler", **SETUP), MODELS["anthropic"]
    session.add_user_message("List every part.")
    answer(session, "anthropic", model, "Bolts, nuts,", "The list is long.", stop="length")
    answer(session, "anthropic", model, "and washers.", "I was asked to go on.")


ISSUERS = {
    **{format: [(format, model)] for format, model in MODELS.items()},
    **{f"edited-{format}": [(format, MODELS[format])] for format in BINDING},
    "set-aside": [("openai-responses", MODELS["openai-responses"])],
    "filler": [("anthropic", MODELS["anthropic"])],
}
