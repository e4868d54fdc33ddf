"""What the classifier and the regressor share: rows that can be added, removed and explained."""

import copy
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from parzen._committee.further import lacks_folding, read_further
from parzen._committee.model import seated
from parzen._condense import condensed
from parzen._condense.model import settled, unsettled
from parzen._data.naming import with_ids, with_keys
from parzen._data.parameters import check_count, check_option, check_threads
from parzen._data.readings.forms import load_forms
from parzen._data.rows import Rows, Store
from parzen._data.schema import Schema
from parzen._data.tables import by_feature, check_spans, column_names
from parzen._data.training import Cells, open_queries, read_first, read_later
from parzen._data.values import values
from parzen._display.evidence import Evidence
from parzen._estimator import saved
from parzen._estimator.base import TableEstimator, atomic, shallow_copy, taking_tables
from parzen._estimator.explaining import gather
from parzen._estimator.lazy import blockwise
from parzen._estimator.streams import Ledger, usual_values
from parzen._model.classes import Classes
from parzen._model.fitted import ParzenModel
from parzen._model.forgetting import with_rows, without
from parzen._model.importances import importances
from parzen._uncertainty.calibration import calibration, is_quick
from parzen.kernels import Gaussian, as_kernel
from parzen.search import Committee, Grid, Search
from parzen.smoothing import Smoothing, as_smoothing, published

MAX_TOP = 10_000  # rows in an explanation, each of which the engine tracks for every query


class ParzenEstimator(TableEstimator):
    """Checks input, runs searches, and keeps one unchanging model, which an update swaps.

    A call reads `_model` once. So while another thread updates it, the answer is wholly that of
    the model before or of the model after.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    sigma: Any
    kernel: Any
    categorical_features: Any
    n_threads: int | None
    random_state: Any
    verbose: bool

    search_results_: dict[str, np.ndarray]
    _model: ParzenModel
    _usual: np.ndarray | None
    _n_arrived: int
    _ledger: Ledger | None  # None if the smoothing was given, and so is never searched for

    def _start(
        self, table: Cells, rows: Rows, classes: Classes | None, degree: int | str = 0
    ) -> None:
        """Fit from nothing."""
        check_threads(self.n_threads)
        check_scalar(self.verbose, "verbose", (Integral, np.bool_))
        kernel, self._n_arrived = as_kernel(self.kernel, density=classes is None), 0
        rows = self._numbered(rows, table)
        model = ParzenModel(_counted(rows), table.schema, Smoothing(1.0), kernel, classes, degree)
        model = self._smoothed(model, rows)  # a splitter's indices count weightless rows too
        self._adopt(model if rows.weights.all() else with_rows(model, model.store.rows))
        self._model.prepare(self.n_threads)
        if self.search_results_ and is_quick(self._model):  # the search has left its trials
            calibration(self._model, self.n_threads)

    def _extend(self, model: ParzenModel, table: Cells, rows: Rows) -> None:
        """Add rows, and search again if that is due."""
        new = self._numbered(rows, table).take(np.flatnonzero(rows.weights))
        if table.earlier is None:
            store, is_due = model.store.plus(new), self._noted(new, self._model, model)
        else:  # the smoothing knows nothing of a new reading
            store, is_due = Store(model.store.rows._replace(X=table.earlier)).plus(new), True
        is_changed = table.schema.fields != model.schema.fields
        model = replace(model, store=store, schema=table.schema)
        if is_changed and not rows.weights.all():  # a weightless row brings no level
            model = with_rows(model, store.rows)
        if is_due or (is_changed and self._searches_readings() and lacks_folding(model.schema)):
            model = self._smoothed(model := unsettled(model), model.store.rows)
        self._adopt(model)

    def _noted(self, rows: Rows, before: ParzenModel, after: ParzenModel) -> bool:
        """Count some rows that come or go, coded as in `after`, and say whether a search is due."""
        if self._ledger is None:
            return False
        if self._usual is None:  # it holds rows' values, so it is neither saved nor kept past them
            self._usual = usual_values(before.store.rows.X)
        self._ledger = self._ledger.relabelled(_labels(before), _labels(after)).plus(
            rows, self._usual
        )
        return self._ledger.is_due

    def _numbered(self, rows: Rows, table: Cells) -> Rows:
        ids = np.arange(self._n_arrived, self._n_arrived + len(rows.y))
        self._n_arrived += len(ids)
        groups = np.full(len(ids), -1) if rows.groups is None else rows.groups
        return rows._replace(groups=groups, ids=ids, keys=ids if table.keys is None else table.keys)

    def _read(self, X: ArrayLike, first: bool) -> Cells:
        if not first:
            model = self._model
            return read_later(self, X, model.schema, model.store, self._searches_readings())
        given = load_forms(self.sigma.readings if isinstance(self.sigma, Smoothing) else None)
        return read_first(self, X, given, isinstance(self._search(self.kernel), Committee))

    def _search(self, kernel: Any) -> Any:
        """What `sigma` stands for: a search, or else a smoothing."""
        if not isinstance(self.sigma, str):
            return self.sigma
        check_option("sigma, if text,", self.sigma, ["auto"])
        return Committee() if isinstance(as_kernel(kernel), Gaussian) else Grid()

    def _searches_readings(self) -> bool:
        """Whether a fitted model's next search would choose its further readings anew."""
        return self._ledger is not None and isinstance(self._search(self._model.kernel), Committee)

    def _smoothed(self, model: ParzenModel, rows: Rows) -> ParzenModel:
        if not isinstance(search := self._search(model.kernel), Search):
            smoothing = as_smoothing(by_feature(self, "sigma", search), self.n_features_in_)
            self.search_results_, self._ledger, self._usual = {}, None, None
            return seated(replace(model, smoothing=smoothing))
        if isinstance(search, Committee):
            check_spans(model.store.rows.X[:, : self.n_features_in_], column_names(self))
            schema, rows = read_further(model.schema, rows)
            if schema is not model.schema:
                model = replace(model, schema=schema, store=_counted(rows))
        settings = model.settings(
            n_threads=self.n_threads, random_state=self.random_state, verbose=self.verbose
        )
        model, self.search_results_ = search.smoothed(model, model.dense_codes(rows), settings)
        self._usual = usual_values(model.store.rows.X)
        self._ledger = Ledger.of(model.store.rows, self._usual, len(_labels(model)))
        return model

    def _adopt(self, model: ParzenModel) -> None:
        """Take a new model, and show it in the public attributes."""
        model = seated(settled(model))
        self._model, self.smoothing_ = model, published(model.smoothing, model.schema)
        self.sigma_ = self.smoothing_.sigma

    def _fitted_schema(self) -> Schema:
        return self._model.schema

    def _ask(self, X: ArrayLike) -> tuple[ParzenModel, np.ndarray]:
        """The model, and X as it takes it."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        check_threads(self.n_threads)
        model = self._model
        return model, model.schema.cells(open_queries(self, X))

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    @property
    def patterns_(self) -> np.ndarray:
        """The training rows that the model holds, in order of arrival; read-only.

        They are floats if the table is numeric, and otherwise objects: the user's own values.
        """
        check_is_fitted(self)
        schema, X = self._model.schema, self._model.store.rows.X
        view = X[:, : schema.n_main] if schema.is_numeric else values(schema, X)
        view.flags.writeable = False
        return view

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much the answers depend on each column; they add up to 1.

        It is the mean squared change in the probabilities, or in the prediction, when that column
        is swapped for another row's. It is worked out on first use.
        """
        check_is_fitted(self)
        model = self._model
        if model.legacy:
            return model.legacy.importances.copy()
        found = model.derived("importances", lambda: importances(model, model.rows, self.n_threads))
        return found.copy()

    def explain(self, X: ArrayLike, top: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """The training rows that carry each prediction.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        top : int, default=5
            How many rows to give for each query, or all of them if the model has fewer.

        Returns
        -------
        indices : ndarray of shape (n_queries, top)
            Arrival numbers, by size of share. -1 stands where a kernel reaches too few rows.
        shares : ndarray of shape (n_queries, top)
            For the default, how much the answer rests on that row's target. In a regression, it is
            the change in the prediction for a unit change in that target. In a classification, it
            is how far the probability of the row's class would fall if the row were relabelled.
            Either can be negative. For a pure Parzen model, it is the row's part of the kernel sum:
            those add up to 1, and over a class's rows to its probability.
        """
        model, X = self._ask(X)
        places, shares = model.largest_shares(X, _checked_top(model, top), self.n_threads)
        return np.where(places < 0, -1, np.asarray(model.rows.ids)[places]), shares

    def evidence(self, X: ArrayLike, top: int = 5) -> Evidence:
        """An explanation of each answer, to print, to show in a notebook or to plot.

        Parameters
        ----------
        X : table of shape (n_queries, n_features)
        top : int, default=5
            How many training rows to give for each query.

        Returns
        -------
        Evidence
            The answers with their sets or intervals and their typicality, the training rows behind
            them, and each feature's effect.
        """
        check_is_fitted(self)
        check_threads(self.n_threads)
        model, source = self._model, open_queries(self, X)
        return gather(model, source, column_names(self), _checked_top(model, top), self.n_threads)

    @blockwise
    def typicality(self, X: ArrayLike) -> np.ndarray:
        """For each row of X, the share of the training rows that are at most as likely.

        It is a p-value: about 5% of new rows from the same source fall below 0.05, and a row that
        is unlike any training row is near 0. No training row counts itself or its group.
        """
        model, X = self._ask(X)
        as_kernel(model.kernel, density=True)
        return model.typicality(X, self.n_threads)

    @atomic
    def forget(self, indices: ArrayLike | None = None, *, keys: Any = None) -> Self:
        """Remove training rows, in place, with any label, level or value that only they had.

        The smoothing changes where it held one of those. The search runs again once half as many
        rows as it saw have come or gone.

        Parameters
        ----------
        indices : int or array-like of int, optional
            Arrival numbers: `fit` numbers its rows from 0, each `partial_fit` goes on from there,
            and no number ever shifts. Naming a row that is already gone is harmless.
        keys : one value or a list of values, optional
            Values of the training frame's index, as `evidence` shows them. Every row with such a
            key goes. A key that no row has is an error, since it may be a slip.
        """
        check_is_fitted(self)
        if (indices is None) == (keys is None):
            raise ValueError("Give either indices or keys.")
        rows = self._model.store.rows
        is_gone = (
            with_ids(rows, indices, self._n_arrived) if keys is None else with_keys(rows, keys)
        )
        before, model = self._model, without(self._model, is_gone)
        is_due, self._usual = self._noted(rows.take(is_gone), before, before), None
        self._ledger = self._ledger and self._ledger.relabelled(_labels(before), _labels(model))
        if is_due:
            with suppress(ValueError):  # too few rows for a splitter must not stop the forgetting
                model = self._smoothed(own := unsettled(model), own.store.rows)
        if isinstance(self.sigma, Smoothing):  # it is saved too, and may hold what they alone had
            self.sigma = published(model.smoothing, model.schema)
        self._adopt(model)
        return self

    def condense(self, n_patterns: int) -> Self:
        """A new model with at most `n_patterns` weighted patterns in place of the training rows.

        It is small and fast, and is fitted to give this model's answers. It has intervals or sets
        of its own, and no keys. Each pattern stands for a cluster of rows. Its index, for `explain`
        and `forget`, is its place in ``patterns_``. This model is left as it is.
        """
        check_is_fitted(self)
        n_patterns, other = check_count("n_patterns", n_patterns), shallow_copy(self)
        if n_patterns < len(other._model.store):
            other._adopt(condensed(other._model, n_patterns, self.n_threads))
            other._n_arrived, other.search_results_ = len(other._model.store), {}
            other._usual = None
            if isinstance(other.sigma, Smoothing):  # it is saved too, and may name every level
                other.sigma = other.smoothing_
        return copy.deepcopy(other)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_model" not in state:
            return state
        ledger = state["_ledger"] and np.array(state["_ledger"])
        return state | {
            "_model": saved.model_state(state["_model"], self.n_threads),
            "_ledger": ledger,
            "_usual": None,
        }

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        if "_model" not in state:
            return state
        ledger = None if state["_ledger"] is None else Ledger(*state["_ledger"])
        model = saved.model_from(state["_model"], state["n_threads"])
        smoothing = published(model.smoothing, model.schema)
        return state | {"_model": model, "smoothing_": smoothing, "_ledger": ledger}


def _counted(rows: Rows) -> Store:
    return Store(rows.take(np.flatnonzero(rows.weights)))


def _labels(model: ParzenModel) -> Any:
    return () if model.classes is None else model.classes.labels


def _checked_top(model: ParzenModel, top: int) -> int:
    as_kernel(model.kernel, density=True)
    return min(check_count("top", top, high=MAX_TOP), len(model.store))


def fitted_model(estimator: ParzenEstimator) -> ParzenModel:
    """For models that are built on an estimator."""
    return estimator._model
