"""Scripted replies, which come out the same in every store."""

import zlib

from tests import fakes
from tests.support import STOCK

SETUP = {"system_prompt": "You keep the stock of a warehouse.", "tools": [STOCK]}
_USAGE = {
    "input_tokens": 900,
    "output_tokens": 70,
    "cached_tokens": 500,
    "cache_write_tokens": 100,
    "reasoning_tokens": 30,
}


def scripted(model, text="", reasoning=None, calls=(), **more):
    """Its ids and its signature follow from what it says."""
    serial = zlib.crc32(ascii((model, text, reasoning, calls)).encode()) % 1_000_000
    return fakes.Reply(text, list(calls), reasoning, model=model, serial=serial, **_USAGE, **more)


def stock(call_id, item="bolts"):
    return call_id, "stock", {"item": item}


def answer(session, format, model, *said, streamed=False, **more):
    """Makes a request, and stores a reply to it."""
    session.request(format, model=model)
    item = scripted(model, *said, **more)
    store_reply(session, fakes.events(format, item) if streamed else fakes.reply(format, item))


def store_reply(session, reply):
    """A list is the events of a stream."""
    if isinstance(reply, list):
        list(session.record(reply))
    else:
        session.add_response(reply)


def exchange(session, question, text):
    session.add_user_message(question)
    return session.add_assistant_message(text)
