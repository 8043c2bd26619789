import pytest

import turnkeep
from tests.api.twins import any_store, either_store

__all__ = ["any_store", "either_store"]


@pytest.fixture
def durable(target):
    with turnkeep.open(target, sync=False) as store:
        yield store
