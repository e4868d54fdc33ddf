"""Imports point only down the layers, and docs/architecture.md names them all."""

import ast
import re
from pathlib import Path

import pytest

import parzen

PACKAGE = Path(parzen.__file__).parent
MANUAL = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
TABLE = MANUAL.partition("## Folders")[2].partition("\n## ")[0]
# From the top down, as the first column of the manual's table has them.
LAYERS = [
    name
    for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)
    for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)
]
SOURCES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def faults(source, text):
    """The imports of a file that point up, or at what another package keeps private."""
    own = Path(source).with_suffix("").parts[0]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.level:
            yield "a relative import"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if hasattr(node, "module") else alias.name
                root, layer, *rest = (*name.split("."), "__init__")
                is_private = any(re.match(r"_[^_]", part) for part in rest)
                if root == "parzen" and layer != own:
                    rank = LAYERS.index(layer if layer in LAYERS else "__init__")
                    if rank < LAYERS.index(own) or is_private:
                        yield name


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_imports_point_down_and_at_nothing_private(source):
    assert not list(faults(source, (PACKAGE / source).read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("_data/rows.py", "from parzen._model.layer import Layer"),
        ("_model/layer.py", "def f():\n    import parzen.pnn"),
        ("kernels.py", "from parzen import KDE"),
        ("kde.py", "from parzen.search._grid import Grid"),
        ("kde.py", "from parzen.search import _grid"),
        ("kde.py", "from parzen._model.decision import _exp"),
    ],
)
def test_that_check_sees_faults(source, text):
    assert list(faults(source, text))


def test_the_manual_lists_every_folder_and_no_private_module_is_loose():
    assert {source.with_suffix("").parts[0] for source in SOURCES} == set(LAYERS)
    assert all(f"{s.parent.name}/`" in TABLE for s in SOURCES if s.parent.name)
    assert not [s for s in SOURCES if re.fullmatch(r"_[^_]\w*\.py", str(s))]


def test_no_class_of_the_densities_shares_its_name():
    names = [
        (name, source.parts[0])
        for source in SOURCES
        for name in re.findall(r"^class (\w+)", (PACKAGE / source).read_text("utf-8"), re.MULTILINE)
    ]
    every = [name for name, _ in names]
    assert not [name for name, folder in names if folder == "_density" and every.count(name) > 1]
