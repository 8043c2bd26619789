"""Compaction in the loop."""

import pytest
from google.genai import types as gemini

import turnkeep
from tests import fakes
from tests.agent.support import CHAT, run_sync, types, use, words
from tests.fakes import MODELS, Reply
from tests.providers.made_up import CLAUDE, asked, claude, script
from tests.support import STOCK, said

SHAPE = {"type": "json_schema", "schema": {"title": "SHAPED"}}


def long_session(**settings):
    session = turnkeep.Session(**settings)
    for number in range(12):
        session.add_user_message(f"Question {number}. " * 30)
        session.add_assistant_message(f"<think>Private {number}.</think>" + f"Answer {number}. " * 30)
    session.add_user_message("And now?")
    return session


@pytest.mark.parametrize(
    ("format", "params"),
    [
        (
            "anthropic",
            {
                "output_config": {"format": SHAPE, "effort": "KEPT"},
                "stop_sequences": ["SHAPED"],
                "max_tokens": 7,
            },
        ),
        (
            "anthropic",
            {
                "tool_choice": {"name": "SHAPED"},
                "system": "SHAPED",
                "extra_body": {"output_format": SHAPE},
                "service_tier": "KEPT",
                "max_tokens": 7,
            },
        ),
        (
            "openai-chat",
            {
                "response_format": SHAPE,
                "stop": "SHAPED",
                "extra_body": {"grammar": "SHAPED", "host": "KEPT"},
                "max_completion_tokens": 7,
            },
        ),
        ("openai-responses", {"text": {"format": SHAPE, "verbosity": "KEPT"}, "max_output_tokens": 7}),
        (
            "gemini",
            {
                "config": {
                    "responseJsonSchema": SHAPE,
                    "tools": [STOCK],
                    "labels": {"a": "KEPT"},
                    "maxOutputTokens": 7,
                }
            },
        ),
        (
            "gemini",
            {
                "config": gemini.GenerateContentConfig(
                    stop_sequences=["SHAPED"], labels={"a": "KEPT"}, max_output_tokens=7
                )
            },
        ),
        (
            "gemini-interactions",
            {
                "response_format": SHAPE,
                "generation_config": {
                    "stop_sequences": ["SHAPED"],
                    "thinking_level": "KEPT",
                    "max_output_tokens": 7,
                },
            },
        ),
        (
            "bedrock",
            {
                "outputConfig": {"textFormat": SHAPE, "effort": "KEPT"},
                "toolConfig": {"toolChoice": "SHAPED"},
                "inferenceConfig": {"stopSequences": ["SHAPED"], "maxTokens": 7},
            },
        ),
    ],
)
def test_a_summary_is_asked_for_with_no_schema_stop_or_tool(format, params):
    model, session = script(fakes.reply(format, Reply("Short."))), long_session(tools=[STOCK])
    turnkeep.run(
        session, model, format=format, model=MODELS[format], context_window=3000, ephemeral="SHAPED", **params
    )
    first, last = str(model.seen[0]), str(model.seen[-1])
    assert [one in first for one in ("SHAPED", "stock", "KEPT", ": 375")] == [False, False, True, True]
    assert all(one in last for one in ("SHAPED", "stock", "KEPT", ": 7", "Short."))


def test_nor_with_the_output_type_or_the_loops_own_tools(run):
    def stock(item: str): ...

    model = script(words("Short."), words("Short."), words('{"value": 3}'))
    assert run(long_session(), model, [stock], context_window=3000, output_type=int, **CHAT).output == 3
    assert [set(one) for one in model.seen[::2]] == [
        {"messages", "model"},
        {"messages", "model", "tools", "response_format"},
    ]


@pytest.mark.parametrize(
    "summary",
    [
        "<think>What matters?</think>Short.",
        "\n<thinking>\nWhat matters?\n</thinking>\n\nShort.",
        "What matters?\n</think>\n\nShort.",
    ],
)
def test_inline_thinking_stays_out_of_a_summary(summary):
    session, model = long_session(), script(words(summary))
    events = list(turnkeep.stream(session, model, context_window=3000, **CHAT))
    assert (types(events)[:3], events[1].message.text) == (
        ["run_started", "compacted", "message_started"],
        "Short.",
    )
    assert "Private" not in said(model.seen[0]) and "What matters" not in said(model.seen[1:])


def test_a_summary_may_speak_of_the_tag_but_cannot_be_all_thought():
    text = "The user asked why `</think>`\nappears, and what <think> is."
    assert long_session().compact(lambda prompt: text, keep_tokens=0).text == text
    with pytest.raises(turnkeep.InvalidInput, match="empty"):
        long_session().compact(lambda prompt: "<think>What matters", keep_tokens=0)


@pytest.mark.parametrize("repeats", [2400, 3600])
@pytest.mark.parametrize("where", ["session", "system", "tool", "ephemeral"])
def test_a_large_prompt_does_not_cause_a_summary_every_round(where, repeats):
    rules, summaries = "Follow the rules. " * repeats, []
    step = turnkeep.tool(lambda: "done " * 200, name="step", description=rules if where == "tool" else "")
    session = asked(system_prompt=rules if where == "session" else None)
    model = script(*(claude(use("step", f"c{at}"), usage={}) for at in range(40)))
    options = {where: rules} if where in ("system", "ephemeral") else {}
    run_sync(
        session,
        model,
        [step],
        context_window=20_000,
        max_rounds=40,
        summarize=lambda prompt: summaries.append(1) or "Steps.",
        **options,
    )
    assert 1 <= len(summaries) <= 8


def test_a_stop_during_a_summary_stores_none():
    session = long_session()
    outcome = run_sync(
        session, script(), context_window=3000, summarize=lambda prompt: session.stop() and "Short."
    )
    assert outcome.reason == "stopped" and not any(message.info.summary for message in session.messages)


def test_an_undo_during_a_summary_has_it_written_again():
    session, prompts = long_session(), []

    def summarize(prompt):
        prompts.append(prompt)
        if len(prompts) == 1:
            session.rewind(session.messages[2])
        return "Short."

    events = list(
        turnkeep.stream(session, script(claude("Yes.")), context_window=3000, summarize=summarize, **CLAUDE)
    )
    assert events[-1].outcome.text == "Yes." and "Question 5" not in said(session.request("anthropic"))
