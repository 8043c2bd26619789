"""ShareGPT records, in the spellings of several trainers. All are made up."""

import json

import pytest

import turnkeep
from tests.ingest.saved import outline
from tests.support import STOCK, assert_valid
from turnkeep import InvalidInput

CALLS = [{"name": "stock", "arguments": {"item": item}} for item in ("bolts", "nuts")]
COUNTS = [{"count": 41}, {"count": 7}]


def turns(*pairs):
    return [{"from": speaker, "value": value} for speaker, value in pairs]


def tagged(tag, values):
    return "\n".join(f"<{tag}>\n{json.dumps(one)}\n</{tag}>" for one in values)


@pytest.mark.parametrize("speakers", [("human", "gpt"), ("User", "Assistant"), ("prompter", "chatgpt")])
@pytest.mark.parametrize("key", [None, "conversations", "Conversations", "conversation", "items", "messages"])
def test_turns_wherever_they_are(speakers, key):
    listed = turns(("system", "Be brief."), *zip(speakers, ("Hi", "Hello."), strict=True))
    for format in (None, "sharegpt"):
        history = turnkeep.read(json.dumps({"id": 7, key: listed} if key else listed), format)
        assert (history.system_prompt, outline(history)) == (
            "Be brief.",
            [("user", "Hi"), ("assistant", "Hello.")],
        )


@pytest.mark.parametrize("tools", [[STOCK], json.dumps([STOCK])])
def test_the_records_system_prompt_and_tools(tools):
    listed = [{"role": "user", "content": "Hi"}]
    request = turnkeep.read({"system": "Be brief.", "tools": tools, "conversations": listed}).request(
        "anthropic"
    )
    assert (request["system"], request["tools"][0]["name"]) == ("Be brief.", "stock")


@pytest.mark.parametrize(
    "calling",
    [
        [("function_call", json.dumps(CALLS))],
        [("function_call", CALLS)],
        [("function_call", "\n".join(map(json.dumps, CALLS)))],
        [("function_call", json.dumps(one)) for one in CALLS],
        [("gpt", tagged("tool_call", CALLS))],
    ],
)
@pytest.mark.parametrize(
    "answering",
    [
        [("observation", json.dumps(COUNTS))],
        [("observation", json.dumps(one)) for one in COUNTS],
        [("tool", tagged("tool_response", COUNTS))],
    ],
)
def test_several_calls_get_their_results_in_order(calling, answering):
    history = turnkeep.read(turns(("human", "Stock?"), *calling, *answering))
    calls = outline(history)[1][1:]
    assert [(one[1]["item"], json.loads(one[3])["count"]) for one in calls] == [("bolts", 41), ("nuts", 7)]
    assert len({call.id for call in history.messages[1].tool_calls}) == 2


def test_nothing_around_a_call_is_lost():
    call = f"<think>Hm.</think>\n{json.dumps(CALLS[0])}"
    listed = turns(
        ("human", "Stock?"), ("gpt", "Looking."), ("function_call", call), ("observation", "[41, 7]")
    )
    history = turnkeep.read(
        listed + turns(("observation", "Late."), ("gpt", "Write <tool_call>x</tool_call>."))
    )
    assert outline(history)[1:] == [
        ("assistant", "Looking.", "<think>Hm.</think>", ("stock", {"item": "bolts"}, "completed", "[41, 7]")),
        ("user", ("result", "Late.")),
        ("assistant", "Write <tool_call>x</tool_call>."),
    ]
    assert_valid(history)


def test_a_records_images_go_to_the_turns_that_have_their_tags():
    record = {"conversations": turns(("human", "<image>"), ("gpt", "A cat."), ("human", "And <image>?"))}
    history = turnkeep.read(record | {"images": ["cat.jpg", "https://a.example/b.png"]})
    files = [one[2] for one in outline(history)[::2]]
    assert files == [("image/jpeg", "cat.jpg"), ("image/png", "https://a.example/b.png")]
    assert "images" not in record["conversations"][0]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (turns(("human", "Hi"), ("narrator", "Later.")), r"messages\[1\]: \"from\" is 'narrator'"),
        (turns(("function_call", "stock(bolts)")), "a call must be JSON"),
        ([{"from": "human", "text": "Hi"}], '"text" holds content'),
        ({"conversations": turns(("human", "Hi")), "tools": "stock"}, '"tools" must be a list'),
        ({"conversations": turns(("human", "Hi")), "output": "Hello."}, '"output" holds content'),
    ],
)
def test_what_is_not_understood_is_refused(record, cause):
    with pytest.raises(InvalidInput, match=cause):
        turnkeep.read(record)
