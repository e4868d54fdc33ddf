"""The levels that a condensed model keeps. Any other is then as one that it has never seen."""

from dataclasses import replace

import numpy as np

from parzen._committee.basis import Basis
from parzen._data.columns import Kind, looked_up
from parzen._data.fields import UNSEEN
from parzen._data.readings.text import Text
from parzen._data.schema import Schema

LEAST_ROWS = 3  # that must have a level, unless a pattern has it. A rarer one could name its row


def common_levels(schema: Schema, X: np.ndarray, patterns: np.ndarray) -> Schema:
    fields, forms = dict(schema.fields), dict(schema.forms)
    for f in schema.positions(Kind.CATEGORY):
        codes, counts = np.unique(X[:, f], return_counts=True)
        fields[f] = fields[f].recoded(np.r_[codes[counts >= LEAST_ROWS], patterns[:, f]])[0]
        if isinstance(form := forms.get(f), Text):
            forms[f] = form.pruned(fields[f].levels, keeps_grams=True)
    return replace(schema, fields=fields, forms=forms)


def recoded(X: np.ndarray, old: Schema, new: Schema, lost: float = UNSEEN) -> np.ndarray:
    """The same cells under a schema that has fewer levels."""
    X = X.astype(np.float64)
    for f in old.positions(Kind.CATEGORY):
        levels = new.field(f).levels
        codes = np.array([levels.get(level, lost) for level in old.field(f).levels])
        X[:, f] = looked_up(codes, X[:, f])
    X[:, new.positions(Kind.EMPTY)] = np.nan
    return X


def recoded_basis(basis: Basis, old: Schema, new: Schema) -> Basis:
    """Both schemas are in its order of columns."""
    places = {
        f: [*(int(old.field(f).levels[level]) for level in new.field(f).levels), -2, -1]
        for f in basis.slots
    }
    names = {f: {None, *new.field(f).levels} for f in basis.slots}
    levels = {
        f: {level: term for level, term in own.items() if level in names[f]}
        for f, own in basis.plan.levels.items()
    }
    return replace(
        basis,
        plan=basis.plan._replace(levels=levels),
        slots={f: own[places[f]] for f, own in basis.slots.items()},
        rare_means={f: own[places[f]] for f, own in basis.rare_means.items()},
    )
