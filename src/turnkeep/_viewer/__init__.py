"""A conversation for people to read: one self-contained web page, or Markdown."""

from turnkeep._viewer.export import render_markdown
from turnkeep._viewer.page import render_html

__all__ = ["render_html", "render_markdown"]
