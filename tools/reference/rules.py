"""The page on rules and repairs, from the rules that the providers declare."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tools.reference import markdown
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import common_rules
from turnkeep._wire.rules import Fix, Rule

_EVERY_FORMAT = "Every format"
_OPENING = """\
A rule is something that a provider requires of a request. When a history breaks one, Turnkeep repairs the
request and leaves the stored history as it is. Each [`Repair`](messages.md#repair) in `request.repairs`, and
each finding of [`turnkeep check`](command.md#check), names its rule by an id from this page.

Under each rule are the repairs that meet it, in the words that Turnkeep reports. *X* stands for the call,
tool, block or file in question. A rule with no repairs under it is met by the way every request is written.
A rule's source is either the error that users report when it is broken, or the place in an SDK, a guide or
another library that states it. [The topic on providers](../topics/providers.md) lists the few rules that
Turnkeep cannot meet for you."""
_LETTERS = {
    "A": "Anthropic, and Claude wherever it is served",
    "B": "Amazon Bedrock",
    "C": "OpenAI Chat Completions",
    "D": "DeepSeek",
    "G": "Gemini",
    "I": "Gemini's Interactions API",
    "L": "Local servers and their chat templates",
    "M": "Mistral",
    "R": "OpenAI Responses",
    "S": "Tool definitions and their schemas",
    "T": "Trimming that you asked for",
    "X": "All providers",
}


@dataclass
class _Declared:
    """One rule, gathered from all the formats that declare it."""

    rule: Rule
    fixes: dict[str, Fix] = field(default_factory=dict)
    formats: list[str] = field(default_factory=list)


def page() -> list[str]:
    sections: dict[str, list[_Declared]] = {}
    for one in _gathered():
        title = _EVERY_FORMAT if _EVERY_FORMAT in one.formats else " and ".join(one.formats)
        sections.setdefault(title, []).append(one)
    blocks = ["# Rules and repairs", markdown.prose(_OPENING)]
    blocks.append(markdown.table(("First letter", "Where the rule comes from"), _LETTERS.items()))
    for title, declared in sections.items():
        blocks.append(f"## {title}")
        for one in sorted(declared, key=lambda one: (one.rule.id[0], int(one.rule.id[1:]))):
            blocks += _described(one)
    return blocks


def _gathered() -> list[_Declared]:
    books = {_EVERY_FORMAT: common_rules.RULES} | {one.title: one.writer.rules for one in PROVIDERS.values()}
    found: dict[str, _Declared] = {}
    for title, book in books.items():
        for rule in book:
            declared = found.setdefault(rule.id, _Declared(rule))
            declared.fixes |= {fix.name: fix for fix in rule.fixes}
            declared.formats.append(title)
    return list(found.values())


def _described(declared: _Declared) -> Iterator[str]:
    rule = declared.rule
    yield from (f"### {rule.id}", markdown.fill(rule.requires))
    yield markdown.bullets(
        f"If {fix.problem.format('*X*')}, {fix.action}." for fix in declared.fixes.values()
    )
    yield markdown.fill(f"Source: {rule.source}.")
