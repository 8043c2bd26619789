import itertools

import pytest

from tests.viewer.test_showcase import showcase
from turnkeep._viewer import render_html


@pytest.fixture(scope="module")
def demo():
    return render_html(showcase())


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. A script's error, or anything that the policy blocks, fails the test."""
    pages, complaints, numbers = [], [], itertools.count()

    def visit(html, page=None, **options):
        if page is None:
            pages.append(page := browser.new_page(locale="en-US", **options))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    visit.complaints = complaints
    yield visit
    for page in pages:
        page.close()
    assert complaints == []
