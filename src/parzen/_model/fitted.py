"""The fitted model: rows, a smoothing and a kernel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from parzen._core.sums import Block, Patterns
from parzen._data.encoding import Total
from parzen._data.rows import Rows, Store
from parzen._data.schema import Schema
from parzen._model import decision
from parzen._model.classes import Classes
from parzen._model.interface import Model, Rule
from parzen._model.layer import Layer
from parzen._model.placement import Placement
from parzen._model.regression import Regression
from parzen._model.settings import Settings
from parzen._model.typicality import Ranks, Typicality, plain_placement
from parzen.kernels import Kernel
from parzen.smoothing import Smoothing


class Legacy(NamedTuple):
    """What a condensed model has learned on the rows that it no longer has."""

    n_patterns: int
    weight: float  # of them all
    labels: list[Any] | None
    importances: np.ndarray
    ranks: tuple[np.ndarray, np.ndarray]  # of typicality
    calibration: Any


@dataclass(frozen=True, eq=False)
class ParzenModel(Model):
    """A `Model` whose rows are in memory.

    Nothing here changes: an update makes a new model. All else is derived from these fields on
    first use, so a cache can never outlive the rows that it came from.
    """

    store: Store
    schema: Schema
    smoothing: Smoothing
    kernel: Kernel
    classes: Classes | None  # None for regression
    degree: int | str = 0  # as the user gave it
    legacy: Legacy | None = None

    has_student: ClassVar[bool] = False  # whose curves need levels that none of the rows has

    @property
    def parts(self) -> list[Any]:
        """The fields that every kind of model has."""
        return [getattr(self, field.name) for field in fields(ParzenModel)]

    def settings(self, **others: Any) -> Settings:
        labels = (
            None if self.classes is None else self.classes.labels[self.classes.present].tolist()
        )
        return Settings(self.kernel, self.schema, labels, self.degree, **others)

    def dense_codes(self, rows: Rows) -> Rows:
        """Rows whose codes skip the classes that have no rows, as the engine needs them."""
        if self.classes is None or self.classes.present.all():
            return rows
        return rows._replace(y=np.maximum(self.classes.present.cumsum() - 1, 0)[rows.y])

    def with_classes(self, classes: Classes) -> ParzenModel:
        """The same rows among classes that include the old ones."""
        store, before = self.store, self.classes
        if before is not None and len(before.labels) < len(classes.labels):
            codes = np.searchsorted(classes.labels, before.labels)
            store = Store(store.rows._replace(y=codes[store.rows.y]))
        return replace(self, store=store, classes=classes)

    @cached_property
    def rows(self) -> Rows:
        return self.dense_codes(self.store.rows)

    def placed(self, total: Total) -> Placement:
        """The placement for a table that `total` adds up, of which these rows may be a sample."""
        priors = np.ones(1) if self.classes is None else self.classes.priors[self.classes.present]
        labels = self.settings().labels
        return Placement.of(
            self.smoothing, self.kernel, self.schema, labels, priors, self.rows, total
        )

    @cached_property
    def placement(self) -> Placement:
        return self.placed(lambda function: function(self.rows))

    def derived(self, name: str, make: Callable[[], Any]) -> Any:
        """Something that a higher layer works out from this model, made once."""
        if name not in self.__dict__:
            self.__dict__[name] = make()
        return self.__dict__[name]

    def prepare(self, n_threads: int | None) -> Any:
        """Do now what would make the first answer slow. Packing rows is quick, so it can wait."""

    @property
    def links(self) -> dict[int, float]:
        """By target, the knee of the scale on which it is fitted, if that is not its own."""
        return (self.smoothing.committee or {}).get("links", {})

    def pruned_committee(self) -> dict[str, Any] | None:
        """The smoothing's committee, less the labels and levels that these rows lack."""
        return None

    @cached_property
    def layer(self) -> Layer:
        return self.placement.layer(self.rows)

    @cached_property
    def regression(self) -> Regression:
        return Regression(self.layer, self.rows, self.kernel, self.smoothing.ridge)

    @cached_property
    def usual(self) -> Typicality:
        """By the model's own kernel; or by a plain one, if a warp shows that it was learned. That
        goes by the main readings, so that no column counts several times."""
        rows, schema = self.rows, self.schema.main
        if self.legacy:  # whose ranks are of the patterns' density
            rows = rows.take(np.asarray(rows.ids) < self.legacy.n_patterns)
        if self.smoothing.knee is None:
            return Typicality(self.placement, rows, self.schema)
        X = np.ascontiguousarray(rows.X[:, : schema.n_columns])
        rows = rows._replace(X=X, y=np.zeros(len(X), np.intp))
        return Typicality(plain_placement(rows, schema), rows, schema)

    def typicality(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        X = X[:, : self.usual.references.X.shape[1]]
        return self.usual(X, n_threads, Ranks(*self.legacy.ranks) if self.legacy else None)

    # Answers

    def _table(
        self,
        n_rows: int,
        blocks: Iterable[Block],
        read: Callable[[Block], Any],
        absent: float,
        then: Rule = None,
    ) -> np.ndarray:
        """By (class, row), a function of each block, with `absent` for a class that has no rows."""
        table = np.empty((n_rows, 1 if self.classes is None else len(self.classes.labels)))
        for block in blocks:
            part = self._with_absent(read(block), absent)
            table[block.rows] = (then(part) if then else part).T
        return table.T  # users get it by row

    def _with_absent(self, table: np.ndarray, absent: float) -> np.ndarray:
        if self.classes is None or len(table) == len(self.classes.labels):
            return table
        return decision.with_absent(table, self.classes.present, absent)

    def log_joint(
        self, X: np.ndarray, n_threads: int | None = None, then: Rule = None
    ) -> np.ndarray:
        blocks, read = self.layer.sums(X, n_threads), self.placement.log_joint
        return self._table(len(X), blocks, lambda block: read(block, X), -np.inf, then)

    def log_density(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        blocks = self.layer.sums(X, n_threads)
        return self._table(len(X), blocks, lambda b: self.placement.log_density(b, X), -np.inf)

    def activations(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        blocks, read = self.layer.sums(X, n_threads), self.placement.activations
        return self._table(len(X), blocks, lambda block: read(block, X, n_threads), 0)

    def decisions(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        """Codes of least expected loss. Rows that float32 cannot call are redone in float64."""
        assert self.classes is not None
        codes, loss = np.full(len(X), -1), self.classes.loss
        for block, error in self.layer.screened(X, n_threads):
            log_joint = self._with_absent(self.placement.log_joint(block, X), -np.inf)
            codes[block.rows] = decision.certain(log_joint, self._with_absent(error, 0), loss)
        for block in self.layer.sums(X, n_threads, only=np.flatnonzero(codes < 0)):
            log_joint = self._with_absent(self.placement.log_joint(block, X), -np.inf)
            codes[block.rows] = decision.merits(log_joint, loss).argmax(axis=0)
        return codes

    def means(self, X: np.ndarray, n_threads: int | None = None) -> np.ndarray:
        means = self.regression.predict(X, n_threads)
        return means.clip(*self.regression.target_range) if self.degree == "auto" else means

    def nearest(self, X: np.ndarray, n_threads: int | None) -> np.ndarray:
        """Each query's least squared distance to a kernel, in the engine's units."""
        blocks = self.layer.sums(X, n_threads, with_nearest=True)
        return self._table(len(X), blocks, lambda block: block.nearest, np.inf).min(axis=0)

    def held_out_means(self, n_threads: int | None) -> np.ndarray:
        """Each row's local mean of the targets, without its own group."""
        rows, means = self.rows, np.empty(self.rows.y.shape)
        layer = self.placement.layer(rows, rows.groups)
        patterns = Patterns(layer.geometry, rows.weights, rows.y)
        for block in layer.sums(rows.X, n_threads, patterns=patterns, tags=rows.groups):
            means[block.rows] = block.columns[0, 0].T
        return means

    def largest_shares(
        self, X: np.ndarray, top: int, n_threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """By (query, rank), the rows that carry most of each answer, or -1; and their shares."""
        places, shares = np.empty((len(X), top), np.intp), np.empty((len(X), top))
        for block in self.layer.columns(self.layer.patterns, X, n_threads, largest=top):
            assert block.sources is not None
            by_class = decision.log_posterior(self.placement.log_joint(block, X))
            logs = decision.log(block.columns[0]) + by_class[:, None]
            logs, sources = (a.reshape(-1, a.shape[2]).T for a in (logs, block.sources))
            order = np.argsort(-logs, axis=1, kind="stable")[:, :top]
            logs, sources = (np.take_along_axis(a, order, axis=1) for a in (logs, sources))
            places[block.rows] = np.where(logs > -np.inf, sources, -1)
            shares[block.rows] = np.exp(logs)
        return places, shares
