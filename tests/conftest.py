"""Every test gets a scratch home, and no provider's key."""

import gc
import os
import secrets

import psycopg
import pytest
from hypothesis import HealthCheck, settings

import turnkeep
from tests import postgres

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    max_examples=60,
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=1500)
settings.load_profile(os.environ.get("TURNKEEP_TEST_PROFILE", "quick"))

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

DURABLE = ["files", "sqlite", "postgres"]


def pytest_collection_finish():
    """The SDKs' types are millions of objects, which every full collection would go over."""
    gc.freeze()


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def scratch_home(homes, monkeypatch):
    (home := homes / secrets.token_hex(6)).mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    for name in list(os.environ):
        if name == "TURNKEEP_STORE" or name.startswith(
            ("ANTHROPIC_", "GEMINI_", "GOOGLE_", "AWS_", "OPENAI_API", "OPENAI_BASE")
        ):
            monkeypatch.delenv(name)
    return home


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has every program that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("TURNKEEP_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_server():
    """A server to make schemas in: TURNKEEP_TEST_POSTGRES, or a private cluster."""
    if url := os.environ.get("TURNKEEP_TEST_POSTGRES"):
        yield url
        return
    if postgres.find_binaries() is None:
        pytest.skip("POSTGRESQL IS NOT TESTED: install its server, or set TURNKEEP_TEST_POSTGRES to a URL")
    cluster = postgres.Cluster()
    yield cluster.url()
    cluster.remove()


@pytest.fixture(scope="session")
def cluster():
    """A server that tests may stop, start and look inside, unlike one named in the environment."""
    if postgres.find_binaries() is None:
        pytest.skip("POSTGRESQL'S RESTARTS, FILES AND POOLER ARE NOT TESTED: install its server")
    with postgres.Cluster() as started:
        yield started


@pytest.fixture
def postgres_url(postgres_server):
    """An empty store, in a schema of its own."""
    schema = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres_server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{postgres_server}{'&' if '?' in postgres_server else '?'}options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


def target_of(kind, request, tmp_path):
    if kind == "postgres":
        return request.getfixturevalue("postgres_url")
    return {
        "files": str(tmp_path / "store"),
        "sqlite": f"sqlite:///{tmp_path / 'store.db'}",
        "memory": "memory:",
    }[kind]


@pytest.fixture(params=DURABLE)
def target(request, tmp_path):
    """What to pass to `turnkeep.open`, for each durable store."""
    return target_of(request.param, request, tmp_path)


@pytest.fixture
def durable(target):
    with turnkeep.open(target, sync=False) as store:
        yield store


@pytest.fixture(params=["memory", *DURABLE])
def store(request, tmp_path):
    with turnkeep.open(target_of(request.param, request, tmp_path), sync=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.viewer.browsers import QUIET, find_chromium

    if (chromium := find_chromium()) is None:
        pytest.skip("NOTHING IS TESTED IN A BROWSER: put chromium on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()
