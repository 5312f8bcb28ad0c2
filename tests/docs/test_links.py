import re

import pytest

from tests.support.docs import DOCS, PAGES, ROOT, prose, quoted, sections

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links(page):
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in sections(target), f"{target.name}#{anchor}"


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    for code in quoted(prose(page)):
        if found := re.match(r"(?:python )?((?:dls_core|benchmarks|tests)/[\w/]+\.py)", code):
            assert (ROOT / found[1]).exists()


def test_the_readme_lists_every_page():
    assert set(DOCS.glob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_every_image_is_shown():
    assert set(DOCS.glob("images/*")) <= {target for page in PAGES for target, _ in links(page)}
