"""A file or a reply is read whole, or refused with its cause. None is stored as less than it says."""

import copy
import json
import random
import re

import pytest

import turnkeep
from tests.ingest.samples import HISTORIES, REPLIES, SAID, said
from tests.ingest.saved import outline
from tests.support import said as sent_in
from turnkeep import Conversation, InvalidInput
from turnkeep._api.conversation import state_of
from turnkeep._ingest.detect import holds_history
from turnkeep._model import codec

ASKED = Conversation().with_user_message("Hi")
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]
CONTENT_KEYS = ("text", "message", "value", "content", "parts", "body", "images", "attachments")
# What surrounds the messages also has settings and facts of any name, which are not kept.
SURROUNDING = {"messages", "contents", "conversations", "choices", "candidates", "steps"}
SURROUNDING |= {"finish_reason", "finishReason", "stop_reason", "stopReason", "object", "done"}


def is_surrounding(holder):
    return (
        not SURROUNDING.isdisjoint(holder)
        or isinstance(holder.get("input"), list)
        or holder == {"id": "ses_1"}
    )


def objects_in(value):
    if isinstance(value, dict) and not is_surrounding(value):
        yield value
    for one in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(one)


def mutate(document, chance):
    holder = chance.choice(list(objects_in(document)))
    new = chance.choice([key for key in (*CONTENT_KEYS, "utterance", "output") if key not in holder])
    if holder and chance.random() < 0.6:
        holder[new] = holder.pop(chance.choice(list(holder)))
    else:
        holder[new] = chance.choice([said(), [said()], {"text": said()}, [{"type": "text", "text": said()}]])


def content_in(text):
    return set(re.findall(rf"{SAID} \d+", text))


def record_of(history):
    return b"".join(map(codec.encode, (*state_of(history).setup.system, *history.messages))).decode()


SAMPLES = [pytest.param(turnkeep.read, one, id=name) for name, one in HISTORIES.items()]
SAMPLES += [
    pytest.param(ASKED.with_assistant_message, one, id=f"{name} reply") for name, one in REPLIES.items()
]


@pytest.mark.parametrize(("read", "sample"), SAMPLES)
def test_every_string_of_content_in_what_is_accepted_is_in_the_record(read, sample):
    whole = read(sample)
    assert content_in(f"{whole.system_prompt}{outline(whole)}") == content_in(json.dumps(sample))
    for seed in range(150):
        chance, document = random.Random(seed), copy.deepcopy(sample)
        for _ in range(chance.choice((1, 1, 2))):
            mutate(document, chance)
        try:
            history = read(document)
        except InvalidInput:
            continue
        assert content_in(json.dumps(document)) <= content_in(record_of(history)), (seed, document)


@pytest.mark.parametrize("key", ["text", "message", "value", "Body", "utterance"])
@pytest.mark.parametrize(
    ("format", "first"),
    [(name, {"role": "user", "content": "Hi"}) for name in ("anthropic", "openai-chat", "openai-responses")]
    + [
        ("bedrock", {"role": "user", "content": [{"text": "Hi"}]}),
        ("gemini", {"role": "user", "parts": ["Hi"]}),
    ],
)
def test_content_under_another_key_is_refused_with_its_place(key, format, first):
    with pytest.raises(InvalidInput, match=rf'messages\[1\]: "{key}" holds content'):
        turnkeep.read([first, {"role": "assistant", key: "Hello."}], format)


@pytest.mark.parametrize(
    ("source", "key"),
    [
        ([CHAT[0] | {"attachments": [{"url": "https://a.example/b.pdf"}]}], "attachments"),
        ([{"role": "user", "content": "", "remark": "Is it raining?"}], "remark"),
        ([{"role": "user", "content": [{"type": "text", "value": "Hi"}]}], "value"),
        ([{"role": "tool", "tool_call_id": "c1", "output": "21"}], "output"),
        ([{"role": "assistant", "tool_calls": [{"function": {"name": "f", "args": {"n": 1}}}]}], "args"),
        ({"messages": CHAT[:1], "response": {"choices": [{"message": CHAT[1]}]}}, "response"),
        ({"messages": [], "input": CHAT}, "input"),
    ],
)
def test_so_is_content_beside_a_message(source, key):
    with pytest.raises(InvalidInput, match=f'"{key}" holds content'):
        turnkeep.read(source)


@pytest.mark.parametrize(
    "reply",
    [
        {"output": {"text": "Hello."}},
        {"choices": [{"content": "Hello."}]},
        {"choices": [{"message": {"role": "assistant", "text": "Hello."}}]},
        {"candidates": [{"output": "Hello."}]},
        {"candidates": [{"content": {"text": "Hello."}}]},
        {"object": "response", "output": [], "output_text": "Hello."},
        {"model": "claude", "content": [], "completion": "Hello."},
    ],
)
def test_a_reply_is_not_stored_as_an_empty_one(reply):
    with pytest.raises(InvalidInput, match="holds content"):
        ASKED.with_assistant_message(reply)


@pytest.mark.parametrize(
    "source",
    [
        {"contents": [{"name": "a.txt", "size": 3}]},
        [{"parts": [{"sku": 1}]}],
        [{"role": "model", "parts": [{"type": "file", "url": "https://a.example/b.png"}]}],
        {"input": [{"type": "user", "text": "Hi"}]},
        [{"type": "human", "data": {"content": "Hi"}}, {"type": "robot", "data": {"content": "Hello."}}],
    ],
)
def test_what_only_resembles_an_entry_is_refused(source):
    with pytest.raises(InvalidInput, match=r"\[[01]\]: "):
        turnkeep.read(source)


def test_what_programs_note_on_a_message_is_no_content():
    notes = {"id": "m1", "createdAt": "1 May 2026", "error": "It timed out.", "sender": "The triage agent"}
    messages = [CHAT[0] | notes | {"text": "Hi", "files": []}, {"role": "assistant", "content": "", **notes}]
    body = {"messages": messages, "prompt": "Hi", "text": "<user>Hi</user>"}
    for format in ("openai-chat", "anthropic", "openai-responses"):
        assert [one.text for one in turnkeep.read(body, format).messages] == ["Hi", ""]


@pytest.mark.parametrize("key", ["system", "system_prompt", "instructions", "systemInstruction"])
@pytest.mark.parametrize("history", [{"messages": CHAT}, {"input": CHAT}, {"contents": ["Hi"]}])
def test_a_system_prompt_is_read_under_any_formats_key(key, history):
    assert turnkeep.read(history | {key: "Be brief."}).system_prompt == "Be brief."


def test_a_block_that_is_two_blocks_is_read_as_both():
    gemini = {"role": "model", "parts": [{"functionCall": {"name": "f"}, "text": "Looking."}]}
    bedrock = {
        "role": "assistant",
        "content": [{"text": "Looking.", "toolUse": {"toolUseId": "c", "name": "f"}}],
    }
    for message in (gemini, bedrock):
        assert outline(turnkeep.read([message])) == [("assistant", "Looking.", ("f", {}, "running", None))]


def test_an_unknown_block_and_data_with_a_type_reach_other_providers():
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    history = turnkeep.read(
        [
            {"role": "user", "content": [{"type": "markdown", "source": "Is it raining?"}]},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": [{"type": "city", "label": "Oslo"}]},
        ]
    )
    assert all(words in sent_in(history.request("gemini")) for words in ("Is it raining?", "Oslo"))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ({"message": "Hi", "chat_history": [{"role": "USER", "message": "Hi"}]}, "Cohere's first"),
        ([{"role": "CHATBOT", "message": "Hello."}], "Cohere's first"),
        ([CHAT[0], {"role": "assistant", "content": "", "tool_plan": "I will look."}], "Cohere's second"),
        ([CHAT[0], {"role": "tool", "content": [{"type": "document", "document": {}}]}], "Cohere's second"),
        ({"model": "command-a", "messages": CHAT, "documents": ["It rains."]}, "Cohere's second"),
        ({"model": "base", "prompt": "Once upon"}, "text completion"),
        ([{"title": "Rain", "mapping": {}}] * 2, "ChatGPT"),
        ([{"uuid": "1", "name": "Rain", "chat_messages": []}], "Claude.ai"),
        ([{"header": "Gemini Apps", "title": "Prompted Hi", "products": ["Gemini Apps"]}], "Takeout"),
        ([{"id": "1", "chat": {"history": {}, "messages": CHAT}}], "Open WebUI"),
        ({"runSettings": {}, "chunkedPrompt": {}}, "AI Studio"),
        ({"conversationId": "1", "endpoint": "openAI", "messages": []}, "LibreChat"),
        ([{"user_name": "A", "character_name": "B"}], "SillyTavern"),
        ({"responderUsername": "Copilot", "requests": []}, "VS Code"),
        ({"sessionId": "1", "projectHash": "2", "messages": []}, "Gemini CLI"),
        ({"prompt": "Hi", "chosen": CHAT, "rejected": CHAT}, "preference"),
        ({"prompt": CHAT[:1], "completion": CHAT[1:]}, "training record"),
        ({"conversations": [], "chosen": {}, "rejected": {}}, "preference"),
        ([{"instruction": "Greet.", "input": "", "output": "Hello."}] * 2, "Alpaca"),
        ([{"type": "system", "subtype": "init", "session_id": "1", "uuid": "2"}] * 2, "claude -p"),
        ([{"type": "thread.started", "thread_id": "1"}, {"type": "turn.started"}], "codex exec"),
        ([{"type": "text", "sessionID": "1", "part": {}}], "opencode run"),
        ([{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}], "OpenTelemetry"),
    ],
)
def test_what_is_known_and_not_read_is_refused_by_name(source, name):
    lines = "\n".join(map(json.dumps, source if isinstance(source, list) else [source]))
    for spelled in (source, json.dumps(source), lines):
        with pytest.raises(InvalidInput, match=rf"{name}.*does not read that; \w"):
            turnkeep.read(spelled)


@pytest.mark.parametrize(
    "reply",
    [{"text": "Hello.", "generation_id": "1"}, {"id": "1", "finish_reason": "COMPLETE", "message": CHAT[1]}],
)
def test_so_are_coheres_replies(reply):
    with pytest.raises(InvalidInput, match="Cohere"):
        ASKED.with_assistant_message(reply)


def test_a_whole_history_is_told_from_its_entries_and_from_replies():
    for history in HISTORIES.values():
        assert holds_history(history) == isinstance(history, dict)
        lists = history.values() if isinstance(history, dict) else [history]
        assert not any(holds_history(entry) for one in lists if isinstance(one, list) for entry in one)
    assert not any(map(holds_history, REPLIES.values()))
