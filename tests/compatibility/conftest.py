"""A scratch copy of each of the release's stores. The data itself is never opened."""

import pytest

import turnkeep
from tests.compatibility.frozen import KINDS, RELEASE
from tests.conftest import target_of


@pytest.fixture(params=KINDS)
def old_target(request, tmp_path):
    return RELEASE.restore(request.param, target_of(request.param, request, tmp_path))


@pytest.fixture
def old_store(old_target):
    with turnkeep.open(old_target, sync=False) as store:
        yield store


@pytest.fixture
def old_folder(tmp_path):
    return RELEASE.restore("files", tmp_path / "folder")
