"""Writes the pages: `python3 dev.py docs` runs this."""

from tools.reference import FOLDER, pages

for name, text in pages().items():
    (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
