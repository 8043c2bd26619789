import pytest

from tests.cli.conftest import cli
from tests.transcripts.logs.made_up import LOGS

__all__ = ["cli"]


@pytest.fixture(params=LOGS, ids=lambda kind: kind.format)
def log(request):
    """A session of each program, with an image, reasoning, two calls side by side and an error."""
    return request.param().work()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"
