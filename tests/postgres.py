"""A private PostgreSQL cluster, listening on a socket in a temporary folder."""

import glob
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote


def find_binaries():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def unprivileged():
    """Arguments for `subprocess`, as PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


class Cluster:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="turnkeep-pg-"))
        self.settings = settings
        if account := unprivileged():
            os.chown(self.folder, account["user"], account["group"])
        self._run(
            "initdb", "--username=turnkeep", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [find_binaries() / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **unprivileged())

    def url(self, database="postgres"):
        return f"postgresql://turnkeep@/{database}?host={quote(str(self.folder))}"

    def start(self):
        settings = ["listen_addresses=''", f"unix_socket_directories={self.folder}", *self.settings]
        options = " ".join(f"-c {setting}" for setting in settings)
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)
