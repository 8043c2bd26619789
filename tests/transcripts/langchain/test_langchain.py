"""LangChain's messages, as langchain-core itself makes and saves them."""

import functools
import json
import operator

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.load import dumpd, dumps
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from langchain_core.prompt_values import ChatPromptValue

import turnkeep
from tests.ingest.saved import PIXEL, PIXEL_URL, outline
from tests.support import assert_valid, said
from turnkeep import Conversation, InvalidInput

OSLO = {"city": "Oslo"}
CALL = {"name": "weather", "args": OSLO, "id": "c1"}
USAGE = {"input_tokens": 100, "output_tokens": 30, "total_tokens": 130}
USAGE |= {"input_token_details": {"cache_read": 60}, "output_token_details": {"reasoning": 10}}
MESSAGES = [
    SystemMessage("Be brief."),
    HumanMessage(["Where is this?", {"type": "image", "base64": PIXEL, "mime_type": "image/png"}]),
    AIMessage(
        "Looking.",
        tool_calls=[CALL, {"name": "map", "args": {"lc": 1}, "id": "c2"}],
        usage_metadata=USAGE,
        response_metadata={"model_name": "gpt-4.1", "finish_reason": "tool_calls"},
    ),
    ToolMessage("No such map.", tool_call_id="c2", status="error", artifact={"raw": object()}),
    ToolMessage("21 degrees", tool_call_id="c1"),
    ChatMessage("Oslo.", role="assistant"),
]
SAVED = {
    "objects": lambda messages: messages,
    "messages_to_dict": lambda messages: json.dumps(messages_to_dict(messages), default=str),
    "dumpd": dumpd,
    "dumps": dumps,
    "model_dump": lambda messages: json.dumps([one.model_dump() for one in messages], default=str),
    "lines": lambda messages: "\n".join(map(dumps, messages)),
    "state": lambda messages: {"messages": messages, "answer": "The graph's own."},
    "checkpoint": lambda messages: dumps({"v": 4, "channel_values": {"messages": messages}}),
    "prompt": lambda messages: dumps(ChatPromptValue(messages=messages)),
}


def answering(*messages):
    return turnkeep.read([HumanMessage("Weather?"), *messages])


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("format", [None, "langchain"])
def test_each_way_of_saving_reads_alike(way, format):
    history = turnkeep.read(SAVED[way](MESSAGES), format)
    calls = ("weather", OSLO, "completed", "21 degrees"), ("map", {"lc": 1}, "error", "No such map.")
    assert history.system_prompt == "Be brief."
    assert outline(history) == [
        ("user", "Where is this?", ("image/png", PIXEL_URL)),
        ("assistant", "Looking.", *calls),
        ("assistant", "Oslo."),
    ]
    reply = history.messages[1]
    assert (reply.model, reply.info.finish) == ("gpt-4.1", "tool-calls")
    assert reply.usage == turnkeep.Usage(input=40, output=20, reasoning=10, cache_read=60)


def test_objects_go_wherever_messages_do(store):
    session = store.session("s")
    session.replace(MESSAGES)
    assert outline(session) == outline(Conversation(messages=MESSAGES)) == outline(turnkeep.read(MESSAGES))
    assert_valid(session)
    session.add_user_message(HumanMessage("And now?"))
    session.add_response(AIMessage("", tool_calls=[CALL | {"id": "c3"}], usage_metadata=USAGE))
    assert [(call.id, call.status) for call in session.pending_tool_calls] == [("c3", "pending")]
    assert session.usage.total == 260


@pytest.mark.parametrize("first", [0, 1])
def test_they_mix_with_plain_messages_and_pairs(first):
    call = {"id": "c2", "type": "function", "function": {"name": "map", "arguments": "{}"}}
    ours = [AIMessage("", tool_calls=[CALL]), {"role": "tool", "tool_call_id": "c1", "content": "21"}]
    theirs = [
        {"role": "assistant", "tool_calls": [call]},
        ToolMessage("North", tool_call_id="c2").model_dump(),
    ]
    history = turnkeep.read([("human", "Hi"), *(ours + theirs if first else theirs + ours)])
    assert {one[1][3] for one in outline(history)[1:]} == {"21", "North"}


def test_one_in_a_list_of_responses_items_is_not_taken_for_an_item():
    items = [{"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}"}]
    items += [{"type": "tool", "tool_call_id": "c1", "content": "21"}, {"type": "human", "content": "Hi"}]
    assert outline(turnkeep.read(items)) == [("assistant", ("f", {}, "completed", "21")), ("user", "Hi")]


def in_standard_blocks(message):
    facts = message.response_metadata | {"output_version": "v1"}
    return AIMessage(message.content_blocks, tool_calls=message.tool_calls, response_metadata=facts)


SIGNED = {
    "anthropic": (
        "claude-sonnet-4-6",
        [{"type": "thinking", "thinking": "Hm.", "signature": "U0lHTkVE"}],
        {"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO},
        "anthropic",
    ),
    "bedrock_converse": (
        "us.anthropic.claude-sonnet-4-6",
        [{"type": "reasoning_content", "reasoning_content": {"text": "Hm.", "signature": "U0lHTkVE"}}],
        {"type": "tool_use", "id": "c1", "name": "weather", "input": OSLO},
        "bedrock",
    ),
    "openai": (
        "gpt-5.5",
        [
            {
                "type": "reasoning",
                "id": "rs_1",
                "summary": [{"type": "summary_text", "text": text} for text in ("Hm.", "So.")],
                "encrypted_content": "U0lHTkVE",
            }
        ],
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "weather", "arguments": "{}"},
        "openai-responses",
    ),
    "google_genai": (
        "gemini-3.6-flash",
        [{"type": "thinking", "thinking": "Hm.", "signature": "U0lHTkVE"}],
        {"type": "text", "text": "Looking."},
        "gemini",
    ),
}


@pytest.mark.parametrize("vendor", SIGNED)
@pytest.mark.parametrize("spelled", [lambda message: message, in_standard_blocks], ids=["native", "standard"])
def test_signed_reasoning_goes_back_to_its_provider_alone(vendor, spelled):
    model, thoughts, block, format = SIGNED[vendor]
    facts = {"model_provider": vendor, "model_name": model}
    reply = AIMessage(json.loads(json.dumps([*thoughts, block])), tool_calls=[CALL], response_metadata=facts)
    history = answering(spelled(reply), ToolMessage("21", tool_call_id="c1"))
    assert [call.input for call in history.messages[1].tool_calls] == [OSLO]
    request = str(history.request(format, model=model))
    assert (request.count("U0lHTkVE"), request.count("Hm.")) == (1, 1)
    assert "U0lHTkVE" not in str(history.request("openai-chat", model="gpt-4.1"))
    assert_valid(history)


def test_what_stands_in_additional_kwargs_is_read():
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
    reply = {"type": "ai", "data": {"content": "", "additional_kwargs": {"tool_calls": [call]}}}
    old = AIMessage("", additional_kwargs={"function_call": call["function"], "reasoning_content": "Hm."})
    refusal = AIMessage("", additional_kwargs={"refusal": "No."})
    history = answering(
        reply, ToolMessage("21", tool_call_id="c1"), old, FunctionMessage("22", name="weather"), refusal
    )
    assert outline(history)[1:] == [
        ("assistant", ("weather", OSLO, "completed", "21")),
        ("assistant", ("reasoning", "Hm."), ("weather", OSLO, "completed", "22")),
        ("assistant", "No."),
    ]


def test_geminis_signature_on_a_call_goes_back():
    extra = {"__gemini_function_call_thought_signatures__": {"c1": "U0lHTkVE"}}
    history = answering(AIMessage("", tool_calls=[CALL], additional_kwargs=extra))
    assert history.request("gemini")["contents"][1]["parts"][0]["thoughtSignature"] == "U0lHTkVE"


def test_an_invalid_call_keeps_its_arguments_and_never_runs():
    invalid = {"name": "weather", "args": '{"city": "Os', "id": "c1", "error": "It is not JSON."}
    history = (
        Conversation()
        .with_user_message("Hi")
        .with_assistant_message(AIMessage("", invalid_tool_calls=[invalid]))
    )
    assert history.pending_tool_calls == []
    assert '{"city": "Os' in said(history.request("anthropic"))


@pytest.mark.parametrize("way", ["objects", "messages_to_dict", "dumps"])
def test_chunks_add_up_as_they_do_in_langchain(way):
    chunks = list(GenericFakeChatModel(messages=iter(["Let me look."])).stream("Hi"))
    assert outline(turnkeep.read(SAVED[way](chunks * 2))) == [("assistant", "Let me look.")] * 2
    pieces = [{"name": "weather", "id": "c1", "args": '{"ci'}, {"args": 'ty": "Oslo"}'}]
    chunks = [
        AIMessageChunk("So", tool_call_chunks=[one | {"index": 0}], usage_metadata=USAGE) for one in pieces
    ]
    ours, theirs = (
        turnkeep.read(SAVED[way](one)) for one in (chunks, [functools.reduce(operator.add, chunks)])
    )
    assert outline(ours) == outline(theirs) == [("assistant", "SoSo", ("weather", OSLO, "running", None))]
    assert ours.usage == theirs.usage


def test_a_stream_of_chunks_is_not_recorded_as_an_empty_reply():
    chunks = [AIMessageChunk("Hel", usage_metadata=USAGE), AIMessageChunk("lo")]
    session = turnkeep.open("memory:").session("s")
    session.add_user_message("Hi")
    with pytest.raises(InvalidInput, match="add_response"):
        list(session.record(chunks))
    assert session.add_response(chunks).text == "Hello"


@pytest.mark.parametrize(
    ("block", "gist"),
    [
        ({"type": "image_url", "image_url": {"url": PIXEL_URL}}, ("image/png", PIXEL_URL)),
        ({"type": "image", "source_type": "base64", "data": PIXEL}, ("image/png", PIXEL_URL)),
        ({"type": "image", "url": "https://a.example/b.png"}, ("image/png", "https://a.example/b.png")),
        ({"type": "media", "mime_type": "image/png", "data": PIXEL}, ("image/png", PIXEL_URL)),
        ({"type": "text-plain", "text": "Hi"}, ("text/plain", "data:text/plain;base64,SGk=")),
        (
            {"type": "file", "file_id": "file-1", "extras": {"filename": "a.pdf"}},
            ("application/pdf", "a.pdf"),
        ),
        ({"type": "non_standard", "value": {"type": "poll", "title": "Tea?"}}, ("provider", "Tea?")),
        (
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}},
            ("image/png", PIXEL_URL),
        ),
    ],
)
def test_blocks_of_every_spelling(block, gist):
    for message in (HumanMessage([block]), {"type": "human", "content": [block]}):
        assert outline(turnkeep.read([message])) == [("user", gist)]


def test_a_tools_data_and_a_servers_search_reach_every_model():
    search = [
        {"type": "server_tool_call", "id": "s1", "name": "web_search", "args": {"query": "rain"}},
        {"type": "server_tool_result", "tool_call_id": "s1", "status": "success", "output": ["None today"]},
    ]
    data = ToolMessage([{"type": "city", "label": "Bergen"}], tool_call_id="c1")
    sent = said(answering(AIMessage(search, tool_calls=[CALL]), data).request("openai-chat"))
    assert all(word in sent for word in ("rain", "None today", "Bergen"))


def test_an_order_to_remove_a_message_is_refused():
    with pytest.raises(InvalidInput, match=r"messages\[1\]: a RemoveMessage"):
        answering(RemoveMessage(id="1"))
