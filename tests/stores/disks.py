"""A small file system of the test's own, which can be filled or made read-only."""

import contextlib
import errno
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


class Disk:
    def __init__(self, path):
        self.path, self._ballast = path, path / "ballast"

    def fill(self, spare=0):
        """Takes all the space but so many bytes."""
        with open(self._ballast, "ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC
        os.truncate(self._ballast, self._ballast.stat().st_size - spare)

    def free(self):
        self._ballast.unlink()

    def remount(self, mode):
        subprocess.run(["mount", "-o", f"remount,{mode}", self.path], check=True)


@contextlib.contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory(prefix="turnkeep-disk-") as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=0755", "turnkeep-test", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("A FULL OR READ-ONLY DISK IS NOT TESTED: that needs the right to mount a tmpfs")
        try:
            yield Disk(Path(folder))
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
