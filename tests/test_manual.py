"""The Markdown files' links lead somewhere, and the manual names every command and option."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from edgespec.cli import edgespec

ROOT = Path(__file__).parents[1]
FOLDERS = ("docs", "edgespec", "examples", "firmware_notes", "models", "tools")
PAGES = sorted([*ROOT.glob("*.md"), *(page for folder in FOLDERS for page in (ROOT / folder).rglob("*.md"))])


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    for token in (one for block in parsed(page) for one in (block, *(block.children or ()))):
        if token.type in ("html_block", "html_inline"):
            yield from re.findall(r'(?:src|href)="([^"]+)"', token.content)
        elif target := token.attrGet("href") or token.attrGet("src"):
            yield target


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parsed(page)
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            broken.append(link)
    return broken


def commands(command=edgespec, name="edgespec"):
    yield name, command
    if isinstance(command, click.Group):
        for word, inner in command.commands.items():
            yield from commands(inner, f"{name} {word}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_resolve(page):
    assert broken_links(page) == []


def test_broken_links_would_be_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('# The `--k` option\n\n[a](#the---k-option) [b](page.md#gone) ![c](c.png) <img src="d.png">')
    assert broken_links(page) == ["page.md#gone", "c.png", "d.png"]


def test_the_manual_names_every_command_and_option():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    named, missing = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", manual)), []
    for name, command in commands():
        missing += [name] if name not in manual else []
        options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
        missing += [f"{name} {flag}" for one in options for flag in one.opts + one.secondary_opts if flag not in named]
    assert missing == []
