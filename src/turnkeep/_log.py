"""The standard logger "turnkeep". Its records name sessions, tools and rules, and quote no conversation."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


@functools.cache
def logger() -> "Logger":
    """`logging` is imported late, as many programs only store and render."""
    import logging

    found = logging.getLogger("turnkeep")
    found.addHandler(logging.NullHandler())
    return found
