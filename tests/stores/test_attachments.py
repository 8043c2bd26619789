"""A large file is stored once for each session, outside its message, and no caller can tell."""

import asyncio
import base64
import hashlib
import json
import random

import pytest

import turnkeep
from tests import internals
from tests.stores import raw
from tests.stores.raw import Stored
from tests.stores.support import is_sql, sql
from tests.support import PNG, USUAL, assert_valid, call, said
from turnkeep import FilePart
from turnkeep._operations.read_sources import read_source
from turnkeep.integrations import openai_agents

SIZE = 30_000
IMAGE = PNG + random.Random(1).randbytes(SIZE)
PDF = b"%PDF-1.4\n" + random.Random(2).randbytes(SIZE)
SCHEME = "turnkeep-attachment:"


def encoded(content):
    return base64.b64encode(content).decode()


def digest(content):
    return hashlib.sha256(content).hexdigest()


IMAGE_URL, PDF_URL = f"data:image/png;base64,{encoded(IMAGE)}", f"data:application/pdf;base64,{encoded(PDF)}"


def urls(session):
    found = []
    for part in (part for message in session.messages for part in message.parts):
        files = part.state.attachments or () if isinstance(part, turnkeep.ToolPart) else [part]
        found += [file.url for file in files if isinstance(file, FilePart)]
    return found


def send_thrice(session):
    """Two of the three end up among the older records."""
    session.add_user_message(["Read this.", PDF])
    session.add_assistant_message("Fetching.", [call("call_1")])
    session.add_tool_result("call_1", "stock", ["Here.", PDF])
    for count in range(36):
        (session.add_user_message if count % 2 else session.add_assistant_message)(f"Turn {count}")
    session.add_user_message(["Once more.", PDF])
    return session


def test_a_file_sent_three_times_is_stored_once_and_comes_back_everywhere(target, durable):
    send_thrice(durable.session("s"))
    assert raw.attachments(target, "s") == {digest(PDF): PDF} and raw.json_size(target, "s") < SIZE
    assert urls(durable.session("s")) == [PDF_URL] * 3
    assert durable.session("s").recent_messages(1, before="msg_0002")[0].parts[1].url == PDF_URL
    for format, model in USUAL.items():
        request = durable.session("s").request(format, model=model)
        assert request == send_thrice(turnkeep.Session()).request(format, model=model), format
    exported = json.dumps(internals.export_opencode(durable.session("s")))
    assert exported.count(PDF_URL) == 3 and SCHEME not in exported
    assert SCHEME not in json.dumps([message.to_dict() for message in durable.session("s").messages])


def test_a_fork_and_a_copy_have_files_of_their_own(target, durable):
    send_thrice(durable.session("s"))
    durable.session("s").fork("fork")
    internals.copy(durable, other := turnkeep.open("memory:"), "s")
    durable.delete("s")
    assert urls(durable.session("fork")) == urls(other.session("s")) == [PDF_URL] * 3
    internals.copy(other, durable, "s")
    for name in ("s", "fork"):
        assert raw.attachments(target, name) == {digest(PDF): PDF} and raw.json_size(target, name) < SIZE
        assert internals.verify(durable, name, False) == []
        durable.delete(name)
    assert raw.leftovers(target) == []


def test_a_redacted_file_takes_the_place_of_the_old_one_on_every_branch(target, durable):
    text = b"The key is sk-live-1234. " + b"Padding. " * 4000
    cleaned = text.replace(b"sk-live-1234", b"[redacted]")
    file = FilePart("text/plain", f"data:text/plain;base64,{encoded(text)}")
    session = durable.session("s")
    session.add_user_message(["Undone.", file])
    session.undo_last()
    session.add_user_message(["Kept.", file])
    watcher = send_thrice(durable.session("s"))
    assert durable.session("s").redact("sk-live-1234") == 2
    assert raw.attachments(target, "s") == {digest(cleaned): cleaned, digest(PDF): PDF}
    url = f"data:text/plain;base64,{encoded(cleaned)}"
    for handle in (watcher, durable.session("s")):
        assert urls(handle) == [url, *[PDF_URL] * 3] and handle.branches()[0].messages[0].parts[1].url == url
    # This handle has stored the old file once, and must not take it to be there still.
    session.add_user_message(["Again.", file])
    assert urls(durable.session("s"))[-1] == file.url and internals.verify(durable, "s", False) == []


def test_a_small_file_stays_in_its_message_and_a_large_one_is_found_by_its_reference(target, durable):
    durable.session("s").add_user_message(["Two files.", PNG, PDF])
    if is_sql(target):
        path = (
            "json_extract(data, '$.parts[{}].url')" if "sqlite" in target else "data #>> '{{parts,{},url}}'"
        )
        ((small, large),) = sql(target, f"SELECT {path.format(1)}, {path.format(2)} FROM turnkeep_messages")
    else:
        small, large = (
            part["url"] for part in json.loads(Stored(target, "s", "message", 1).read())["parts"][1:]
        )
    assert (small, large) == (f"data:image/png;base64,{encoded(PNG)}", SCHEME + digest(PDF))
    assert raw.attachments(target, "s") == {large.removeprefix(SCHEME): PDF}


def test_an_odd_url_comes_back_as_it_was_given(target, durable):
    data = encoded(PDF)
    odd = [
        SCHEME + digest(PDF),
        f"{SCHEME}{digest(PDF)};url",
        SCHEME + "0" * 64,
        f"{SCHEME}../../other/session.meta.json",
        f"data:application/pdf;name=a.pdf;base64,{data}",
        f"data:application/pdf;base64,{data[:76]}\n{data[76:]}",
        f"data:application/pdf;base64,{base64.urlsafe_b64encode(PDF).decode()}",
        "data:application/pdf," + "%41\ud800\x00" * SIZE,
        "https://example.com/" + "a" * 2 * SIZE,
    ]
    session = durable.session("s")
    session.add_user_message([SCHEME + digest(PDF), PDF, *(FilePart("application/pdf", url) for url in odd)])
    durable.session("s").annotate("msg_0001", {"url": SCHEME + digest(IMAGE)})
    assert urls(session) == urls(durable.session("s")) == urls(session.fork()) == [PDF_URL, *odd]
    assert durable.session("s").messages[0].text == SCHEME + digest(PDF)
    assert internals.verify(durable, "s", False) == []


def test_a_file_in_one_of_very_many_results_is_stored_once(target, durable):
    session = durable.session("s")
    session.add_user_message("Take screenshots.")
    session.add_assistant_message("", [call(f"call_{count}") for count in range(33)])
    for count in range(3):
        durable.session("s").add_tool_result(f"call_{count}", "stock", IMAGE)
    assert raw.attachments(target, "s") == {digest(IMAGE): IMAGE} and raw.json_size(target, "s") < SIZE
    assert urls(session) == urls(durable.session("s")) == [IMAGE_URL] * 3
    assert session.redact("never said") == 0 and urls(durable.session("s")) == [IMAGE_URL] * 3
    assert_valid(durable.session("s"))


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


_SOURCE = {"type": "base64", "media_type": "image/png", "data": encoded(IMAGE)}
_BLOB = {"inlineData": {"mimeType": "image/png", "data": encoded(IMAGE)}}
_BYTES = {"image": {"format": "png", "source": {"bytes": encoded(IMAGE)}}}
_STEP = {"type": "image", "mime_type": "image/png", "data": encoded(IMAGE)}
_INPUT = {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"}
_CALL = {"type": "function_call", "call_id": "c1", "name": "stock", "arguments": "{}"}
ITEMS = {
    "image": [user(_INPUT)],
    "file": [user({"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL})],
    "bare file": [user({"type": "input_file", "filename": "a.pdf", "file_data": encoded(PDF)})],
    "result": [_CALL, {"type": "function_call_output", "call_id": "c1", "output": [_INPUT]}],
    "stray result": [{"type": "function_call_output", "call_id": "c1", "output": [_INPUT]}],
    "screenshot": [
        {"type": "computer_call", "id": "cu_1", "call_id": "c1", "action": {"type": "screenshot"}},
        {
            "type": "computer_call_output",
            "call_id": "c1",
            "output": {"type": "computer_screenshot", "image_url": IMAGE_URL},
        },
    ],
}
HISTORIES = {
    "anthropic": {
        "image": [user({"type": "image", "source": _SOURCE})],
        "text": [user({"type": "document", "source": {"type": "text", "data": "Plain words. " * 4000}})],
        "result": [
            {"role": "assistant", "content": [call("c1")]},
            user(
                {
                    "type": "tool_result",
                    "tool_use_id": "c1",
                    "content": [{"type": "image", "source": _SOURCE}],
                }
            ),
        ],
    },
    "openai-chat": {
        "image": [user({"type": "image_url", "image_url": {"url": IMAGE_URL}})],
        "file": [user({"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}})],
        "document": [user({"type": "document_url", "document_url": PDF_URL})],
        "audio": [user({"type": "input_audio", "input_audio": {"format": "wav", "data": encoded(PDF)}})],
    },
    "openai-responses": ITEMS,
    "gemini": {
        "image": [{"role": "user", "parts": [_BLOB]}],
        "drawing": [{"role": "model", "parts": [_BLOB | {"thoughtSignature": "c2ln"}]}],
        "result": [
            {"role": "model", "parts": [{"functionCall": {"name": "stock", "args": {}}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "stock", "response": {}, "parts": [_BLOB]}}],
            },
        ],
    },
    "gemini-interactions": {
        "image": [{"type": "user_input", "content": [_STEP]}],
        "drawing": [{"type": "model_output", "content": [_STEP]}],
        "result": [
            {"type": "function_call", "id": "c1", "name": "stock", "arguments": {}},
            {"type": "function_result", "call_id": "c1", "name": "stock", "result": [_STEP]},
        ],
    },
    "bedrock": {
        "image": [user(_BYTES)],
        "result": [
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "c1", "name": "stock", "input": {}}}],
            },
            user({"toolResult": {"toolUseId": "c1", "content": [_BYTES]}}),
        ],
    },
}


@pytest.mark.parametrize(
    ("format", "name"), [(format, name) for format, all in HISTORIES.items() for name in all]
)
def test_no_format_keeps_a_second_copy(tmp_path, format, name):
    given, store = turnkeep.read(HISTORIES[format][name], format), turnkeep.open(tmp_path, sync=False)
    store.session("s").replace(given)
    assert len(raw.attachments(str(tmp_path), "s")) == 1 and raw.json_size(str(tmp_path), "s") < SIZE
    request = store.session("s").request(format, model=USUAL[format])
    assert request == given.request(format, model=USUAL[format]) and SCHEME not in said(request)


@pytest.mark.parametrize("name", ITEMS)
def test_the_agents_sdk_keeps_no_second_copy(tmp_path, name):
    asyncio.run(openai_agents.Session("s", tmp_path).add_items(ITEMS[name]))
    assert len(raw.attachments(str(tmp_path), "s")) == 1 and raw.json_size(str(tmp_path), "s") < SIZE
    assert asyncio.run(openai_agents.Session("s", tmp_path).get_items()) == ITEMS[name]


def test_an_export_to_opencode_is_imported_with_one_copy(tmp_path):
    exported = internals.export_opencode(send_thrice(turnkeep.Session()))
    session, _ = internals.import_source(turnkeep.open(tmp_path, sync=False), read_source(exported))
    assert raw.attachments(str(tmp_path), session.id) == {digest(PDF): PDF}
    assert raw.json_size(str(tmp_path), session.id) < 2 * SIZE and urls(session) == [PDF_URL] * 3
