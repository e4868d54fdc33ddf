"""Classes or numbers. Nothing else in the committee asks which it has."""

from dataclasses import asdict
from typing import Any

import numpy as np

from parzen._committee.tasks.base import Task
from parzen._committee.tasks.classes import Classification
from parzen._committee.tasks.numbers import Numbers, linked
from parzen._data.rows import Rows

__all__ = ["Task", "load_task", "on_links", "save_task", "task_of"]

KINDS = {"classes": Classification, "numbers": Numbers}


def _knees(rows: Rows, links: dict[int, float]) -> np.ndarray:
    return np.array([links.get(t, np.inf) for t in range(rows.y.shape[1])])


def task_of(rows: Rows, links: dict[int, float]) -> Task:
    """`links` has the knee of each target that has one."""
    return Classification.of(rows) if rows.has_classes else Numbers.of(rows, _knees(rows, links))


def on_links(rows: Rows, links: dict[int, float]) -> Rows:
    """The rows as members take them."""
    return rows if rows.has_classes else rows._replace(y=linked(rows.y, _knees(rows, links)))


def save_task(task: Task) -> tuple[str, dict[str, Any]]:
    return next(name for name, kind in KINDS.items() if type(task) is kind), asdict(task)


def load_task(name: str, state: dict[str, Any]) -> Task:
    return KINDS[name](**state)
