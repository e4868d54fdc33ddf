"""Every example runs, and prints what its page says."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

import parzen

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    m.name for m in pkgutil.walk_packages(parzen.__path__, "parzen.") if "_core" not in m.name
]


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 30
    assert not any(result.failed for result in results)


@pytest.mark.usefixtures("pyplot")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for kind, example in re.findall(r"```(python|pycon)\n(.*?)```", text, re.DOTALL):
        if kind == "python":
            exec(compile(example, page.name, "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(example, names, page.name, page.name, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs
    for link in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", text):
        assert (page.parent / link).exists()


def test_the_api_reference_is_current():
    expected = runpy.run_path(str(ROOT / "docs/make_api.py"))["reference"]()
    assert (ROOT / "docs/api.md").read_text(encoding="utf-8") == expected, "run docs/make_api.py"


def test_the_tour(capsys):
    importlib.import_module("parzen.__main__").main()
    assert "million pairs a second" in capsys.readouterr().out
