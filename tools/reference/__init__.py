"""Makes docs/reference from the docstrings, the command's help and the providers' rules."""

from pathlib import Path

from tools.reference import api, command, rules

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
_NOTICE = "<!-- `python3 dev.py docs` writes this page from the source code. Do not edit it here. -->"


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    blocks = api.pages() | {"command.md": command.page(), "rules.md": rules.page()}
    return {name: "\n\n".join(filter(None, [*page, _NOTICE])) + "\n" for name, page in blocks.items()}
