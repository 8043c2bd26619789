"""A scratch home and project in which the real programs run, with an empty environment and no network."""

import base64
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.transcripts.namespace import namespace_command
from tests.transcripts.opencode import isolation
from tests.transcripts.programs.mock_model import PORT

HERE = Path(__file__).parent
PROGRAMS = ("claude-code", "codex", "pi", "opencode")
CLAUDE = "claude-sonnet-4-6"

_URL = f"http://127.0.0.1:{PORT}"
_CODEX = f"""
model = "gpt-5.5"
model_provider = "mock"
sandbox_mode = "danger-full-access"
[analytics]
enabled = false
[features]
plugins = false
[model_providers.mock]
name = "mock"
base_url = "{_URL}/v1"
wire_api = "responses"
"""
_PI_MODEL = {"id": CLAUDE, "reasoning": True, "input": ["text", "image"]}
_PI = {"mock": {"baseUrl": _URL, "api": "anthropic-messages", "apiKey": "mock", "models": [_PI_MODEL]}}
_PI_SETTINGS = {"defaultProvider": "mock", "defaultModel": CLAUDE, "compaction": {"keepRecentTokens": 1}}
_OPENCODE_MODEL = {
    "attachment": True,
    "modalities": {"input": ["text", "image"], "output": ["text"]},
    "limit": {"context": 200_000, "output": 8000},
}
_OPENCODE = {
    **{"autoupdate": False, "share": "disabled", "lsp": False, "formatter": False, "snapshot": False},
    "permission": "allow",
    "enabled_providers": ["anthropic"],
    "model": f"anthropic/{CLAUDE}",
    "provider": {
        "anthropic": {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{_URL}/v1", "apiKey": "mock"},
            "models": {CLAUDE: _OPENCODE_MODEL},
        }
    },
}


def what_is_missing():
    """None if the programs can be run here."""
    if not (HERE / "node_modules" / ".bin" / "pi").exists() or isolation.find_binary() is None:
        return "run `python3 dev.py install`"
    return None if namespace_command() else "they run only in a network namespace, made by `unshare --net`"


class Machine:
    def __init__(self, folder):
        self.home, self.project = folder / "home", folder / "my_project.v2 é"
        settings = {
            ".codex/config.toml": _CODEX,
            ".pi/agent/models.json": json.dumps({"providers": _PI}),
            ".pi/agent/settings.json": json.dumps(_PI_SETTINGS),
            "tmp/.keep": "",
        }
        for name, text in settings.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        self.project.mkdir(exist_ok=True)
        node = shutil.which(
            "node", path=f"{HERE.parents[2] / '.venv-node' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        )
        programs = (HERE / "node_modules" / ".bin", isolation.find_binary().parent, Path(node).parent)
        self.environment = isolation.environment_for(self.home) | {
            "PATH": os.pathsep.join([*map(str, programs), "/usr/bin", "/bin"]),
            "PYTHONPATH": str(HERE.parents[2]),
            "ANTHROPIC_BASE_URL": _URL,
            "ANTHROPIC_API_KEY": "mock",
            "ANTHROPIC_MODEL": CLAUDE,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "PI_OFFLINE": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE),
        }
        self._requests = self.home / "requests.jsonl"

    @contextlib.contextmanager
    def started(self, *command):
        model = [sys.executable, "-m", "tests.transcripts.programs.mock_model", self._requests]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(
            [*namespace_command(), *model, *command],
            env=self.environment,
            cwd=self.project,
            start_new_session=True,
            text=True,
            **pipes,
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, *command, input=""):
        with self.started(*command) as process:
            out, err = process.communicate(input, timeout=120)
        assert process.returncode == 0, out + err
        return subprocess.CompletedProcess(command, 0, out, err)

    def turnkeep(self, *arguments):
        return self.run(sys.executable, "-m", "turnkeep", *arguments)

    def requests(self):
        """All that the model has been sent."""
        lines = self._requests.read_text().splitlines() if self._requests.exists() else []
        return [json.loads(line) for line in lines]

    def ask(self, program, prompt, session=None, image=None):
        """Gives a prompt in a new session, or the one with that id, or the "last". Returns the requests."""
        before = len(self.requests())
        command, input = prompting(program, prompt, session, image and self.project / image)
        self.run(*command, input=input)
        return self.requests()[before:]


def prompting(program, prompt, session=None, image=None):
    """The command, and its standard input."""

    def resuming(flag):
        return [] if session is None else ["--continue"] if session == "last" else [flag, session]

    if program == "claude-code":
        content = [{"type": "text", "text": prompt}] if image else prompt
        if image:
            source = {"type": "base64", "media_type": "image/png"}
            content.append(
                {"type": "image", "source": source | {"data": base64.b64encode(image.read_bytes()).decode()}}
            )
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        command = ["claude", "-p", *streams, *resuming("--resume"), "--allowedTools", "Bash,Read,Agent"]
        return command, json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"
    if program == "codex":
        resume = [] if session is None else ["resume", "--last" if session == "last" else session]
        return [
            "codex",
            "exec",
            "--skip-git-repo-check",
            *resume,
            prompt,
            *(["-i", image] if image else []),
        ], ""
    if program == "pi":
        return ["pi", *resuming("--session"), "-p", *([f"@{image}"] if image else []), prompt], ""
    return ["opencode", "run", *resuming("--session"), *prompt.split(), *(["-f", image] if image else [])], ""
