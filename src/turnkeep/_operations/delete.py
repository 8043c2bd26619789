"""Deleting a session, or those that have not changed for long."""

import time
from datetime import timedelta

from turnkeep._engine.catalogue import Catalogue
from turnkeep._errors import InvalidInput


def delete(catalogue: Catalogue, session_id: str, scrub: bool) -> None:
    found = catalogue.delete(session_id)
    # A delete that was cut short before this step is finished by repeating it.
    if scrub:
        catalogue.erase()
    if not found:
        raise catalogue.engine(session_id).not_found()


def expire(catalogue: Catalogue, older_than: timedelta) -> list[str]:
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise InvalidInput("older_than must be a timedelta of zero or more, such as timedelta(days=30)")
    gone = catalogue.delete_older(max(time.time_ns() // 1000 - older_than // timedelta(microseconds=1), 0))
    catalogue.erase()
    return gone
