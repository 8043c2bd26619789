"""Each reply notes its request's system prompt, tools and first message, for the viewer."""

import pytest

import turnkeep
from tests import fakes
from tests.support import STOCK


def ask(session, streamed=False, **options):
    session.add_user_message("How many? " * 20)
    session.request("anthropic", **options)
    reply = fakes.Reply("Forty.", input_tokens=0)
    if streamed:
        list(session.record(fakes.events("anthropic", reply)))
    else:
        session.add_response(fakes.reply("anthropic", reply))
    return session.recent_messages(1)[0].info.origin.request


@pytest.mark.parametrize("streamed", [False, True])
def test_each_digest_changes_with_its_own_subject_alone(tmp_path, streamed):
    store = turnkeep.open(tmp_path, sync=False)
    session = store.session("s")
    ask(session, streamed)
    for settings in (
        {"system_prompt": "Be brief."},
        {"tools": [STOCK]},
        {"title": "Stock"},
        {"system_prompt": "Be kind."},
    ):
        session.configure(**settings)
        ask(session, streamed)
    ask(session, streamed, system="Be brief.", tools=[STOCK | {"description": "Count."}])
    notes = [one.info.origin.request for one in store.session("s").messages if one.role == "assistant"]
    prompts, tools = [one.system_digest for one in notes], [one.tools_digest for one in notes]
    assert prompts[0] == tools[0] == ""
    assert [prompts.index(one) for one in prompts] == [0, 1, 1, 1, 4, 1]
    assert [tools.index(one) for one in tools] == [0, 0, 2, 2, 2, 5]


def test_the_view_begins_at_the_first_message_or_a_budgets_cut_or_a_summary():
    session = turnkeep.Session()
    assert [ask(session).view_start for _ in range(3)] == ["msg_0001"] * 3
    assert ask(session, budget=120).view_start == "msg_0007"
    session.compact(lambda prompt: "In short.", keep_tokens=0)
    assert ask(session).view_start == "msg_0009"


def test_the_start_of_the_view_follows_a_message_that_gets_a_new_id():
    source, session = turnkeep.Session(), turnkeep.Session()
    ask(source)
    session.add_user_message("Hello.")
    session.replace(source.messages)
    question, answer = session.messages
    assert answer.info.origin.request.view_start == question.id != "msg_0001"


def test_a_reply_that_came_without_its_request_claims_nothing():
    session = turnkeep.Session("Be brief.")
    session.add_user_message("How many?")
    notes = session.add_response(fakes.reply("anthropic", fakes.Reply("Forty."))).info.origin.request
    assert (notes.system_digest, notes.view_start) == ("", None)
