"""What the tests of the stores share: a varied session, its fingerprint, child processes and raw access."""

import contextlib
import multiprocessing
import os
import sqlite3
import time
import traceback
import zlib
from pathlib import Path

import psycopg

import turnkeep
from tests.support import call
from turnkeep._model.attachments import files_in
from turnkeep._operations import record as recording


def fill(session):
    """Six messages: four on the current branch, with one call open, and two that were undone."""
    session.add_user_message("How many bolts?")
    session.add_assistant_message("Looking.", [call("call_1")])
    session.add_tool_result("call_1", "stock", "forty in the bin")
    session.add_user_message("And washers?")
    session.add_assistant_message("None left.")
    session.undo_last()
    session.add_user_message("And nuts?")
    session.add_assistant_message("Checking.", [call("call_2", "nuts")])
    return session


def texts(session):
    return [message.text for message in session.messages]


def fingerprint(session):
    """All that a session says on every branch, without the times at which it said it."""

    def of(message):
        calls = [
            (part.call_id, part.state.status, part.state.input, part.state.output, part.state.error)
            for part in message.parts
            if isinstance(part, turnkeep.ToolPart)
        ]
        files = [zlib.crc32(file.url.encode("utf-8", "surrogatepass")) for file in files_in(message)]
        return message.id, message.role, message.text, message.status, calls, files, message.metadata

    conversation, info = session.conversation, session.info
    return {
        "messages": [of(message) for message in conversation.messages],
        "branches": [
            (one.id, one.after, [of(message) for message in one.messages]) for one in session.branches()
        ],
        "settings": (info.title, info.owner, info.metadata, conversation.system_prompt, conversation.rounds),
    }


def at_a_glance(session):
    """What a new handle tells from the outline and the newest records alone."""
    recent, calls = session.recent_messages(3), session.pending_tool_calls
    return len(session), session.usage.output, [one.id for one in recent], [one.id for one in calls]


def state_of(store):
    """Each session as the catalogue lists it, and as a new handle sees it before and after loading it all."""
    return {
        info.id: {
            "length": info.length,
            "parent": info.parent,
            "among the children": info.parent and info in store.sessions(parent=info.parent),
            "glance": at_a_glance(session := store.session(info.id, create=False)),
            "whole": fingerprint(session),
        }
        for info in store.sessions()
    }


def reopened(target, session_id="s"):
    with turnkeep.open(target) as store:
        return fingerprint(store.session(session_id, create=False))


def reply_events(*pieces):
    """An OpenAI Chat stream."""
    deltas = [({"role": "assistant", "content": piece}, None) for piece in pieces] + [({}, "stop")]
    for delta, reason in deltas:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        yield {"id": "c", "object": "chat.completion.chunk", "model": "gpt-4.1", "choices": [choice]}


def files_under(folder):
    return {path: path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}


def is_sql(target):
    return target.startswith(("sqlite:", "postgres"))


def sql(target, statement, *parameters):
    """Runs one statement as another program would."""
    if target.startswith("sqlite:"):
        connection = sqlite3.connect(target.removeprefix("sqlite:///"), isolation_level=None)
    else:
        connection, statement = psycopg.connect(target, autocommit=True), statement.replace("?", "%s")
    with contextlib.closing(connection):
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def spoil(target, number, data, session_id="s"):
    """Puts other text in place of a stored message, or with None removes it."""
    where = "WHERE number = ? AND session = (SELECT key FROM turnkeep_sessions WHERE id = ?)"
    if not is_sql(target):
        (path,) = Path(target, session_id).rglob(f"msg_{number:04d}.json")
        path.unlink() if data is None else path.write_text(data)
    elif data is None:
        sql(target, f"DELETE FROM turnkeep_messages {where}", number, session_id)
    else:
        column = "data" if target.startswith("sqlite:") else "exact"
        sql(target, f"UPDATE turnkeep_messages SET {column} = ? {where}", data, number, session_id)


def in_processes(count, work):
    """Runs `work(index, barrier)` in so many processes at once, and returns what each returned."""
    context = multiprocessing.get_context("fork")
    barrier, outcomes = context.Barrier(count, timeout=120), context.Queue()

    def main(index):
        try:
            barrier.wait()
            outcomes.put((index, work(index, barrier), None))
        except BaseException:
            outcomes.put((index, None, traceback.format_exc()))
            barrier.abort()

    processes = [context.Process(target=main, args=(index,)) for index in range(count)]
    for process in processes:
        process.start()
    try:
        found = sorted(outcomes.get(timeout=180) for _ in processes)
    finally:
        for process in processes:
            process.join(5)
            process.kill()
    failures = [failure for _, _, failure in found if failure]
    assert not failures, "\n".join(failures)
    return [result for _, result, _ in found]


def in_another_process(work):
    return in_processes(1, lambda index, barrier: work())[0]


def abandon_a_stream(target, *pieces):
    """Leaves in session "s" what a dead recorder leaves: a begun reply, and a chunk for each piece."""

    def record():
        recording.FLUSH_SECONDS = 0.002
        store = turnkeep.open(target, sync=False)
        session, said = store.session("s"), ""
        events = session.record(reply_events(*pieces))
        for piece in pieces:
            next(events)
            said += piece
            while session.messages[-1].text != said:
                time.sleep(0.002)
        os._exit(0)

    process = multiprocessing.get_context("fork").Process(target=record)
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0
