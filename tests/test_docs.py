"""Runs every Python example in the manual and in the docstrings."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import robustsel

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("vignettes/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf8"), {}
    for kind, code in re.findall(r"^```(python|pycon)\n(.*?)^```", text, re.S | re.M):
        if kind == "python":
            exec(code, namespace)
            continue
        example = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
        assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
        namespace = example.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link, section in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf8"), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(robustsel.__path__, "robustsel.")]
    results = [doctest.testmod(importlib.import_module(name), optionflags=FLAGS) for name in names]
    assert sum(r.attempted for r in results) > 0 == sum(r.failed for r in results)
