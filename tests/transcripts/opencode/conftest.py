import pytest

import turnkeep


@pytest.fixture
def memory():
    with turnkeep.open("memory:") as store:
        yield store
