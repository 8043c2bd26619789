"""Every public name, parameter, command and flag of the release is still offered."""

import asyncio

import pytest

import turnkeep
from tests import fakes
from tests.compatibility import flags, names
from tests.compatibility.frozen import RELEASE

NAMES = RELEASE.expected("names")


def test_the_library_offers_every_name():
    assert list(names.breaks(NAMES, names.offered())) == []


def test_the_command_offers_every_argument_and_flag():
    assert list(flags.breaks(RELEASE.expected("flags"), flags.offered())) == []


@pytest.mark.parametrize("name", ["run", "run_async"])
def test_the_loop_takes_its_options_and_passes_on_the_rest(name):
    options = {
        "max_rounds": 3,
        "safe_to_repeat": ["stock"],
        "needs_approval": ["stock"],
        "parallel": True,
        "context_window": 100_000,
        "summarize": lambda prompt: "A summary.",
        "on_event": print,
    }
    assert list(options) == NAMES[f"turnkeep.{name}"]["options"]
    session, seen = turnkeep.Session(), []
    session.add_user_message("Hi.")

    def model(**request):
        seen.append(request)
        return fakes.reply("anthropic", fakes.Reply("Hello."))

    params = {"model": "claude-sonnet-4-6", "max_tokens": 9}
    outcome = getattr(turnkeep, name)(session, model, {}, format="anthropic", **options, **params)
    outcome = asyncio.run(outcome) if name == "run_async" else outcome
    assert (outcome.reason, outcome.text) == ("finished", "Hello.")
    (request,) = seen
    assert params.items() <= request.items() and not options.keys() & request.keys()


def test_every_profile_can_be_named():
    for name in (
        *("claude-4.5", "claude-4.6", "claude-4.8", "claude-5.5", "claude", "gemini-2", "gemini-3", "gemini"),
        *("openai", "gpt-4", "gpt-oss", "mistral", "mistral-v3", "deepseek", "deepseek-chat", "qwen"),
        *("llama", "nova", "vertex", "llama.cpp", "ollama", "vllm"),
    ):
        assert turnkeep.Profile.of("openai-chat", name=name).issuer, name
