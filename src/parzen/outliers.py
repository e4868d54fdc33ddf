"""Outlier detection."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parzen._data.parameters import check_threads
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.tables import Source, column_names
from parzen._data.targets import check_groups, check_weights
from parzen._data.training import open_queries, read_first
from parzen._data.values import given_values, values
from parzen._display.evidence import ATYPICAL
from parzen._display.oddness import OutlierEvidence
from parzen._display.table import Table
from parzen._estimator.base import TableEstimator, atomic, taking_tables
from parzen._estimator.lazy import blockwise
from parzen._outliers.oddness import Oddness
from parzen._outliers.reasons import explained

N_VIEWS = 3
ROUNDING = 1e-9  # of a share, so that 10% of 300 rows is 30 and not 29


class ParzenOutlierDetector(OutlierMixin, TableEstimator):
    """Flags the rows that lie where few others do, or that have a wrong cell.

    A row is judged by the *other* rows: by their density around it, by its distance from the
    nearest of them, and by how far each of its cells is from what its other cells predict. So
    training rows and new rows are judged alike, and one fitted model serves for both. It takes
    tables with text, dates and gaps, and `evidence` says which columns make a row odd.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of the rows to flag, up to 0.5. "auto" flags a `typicality` below 0.05.
    categorical_features : "auto", or names, positions or a mask, default="auto"
        Columns to take as categories, beside those whose type says so.
    n_threads : int, optional
        By default, as many as OpenMP allows.

    Attributes
    ----------
    offset_ : float
        A row whose `score_samples` is below this is an outlier.
    columns_ : dict of ndarray
        Each column's "name", and what it was "read_as".
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> detector = ParzenOutlierDetector(contamination=0.02).fit(X)
    >>> detector.predict([[0, 0, 0], [4, -4, 0]])
    array([ 1, -1])
    >>> int((detector.predict(X) == -1).sum())
    10
    """

    def __init__(
        self,
        contamination: float | str = "auto",
        *,
        categorical_features: Any = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.contamination = contamination
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    @atomic
    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep the rows, and find the score that the given share of them falls below.

        Parameters
        ----------
        X : array-like or frame of shape (n_rows, n_features)
            It may hold the outliers.
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
        groups : array-like of shape (n_rows,), optional
            Rows that are not independent, and so do not vouch for each other. Copies and near
            copies are found without this.
        """
        share = self._share()
        check_threads(self.n_threads)
        cells, self._schema, *_ = read_first(self, X)
        n = len(cells)
        weights, codes = check_weights(sample_weight, n), check_groups(groups, n)
        rows = Rows(cells.astype(np.float64), np.zeros(n, np.intp), weights.copy(), codes)
        self._rows = rows if weights.all() else rows.take(weights > 0)
        self._oddness = Oddness(self._rows, self._schema, N_VIEWS, self.n_threads)
        self.offset_ = self._oddness.whole.ranks.cut(share)
        return self

    def _fitted_schema(self) -> Schema:
        return self._schema

    def _share(self) -> float:
        """The least typicality of a row that is not flagged."""
        if isinstance(self.contamination, str) and self.contamination == "auto":
            return ATYPICAL
        if isinstance(self.contamination, Real) and 0 < float(self.contamination) <= 0.5:
            return float(self.contamination) + ROUNDING
        raise ValueError(
            f"contamination must be 'auto' or a share in (0, 0.5]; got {self.contamination!r}."
        )

    def _read(self, X: ArrayLike) -> tuple[np.ndarray, Source]:
        check_is_fitted(self)
        check_threads(self.n_threads)
        source = open_queries(self, X)
        return self._schema.cells(source), source

    @blockwise
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """For each row, a score that is lower where it is more unusual."""
        cells = self._read(X)[0]
        return self._oddness.scores(cells, self.n_threads)

    @blockwise
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """`score_samples` less `offset_`, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_

    @blockwise
    def predict(self, X: ArrayLike) -> np.ndarray:
        """−1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @blockwise
    def typicality(self, X: ArrayLike) -> np.ndarray:
        """For each row, the share of the training rows that score at most as high: a p-value."""
        cells = self._read(X)[0]
        return self._oddness.typicality(cells, self.n_threads)

    def evidence(self, X: ArrayLike) -> OutlierEvidence:
        """Which columns make each row of X unusual, and what similar rows have there.

        Print the result, show it in a notebook, or call its ``plot``. Its attributes are tables.
        """
        cells, source = self._read(X)
        scores, typicality, shares, usual = explained(self._oddness, cells, self.n_threads)
        (n, p), names = cells.shape, np.fromiter(column_names(self), object)
        queries, order = np.arange(n), np.argsort(-shares, axis=1, kind="stable")
        return OutlierEvidence(
            Table(
                query=queries,
                key=queries if source.index is None else source.keys(),
                answer=np.where(scores < self.offset_, -1, 1),
                score=scores,
                typicality=typicality,
            ),
            Table(
                query=queries.repeat(p),
                feature=names[order].ravel(),
                effect=np.take_along_axis(shares, order, 1).ravel(),
                usual=np.take_along_axis(values(self._schema, usual), order, 1).ravel(),
            ),
            Table(zip(names, given_values(self._schema, source), strict=True)),
        )

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (oddness := state.pop("_oddness", None)) is not None:
            state |= {"_rows": self._rows._asdict(), "_schema": self._schema.saved()}
            state["_n_views"] = oddness.n_views
        return state

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_rows" not in state:
            return state
        rows, schema = Rows(**state["_rows"]), Schema.load(state["_schema"])
        oddness = Oddness(rows, schema, state.pop("_n_views"), None)
        return state | {"_rows": rows, "_schema": schema, "_oddness": oddness}
