"""Clusters of rows within each class, in time linear in the rows."""

import numpy as np

from parzen._condense.pinned import Pinned
from parzen._core.packing import neighbourly_order
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import distinct_rows, means_by

CHUNK = 4096  # rows clustered at a time, which keeps the cost linear
CHUNK_CLUSTERS = 64  # the least for a chunk, or its borders would shape most of them
STEPS = 20  # of k-means; the clusters are moved again afterward


def _apportion(sizes: np.ndarray, claims: np.ndarray, total: int) -> np.ndarray:
    """Whole shares of `total` in proportion to the claims: at least 1, and at most each size."""
    owners = np.arange(len(sizes)).repeat(sizes)
    ranks = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
    return np.bincount(owners[np.argsort(ranks / claims[owners], kind="stable")[:total]])


def cluster(Z: np.ndarray, classes: np.ndarray, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Cluster codes from 0, in order of class. No cluster spans two classes."""
    from sklearn.cluster import KMeans  # half of our import time, and seldom needed

    if n_clusters <= classes.max():
        raise ValueError(f"n_patterns must be at least the number of classes, {classes.max() + 1}.")
    first, copies = distinct_rows(classes, Z)
    Z, weights, sizes = Z[first], np.bincount(copies, weights), np.bincount(classes[first])
    codes, n_used = np.empty(len(Z), np.intp), 0
    quotas = _apportion(sizes, np.sqrt(sizes), n_clusters)  # small classes need more than a share
    for members, quota in zip(
        np.split(np.arange(len(Z)), sizes.cumsum()[:-1]), quotas, strict=True
    ):
        n_chunks = min(-(-len(members) // CHUNK), -(-quota // CHUNK_CLUSTERS))
        leaf = -(-len(members) // n_chunks)
        members = members[neighbourly_order(Z[members], leaf)]
        chunks = np.split(members, np.arange(leaf, len(members), leaf))
        lengths = np.array([len(chunk) for chunk in chunks])
        for chunk, k in zip(chunks, _apportion(lengths, lengths, quota), strict=True):
            found = np.arange(k)
            if k < len(chunk):
                k_means = KMeans(k, n_init=1, max_iter=STEPS, random_state=0)
                found = k_means.fit_predict(Z[chunk], sample_weight=weights[chunk])
            codes[chunk] = n_used + found
            n_used += k
    return np.unique(codes, return_inverse=True)[1][copies]


def patterns_of(rows: Rows, clusters: np.ndarray, schema: Schema, Z: np.ndarray) -> Rows:
    """One row for each cluster, numbered from 0, with the mean of its known numbers. `Z` are the
    coordinates in which the rows were clustered."""
    pinned, weights = Pinned.of(rows, clusters, schema, Z), np.bincount(clusters, rows.weights)
    X, first = rows.X[:, pinned.numeric], np.unique(clusters, return_index=True)[1]
    origins = np.nan_to_num(X[first])  # so that a value that a whole cluster shares stays exact
    steps = means_by(clusters, np.nan_to_num(X / 2 - origins[clusters] / 2), rows.weights)
    known = means_by(clusters, ~np.isnan(X), rows.weights)
    X = pinned.into(origins + 2 * steps / np.maximum(known, 1e-300))
    y = rows.y[first] if rows.has_classes else means_by(clusters, rows.y, rows.weights)
    places = np.arange(len(X))
    return Rows(X.astype(rows.X.dtype), y, weights, np.full(len(X), -1), places, places)
