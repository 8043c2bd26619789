"""Content that is sent, and not stored."""

import json

import pytest

import turnkeep
from tests.agent.support import run_sync, use
from tests.judges import faults
from tests.providers.made_up import CLAUDE, asked, claude, script
from tests.support import CASES, PNG, USUAL, said, turns

NOON = "It is noon."


def talked():
    session = asked("First question.", system_prompt="Be brief.")
    session.add_assistant_message("First answer.")
    session.add_user_message("Last question.")
    session.add_assistant_message(None, [use("look")])
    session.add_tool_result("a", None, "The result.")
    return session


@pytest.mark.parametrize(("format", "model"), [*USUAL.items(), ("openai-chat", "mistral-large-2411")])
def test_it_follows_the_users_last_message_and_is_not_kept(format, model):
    session = talked()
    plain, request = (
        session.request(format, model=model),
        session.request(format, model=model, ephemeral=[NOON, PNG]),
    )
    text = said(request)
    assert text.index("Last question.") < text.index(NOON) < text.index("The result.")
    assert faults(format, request, model) == [] and "ephemeral" not in request
    assert request == session.conversation.request(format, model=model, ephemeral=[NOON, PNG])
    assert session.request(format, model=model) == plain == session.request(format, model=model, ephemeral="")


@pytest.mark.parametrize("name", CASES)
def test_a_broken_history_stays_valid_with_it(name):
    conversation = turnkeep.read(CASES[name]["input"])
    for format, model in USUAL.items():
        request = conversation.request(format, model=model, cache=True, ephemeral=NOON)
        assert faults(format, request, model) == [] and said(request).count(NOON) == 1


@pytest.mark.parametrize(
    ("format", "options", "mark"),
    [
        ("anthropic", {"model": USUAL["anthropic"]}, "cache_control"),
        ("bedrock", {"model": USUAL["bedrock"]}, "cachePoint"),
        ("openai-chat", {"model": "anthropic/claude-sonnet-4.6", "profile": "openrouter"}, "cache_control"),
    ],
)
def test_the_cache_marks_come_before_it(format, options, mark):
    before, _, after = json.dumps(
        turns(talked().request(format, cache=True, ephemeral=NOON, **options))
    ).partition(NOON)
    assert mark in before.partition("Last question.")[2] and mark in before.partition("First answer.")[0]
    assert after and mark not in after


def test_it_counts_against_the_budget():
    session, passages = talked(), "A passage. " * 100
    assert "First question." in said(session.request("anthropic", budget=490))
    assert "First question." not in said(session.request("anthropic", budget=490, ephemeral=passages))
    with pytest.raises(turnkeep.InvalidInput, match="no valid request fits"):
        session.request("anthropic", budget=300, ephemeral=passages)


def test_in_a_run_it_stays_where_it_first_went(store):
    session = store.session("s")
    session.add_user_message("Question.")
    model = script(claude(use("look")), claude("Done."))
    run_sync(session, model, {"look": lambda: session.add_user_message("More.") and "Seen."}, ephemeral=NOON)
    assert [turns(one)[0]["content"][-1]["text"] for one in model.seen] == [NOON] * 2
    assert said(model.seen[1]).count(NOON) == 1 and store.search("noon") == []


def test_reasoning_that_is_bound_to_it_goes_back_only_while_it_stands():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    session, model = asked(), script(claude(thought, use("look")), claude("Done."))
    options = CLAUDE | {"model": "claude-opus-5-5"}
    turnkeep.run(session, model, {"look": dict}, ephemeral=NOON, **options)
    session.add_user_message("Later.")
    assert "c2lnbmVk" in said(model.seen[1]) and "c2lnbmVk" not in said(session.request(**options))
