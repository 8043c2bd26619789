"""The reference is what the source says, leaves nothing out, and has examples that run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import griffe
import pytest
import typer
import yaml

import turnkeep
import turnkeep.integrations
from tools import reference
from tools.reference import layout, markdown, names
from tools.reference.signatures import Signatures
from turnkeep._cli.app import app
from turnkeep._providers.registry import PROVIDERS

DOCS = reference.FOLDER.parent
COMMITTED = {page.name: page.read_text(encoding="utf-8") for page in reference.FOLDER.glob("*.md")}
# Their docstrings say whose arguments they take.
TAKE_ANOTHERS_ARGUMENTS = {
    *("open_async", "Conversation.request", "Tool"),
    *("stream", "start", "run_async", "stream_async", "start_async"),
}


@pytest.fixture(scope="module")
def public():
    return names.load()


def exported():
    """Each public name as it is spelled after `turnkeep.`, by importing: the pages read the source."""
    found = {name: getattr(turnkeep, name) for name in (*turnkeep.__all__, "open")}
    modules = [f"integrations.{one.name}" for one in pkgutil.iter_modules(turnkeep.integrations.__path__)]
    for path in ["events", *(one for one in modules if "._" not in one)]:
        module = importlib.import_module(f"turnkeep.{path}")
        found |= {f"{path}.{name}": getattr(module, name) for name in module.__all__ if name != "Event"}
    return found


def own_members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("turnkeep")]
    found = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    built_in = dir(dict) if issubclass(kind, dict) else ()
    return {name for name in found if not name.startswith("_") and name not in built_in}


def test_the_committed_pages_are_what_the_source_gives():
    pages = reference.pages()
    stale = sorted(name for name in {*pages, *COMMITTED} if pages.get(name) != COMMITTED.get(name))
    assert stale == [], "run `python3 dev.py docs`"


def test_every_public_name_and_member_is_on_a_page(public):
    listed, values = {name.path: name for name in public}, exported()
    assert listed.keys() - {"stored"} == values.keys()
    for path, kind in values.items():
        if inspect.isclass(kind) and path not in layout.ASYNC_TWINS:
            assert {one.name for one in names.members_of(listed[path].definition)} == own_members(kind), path


@pytest.mark.parametrize("twin", layout.ASYNC_TWINS)
def test_an_async_twin_has_the_members_of_its_sync_class(twin):
    assert own_members(getattr(turnkeep, twin)) == own_members(getattr(turnkeep, twin.removeprefix("Async")))


def test_a_public_name_without_a_docstring_is_refused():
    with pytest.raises(ValueError, match="needs a docstring"):
        names.sections_of(griffe.Function("bare"))


def test_every_argument_is_described(public):
    signatures, checked = Signatures(public), set()
    for name in public:
        members = [] if name.path in layout.ASYNC_TWINS else names.members_of(name.definition)
        for path, one in {
            name.path: name.definition,
            **{f"{name.path}.{m.name}": m for m in members},
        }.items():
            function = names.constructor_of(one) if one.is_class else one
            if function is not None and function.is_function and path not in TAKE_ANOTHERS_ARGUMENTS:
                sections = [part for part in names.sections_of(one) if part.kind == "parameters"]
                described = [entry.name.lstrip("*") for part in sections for entry in part.value]
                assert described == [entry.name for entry in signatures.parameters_of(function)], path
                checked.add(path)
    assert {"run", "Session", "Session.request", "integrations.ai_sdk.accept"} <= checked


def test_every_option_of_the_command_has_help():
    commands = typer.main.get_command(app).commands
    shown = [(name, one) for name, command in commands.items() for one in command.params if not one.hidden]
    assert [(name, one.name) for name, one in shown if not one.help] == []
    flags = {flag for _, one in shown for flag in one.opts if flag.startswith("-")}
    assert [flag for flag in flags if f"`{flag}" not in COMMITTED["command.md"]] == []


def test_every_rule_has_a_heading_and_a_letter_that_is_explained():
    ids, page = {rule.id for one in PROVIDERS.values() for rule in one.writer.rules}, COMMITTED["rules.md"]
    assert [one for one in ids if f"\n### {one}\n" not in page or f"\n| {one[0]} |" not in page] == []


@pytest.mark.parametrize("page", sorted(COMMITTED))
def test_no_two_headings_share_an_anchor(page):
    """A code host and the site would number the second differently."""
    anchors = list(map(markdown.anchor, re.findall(r"^#+ (.*)", COMMITTED[page], re.MULTILINE)))
    assert [one for one in anchors if anchors.count(one) > 1] == []


EXAMPLES = [
    pytest.param(code, id=f"{page}-{number}")
    for page, text in sorted(COMMITTED.items())
    for number, code in enumerate(re.findall(r"^```pycon\n(.*?)^```$", text, re.DOTALL | re.MULTILINE), 1)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_each_example_gives_the_output_that_it_shows(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(code, {"turnkeep": turnkeep}, "example", None, None)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted and not failed


def test_the_navigation_has_every_page_and_no_other():
    """The site's builder checks neither."""

    def files(entry):
        inner = entry.values() if isinstance(entry, dict) else entry
        return [entry] if isinstance(entry, str) else [file for one in inner for file in files(one)]

    navigation = yaml.safe_load((DOCS.parent / "mkdocs.yml").read_text())["nav"]
    assert sorted(files(navigation)) == sorted(
        page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")
    )
