"""A private PostgreSQL cluster, and a pooler for it. Each listens on a socket in a temporary folder."""

import contextlib
import glob
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import psycopg


def find_binaries():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def unprivileged():
    """Arguments for `subprocess`, as PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def hand_over(folder):
    if account := unprivileged():
        os.chown(folder, account["user"], account["group"])


class Cluster:
    def __init__(self, *settings):
        self.folder = Path(tempfile.mkdtemp(prefix="turnkeep-pg-"))
        self.settings = settings
        hand_over(self.folder)
        self._run(
            "initdb", "--username=turnkeep", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()

    def _run(self, program, *arguments):
        command = [find_binaries() / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **unprivileged())

    def url(self, database="postgres", port=5432, user="turnkeep"):
        return f"postgresql://{user}@/{database}?host={quote(str(self.folder))}&port={port}"

    def new_database(self, name):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        settings = ["listen_addresses=''", "port=5432", f"unix_socket_directories={self.folder}"]
        options = " ".join(f"-c {setting}" for setting in [*settings, *self.settings])
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    @contextlib.contextmanager
    def frozen(self):
        """Its processes are stopped, so its sockets stay open and say nothing."""
        server = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        with psycopg.connect(self.url()) as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
            processes = [server, *(pid for (pid,) in connection.execute(others))]
        try:
            _signal_all(processes, signal.SIGSTOP)
            yield
        finally:
            _signal_all(processes, signal.SIGCONT)

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.remove()

    @contextlib.contextmanager
    def pooled(self, database, *users):
        """A URL that leads through PgBouncer. Its two connections are wiped after every transaction."""
        (self.folder / "users.txt").write_text("".join(f'"{user}" ""\n' for user in ("turnkeep", *users)))
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n{database} = host={self.folder} port=5432\n"
            f"[pgbouncer]\nunix_socket_dir = {self.folder}\nlisten_port = 6432\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\nlogfile = pgbouncer.log\n"
        )
        for name in ("users.txt", "pgbouncer.ini"):
            hand_over(self.folder / name)
        command, url = [find_pgbouncer(), "--quiet", "pgbouncer.ini"], self.url(database, 6432)
        with subprocess.Popen(command, cwd=self.folder, **unprivileged()) as pooler:
            try:
                while not _answers(url):
                    assert pooler.poll() is None, "PgBouncer did not start"
                    time.sleep(0.02)
                yield url
            finally:
                pooler.kill()


def _signal_all(processes, number):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def _answers(url):
    with contextlib.suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
    return False
