"""The manual's pages hold together, and say what the code does."""

import re

import pytest

from tests import traffic
from tests.docs.pages import DOCS, PAGES, blocks_in, name_of, prose_in
from turnkeep._wire.families import by_name, hosts


def links_in(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_in(page))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in links_in(page):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert target.is_relative_to(DOCS) or not page.is_relative_to(DOCS), f"the site has no {path}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_in(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings], path


def test_the_index_leads_to_every_page():
    listed = {DOCS / path for path, _ in links_in(DOCS / "index.md")} | {DOCS / "index.md"}
    assert [name_of(page) for page in PAGES if page.is_relative_to(DOCS) and page not in listed] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_escapes_the_tests(page):
    """A block that is indented, or that names its language in another way, would not be run."""
    assert not re.search(r"^\s*(```|~~~)", prose_in(page), re.MULTILINE)
    assert {block.language for block in blocks_in(page)} <= {"python", "console", "sh", "text", "json", "js"}


def test_the_providers_page_names_every_profile():
    page = prose_in(DOCS / "topics" / "providers.md")
    assert [name for name in (*by_name.FAMILIES, *hosts.HOSTS) if f"`{name}`" not in page] == []


def test_the_replay_is_held_to_the_traffic_page():
    page = "2 of 3 pass\n- `a/known#0`\n"
    assert traffic.untruths("reply\tx\ty\ta/known#0\twhy\n2 of 3 pass", page) == []
    assert len(traffic.untruths("reply\tx\ty\ta/new#0\twhy\n1 of 3 pass", page)) == 3
