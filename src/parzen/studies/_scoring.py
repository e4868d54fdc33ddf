"""What a study measures on each fit: its errors, its score, and its agreement with other fits."""

from typing import Any

import numpy as np


def error(name: Any, truth: np.ndarray, answer: np.ndarray, has_classes: bool) -> float:
    """The share of wrong labels, or the mean squared error."""
    if not has_classes:
        return float(np.mean(np.square(truth - answer.reshape(truth.shape))))
    continuous = answer.dtype.kind == "f" and (answer % 1).any()
    if continuous or isinstance(truth[0], str) != isinstance(answer[0], str):
        raise ValueError(f"Estimator {name!r} gave {answer[0]!r} for labels like {truth[0]!r}.")
    return 1 - float(np.mean(truth == answer))


def disagreement(rows: np.ndarray, answers: np.ndarray, has_classes: bool) -> float:
    """Over all pairs of answers about the same row: the share of labels that differ, or the root
    mean square of the differences."""
    counts = np.bincount(rows)
    n_pairs = counts @ (counts - 1)
    if has_classes:
        codes = np.unique(answers, return_inverse=True)[1]
        alike = np.unique_counts(rows * (codes.max() + 1) + codes).counts
        return float(1 - alike @ (alike - 1) / n_pairs)
    squares = [
        np.square(column - np.bincount(rows, column)[rows] / counts[rows]) @ counts[rows]
        for column in answers.reshape(len(rows), -1).T
    ]
    return float(np.sqrt(2 * np.mean(squares) / n_pairs))
