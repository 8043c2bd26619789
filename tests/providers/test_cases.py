"""Every sample history, rendered for every target, judged by checkers that share no code with the product."""

import copy
import re

import pytest

import turnkeep
from tests.judges import faults, outside
from tests.support import CASES, TARGETS, USUAL, said, turns

VALID = [name for name, case in CASES.items() if case["about"].startswith("Valid")]
# Where one flaw breaks two rules, and its repair names the other.
REPORTED_AS = {
    ("media-beside-response", "G8"): "G7",
    ("two-results", "A5"): "A2",
    ("user-after-tool", "L4"): "M3",
}


def is_near(place, fault):
    """A repair is placed at the reply that a result belongs to, which may begin a little earlier."""
    ours, theirs = (re.search(r"\[(\d+)\]", text) for text in (place, fault))
    return not (ours and theirs) or 0 <= int(theirs[1]) - int(ours[1]) <= 2


def own_request(case, conversation):
    body = case["input"]
    params = {key: body[key] for key in ("store", "thinking", "max_tokens") if key in body}
    return conversation.request(case["format"], model=body.get("model", USUAL[case["format"]]), **params)


@pytest.mark.parametrize("name", CASES)
def test_valid_for_every_target_and_keeps_its_text(name):
    case = CASES[name]
    before = copy.deepcopy(case["input"])
    conversation = turnkeep.read(case["input"])
    for format, model in TARGETS:
        for cache in (False, True):
            request = conversation.request(format, model=model, cache=cache)
            assert faults(format, request) == [], (format, model)
            assert [text for text in case["keeps"] if text not in said(request)] == [], (format, model)
    assert faults(case["format"], own_request(case, conversation)) == []
    assert case["input"] == before


@pytest.mark.parametrize("name", CASES)
def test_the_official_sdks_take_it(name):
    conversation = turnkeep.read(CASES[name]["input"])
    for format, model in USUAL.items():
        request = conversation.request(format, model=model)
        outside.check_types(format, request)
        assert len(turns(outside.send(format, request))) == len(turns(request))
    for model in ("devstral-small", "mistral-large-2411", "open-mixtral-8x22b", "mistral-medium-latest"):
        outside.check_mistral(conversation.request("openai-chat", model=model))


@pytest.mark.parametrize("name", VALID)
def test_a_valid_history_comes_back_untouched(name):
    case = CASES[name]
    request = own_request(case, turnkeep.read(case["input"]))
    assert request == case["input"]
    assert request.repairs == ()


@pytest.mark.parametrize("name", CASES)
def test_every_fault_that_the_judge_sees_is_reported(name):
    case = CASES[name]
    request = own_request(case, turnkeep.read(case["input"]))
    seen = faults(case["format"], case["input"], request.get("model"))
    for fault in seen:
        rule = REPORTED_AS.get((name, fault.partition(":")[0]), fault.partition(":")[0])
        assert any(one.rule == rule and is_near(one.place, fault) for one in request.repairs), fault


@pytest.mark.parametrize("name", CASES)
def test_a_repaired_history_needs_no_more_repair(name):
    conversation = turnkeep.read(CASES[name]["input"])
    for format, model in USUAL.items():
        request = conversation.request(format, model=model)
        again = turnkeep.read(request, format).request(format, model=model)
        assert again == request, format
        assert again.repairs == (), format
