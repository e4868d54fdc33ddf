"""Writes api.md from the docstrings: ``python docs/make_api.py``."""

import importlib
import inspect
from pathlib import Path

MODULES = ["", ".search", ".kernels", ".studies", ".datasets", ".distributed"]


def entry(level, name, item):
    signature = inspect.signature(item)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    call = signature.replace(parameters=parameters, return_annotation=signature.empty)
    text = inspect.getdoc(item)
    return (
        f"{'#' * level} {name}\n\n```text\n{name}{call}" + (f"\n\n{text}" if text else "") + "\n```"
    )


def methods(cls):
    """The public ones that parzen defines. Searches and kernels are only passed to estimators."""
    if ".search" in cls.__module__ or cls.__module__.endswith((".kernels", ".smoothing")):
        return {}
    found = {}
    for base in cls.__mro__:
        for name in vars(base) if base.__module__.startswith("parzen") else ():
            if not name.startswith(("_", "set_")) and inspect.isfunction(getattr(cls, name)):
                found[name] = getattr(cls, name)
    return found


def reference():
    parts, seen = (
        ["# API reference\n\nBuilt from the docstrings by `python docs/make_api.py`."],
        set(),
    )
    for suffix in MODULES:
        module = importlib.import_module("parzen" + suffix)
        parts.append(f"## {module.__name__}\n\n```text\n{inspect.getdoc(module)}\n```")
        for name in module.__all__:
            if callable(item := getattr(module, name)) and item not in seen and name != "Table":
                seen.add(item)
                parts.append(entry(3, name, item))
                for method, function in (methods(item) if inspect.isclass(item) else {}).items():
                    parts.append(entry(4, f"{name}.{method}", function))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent / "api.md").write_text(reference(), encoding="utf-8")
