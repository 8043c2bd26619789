"""A small made-up history or reply in every format. Each string of content in them begins with SAID."""

import itertools
import json

SAID = "it is said"
_numbers = itertools.count(100)


def said():
    return f"{SAID} {next(_numbers)}"


def text(kind="text", key="text"):
    return {"type": kind, key: said()}


def city():
    return {"city": said()}


def anthropic_reply():
    thinking = {"type": "thinking", "thinking": said(), "signature": "c2ln"}
    return [thinking, text(), {"type": "tool_use", "id": "c1", "name": "weather", "input": city()}]


def chat_reply():
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(city())}}
    return {"role": "assistant", "content": said(), "reasoning_content": said(), "tool_calls": [call]}


def responses_reply():
    return [
        {"type": "reasoning", "id": "rs_1", "summary": [text("summary_text")], "encrypted_content": "c2ln"},
        {"type": "message", "role": "assistant", "content": [text("output_text")]},
        {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": json.dumps(city())},
    ]


def gemini_reply():
    call = {"functionCall": {"name": "weather", "args": city()}}
    return {"role": "model", "parts": [{"text": said(), "thought": True}, {"text": said()}, call]}


def interactions_reply():
    return [
        {"type": "thought", "signature": "c2ln", "summary": [text()]},
        {"type": "model_output", "content": [text()]},
        {"type": "function_call", "id": "c1", "name": "weather", "arguments": city()},
    ]


def bedrock_reply():
    thought = {"reasoningContent": {"reasoningText": {"text": said(), "signature": "c2ln"}}}
    call = {"toolUse": {"toolUseId": "c1", "name": "weather", "input": city()}}
    return {"role": "assistant", "content": [thought, {"text": said()}, call]}


def langchain_reply():
    calls = [{"name": "weather", "args": city(), "id": "c1"}]
    return {"type": "ai", "content": [text("reasoning", "reasoning"), text()], "tool_calls": calls}


def pydantic_reply():
    call = {"part_kind": "tool-call", "tool_name": "weather", "args": city(), "tool_call_id": "c1"}
    return {"kind": "response", "parts": [pydantic_part("thinking"), pydantic_part("text"), call]}


def pydantic_part(kind, **keys):
    return {"part_kind": kind, "content": said(), **keys}


def ollama_reply():
    calls = [{"function": {"name": "weather", "arguments": city()}}]
    return {"role": "assistant", "content": said(), "thinking": said(), "tool_calls": calls}


def plain(role):
    return {"role": role, "content": said()}


def dumped(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": fields}


def opencode(role, *parts):
    info = {"id": f"msg_{role}", "role": role, "time": {"created": 1}}
    return {"info": info, "parts": list(parts)}


def ui_call():
    return {"toolCallId": "c1", "state": "output-available", "input": city(), "output": said()}


HISTORIES = {
    "plain": [plain("system"), plain("user"), plain("assistant")],
    "anthropic": {
        "system": [text()],
        "messages": [
            plain("user"),
            {"role": "assistant", "content": anthropic_reply()},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [text()]}]},
        ],
    },
    "openai-chat": {
        "messages": [
            {"role": "user", "content": [text()]},
            chat_reply(),
            plain("tool") | {"tool_call_id": "c1"},
        ]
    },
    "openai-responses": {
        "instructions": said(),
        "input": [
            {"role": "user", "content": [text("input_text")]},
            *responses_reply(),
            {"type": "function_call_output", "call_id": "c1", "output": said()},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": said()}]},
        "contents": [
            {"role": "user", "parts": [{"text": said()}]},
            gemini_reply(),
            {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": city()}}]},
        ],
    },
    "gemini-interactions": {
        "system_instruction": said(),
        "input": [
            {"type": "user_input", "content": [text()]},
            *interactions_reply(),
            {"type": "function_result", "call_id": "c1", "name": "weather", "result": said()},
        ],
    },
    "bedrock": {
        "system": [{"text": said()}],
        "messages": [
            {"role": "user", "content": [{"text": said()}]},
            bedrock_reply(),
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": said()}]}}]},
        ],
    },
    "opencode": {
        "info": {"id": "ses_1"},
        "messages": [
            opencode("user", text()),
            opencode(
                "assistant",
                text("reasoning"),
                {
                    "type": "tool",
                    "callID": "c1",
                    "tool": "weather",
                    "state": {"status": "completed", "input": city(), "output": said()},
                },
            ),
        ],
    },
    "ai-sdk": [
        {"id": "1", "role": "user", "parts": [text()]},
        {
            "id": "2",
            "role": "assistant",
            "parts": [
                text("reasoning"),
                {"type": "tool-weather", **ui_call()},
                {"type": "step-start"},
                text(),
            ],
        },
    ],
    "ai-sdk model messages": [
        plain("user"),
        {
            "role": "assistant",
            "content": [
                text(),
                {"type": "tool-call", "toolCallId": "c1", "toolName": "weather", "input": city()},
            ],
        },
        {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": "c1", "output": text(key="value")}],
        },
    ],
    "langchain": [
        {"type": "human", "data": {"content": said()}},
        {"type": "ai", "data": langchain_reply()},
        dumped("ToolMessage", content=said(), tool_call_id="c1"),
        {"type": "ai", "content": said(), "additional_kwargs": {"reasoning_content": said()}},
    ],
    "pydantic-ai": [
        {"kind": "request", "instructions": said(), "parts": [pydantic_part("user-prompt")]},
        pydantic_reply(),
        {"kind": "request", "parts": [pydantic_part("tool-return", tool_name="weather", tool_call_id="c1")]},
    ],
    "sharegpt": {
        "system": said(),
        "conversations": [
            {"from": "human", "value": said()},
            {"from": "function_call", "value": {"name": "weather", "arguments": city()}},
            {"from": "observation", "value": said()},
            {"from": "gpt", "value": said()},
        ],
    },
    "ollama": {
        "messages": [
            plain("user") | {"images": ["cat.png"]},
            ollama_reply(),
            plain("tool") | {"tool_name": "weather"},
        ]
    },
}

REPLIES = {
    "anthropic": {"type": "message", "content": anthropic_reply(), "stop_reason": "tool_use"},
    "openai-chat": {
        "object": "chat.completion",
        "choices": [{"message": chat_reply(), "finish_reason": "stop"}],
    },
    "openai-responses": {"object": "response", "status": "completed", "output": responses_reply()},
    "gemini": {"candidates": [{"content": gemini_reply(), "finishReason": "STOP"}], "modelVersion": "gemini"},
    "gemini-interactions": {"object": "interaction", "status": "completed", "steps": interactions_reply()},
    "bedrock": {"output": {"message": bedrock_reply()}, "stopReason": "tool_use"},
    "langchain": langchain_reply(),
    "pydantic-ai": pydantic_reply(),
    "ollama": {"model": "qwen3", "message": ollama_reply(), "done": True},
}
