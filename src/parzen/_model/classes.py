"""A classifier's labels, and the priors and losses that go with them."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parzen._data.arguments import aligned, is_labelled
from parzen._data.parameters import check_numbers, check_option

# A parameter that was given by position, and a digest of the label that each position stood for.
Binding = tuple[np.ndarray, list[str]]


@dataclass(frozen=True, eq=False)
class Classes:
    """Arrays are by class code, which is a label's place in sorted order."""

    labels: np.ndarray
    declared: np.ndarray  # labels that keep a column while they have no rows
    totals: np.ndarray  # of the rows' weights
    priors: np.ndarray
    loss: np.ndarray | None  # the cost of missing each class, or costs by (true, predicted) class
    has_priors: bool  # of the user's, in place of the frequencies
    bindings: dict[str, Binding]

    @classmethod
    def none(cls, like: np.ndarray) -> Classes:
        return cls(like[:0].copy(), like[:0].copy(), np.zeros(0), np.zeros(0), None, False, {})

    @property
    def present(self) -> np.ndarray:
        return self.totals > 0

    def declaring(self, labels: np.ndarray) -> Classes:
        return replace(self, declared=_union(self.declared, labels))

    def plus(
        self, y: np.ndarray, weights: np.ndarray, priors: Any, loss: Any
    ) -> tuple[Classes, np.ndarray]:
        """With some more rows counted in, and those rows' codes."""
        labels = _union(_union(self.labels, self.declared), y[weights > 0])
        codes = np.searchsorted(labels, y).clip(max=len(labels) - 1)
        totals = np.bincount(codes, weights, len(labels)).astype(np.float64)
        totals[np.searchsorted(labels, self.labels)] += self.totals
        bindings = dict(self.bindings)
        shares, costs = totals, None
        if isinstance(priors, str):
            check_option("priors, if text,", priors, ["uniform"])
            shares = np.ones(len(labels))
        elif priors is not None:
            shares = _by_class("priors", priors, labels, (1,), bindings)
        if loss is not None:
            costs = _by_class("loss", loss, labels, (1, 2), bindings)
        classes = Classes(
            labels, self.declared, totals, shares, costs, priors is not None, bindings
        )
        return classes._checked(), codes

    def recounted(self, codes: np.ndarray, weights: np.ndarray) -> tuple[Classes, np.ndarray]:
        """With only these rows and their labels, and the rows' new codes."""
        totals = np.bincount(codes, weights, len(self.labels))
        stays = (totals > 0) | np.isin(self.labels, self.declared)
        classes = replace(
            self,
            labels=self.labels[stays],
            totals=totals[stays],
            priors=(self.priors if self.has_priors else totals)[stays],
            loss=None if self.loss is None else self.loss[np.ix_(*[stays] * self.loss.ndim)],
        )
        return classes._checked(), (stays.cumsum() - 1)[codes]

    def _checked(self) -> Classes:
        """With priors that sum to 1 over the classes that have rows."""
        shares = self.priors * self.present
        if not shares.any():
            raise ValueError("priors must be positive for at least one class that has rows.")
        if self.loss is not None and len(self.labels) > 1 and not self.loss.any():
            raise ValueError("loss is zero everywhere, so no decision is better than another.")
        shares = shares / shares.max()
        return replace(self, priors=shares / shares.sum())


def binding(numbers: np.ndarray, labels: np.ndarray) -> Binding:
    """Digests stand for the labels, so that one which is forgotten is not kept here."""
    spellings = (repr(int(x) if isinstance(x, bool | float) else x) for x in labels.tolist())
    return numbers, [hashlib.sha256(text.encode()).hexdigest() for text in spellings]


def _by_class(
    name: str, value: Any, labels: np.ndarray, ndims: tuple[int, ...], bindings: dict[str, Binding]
) -> np.ndarray:
    """A parameter by class code. The labels that its positions first meant are noted, and kept."""
    numbers = check_numbers(name, aligned(name, value, labels.tolist(), "class", strict=True))
    if (numbers < 0).any():
        raise ValueError(f"{name} must not be negative; got {value!r}.")
    current = None if is_labelled(value) else binding(numbers, labels)
    if current and name in bindings and np.array_equal(bindings[name][0], numbers):
        places = {digest: place for place, digest in enumerate(bindings[name][1])}
        for label, digest in zip(labels.tolist(), current[1], strict=True):
            if digest not in places:
                raise ValueError(
                    f"{name} has no entry for class {label!r}. Give it as a dict by label."
                )
        return numbers[np.ix_(*[[places[digest] for digest in current[1]]] * numbers.ndim)]
    if numbers.shape not in [(len(labels),) * ndim for ndim in ndims]:
        raise ValueError(
            f"{name} has shape {numbers.shape}, but there are {len(labels)} classes. "
            f"A dict by label also works."
        )
    if current:
        bindings[name] = current
    return numbers


def _union(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    if not len(new):
        return known
    if len(known) and (known.dtype.kind in "OU") != (new.dtype.kind in "OU"):
        raise ValueError(f"Labels such as {new[0]!r} cannot join labels such as {known[0]!r}.")
    if len(known) and known.dtype.kind in "biu" and (new.astype(known.dtype) == new).all():
        new = new.astype(known.dtype)
    return np.union1d(known, new)
