"""One conversation on a real model: killed in mid-stream and in mid-tool, and moved across three APIs.

Set TURNKEEP_TEST_SERVER to a server that speaks Chat, Messages and Responses, as llama.cpp's does, and
TURNKEEP_TEST_MODEL to its model. Without them the same test runs against a scripted server.
"""

import contextlib
import os
import subprocess
import sys
import time

import turnkeep
from tests import fakes
from tests.fakes import Reply
from tests.support import assert_valid

WEATHER = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}

AGENT = """
import sys, time, anthropic, openai, turnkeep
store, server, model, format, hang, log = sys.argv[1:]

def get_weather(city):
    with open(log, "a") as file:
        print(city, file=file)
    time.sleep(600 * (hang == "tool"))
    return "18 C and cloudy"

session, events = turnkeep.open(store).session("live"), []

def on_event(event):
    events.append(event)
    time.sleep(600 * (hang == "stream" and len(events) == 6))

options = {"api_key": "none", "max_retries": 0, "default_headers": {"Connection": "close"}}
claude = anthropic.Anthropic(base_url=server, **options)
gpt = openai.OpenAI(base_url=server + "/v1", **options)
create, limit = {
    "openai-chat": (gpt.chat.completions.create, "max_tokens"),
    "anthropic": (claude.messages.create, "max_tokens"),
    "openai-responses": (gpt.responses.create, "max_output_tokens"),
}[format]
outcome = turnkeep.run(
    session, create, {"get_weather": get_weather},
    format=format, model=model, stream=True, max_rounds=3, on_event=on_event, **{limit: 60},
)
print(outcome.reason)
"""


def server():
    if url := os.environ.get("TURNKEEP_TEST_SERVER"):
        return contextlib.nullcontext(url.rstrip("/"))

    def ask(city):
        return Reply(calls=[(f"call_{city}", "get_weather", {"city": city})])

    story = Reply("Once upon a time there was a small boat on a wide grey sea, far from any shore.")
    return fakes.serve(
        [ask("Paris"), Reply("Cloudy."), ask("Oslo"), Reply("No answer."), story, Reply("The end.")]
    )


def test_a_conversation_survives_two_kills_and_three_apis(tmp_path):
    store, log = tmp_path / "store", tmp_path / "calls.log"
    log.touch()
    session = turnkeep.open(store).session("live", tools=[WEATHER])
    # A small model calls a tool only once it has seen that done.
    session.add_user_message("What is the weather in Rome?")
    session.add_assistant_message(
        None, [{"id": "call_rome", "name": "get_weather", "input": {"city": "Rome"}}]
    )
    session.add_tool_result("call_rome", "get_weather", "25 C and sunny")
    session.add_assistant_message("It is 25 C and sunny in Rome.")

    def command(format, hang):
        model = os.environ.get("TURNKEEP_TEST_MODEL", "scripted")
        return [sys.executable, "-c", AGENT, store, url, model, format, hang, log]

    def finish(format):
        before = len(session)
        done = subprocess.run(command(format, "never"), capture_output=True, text=True, timeout=300)
        assert done.stdout.strip() in ("finished", "length", "max_rounds"), done.stderr
        assert len(session) > before
        assert_valid(session)

    def kill(format, hang, ready):
        with subprocess.Popen(command(format, hang)) as agent:
            try:
                while not ready():
                    assert agent.poll() is None, f"the agent ended before it could be killed in its {hang}"
                    time.sleep(0.05)
            finally:
                agent.kill()
        assert_valid(session)

    with server() as url:
        session.add_user_message("What is the weather in Paris?")
        finish("openai-chat")
        assert session.messages[4].tool_calls[0].status == "completed"

        calls = len(log.read_text().splitlines())
        session.add_user_message("What is the weather in Oslo?")
        kill("anthropic", "tool", lambda: len(log.read_text().splitlines()) > calls)
        killed = session.messages[-1]
        assert killed.tool_calls[0].status == "running"
        finish("openai-responses")
        assert killed in session.messages

        session.configure(tools=None)
        session.add_user_message("Tell me a long story about a boat.")
        kill(
            "openai-responses",
            "stream",
            lambda: session.messages[-1].status == "streaming" and session.messages[-1].text,
        )
        cut = session.messages[-1]
        assert (cut.status, bool(cut.text)) == ("cut", True)
        finish("anthropic")
        assert session.messages[-1].text

    answered = [
        one for message in session.messages for one in message.tool_calls if one.status == "completed"
    ]
    # Each call ran once: Rome's never did, and the killed one has no result.
    assert len(log.read_text().splitlines()) == len(answered)
    print(*(f"{m.role} {m.status}: {m.text!r} {m.tool_calls or ''}" for m in session.messages), sep="\n")
