"""Made-up models, and ways to run the loop, that the loop's tests share."""

import asyncio
import contextlib
import os
import signal
import time
import traceback

import turnkeep
from tests.providers.made_up import CLAUDE, chunk

CHAT = {"format": "openai-chat", "model": "gpt-4.1"}


def use(name, id="a", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def words(*texts):
    """The chunks of a whole Chat stream."""
    return [*(chunk(content=text) for text in texts), chunk("stop")]


def stalling(gate):
    def model(**request):
        yield chunk(content="So far")
        gate.wait(30)
        yield chunk(content=", and too late.")

    return model


def run_sync(session, model, tools=None, /, **options):
    return turnkeep.run(session, model, tools, **CLAUDE | options)


def run_on_a_loop(session, model, tools=None, /, **options):
    return asyncio.run(turnkeep.run_async(session, model, tools, **CLAUDE | options))


def opened(store, text="Go on."):
    session = store.session("s")
    session.add_user_message(text)
    return session


def calls_in(session):
    return [call for message in session.messages for call in message.tool_calls]


def statuses(session):
    return [call.status for call in calls_in(session)]


def results(request):
    """Of a request to Anthropic, as pairs of their text and whether they are errors."""
    blocks = [
        block
        for turn in request["messages"]
        if isinstance(turn["content"], list)
        for block in turn["content"]
    ]
    return [(one["content"], one.get("is_error", False)) for one in blocks if one["type"] == "tool_result"]


def text_in(events, type="text_delta"):
    return "".join(event.text for event in events if event.type == type)


def types(events):
    return [event.type for event in events]


def until(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.005)
    return found


@contextlib.contextmanager
def process(function):
    """A forked child, which is killed at the end if it is still there."""
    if (pid := os.fork()) == 0:
        try:
            function()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    try:
        yield pid
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
