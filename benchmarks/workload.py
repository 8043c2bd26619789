"""The conversation that every peer stores, its wire formats, and the check that it all came back."""

import functools
import json
import random
import string
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Json = dict[str, Any]

ROUNDS_PER_TURN = 10
TOOL = "read_file"
MODEL = "gpt-5"


class Round(NamedTuple):
    number: int
    text: str
    call_id: str
    arguments: str
    result: str


class Turn(NamedTuple):
    """A user message and the rounds that follow it."""

    question: str
    rounds: list[Round]


@functools.cache
def _prose() -> str:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(3000)]
    return "\n".join(" ".join(chance.choices(words, k=11)) for _ in range(1500))


def text(label: str, number: int, length: int) -> str:
    """Its first word is unique, so no store can share it and a search can find it."""
    start = (number * 7919 + length) % (len(_prose()) - length)
    return f"{label}{number} {_prose()[start : start + length]}"[: length - 1] + "."


def round_at(number: int) -> Round:
    arguments = json.dumps({"path": f"src/module_{number}.py"})
    reply, result = text("reply", number, 200), text("result", number, 2048)
    return Round(number, reply, f"call_{number:024}", arguments, result)


def turns(start: int, stop: int) -> Iterator[Turn]:
    """Rounds `start` to `stop`, both multiples of ten."""
    for first in range(start, stop, ROUNDS_PER_TURN):
        yield Turn(text("question", first, 100), [round_at(first + at) for at in range(ROUNDS_PER_TURN)])


def contents(rounds: int) -> Iterator[str]:
    for turn in turns(0, rounds):
        yield turn.question
        for one in turn.rounds:
            yield from (one.text, one.call_id, one.arguments, one.result)


def payload(rounds: int) -> int:
    """The bytes of text, call ids, arguments and results, with no framing."""
    return sum(map(len, contents(rounds)))


def expect_complete(found: Iterable[str], rounds: int) -> None:
    pieces = iter(found)
    for at, wanted in enumerate(contents(rounds)):
        if (piece := next(pieces, None)) != wanted:
            raise AssertionError(f"piece {at} of the history should be {wanted!r:.60}, but is {piece!r:.60}")
    if (piece := next(pieces, None)) is not None:
        raise AssertionError(f"the history goes on after {rounds} rounds, with {piece!r:.60}")


def user_item(question: str) -> Json:
    return {"role": "user", "content": question}


def reply_items(one: Round) -> list[Json]:
    content = [{"type": "output_text", "text": one.text, "annotations": []}]
    message = {"type": "message", "id": f"msg_{one.number:048}", "role": "assistant", "content": content}
    call = {"type": "function_call", "id": f"fc_{one.number:048}", "call_id": one.call_id, "name": TOOL}
    return [message | {"status": "completed"}, call | {"arguments": one.arguments, "status": "completed"}]


def response(number: int, output: list[Json], input_tokens: int = 1000) -> Json:
    usage = {"input_tokens": input_tokens, "output_tokens": 80, "total_tokens": input_tokens + 80}
    envelope = {"id": f"resp_{number:048}", "object": "response", "model": MODEL, "status": "completed"}
    return envelope | {"output": output, "usage": usage}


def result_item(one: Round) -> Json:
    return {"type": "function_call_output", "call_id": one.call_id, "output": one.result}


def batches(turn: Turn) -> list[list[Json]]:
    """A turn as Responses items, grouped by commit."""
    groups = [[user_item(turn.question)]]
    for one in turn.rounds:
        groups += [reply_items(one), [result_item(one)]]
    return groups


def chat_messages(turn: Turn) -> Iterator[Json]:
    yield user_item(turn.question)
    for one in turn.rounds:
        call = {"id": one.call_id, "type": "function", "function": {"name": TOOL, "arguments": one.arguments}}
        yield {"role": "assistant", "content": one.text, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": one.call_id, "content": one.result}


def _plain(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def in_responses(items: Iterable[Json]) -> Iterator[str]:
    for item in items:
        if item.get("type") == "function_call":
            # One peer changes the spacing.
            yield from (item["call_id"], json.dumps(json.loads(item["arguments"])))
        else:
            yield _plain(item["output"] if "output" in item else item["content"])


def in_chat(messages: Iterable[Json]) -> Iterator[str]:
    for message in messages:
        yield _plain(message["content"])
        for call in message.get("tool_calls", ()):
            yield from (call["id"], call["function"]["arguments"])


def in_anthropic(messages: Iterable[Json]) -> Iterator[str]:
    for content in (message["content"] for message in messages):
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                yield from (block["id"], json.dumps(block["input"]))
            else:
                yield block["text"] if block["type"] == "text" else _plain(block["content"])


def in_parts(messages: Iterable[Json]) -> Iterator[str]:
    """For the messages as the file store writes them."""
    for part in (part for message in messages for part in message["parts"]):
        if part["type"] == "text":
            yield part["text"]
        elif part["type"] == "tool":
            yield from (part["callID"], json.dumps(part["state"]["input"]), part["state"]["output"])
