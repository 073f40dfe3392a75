"""Every link between the manual's pages leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

import pytest
from support.study import CHECKOUT

PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "config/README.md", "examples/*/README.md")
    for page in CHECKOUT.glob(pattern)
)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield ((page.parent / path).resolve() if path else page), anchor


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_missing_file_and_missing_heading_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `here`\n[a](#its-here) [b](page.md#gone) [c](gone.md)\n")
    assert broken_links(page) == [("page.md", "gone"), ("gone.md", "")]


def test_readme_links_to_every_page():
    linked = {target for target, _ in links(CHECKOUT / "README.md")}
    assert set(CHECKOUT.resolve().glob("docs/**/*.md")) - linked == set()


def test_every_page_that_the_code_names_exists():
    named = {
        Path(name)
        for folder in ("src", "rules", "scripts", "profiles", "config")
        for file in (CHECKOUT / folder).rglob("*")
        if file.suffix in (".py", ".smk", ".yaml", ".json", ".jinja")
        for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text())
    }
    assert named and {name for name in named if not (CHECKOUT / name).exists()} == set()
