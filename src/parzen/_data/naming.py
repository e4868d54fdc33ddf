"""Finds the rows that a user names, by arrival number or by key."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from parzen._data.arguments import check_present
from parzen._data.rows import Rows


def with_ids(rows: Rows, indices: Any, n_arrived: int) -> np.ndarray:
    """A mask of the rows. One that has come and gone is no error."""
    named = check_present("indices", list(indices) if isinstance(indices, set) else indices).ravel()
    if len(named) and named.dtype.kind not in "iu":
        raise ValueError(
            f"indices must be integers, not {named.dtype}. Give a frame's index values as keys."
        )
    if len(unknown := named[(named < 0) | (named >= n_arrived)]):
        raise ValueError(f"No row has index {unknown[0]}: indices run from 0 to {n_arrived - 1}.")
    return np.isin(np.asarray(rows.ids), named)


def with_keys(rows: Rows, keys: Any) -> np.ndarray:
    """A mask of the rows. A tuple is one key if some row has it, as under a MultiIndex."""
    own = np.asarray(rows.keys).tolist()
    known = set(own)
    is_one = isinstance(keys, str | bytes) or not np.iterable(keys)
    if is_one or (
        isinstance(keys, tuple) and all(isinstance(k, Hashable) for k in keys) and keys in known
    ):
        keys = [keys]
    elif isinstance(keys, np.ndarray):
        keys = check_present("keys", keys)
    named = [_hashed_alike(key) for key in keys]
    if any(isinstance(key, bool | np.bool_) for key in named) and not isinstance(own[0], bool):
        raise ValueError("keys must be values of the index, not a mask: give X.index[mask].")
    if unknown := [key for key in named if key not in known]:
        raise ValueError(f"No row has the key {unknown[0]!r}.")
    return np.fromiter(map(set(named).__contains__, own), bool)


def _hashed_alike(key: Any) -> Any:
    """NumPy's dates equal Python's and pandas's, but need not share their hashes."""
    if isinstance(key, np.datetime64 | np.timedelta64):
        return key.astype(f"{key.dtype.kind}8[us]").item()
    return key
