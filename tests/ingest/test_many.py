"""Files of many conversations."""

import json
import tracemalloc

import pytest

import turnkeep
from tests.cli.conftest import cli
from tests.cli.support import ids, texts
from tests.judges import faults
from tests.providers.made_up import claude, completion
from turnkeep import InvalidInput
from turnkeep._ingest import json_stream
from turnkeep._operations import source_file

__all__ = ["cli"]


def chat(word):
    return [{"role": "user", "content": f"{word}?"}, {"role": "assistant", "content": f"{word}."}]


def shared(word):
    return {
        "id": word,
        "conversations": [{"from": "human", "value": f"{word}?"}, {"from": "gpt", "value": f"{word}."}],
    }


def contents(word):
    return [
        {"role": "user", "parts": [{"text": f"{word}?"}]},
        {"role": "model", "parts": [{"text": f"{word}."}]},
    ]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


WORDS = ("One", "Zwölf\u2028", "Three")
RECORDS = {
    "fine-tuning": lambda word: {"messages": chat(word)},
    "tuning Gemini": lambda word: {"contents": contents(word)},
    "bare lists": chat,
    "ShareGPT": shared,
    "OpenAI's batch": lambda word: {"custom_id": word, "url": "/v1/responses", "body": {"input": chat(word)}},
    "Anthropic's batch": lambda word: {
        "custom_id": word,
        "params": {"max_tokens": 9, "messages": chat(word)},
    },
    "Gemini's batch": lambda word: {"key": word, "request": {"contents": contents(word)}},
    "Bedrock's results": lambda word: {
        "recordId": word,
        "modelInput": {"messages": chat(word)[:1]},
        "modelOutput": claude({"type": "text", "text": f"{word}."}),
    },
}
LAYOUTS = {
    "lines": lines,
    "from Windows": lambda records: lines(records).replace("\n", "\r\n\r\n").encode("utf-16"),
    "a list": json.dumps,
    "an indented list": lambda records: json.dumps(records, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "indented lines": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "values": list,
}


def said(source):
    return [[one.text for one in history.messages] for history in turnkeep.read_all(source)]


@pytest.mark.parametrize("record", RECORDS)
def test_each_is_read_in_any_layout(record):
    for layout in LAYOUTS.values():
        source = layout(list(map(RECORDS[record], WORDS)))
        assert said(source) == [[f"{word}?", f"{word}."] for word in WORDS]
        with pytest.raises(InvalidInput, match="read_all"):
            turnkeep.read(source)
        assert len(turnkeep.read(layout([RECORDS[record]("One")]))) == 2


def test_one_history_is_one_conversation():
    for source in (lines(chat("One")), json.dumps(chat("One")), turnkeep.read(chat("One"))):
        assert said(source) == [["One?", "One."]]


def test_a_batchs_own_request_and_its_results():
    assert len(said({"requests": list(map(RECORDS["Anthropic's batch"], WORDS))})) == 3
    results = [
        {
            "custom_id": "1",
            "response": {"status_code": 200, "body": completion(content="One.")},
            "error": None,
        },
        {
            "custom_id": "2",
            "result": {"type": "succeeded", "message": claude({"type": "text", "text": "Two."})},
        },
    ]
    assert said(lines(results)) == [["One."], ["Two."]]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"messages": [', "not JSON"),
        ('{"messages": [{"role": "robot", "content": "Hi"}]}', r"messages\[0\]: .*robot"),
        ('{"custom_id": "1", "url": "/v1/embeddings", "body": {"input": "Hi"}}', "is no conversation"),
        ('{"custom_id": "1", "result": {"type": "errored"}}', "failed"),
        ("7", "not a history"),
    ],
)
def test_the_line_at_fault_is_named_when_its_turn_comes(bad, cause, tmp_path):
    (path := tmp_path / "many.jsonl").write_text(f"{lines([{'messages': chat('One')}])}\n{bad}\n")
    histories = turnkeep.read_all(path)
    assert len(next(histories)) == 2
    with pytest.raises(InvalidInput, match=rf"many\.jsonl: line 3: .*{cause}"):
        next(histories)


@pytest.mark.parametrize("piece", [1, 7, 1 << 16])
def test_a_list_is_read_alike_wherever_its_pieces_end(piece, monkeypatch):
    monkeypatch.setattr(json_stream, "_PIECE", piece)
    records = [shared(word) | {"n": [1.5e10, True, None, "\U0001f600"]} for word in WORDS]
    text = json.dumps(records, indent=1)
    assert said(text) == [[f"{word}?", f"{word}."] for word in WORDS]
    third = text[: text.index('"Three"')].count("\n")
    for spoilt, error in (
        (text.replace('"Three?"', "Three?"), rf"not JSON: .* line {third + 5}$"),
        (text.replace('"value": "Three?"', '"words": "Is it three?"'), f"conversation 3, at line {third}: "),
        (text[:-2], "not JSON: expected"),
        (text + "[]", "more after the list"),
    ):
        with pytest.raises(InvalidInput, match=error):
            said(spoilt)


@pytest.mark.parametrize("layout", ["lines", "a list"])
def test_memory_is_steady(layout, tmp_path):
    (path := tmp_path / "many.json").write_text(LAYOUTS[layout]([shared("x" * 10_000)] * 400))
    tracemalloc.start()
    try:
        assert sum(1 for _ in turnkeep.read_all(path)) == 400
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "printed", [repr(chat("One")), str({"messages": chat("One")}), "[HumanMessage(content='Hi')]"]
)
def test_what_python_printed_is_refused_by_name(printed):
    with pytest.raises(InvalidInput, match=r"Python.*json\.dump"):
        turnkeep.read(printed)


@pytest.fixture
def file(tmp_path):
    """The second line lacks a result, and the third is no JSON."""
    call = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
    records = [{"messages": chat("One")[:1]}, {"messages": [*chat("Two")[:1], call, *chat("Again")[:1]]}]
    (path := tmp_path / "many.jsonl").write_text(
        f"{lines(records)}{{oops\n{lines([{'messages': chat('Four')[:1]}])}"
    )
    return path


def test_import_makes_a_session_of_each(cli, file):
    ran = cli("import", file)
    assert (
        ran.status == 2
        and "line 3: not JSON" in ran.err
        and "Imported 3 new sessions. 1 could not" in ran.err
    )
    assert [texts(name)[0] for name in ran.out.split()] == ["One?", "Two?", "Four?"]
    assert turnkeep.open().sessions()[0].title == "many.jsonl, line 4"
    assert cli("import", file).out == ran.out and len(ids()) == 3
    cli("import", file, "--id", "one").failed(2, "--id")
    cli("view", file).failed(2, "many conversations")
    cli("convert", file, "--to", "codex").failed(2, "many conversations")


def test_check_names_each_line(cli, file):
    ran = cli("check", file)
    assert (
        ran.status == 2
        and "fault line 2: messages[1]" in ran.out
        and "3 conversations; 1 with faults" in ran.err
    )
    file.write_text(file.read_text().replace("{oops\n", ""))
    ran = cli("check", file, "--json")
    verdicts = [(one["place"], one["valid"]) for one in map(json.loads, ran.out.splitlines())]
    assert (ran.status, verdicts) == (1, [("line 1", True), ("line 2", False), ("line 3", True)])


def test_convert_writes_a_line_for_each_even_from_a_long_pipe(cli, file, monkeypatch):
    monkeypatch.setattr(source_file, "_IN_MEMORY", 100)
    ran = cli("convert", "-", "--to", "anthropic", "--param", "max_tokens=9", stdin=file.read_bytes())
    requests = list(map(json.loads, ran.out.splitlines()))
    assert [(faults("anthropic", one), one["max_tokens"]) for one in requests] == [([], 9)] * 3
    assert ran.status == 2 and "line 2: messages[1]" in ran.err and "standard input: line 3" in ran.err


def test_a_first_line_at_fault_and_a_line_in_another_encoding_stop_nothing(cli):
    good = lines({"messages": chat(word)} for word in ("One", "Zwölf", "Three"))
    ran = cli("check", "-", stdin=('{"messages": null}\n' + good).encode("cp1252"))
    assert "line 1: not a history" in ran.err and "line 3: not UTF-8" in ran.err and "Checked 2" in ran.err
