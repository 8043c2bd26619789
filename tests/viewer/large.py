"""A long session whose results are JSON, for the test of a page's size and for the benchmark."""

import json
import random

import turnkeep

WORDS = ["bolts", "café", "gasket", "hinge", "in stock", "on the van", "packed", "rivet", "washer", "Zürich"]


def _result(chance, number):
    def order():
        return {
            "id": f"{chance.getrandbits(48):012x}",
            "item": chance.choice(WORDS),
            "count": chance.randrange(500),
            "price": round(chance.uniform(1, 900), 2),
            "paid": chance.random() < 0.5,
            "tags": chance.sample(WORDS, 2),
        }

    return json.dumps({"page": f"page-{number}.", "orders": [order() for _ in range(17)]})


def large_session(rounds):
    """The session, and the bytes of its text, call ids, arguments and results. A result has about 2 KB."""
    chance, session, content = random.Random(0), turnkeep.Session(), []
    for number in range(1, rounds + 1):
        if number % 10 == 1:
            content.append(question := f"Question {number}. Which of these orders are still open?")
            session.add_user_message(question)
        text, call_id, given = (
            f"I shall read page {number}.",
            f"toolu_{chance.getrandbits(96):024x}",
            {"page": number},
        )
        cached = 0 if number % 100 == 0 else 700 * (number - 1)
        usage = {
            "input_tokens": 4,
            "output_tokens": chance.randrange(40, 90),
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 700 * number - cached,
        }
        blocks = [
            {"type": "text", "text": text},
            {"type": "tool_use", "id": call_id, "name": "orders", "input": given},
        ]
        reply = {
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-6",
            "stop_reason": "tool_use",
        }
        session.add_response(reply | {"content": blocks, "usage": usage})
        session.add_tool_result(
            call_id, "orders", result := _result(chance, number), is_error=number % 50 == 0
        )
        content += [text, call_id, json.dumps(given), result]
    return session, len("".join(content).encode())
