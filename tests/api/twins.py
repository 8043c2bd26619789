"""The async classes behind a sync face, so that one test can try both twins."""

import asyncio
import inspect

import pytest

import turnkeep
from tests.conftest import target_of


class Awaiting:
    def __init__(self, twin, runner):
        self._twin, self._runner = twin, runner

    def __getattr__(self, name):
        member = getattr(self._twin, name)
        if inspect.ismethod(member):
            return lambda *arguments, **options: self._settled(member(*arguments, **options))
        return self._settled(member)

    def _settled(self, result):
        async def wait():
            return [event async for event in result] if inspect.isasyncgen(result) else await result

        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            result = self._runner.run(wait())
        is_twin = isinstance(result, turnkeep.AsyncSession | turnkeep.AsyncStore)
        return Awaiting(result, self._runner) if is_twin else result


@pytest.fixture(params=["async memory", "files", "sqlite", "postgres"])
def any_store(request, tmp_path):
    """Each of the stores. The one in memory is an `AsyncStore`."""
    if request.param == "async memory":
        with asyncio.Runner() as runner:
            yield Awaiting(turnkeep.open_async("memory:"), runner)
    else:
        with turnkeep.open(target_of(request.param, request, tmp_path), sync=False) as store:
            yield store


@pytest.fixture(params=["sync", "async"])
def either_store(request):
    """A `Store` and an `AsyncStore`, both in memory."""
    with asyncio.Runner() as runner:
        yield (
            turnkeep.open("memory:")
            if request.param == "sync"
            else Awaiting(turnkeep.open_async("memory:"), runner)
        )
