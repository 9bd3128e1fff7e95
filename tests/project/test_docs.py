"""The docs' examples run, and their links lead somewhere.

Blocks marked `python` and `bash` are run. Mark one `py` or `sh` if it needs the reader's own files or servers.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    return [token for token in tokens(page) if token.type == "fence" and token.info in ("python", "bash")]


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [urlsplit(address) for child in inline if (address := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    parsed = tokens(page)
    titles = (parsed[place + 1].content for place, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def target(page, link):
    return (page.parent / link.path).resolve() if link.path else page


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for example in examples(page):
        # The padding makes an error name its line in the page.
        source = "\n" * (example.map[0] + 1) + example.content
        if example.info == "python":
            exec(compile(source, page, "exec"), names)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", source], stdin=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    def resolves(link):
        path = target(page, link)
        return path.exists() and (not link.fragment or link.fragment in anchors(path))

    assert [link.geturl() for link in links(page) if not link.scheme and not resolves(link)] == []


def test_the_sites_menu_has_every_page():
    assert set(map(name, PAGES)) - set((ROOT / "mkdocs.yml").read_text().split()) == set()


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) - {target(readme, link) for link in links(readme)} == set()
