"""A network with nothing but loopback, in which the real programs run."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

_SET_FLAGS, _UP = 0x8914, 0x1


def namespace_command():
    """The command that starts a program in a network of its own, or None if that cannot be had here."""
    if sys.platform != "linux" or not (unshare := shutil.which("unshare")):
        return None
    command = [unshare, "--net", *(["--map-root-user"] if os.geteuid() else [])]
    return None if subprocess.run([*command, "true"], capture_output=True).returncode else command


def enter_loopback():
    """A new namespace has no route, and its loopback is down. Anything else is not ours to run in."""
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    if routes or Path("/proc/self/net/fib_trie").read_text().count("127.0.0.1"):
        sys.exit("refusing to run a program outside a network namespace of its own")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
