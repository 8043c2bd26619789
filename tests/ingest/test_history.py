"""read(): files as people save them, and input that is no history."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import turnkeep
from tests.providers import test_gemini_interactions as interactions
from tests.render.test_repairs import RICH
from tests.support import CASES, USUAL, turns
from turnkeep import InvalidInput

MESSAGES = [{"role": "user", "content": "Grüße \u2028 🌍"}, {"role": "assistant", "content": "Hallo"}]
LINES = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in MESSAGES)
PRETTY = json.dumps({"messages": MESSAGES}, ensure_ascii=False, indent=2)
SAVED = {
    "bare list": json.dumps(MESSAGES).encode(),
    "bom": PRETTY.encode("utf-8-sig"),
    "utf-16": PRETTY.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": PRETTY.encode("utf-16-be"),
    "json lines": LINES.encode(),
    "json lines with crlf and gaps": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "capitals": PRETTY.replace('"role"', '"Role"')
    .replace("user", "USER")
    .replace('"content"', '"Content"')
    .replace('"messages"', '"Messages"')
    .encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(name, tmp_path):
    (path := tmp_path / "history").write_bytes(SAVED[name])
    request = turnkeep.read(path).request("openai-chat")
    assert (request["messages"], request.repairs) == (MESSAGES, ())


@pytest.mark.parametrize("name", CASES)
def test_a_bare_list_is_recognised_too(name):
    body = CASES[name]["input"]
    history = next(body[key] for key in ("messages", "input", "contents") if key in body)
    texts = [one.text for one in turnkeep.read(body).messages]
    assert [one.text for one in turnkeep.read(json.dumps(history)).messages] == texts


def test_capital_keys_in_every_format():
    def capitals(value):
        if isinstance(value, list):
            return [capitals(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            key.title() if key in ("role", "content", "parts") and "role" in value else key: capitals(item)
            for key, item in value.items()
        }

    for format, body in RICH.items():
        assert turnkeep.read(capitals(body)).request(format) == turnkeep.read(body).request(format), format


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "empty"),
        ('{"messages": [}', "not JSON: .* line 1, column 15"),
        ('{"role": "user", "content": "a"}\n{"role": ', "line 2"),
        ("history.json", "never as a path"),
        (b"\xff\xfd[]", "not UTF-8"),
        ("[" * 100_000, "nested"),
        ("17", "not a history"),
        ({"name": "x"}, "keys are: name"),
        ({"messages": "Hi"}, "must be a list"),
        ([{"content": "Hi"}], r'messages\[0\]: "role" is missing'),
        ([MESSAGES[0], 5], r"messages\[1\]: a message must be an object, not a number"),
        ([{"role": "user", "content": 5}], '"content" must be a list'),
        ([{"role": "user", "content": [{"type": "text", "text": 5}]}], '"text" must be a string'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_no_history_is_named(source, cause):
    with pytest.raises(InvalidInput, match=cause):
        turnkeep.read(source)


def test_errors_name_the_file_and_the_format(tmp_path):
    with pytest.raises(InvalidInput, match=r"absent\.json: cannot be read"):
        turnkeep.read(tmp_path / "absent.json")
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InvalidInput, match=r"huge\.json: .* 1 GiB"):
        turnkeep.read(path)
    with pytest.raises(InvalidInput, match="did you mean 'anthropic'"):
        turnkeep.read(MESSAGES, "antropic")
    with pytest.raises(InvalidInput, match="in the gemini format, not in anthropic"):
        turnkeep.read(RICH["gemini"], "anthropic")


BODIES = [*RICH.values(), interactions.RICH, interactions.NOVEL, *(case["input"] for case in CASES.values())]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=settings.default.max_examples * 10)
@given(st.sampled_from(BODIES), st.data())
def test_a_mangled_history_is_read_or_refused_but_never_crashes(body, data):
    body = copy.deepcopy(body)
    holder, key = data.draw(st.sampled_from(list(places(body))))
    value = data.draw(
        st.sampled_from([None, 5, "", "x", [], {}, [None], [[]], {"type": None}, True, "delete"])
    )
    holder[key] = value
    if value == "delete":
        del holder[key]
    try:
        conversation = turnkeep.read(body)
    except InvalidInput:
        return
    for format, model in USUAL.items():
        assert turns(conversation.request(format, model=model, cache=data.draw(st.booleans())))


def test_a_history_pasted_with_its_markdown_fence():
    assert (
        turnkeep.read('```json\r\n[{"role": "user", "content": "```"}]\r\n```\r\n').messages[0].text == "```"
    )
    with pytest.raises(turnkeep.InvalidInput, match="line 3"):
        turnkeep.read("```\n[\n?]\n```")


@pytest.mark.parametrize("saved", [{"model": "gpt-4o"}, {"usage": {"total_tokens": 3}}, {"output": []}])
@pytest.mark.parametrize("format", [None, "openai-chat"])
@pytest.mark.parametrize("content", [lambda text: text, lambda text: [{"type": "text", "text": text}]])
def test_what_a_program_saved_beside_a_message_does_not_make_it_a_response(saved, format, content):
    spoken = [("user", "Hi"), ("assistant", "Hello.")]
    history = turnkeep.read(
        [{"role": role, "content": content(text), **saved} for role, text in spoken], format
    )
    assert [(message.role, message.text) for message in history.messages] == spoken


@pytest.mark.parametrize("ending", [{"output": "41"}, {"output": None, "error": "41 failed"}])
def test_a_hosted_mcp_call_goes_back_whole_and_to_others_as_text(ending):
    item = {
        "type": "mcp_call",
        "id": "mcp_1",
        "name": "stock",
        "server_label": "s",
        "arguments": "{}",
        **ending,
    }
    history = turnkeep.read({"input": [{"role": "user", "content": "Bolts?"}, item]})
    assert history.request("openai-responses")["input"][1] == item
    assert "41" in str(history.request("anthropic"))


@pytest.mark.parametrize("items", [[{"type": "fruit"}], [{"Type": "pear", "content": "Hi"}, {"type": "fig"}]])
def test_a_list_of_things_with_a_type_is_not_a_history(items):
    with pytest.raises(turnkeep.InvalidInput, match="not a history"):
        turnkeep.read(items)


@pytest.mark.parametrize(("asked", "answered"), [({"id": "x1"}, {}), ({}, {"id": "x1"})])
def test_geminis_result_finds_its_call_when_only_one_has_an_id(asked, answered):
    calls = [{"functionCall": {"name": "other"}}, {"functionCall": {"name": "stock", **asked}}]
    response = {"functionResponse": {"name": "stock", "response": {"result": "41"}, **answered}}
    history = turnkeep.read([{"role": "model", "parts": calls}, {"role": "user", "parts": [response]}])
    (reply,) = history.messages
    assert [part.state.output for part in reply.parts] == [None, "41"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "layout", ["\n  {}\n  {}\n", "\r\n\t{}\r\n\r\n{}", "```jsonl\n{}\n{}\n```", "\n ```\n {}\n {}\n```\n"]
)
def test_json_lines_with_space_around_them_read_as_clean_ones(layout, encoding):
    lines = [{"role": "user", "content": "Où?"}, {"role": "assistant", "content": "Ici."}]
    assert turnkeep.read(layout.format(*map(json.dumps, lines)).encode(encoding)) == turnkeep.read(lines)


@pytest.mark.parametrize(
    "message",
    [
        {
            "role": "user",
            "content": "See these.",
            "attachments": [{"file_id": "file-1", "name": "my notes.pdf"}],
        },
        {"role": "assistant", "content": "I drew it.", "image": "out.png"},
        {"role": "tool", "tool_call_id": "a", "content": "", "args": {"item": "bolts"}},
    ],
)
def test_an_applications_notes_on_files_and_arguments_are_kept(message):
    asks = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
    history = turnkeep.read([asks, message], "openai-chat")
    key = list(message)[-1]
    assert [one[key] for one in history.request("openai-chat")["messages"] if key in one] == [message[key]]
