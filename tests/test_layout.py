"""The rules of the layout that import-linter cannot see, as they are not about imports."""

import ast
import typing
from pathlib import Path

import pytest

import turnkeep

PACKAGE = Path(turnkeep.__file__).parent
MODULES = {str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
BELOW_THE_FORMATS_NAMES = ("_transcripts", "_providers", "_wire", "_model")


def is_private(name):
    # A named tuple's own methods only look private.
    return name.startswith("_") and not name.endswith("__") and name not in ("_replace", "_asdict")


def reached_into(tree):
    """The private names that a module uses and does not define."""
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {node.target.id for node in ast.walk(tree) if isinstance(getattr(node, "target", None), ast.Name)}
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    own |= {
        one.attr for one in attributes if isinstance(one.ctx, ast.Store) and ast.unparse(one.value) == "self"
    }
    # A subclass may use what it inherits.
    used = {one.attr for one in attributes if ast.unparse(one.value) != "self"}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module != "turnkeep":
            used |= {
                alias.name
                for alias in node.names
                if not (PACKAGE.parent / node.module.replace(".", "/") / alias.name).is_dir()
            }
    return sorted(filter(is_private, used - own))


def test_no_module_reaches_into_anothers_private_names():
    assert reached_into(ast.parse("from os import _exit\ndef f(session): session._engine")) == [
        "_engine",
        "_exit",
    ]
    assert {name: found for name, tree in MODULES.items() if (found := reached_into(tree))} == {}


@pytest.mark.parametrize("attribute", ["log", "cursor", "puts", "chunks", "take", "show"])
def test_only_the_engine_touches_the_log_and_its_records(attribute):
    def uses(tree):
        nodes = [
            node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr == attribute
        ]
        return any(ast.unparse(node.value).endswith(("engine", "tree", "change")) for node in nodes)

    users = {name.split("/")[0] for name, tree in MODULES.items() if uses(tree)}
    assert users == {"_engine"}


def test_nothing_above_the_transcripts_names_a_format():
    names = {
        *typing.get_args(turnkeep.Format),
        *typing.get_args(turnkeep.TranscriptFormat),
        "openai",
        "google",
    }
    found = [
        (name, node.value)
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and node.value in names
        and not name.startswith(BELOW_THE_FORMATS_NAMES)
    ]
    # That is `to_api_format`, whose whole meaning it is.
    assert found == [("_api/session.py", "anthropic")]
