"""What every estimator shares: changes that are all or nothing, and a versioned saved state."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parzen._data.schema import Schema
from parzen._data.tables import column_names
from parzen._data.values import descriptions
from parzen._display.table import Table
from parzen._estimator import saved


def shallow_copy(estimator: Any) -> Any:
    """`copy.copy` would go through the saved state, and so rebuild the model."""
    other = object.__new__(type(estimator))
    other.__dict__.update(estimator.__dict__)
    return other


def atomic[Method: Callable[..., Any]](method: Method) -> Method:
    """Run a method on a draft of the estimator, and keep the draft only if it succeeds.

    The draft is a shallow copy, so the method must replace attributes, not change them in place.
    """

    @wraps(method)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = shallow_copy(self)
        method(draft, *args, **kwargs)
        self.__dict__ = draft.__dict__
        return self

    return cast(Method, run)


class Estimator(BaseEstimator):
    """Saves plain arrays and public objects. What depends on the processor is rebuilt on load."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": saved.FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._restored(saved.upgraded(type(self).__name__, state)))

    def _restored(self, state: dict[str, Any]) -> dict[str, Any]:
        """The attributes, from a state in the current format."""
        return state


class TableEstimator(Estimator):
    """One that reads tables with text, dates and gaps."""

    def _fitted_schema(self) -> Schema:
        raise NotImplementedError

    @property
    def columns_(self) -> Table:
        """How each column was read: a dict of the columns "name" and "read_as"."""
        check_is_fitted(self)
        names, read_as = column_names(self), descriptions(self._fitted_schema())
        return Table(name=np.fromiter(names, object), read_as=np.array(read_as, object))


def taking_tables(tags: Tags) -> Tags:
    """The tags of an estimator that takes gaps and sparse matrices."""
    tags.input_tags.allow_nan = tags.input_tags.sparse = True
    return tags
