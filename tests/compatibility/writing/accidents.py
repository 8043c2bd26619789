"""Sessions that take more than the library: a killed process, damage, and another program's folder."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import tempfile
import time
from pathlib import Path
from unittest import mock

import psycopg

import turnkeep
from tests import fakes
from tests.compatibility.command import command
from tests.compatibility.writing.script import exchange, scripted
from tests.support import DATA


def killed_recorder(kind, target):
    def stalling():
        events = fakes.events("openai-chat", scripted("glm-4.6", "These are dying words.", "A last thought."))
        for batch in (events[:5], events[5:6]):
            yield from batch
            time.sleep(0.7)
        os.kill(own_id, signal.SIGKILL)

    if (child := os.fork()) == 0:
        try:
            own_id = os.getpid()
            with mock.patch("os.getpid", return_value=4242):
                session = turnkeep.open(target).session("killed")
                session.add_user_message("Say something.")
                session.request("openai-chat", model="glm-4.6")
                list(session.record(stalling()))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def repaired(kind, target):
    with turnkeep.open(target) as store:
        session = store.session("repaired")
        exchange(session, "This survives.", "This will be damaged.")
        session.add_user_message("So does this.")
    statement = (
        "UPDATE turnkeep_messages SET data = '{\"torn\": true}' "
        "WHERE number = 2 AND session = (SELECT key FROM turnkeep_sessions WHERE id = 'repaired')"
    )
    if kind == "files":
        Path(target, "repaired", "msg_0002.json").write_text('{"torn": true}')
    else:
        path = target.removeprefix("sqlite:///")
        with contextlib.closing(sqlite3.connect(path) if kind == "sqlite" else psycopg.connect(target)) as db:
            db.execute(statement)
            db.commit()
    assert "1 repaired" in command("verify", "repaired", "--repair", "--store", target)


def adopted_and_copied(kind, target):
    """Brute's folder is continued in place, and reaches the databases by `copy`."""
    with tempfile.TemporaryDirectory() as source:
        folder = shutil.copytree(DATA / "brute" / "custom-ids-unicode", Path(source, "custom-ids-unicode"))
        meta = folder / "session.meta.json"
        meta.write_text(json.dumps(json.loads(meta.read_bytes()) | {"added_by": "another program"}))
        for path in [*folder.iterdir(), folder]:
            os.utime(path, (1_700_000_000, 1_700_000_000))
        with turnkeep.open(source) as store:
            store.session(folder.name).add_user_message("This was added after the adoption.")
            session = store.session("copied", title="A copy")
            exchange(session, "This is on a branch.", "So is this.")
            session.undo_last()
        command("copy", source, target, "--session", "copied")
        if kind == "files":
            shutil.copytree(folder, Path(target, folder.name))
        else:
            command("copy", source, target, "--session", folder.name)
