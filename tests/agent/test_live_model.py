"""One conversation on a real model: followed, stopped, killed in mid-stream and in mid-tool, over three APIs.

Set TURNKEEP_TEST_SERVER to a server that speaks Chat, Messages and Responses, as llama.cpp's does, and
TURNKEEP_TEST_MODEL to its model. Without them the same test runs against a scripted server.
"""

import contextlib
import os
import time

import anthropic
import openai

import turnkeep
from tests import fakes
from tests.agent.support import process, statuses, text_in, types, until
from tests.fakes import Reply
from tests.support import assert_valid


def server():
    if url := os.environ.get("TURNKEEP_TEST_SERVER"):
        return contextlib.nullcontext(url.rstrip("/"))

    def ask(city):
        return Reply(calls=[(f"call_{city}", "get_weather", {"city": city})])

    story = Reply("Once upon a time there was a small boat on a wide grey sea, far from any shore.")
    return fakes.serve(
        [ask("Paris"), Reply("Cloudy."), ask("Oslo"), Reply("No answer."), story, story, Reply("The end.")]
    )


@turnkeep.tool
def get_weather(city: str, context: turnkeep.ToolContext) -> str:
    """Get the current weather in a city."""
    log, seconds = context.value
    with open(log, "a") as file:
        print(city, file=file)
    time.sleep(seconds)
    return "18 C and cloudy"


def agent(url, format, store, log, tools, hangs_in=None):
    """The events of one run."""
    options = {"api_key": "none", "max_retries": 0, "default_headers": {"Connection": "close"}}
    if format == "anthropic":
        create = anthropic.Anthropic(base_url=url, **options).messages.create
    else:
        client = openai.OpenAI(base_url=url + "/v1", **options)
        create = (client.chat.completions if format == "openai-chat" else client.responses).create
    events = turnkeep.stream(
        turnkeep.open(store).session("live"),
        create,
        tools,
        format=format,
        model=os.environ.get("TURNKEEP_TEST_MODEL", "scripted"),
        stream=True,
        max_rounds=3,
        tool_context=(log, 600 * (hangs_in == "tool")),
        **{"max_output_tokens" if format == "openai-responses" else "max_tokens": 60},
    )
    seen = []
    for event in events:
        seen.append(event)
        time.sleep(600 * (hangs_in == "stream" and types(seen).count("text_delta") == 3))
    return seen


def test_a_conversation_survives_a_stop_two_kills_and_three_apis(tmp_path):
    store, log = tmp_path / "store", tmp_path / "calls.log"
    log.touch()
    session = turnkeep.open(store).session("live")
    # A small model calls a tool only once it has seen that done.
    session.add_user_message("What is the weather in Rome?")
    session.add_assistant_message(
        None, [{"id": "call_rome", "name": "get_weather", "input": {"city": "Rome"}}]
    )
    session.add_tool_result("call_rome", "get_weather", "25 C and sunny")
    session.add_assistant_message("It is 25 C and sunny in Rome.")

    def finish(format, tools):
        events = agent(url, format, store, log, tools)
        assert events[-1].outcome.reason in ("finished", "length", "max_rounds")
        assert text_in(events) == text_in(session.follow()) and "message_finished" in types(events)
        assert_valid(session)

    def hanging(format, tools, hangs_in):
        return process(lambda: agent(url, format, store, log, tools, hangs_in))

    def is_streaming():
        return (last := session.messages[-1]).status == "streaming" and last.text

    with server() as url:
        session.add_user_message("What is the weather in Paris?")
        finish("openai-chat", [get_weather])
        assert session.messages[4].tool_calls[0].status == "completed"

        calls = len(log.read_text().splitlines())
        session.add_user_message("What is the weather in Oslo?")
        with hanging("anthropic", [get_weather], "tool"):
            until(lambda: len(log.read_text().splitlines()) > calls)
        assert_valid(session)
        killed = session.messages[-1]
        assert killed.tool_calls[0].status == "running" and types(session.follow())[-1] == "run_failed"
        finish("openai-responses", [get_weather])
        assert killed in session.messages

        session.add_user_message("Tell me a long story about a boat.")
        with hanging("openai-chat", [], "stream"):
            until(is_streaming)
            followed = []
            for event in session.follow():
                followed.append(event)
                if event.type == "text_delta":
                    session.stop()
        stopped = session.messages[-1]
        assert (followed[-1].outcome.reason, stopped.status) == ("stopped", "cut")
        assert text_in(followed) == stopped.text and not followed[-1].outcome.usage.complete

        session.add_user_message("Tell me a long story about a ship.")
        with hanging("openai-responses", [], "stream"):
            until(is_streaming)
        cut = session.messages[-1]
        assert (cut.status, bool(cut.text)) == ("cut", True)
        assert_valid(session)
        finish("anthropic", [])
        assert session.messages[-1].text

    # Each call ran once: Rome's never did, and the killed one has no result.
    assert len(log.read_text().splitlines()) == statuses(session).count("completed")
    print(*(f"{m.role} {m.status}: {m.text!r} {m.tool_calls or ''}" for m in session.messages), sep="\n")
