"""Every example runs, and prints what its page says."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import parzen

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODULES = [
    m.name for m in pkgutil.walk_packages(parzen.__path__, "parzen.") if "_core" not in m.name
]


NUMBER = re.compile(r"[-+]?\d+\.?\d*")


class Roughly(doctest.OutputChecker):
    """Words and labels must match. Other numbers may be a little off, as fits vary by processor."""

    def check_output(self, want, got, optionflags):
        words = ["".join(NUMBER.sub("#", text).split()) for text in (want, got)]
        pairs = zip(NUMBER.findall(want), NUMBER.findall(got), strict=True)
        return words[0] == words[1] and all(map(is_near, pairs))


def is_near(pair):
    want, got = map(float, pair)
    decimals = max(len(text.partition(".")[2]) for text in pair)
    last_digit = 1.1 / 10**decimals if decimals or abs(want) > 4 else 0
    return abs(want - got) <= 0.03 * abs(want) + last_digit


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
            runner = doctest.DocTestRunner(Roughly())
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs
    for link in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", text):
        assert (page.parent / link).exists()


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: parzen\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert set(parzen.__all__) - set(listed) == {"__version__"}


def test_the_tour(capsys):
    importlib.import_module("parzen.__main__").main()
    assert "million kernels a second" in capsys.readouterr().out
