import pytest

from tests.agent.support import run_on_a_loop, run_sync


@pytest.fixture(params=[run_sync, run_on_a_loop], ids=["sync", "async"])
def run(request):
    return request.param
