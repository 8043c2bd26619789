"""Deleting the sessions that have not changed for long."""

import time
from datetime import timedelta

from turnkeep._engine.catalogue import Catalogue
from turnkeep._errors import InvalidInput


def expire(catalogue: Catalogue, older_than: timedelta) -> list[str]:
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise InvalidInput("older_than must be a timedelta of zero or more, such as timedelta(days=30)")
    return catalogue.delete_older(max(time.time_ns() // 1000 - older_than // timedelta(microseconds=1), 0))
