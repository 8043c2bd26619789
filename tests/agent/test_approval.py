"""Which calls are held, and what an approver may do with them."""

import json

import pytest

import turnkeep
from tests.agent.support import calls_in, opened, results, run_sync, use
from tests.providers.made_up import asked, claude, script
from tests.support import USUAL, assert_valid, said
from turnkeep import InvalidInput, ToolCall


def refunds(**options):
    def refund(order: int, euros: float = 100):
        made.ran.append((order, euros))
        return "Refunded."

    made = turnkeep.tool(refund, **options)
    made.ran = []
    return made


def is_large(call):
    return call.input["euros"] > 50


@pytest.mark.parametrize(
    "typo", ["refun", "rfund", "refunds", "xrefund", "refnud", "erfund", "refudn", "refond", "Refund"]
)
def test_a_typo_in_needs_approval_runs_nothing(typo):
    for refund in (refunds(), refunds(needs_approval=is_large)):
        with pytest.raises(InvalidInput, match=f"{typo}.*'refund'"):
            run_sync(asked(), script(claude(use("refund", order=1))), [refund], needs_approval=[typo])


@pytest.mark.parametrize(
    "options",
    [{"needs_approval": ["ref"]}, {"needs_approval": ["refun", "refund"]}, {"safe_to_repeat": ["refun"]}],
)
def test_any_other_unknown_name_warns_at_the_callers_line(options):
    with pytest.warns(UserWarning, match="not one of the tools") as caught:
        assert turnkeep.run(asked(), script(claude("Hi.")), [refunds()], format="anthropic", **options).text
    assert caught[0].filename == __file__


@pytest.mark.parametrize("on_the_tool", [False, True])
@pytest.mark.parametrize(
    ("arguments", "reason", "ran"),
    [
        ({"euros": 20}, "finished", [(1, 20)]),
        ({"euros": 90}, "approval", []),
        ({"euros": "90"}, "approval", []),
        ({}, "approval", []),
        ({"euros": "NaN"}, "finished", []),
        ({"euros": "lots"}, "finished", []),
    ],
)
def test_a_predicate_judges_the_arguments_that_the_tool_would_get(on_the_tool, arguments, reason, ran):
    guard = {"needs_approval": is_large}
    refund, model = (
        refunds(**guard if on_the_tool else {}),
        script(claude(use("refund", order=1, **arguments)), claude(".")),
    )
    assert (run_sync(asked(), model, [refund], **{} if on_the_tool else guard).reason, refund.ran) == (
        reason,
        ran,
    )


def test_a_predicate_that_fails_holds_the_call(caplog):
    refund = refunds(needs_approval=lambda call: call.input["dollars"] > 50)
    assert run_sync(asked(), script(claude(use("refund", order=1))), [refund]).reason == "approval"
    assert "KeyError" in caplog.text and refund.ran == []


def held(session):
    refund, model = (
        refunds(needs_approval=True),
        script(claude(use("refund", order=17, euros=90)), claude("Done.")),
    )
    assert run_sync(session, model, [refund]).reason == "approval"
    return refund, model


def test_edited_arguments_run_both_are_kept_and_the_model_is_told(store, run):
    refund, model = held(session := opened(store))
    store.session("s").approve("a", input={"order": 17, "euros": "20"}, by="ann")
    store.session("s").approve("a")
    assert run(session, model, [refund]).reason == "finished" and refund.ran == [(17, 20)]
    reply = store.session("s").messages[1]
    assert reply.tool_calls == [
        ToolCall("a", "refund", {"order": 17, "euros": "20"}, "completed", True, "ann")
    ]
    assert (
        reply.parts[0].state.input == reply.to_dict()["parts"][0]["model_input"] == {"order": 17, "euros": 90}
    )
    assert reply.parts[0].state.output == "Refunded."
    assert model.seen[1]["messages"][1]["content"][0]["input"] == {"order": 17, "euros": 90}
    for format, name in USUAL.items():
        assert 'changed its arguments to: {"order":17,"euros":"20"}' in said(
            session.request(format, model=name)
        )
    assert_valid(session)
    prompts = []
    session.compact(lambda prompt: prompts.append(prompt) or "Short.", keep_tokens=0)
    assert '"euros":"20"' in prompts[0]


def test_edited_arguments_are_validated():
    refund, model = held(session := asked())
    for junk in ([1], "euros=20", {"euros": float("nan")}):
        with pytest.raises(InvalidInput):
            session.approve("a", input=junk)
    session.approve("a", input={"order": 17, "euros": "some"})
    run_sync(session, model, [refund])
    ((text, is_error),) = results(model.seen[1])
    assert (
        refund.ran == []
        and is_error
        and "[edited]" in text
        and "euros: Input should be a valid number" in text
    )


def test_a_call_that_changes_after_it_was_checked_is_checked_again():
    session = asked()

    def is_large_and_slow(call):
        session.ask_approval("a")
        session.approve("a", input={"order": 2, "euros": 1})
        return False

    refund = refunds(needs_approval=is_large_and_slow)
    run_sync(session, script(claude(use("refund", order=1)), claude("Done.")), [refund])
    assert refund.ran == [(2, 1)]


def test_a_denial_says_who_decided_and_takes_an_approval_back():
    refund, model = held(session := asked())
    session.approve("a", input={"order": 1}, by="ann")
    session.deny("a", "Too much.", by="bob")
    run_sync(session, model, [refund])
    assert calls_in(session) == [ToolCall("a", "refund", {"order": 17, "euros": 90}, "error", False, "bob")]
    assert refund.ran == [] and "Too much." in said(model.seen[1]) and "bob" not in said(model.seen[1])


def test_redaction_reaches_an_edit_and_its_author():
    held(session := asked())
    session.approve("a", input={"order": 17, "note": "hunter22"}, by="hunter22")
    assert session.redact("hunter22") == 2 and "hunter22" not in json.dumps(session.messages[1].to_dict())
