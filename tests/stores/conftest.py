import pytest

from tests import postgres


@pytest.fixture(scope="session")
def cluster():
    """A server that tests may stop, start and look inside, unlike one named in the environment."""
    if postgres.find_binaries() is None:
        pytest.skip("POSTGRESQL'S RESTARTS, FILES AND POOLER ARE NOT TESTED: install its server")
    with postgres.Cluster() as started:
        yield started
