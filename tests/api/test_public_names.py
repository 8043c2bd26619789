"""What an editor shows of the public names: their types and their docstrings."""

import ast
import inspect
import itertools
import subprocess
import sys
import textwrap
import typing
from pathlib import Path

import pytest

import turnkeep
import turnkeep.stored
from turnkeep.integrations import ai_sdk, mcp, openai_agents

PROGRAM = Path(__file__).with_name("typed_program.py")
PUBLIC = {name: getattr(turnkeep, name) for name in (*turnkeep.__all__, "open")}
PUBLIC["openai_agents.Session"] = openai_agents.Session
PUBLIC["mcp.tools"] = mcp.tools
PUBLIC |= {f"ai_sdk.{name}": getattr(ai_sdk, name) for name in ai_sdk.__all__}
PUBLIC |= {name: getattr(turnkeep.events, name) for name in turnkeep.events.__all__}
CLASSES = [value for value in PUBLIC.values() if inspect.isclass(value)]
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}


def our_bases(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("turnkeep")]


def members_of(kind, also=()):
    """Its public methods and properties, as functions."""
    for base in our_bases(kind):
        for name, member in vars(base).items():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            ours = inspect.isfunction(function) and function.__module__.startswith("turnkeep")
            if ours and (name in also or not name.startswith("_")):
                yield f"{kind.__name__}.{name}", function


def fields_of(kind):
    """Each public field, and whether a docstring follows it."""
    for base in our_bases(kind):
        body = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body
        for node, following in itertools.zip_longest(body, body[1:]):
            if (
                isinstance(node, ast.AnnAssign)
                and not (name := node.target.id).startswith("_")
                and name != "type"
            ):
                yield f"{kind.__name__}.{name}", isinstance(following, ast.Expr)


def test_every_public_member_has_a_docstring():
    members = FUNCTIONS | {name: function for kind in CLASSES for name, function in members_of(kind)}
    fields = dict(field for kind in CLASSES for field in fields_of(kind))
    assert len(members) > 120 and len(fields) > 120
    assert [name for name, member in members.items() if not member.__doc__] == []
    assert [kind.__name__ for kind in CLASSES if not (vars(kind)["__doc__"] or "").endswith((".", " "))] == []
    assert [name for name, documented in fields.items() if not documented] == []


def classes_in(hint):
    if inspect.isclass(hint) and not typing.get_args(hint):
        return {hint}
    inner = hint if isinstance(hint, list) else typing.get_args(hint)
    return set().union(*map(classes_in, inner))


def test_every_type_in_a_public_signature_is_exported():
    stored = [getattr(turnkeep.stored, name) for name in turnkeep.stored.__all__]
    functions = [function for kind in CLASSES for _, function in members_of(kind, also=["__init__"])]

    def types_of(annotated):
        hints = [
            hint for one in annotated for name, hint in typing.get_type_hints(one).items() if name[0] != "_"
        ]
        return {kind for kind in classes_in(hints) if kind.__module__.startswith("turnkeep")}

    assert turnkeep.Repair in types_of(CLASSES)
    assert types_of([*FUNCTIONS.values(), *functions]) - {*CLASSES} == set()
    assert types_of([*CLASSES, *stored]) - {*CLASSES, *stored} == set()


def test_the_options_of_the_loop_are_named_and_the_rest_pass_through():
    for loop in (PUBLIC[name + twin] for name in ("run", "stream", "start") for twin in ("", "_async")):
        kinds = {name: one.kind.name for name, one in inspect.signature(loop).parameters.items()}
        assert [name for name, kind in kinds.items() if kind == "POSITIONAL_ONLY"] == [
            "session",
            "model",
            "tools",
        ]
        named = [name for name, kind in kinds.items() if kind == "KEYWORD_ONLY"]
        assert len(named) == 13 and all(f"{name}:" in turnkeep.run.__doc__ for name in named)


@pytest.mark.slow
def test_a_users_program_is_typed_throughout_and_runs(tmp_path):
    # Away from the project's own settings, as a user would be. The cache spares it reading the SDKs.
    (copy := tmp_path / "program.py").write_text(PROGRAM.read_text())
    checker = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        PROGRAM.parents[2] / ".mypy_cache",
        copy,
    ]
    checked = subprocess.run(checker, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    ran = subprocess.run([sys.executable, copy], capture_output=True, text=True)
    assert ran.stdout == "Where is order 17? It is on the van. Thanks.\nIt is on the van.\n", ran.stderr
