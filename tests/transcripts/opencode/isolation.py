"""Runs the real OpenCode with an empty environment, a scratch home, and no network but loopback."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
_SWITCHED_OFF = (
    "AUTOUPDATE",
    "MODELS_FETCH",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
    "PROJECT_CONFIG",
)


def find_binary():
    if named := os.environ.get("TURNKEEP_TEST_OPENCODE"):
        return Path(named).resolve(strict=True)
    found = sorted(HERE.glob("node_modules/opencode-linux-*/bin/opencode"))
    return next((path for path in found if "musl" not in path.parts[-3]), None)


def environment_for(home):
    return {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "OPENCODE_PURE": "1",
        **{f"XDG_{name.upper()}_HOME": str(home / name) for name in ("config", "data", "cache", "state")},
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
    }


def continue_sessions(binary, namespace, folder, jobs):
    """Imports each job's `file`, then sends a prompt for each of its `models`. See driver.py."""
    home, project = folder / "home", folder / "project"
    for made in (home / "tmp", project):
        made.mkdir(parents=True, exist_ok=True)
    environment = environment_for(home) | {"PYTHONPATH": str(HERE.parents[2])}
    plan, report = folder / "plan.json", folder / "report.json"
    plan.write_text(json.dumps(jobs))
    command = [*namespace, sys.executable, HERE / "driver.py", binary, plan, report]
    with subprocess.Popen(
        command, env=environment, cwd=project, stdin=subprocess.DEVNULL, start_new_session=True
    ) as driver:
        try:
            assert driver.wait(120 + 30 * len(jobs)) == 0, "the driver failed; its output says why"
        finally:
            if driver.poll() is None:
                os.killpg(driver.pid, signal.SIGKILL)
    return json.loads(report.read_text())
