"""Writes docs/rules.md from the rules that the providers declare: python3 dev.py docs"""

from pathlib import Path

from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import common_rules

PAGE = Path(__file__).parent.parent / "docs" / "rules.md"
OPENING = """\
# Rules and repairs

<!-- `python3 dev.py docs` writes this page from the rules that the providers declare. -->

Each `Repair` names the rule that it meets. A rule's letter says whose it is: **A**nthropic, OpenAI **C**hat,
OpenAI **R**esponses, **G**emini, **B**edrock, **M**istral, **D**eepSeek, **L**ocal servers, **X** for all,
and **T** for trimming that you asked for. A rule with no repair is met by how every request is written.

The source is either words from the error that users report when the rule is broken, or the place in an SDK
or another library that states it. [Some rules are out of reach.](providers.md#out-of-reach)
"""


def row(rule, fixes):
    repairs = [f"{fix.problem.format('…')}: {fix.action}." for fix in fixes.values()]
    shown = "<br>".join(text[0].upper() + text[1:] for text in repairs).replace("$", "\\$")
    return f"| {rule.id} | {rule.requires} | {shown} | {rule.source} |"


def page():
    found = {}
    books = {"Every format": common_rules.RULES} | {one.title: one.writer.rules for one in PROVIDERS.values()}
    for title, book in books.items():
        for rule in book:
            _, fixes, titles = found.setdefault(rule.id, (rule, {}, []))
            fixes |= {fix.name: fix for fix in rule.fixes}
            titles.append(title)
    sections = {}
    for rule, fixes, titles in found.values():
        heading = titles[0] if titles[0] == "Every format" else " and ".join(titles)
        sections.setdefault(heading, []).append(row(rule, fixes))
    table = "| Rule | What it requires | What Turnkeep reports | Source |\n|---|---|---|---|\n"
    return OPENING + "".join(
        f"\n## {name}\n\n{table}" + "\n".join(rows) + "\n" for name, rows in sections.items()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
