"""Every link, heading, path and tool that the docs name exists."""

import re

import pytest

from support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")
PATH_FROM_ROOT = re.compile(r"(?<![\w/.])(?:src/wavesmith|tests|tools|scripts)/[\w/.*-]*[\w*]")
EXAMPLE = re.compile(r"\bexamples/\w+\.(?:ll|cl|py)\b")  # Other extensions are those of outputs.
SHORT_PATH = re.compile(r"`([a-z][\w/]*/(?:\w+\.py)?)`")  # Such as `gcn/finish/` or `check/piglit.py`.
TOOL = re.compile(r"-m (tools[\w.]*)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in RELATIVE_LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{path}#{anchor}" if anchor else path


def missing_paths(page):
    text = page.read_text(encoding="utf-8")
    yield from (path for path in PATH_FROM_ROOT.findall(text) + EXAMPLE.findall(text) if not any(ROOT.glob(path)))
    for path in SHORT_PATH.findall(text):
        if not (ROOT / path).exists() and not any(any((ROOT / top).rglob(path)) for top in ("src", "tools")):
            yield path
    for tool in TOOL.findall(text):
        module = ROOT / tool.replace(".", "/")
        if not module.with_suffix(".py").exists() and not (module / "__main__.py").exists():
            yield tool


@each_page
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


@each_page
def test_paths_and_tools_exist(page):
    assert list(missing_paths(page)) == []


def test_the_readme_links_every_page():
    linked = {ROOT / path for path, _ in RELATIVE_LINK.findall(prose(ROOT / "README.md"))}
    assert set(ROOT.glob("docs/*.md")) - linked == set()


def test_mistakes_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A title\n[a](#a-title) [b](#other) [c](gone.md) `tests/gone` `gcn/gone.py` python -m tools.gone")
    assert list(broken_links(page)) == ["#other", "gone.md"]
    assert list(missing_paths(page)) == ["tests/gone", "gcn/gone.py", "tools.gone"]
