"""Runs Turnkeep from a clone, with nothing but Python. It installs what it needs into .venv.

python3 dev.py demo [FILE]    store a history, reopen it in another process, and print a valid request
python3 dev.py web [ARGS]     build the example chat, and serve it; it needs npm
python3 dev.py page           build the example chat's page alone, as its tests need it
python3 dev.py install        install the coding agents and the AI SDK, which the slow tests run
python3 dev.py test [ARGS]    run the tests but for the slow ones, or run pytest with ARGS
python3 dev.py slow           run the slow tests
python3 dev.py lint           run ruff, mypy and the layer check
python3 dev.py replay FOLDER  replay recorded exchanges, and compare the failures with docs/traffic.md
python3 dev.py bench [ARGS]   run the benchmarks, in an environment of their own
python3 dev.py docs [serve]   write docs/reference from the source, and build the site in site/ or serve it
python3 dev.py lock           choose new versions for requirements.lock
"""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROJECT, LOCK = ROOT / "pyproject.toml", ROOT / "requirements.lock"
PAGE = ROOT / "examples" / "web" / "page"
NODE = ROOT / ".venv-node"
IN_PARALLEL = ("--numprocesses=auto", "--dist=loadfile")


def run(*command, **options):
    finished = subprocess.run([str(word) for word in command], **options)
    if finished.returncode:
        sys.exit(finished.returncode)
    return finished


def environment(name, *packages):
    """The folder of programs of a virtual environment that has these packages."""
    programs = ROOT / name / ("Scripts" if os.name == "nt" else "bin")
    if not programs.exists():
        venv.create(ROOT / name, with_pip=True)
    wanted = hashlib.sha256(repr(packages).encode() + PROJECT.read_bytes() + LOCK.read_bytes())
    if not (installed := ROOT / name / f"installed-{wanted.hexdigest()[:12]}").exists():
        print(f"Installing into {name} ...", file=sys.stderr)
        pip = (programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
        run(*pip, *packages, stdout=sys.stderr)
        installed.touch()
    return programs


def everything():
    return environment(".venv", "--no-deps", "--requirement", LOCK, "--editable", ROOT)


def demo(file=ROOT / "examples" / "broken-history.json"):
    programs = environment(".venv", "--constraint", LOCK, "--editable", ROOT)
    with tempfile.TemporaryDirectory() as store:
        turnkeep = (programs / "turnkeep", "--store", store)
        session = run(*turnkeep, "import", file, stdout=subprocess.PIPE, text=True).stdout.strip()
        run(*turnkeep, "export", session, "--to", "anthropic")


def page():
    """Builds the example chat's page."""
    if (npm := shutil.which("npm")) is None:
        sys.exit("the example's page is built with npm; install Node.js, and try again")
    if not (PAGE / "node_modules" / ".package-lock.json").exists():
        run(npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", cwd=PAGE)
    run(npm, "run", "--silent", "build", cwd=PAGE)


def install():
    """Installs the programs that the slow tests run. Where Node is too old for pi, conda-forge's is taken."""
    search = f"{NODE / 'bin'}{os.pathsep}{os.environ['PATH']}"
    node = shutil.which("node", path=search)
    if (
        not node
        or int(run(node, "-p", "parseInt(process.versions.node)", stdout=subprocess.PIPE).stdout) < 22
    ):
        if not shutil.which("micromamba"):
            sys.exit("pi needs Node 22; install that, or micromamba, and try again")
        run("micromamba", "create", "--yes", "--quiet", "--prefix", NODE, "-c", "conda-forge", "nodejs=22")
    npm = (shutil.which("npm", path=search), "install", "--no-package-lock", "--no-audit", "--no-fund")
    for folder in ("transcripts/opencode", "transcripts/programs", "integrations/ai_sdk"):
        # Only Claude Code needs its script, which puts its program in place.
        scripts = () if folder.endswith("programs") else ("--ignore-scripts",)
        run(
            *npm, *scripts, "--loglevel=error", cwd=ROOT / "tests" / folder, env=os.environ | {"PATH": search}
        )


def web(*arguments):
    page()
    with contextlib.suppress(KeyboardInterrupt):
        run(everything() / "python", "-m", "examples.web", *arguments, cwd=ROOT)


def test(*arguments):
    run(everything() / "python", "-m", "pytest", *(arguments or (*IN_PARALLEL, "-m", "not slow")), cwd=ROOT)


def slow():
    test(*IN_PARALLEL, "-m", "slow")


def lint():
    for program, *arguments in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
        run(everything() / program, *arguments, cwd=ROOT)


def replay(folder):
    run(everything() / "python", "-m", "tests.traffic", Path(folder).resolve(), cwd=ROOT)


def bench(*arguments):
    groups = tomllib.loads(PROJECT.read_text())["dependency-groups"]
    peers = [*groups["bench"], *groups["web"]]
    programs = environment(".venv-bench", *peers, "--editable", f"{ROOT}[postgres]")
    run(programs / "python", "-m", "benchmarks", *arguments, cwd=ROOT)


def docs(action="build"):
    if action not in ("build", "serve"):
        sys.exit(__doc__)
    run(everything() / "python", "-m", "tools.reference", cwd=ROOT)
    if action == "build":
        run(everything() / "zensical", "build", "--strict", "--clean", cwd=ROOT)
    else:
        with contextlib.suppress(KeyboardInterrupt):
            run(everything() / "zensical", "serve", cwd=ROOT)


def lock():
    groups = ("--all-extras", "--group", "test", "--group", "lint", "--group", "web", "--group", "docs")
    plain = ("--universal", "--python-version", "3.11", "--no-header", "--no-annotate", "--quiet")
    uv = environment(".venv", "uv") / "uv"
    run(
        uv, "pip", "compile", PROJECT.name, *groups, *plain, "--upgrade", "--output-file", LOCK.name, cwd=ROOT
    )


if __name__ == "__main__":
    tasks = {
        task.__name__: task
        for task in (demo, web, page, install, test, slow, lint, replay, bench, docs, lock)
    }
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
