"""A turn of many tool calls, each result marked with its number, and a summary that keeps the marks."""

import re

from tests.support import STOCK, call
from turnkeep import Session


def work(session, steps, size=400):
    for step in steps:
        session.add_assistant_message(None, [call(f"c{step}")])
        session.add_tool_result(f"c{step}", "stock", f"<{step}> " + "x" * size)


def long_turn(session=None, steps=30):
    session = session or Session("Be brief.", tools=[STOCK])
    session.add_user_message("Count every bin.")
    work(session, range(steps))
    return session


def marks(text):
    return [int(mark) for mark in re.findall(r"<(\d+)>", text)]


def summarize(prompt):
    return "Seen: " + " ".join(f"<{mark}>" for mark in marks(prompt))
