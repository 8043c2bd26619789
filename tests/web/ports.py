"""Ports on loopback. The benchmarks use these too."""

import contextlib
import socket


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


def connection_to(port):
    with contextlib.suppress(ConnectionError):
        return socket.create_connection(("127.0.0.1", port))
