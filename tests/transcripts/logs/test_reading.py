"""What holds for the files of all three programs."""

import json
import random
import warnings

import pytest

import turnkeep
from tests.judges import faults
from tests.support import assert_valid, said, strings
from tests.transcripts.logs.made_up import IMAGE, SESSION, typed
from turnkeep import InvalidInput
from turnkeep._model import codec
from turnkeep._operations.read_sources import read_source

SAID = ["Count the bolts.", "Counting.", "There are 41."]


def test_a_session_is_read_whole(log):
    history = turnkeep.read(log.text)
    assert typed(history) == SAID
    (question,) = [one for one in history.messages if one.text == SAID[0]]
    assert question.parts[1].url.endswith(IMAGE)
    first, last = [one for one in history.messages if one.role == "assistant"]
    thought, _, fine, failed = first.parts
    assert thought.text == "Let me see."
    assert (fine.call_id, fine.state.input, fine.state.output) == ("a", {"command": "ls"}, "41 bolts")
    assert fine.state.attachments[0].url.endswith(IMAGE)
    assert (failed.state.status, failed.state.error) == ("error", "No such shelf.")
    assert (first.info.finish, last.info.finish) == ("tool-calls", "stop")
    assert first.model and 1_772_323_200_000 < first.info.time.created < last.info.time.created
    assert_valid(history)


def test_usage_is_counted_once(log):
    assert turnkeep.read(log.text).usage == turnkeep.Usage(input=200, output=100, cache_read=40)


def test_injected_text_is_marked(log):
    parts = [part for one in turnkeep.read(log.text).messages for part in one.parts if part.type == "text"]
    assert [part.synthetic for part in parts if "no skills" in part.text] == [True]


def test_signed_reasoning_goes_back_to_its_provider_alone(log):
    history = turnkeep.read(log.text)
    claude, gpt = (
        history.request("anthropic", model="claude-sonnet-4-6"),
        history.request("openai-responses", model="gpt-5.5"),
    )
    assert ["c2ln" in said(one) for one in (claude, gpt)] == [log.format != "codex", log.format == "codex"]


def test_a_compaction_changes_the_view_and_not_the_record(log):
    log.compact("They counted bolts.")
    log.user("And nuts?")
    history = turnkeep.read(log.text)
    assert typed(history) == [*SAID, "They counted bolts.", "And nuts?"]
    sent = said(history.request("anthropic"))
    assert "They counted bolts." in sent and "And nuts?" in sent and "41" not in sent
    assert_valid(history)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", ",\n").encode(),
        lambda text: f"```json\n{text}```".encode(),
        lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=1).encode(),
        lambda text: "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()).encode(),
    ],
)
def test_however_it_was_saved(log, saved, tmp_path):
    (path := tmp_path / "session.txt").write_bytes(saved(log.text))
    assert turnkeep.read(path).messages == turnkeep.read(log.records, log.format).messages


def test_a_line_separator_in_a_text_is_no_line_break(log):
    log.user("one\u2028two\x85three")
    assert typed(turnkeep.read(log.text))[-1] == "one\u2028two\x85three"


def test_a_torn_last_line_is_reported_and_the_rest_is_kept(log):
    whole = log.text.encode()
    log.user("Grüße")
    line = log.text.encode()[len(whole) :].partition(b"\n")[0]
    for length in (1, line.index("ü".encode()) + 1, len(line) - 1):
        with pytest.warns(UserWarning, match=f"line {whole.count(10) + 1}, the last, is cut off"):
            assert typed(turnkeep.read(whole + line[:length])) == SAID


def test_a_damaged_line_is_reported_and_the_rest_is_kept(log):
    lines = log.text.splitlines()
    at = next(at for at, line in enumerate(lines) if "no skills" in line)
    lines[at] = lines[at][:40]
    with pytest.warns(UserWarning) as caught:
        assert typed(turnkeep.read("\n".join(lines))) == SAID
    assert f"line {at + 1} is damaged" in str(caught[0].message)
    assert ["is missing" in str(one.message) for one in caught[1:]] == [True] * (log.format != "codex")


def test_a_line_that_was_torn_within_a_character_and_then_written_after(log):
    torn = '{"type": "note", "text": "Grü'.encode()[:-1] + b'{"type": "mode"}\n'
    with pytest.warns(UserWarning, match="is damaged"):
        assert typed(turnkeep.read(log.text.encode() + torn)) == SAID


def test_another_encoding_is_refused_and_not_read_in_part(log):
    log.user("Grüße")
    with pytest.raises(InvalidInput, match=r"line \d+: not UTF-8 text"):
        turnkeep.read(log.text.encode("cp1252"))


def test_a_message_with_its_content_elsewhere_is_refused_by_its_line(log):
    at = next(at for at, record in enumerate(log.records) if "Count the bolts." in strings(record))
    message = log.records[at].get("message") or log.records[at]["payload"]
    message["words"] = message.pop("content")
    with pytest.raises(InvalidInput, match=f"line {at + 1}: .*words"):
        turnkeep.read(log.text)


def test_a_wrong_format_is_named(log):
    other = "pi" if log.format == "codex" else "codex"
    for format in ("anthropic", other):
        with pytest.raises(InvalidInput, match=log.format):
            turnkeep.read(log.text, format)


def places_in(value):
    for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


def test_a_mangled_file_is_refused_or_keeps_all_that_it_still_says(log):
    """Whatever happens to one key, each text that is still in a message of the file is in the record."""
    chance, accepted = random.Random(16), 0
    words = [*SAID, "Let me see.", "41 bolts", "No such shelf.", "You have no skills."]
    for _ in range(600):
        records = json.loads(json.dumps(log.records))
        holder, key = chance.choice([place for record in records for place in places_in(record)])
        if isinstance(holder, dict) and chance.random() < 0.4:
            holder[chance.choice(["value", "body", key.upper()])] = holder.pop(key)
        else:
            holder[key] = chance.choice(
                [None, 7, -1, 1e308, False, "", "new-kind", [], [[]], {}, {"type": {}}]
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                source = turnkeep.read(records)
        except InvalidInput:
            continue
        accepted += 1
        assert faults("openai-chat", source.request("openai-chat")) == []
        tree = read_source(records).tree
        stored = "\n".join(codec.encode(message).decode() for message in tree.messages)
        # Codex says each text a second time, for its screen.
        still = strings(
            [one for one, was in zip(records, log.records, strict=True) if was["type"] != "event_msg"]
        )
        lost = [word for word in words if any(word in one for one in still) and word not in stored]
        assert not lost, f"{key!r} was changed in {holder}"
    assert accepted > 200


def test_the_session_keeps_the_programs_id_and_is_titled(log, cli, tmp_path):
    assert cli("import", log.save(tmp_path / "file.jsonl")).out == f"{SESSION}\n"
    assert [info.title for info in turnkeep.open().sessions()] == ["Count the bolts."]


def test_the_commands_take_it_and_report_its_damage(log, cli, tmp_path):
    (path := tmp_path / "file.jsonl").write_text(log.text + '{"type": "us')
    runs = [
        cli("check", path),
        cli("convert", path, "--to", "gemini"),
        cli("view", path, "-o", "-"),
        cli("import", path),
    ]
    assert [(one.status, "file.jsonl: line" in one.err) for one in runs] == [(0, True)] * 4
    assert "No faults" in runs[0].out and "There are 41." in runs[1].out and "There are 41." in runs[2].out
