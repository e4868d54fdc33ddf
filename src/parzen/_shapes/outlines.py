"""Closed polygons, as vectors of complex points, from images or contours."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from parzen._data.arguments import check_present, is_frame
from parzen._shapes.tracing import traced

BATCH = 2**17  # pixels of a stack that are traced at a time, which bounds the memory


def outlines(X: Any, image_shape: tuple[int, int] | None, ink: str) -> Iterator[np.ndarray]:
    if is_frame(X) or hasattr(type(X), "__array__") or image_shape is not None:
        X = _stacked(X, image_shape)
    if not len(X):
        raise ValueError("X holds no shapes.")
    is_stack = isinstance(X, np.ndarray) and X.ndim == 3
    if is_stack and (image_shape is not None or min(X.shape[1:]) > 3):
        step = max(BATCH // max(X[0].size, 1), 1)
        for start in range(0, len(X), step):
            yield from traced(X[start : start + step], start, ink)
        return
    for index, given in enumerate(X):
        shape = check_present(f"Shape {index}", given)
        if shape.shape[1:] in ((2,), (1, 2)) or (shape.ndim == 1 and shape.dtype.kind == "c"):
            yield _closed(shape, index)
        elif shape.ndim == 2:
            if image_shape is None and _could_be_points(shape):
                raise ValueError(
                    f"Shape {index} has dimensions {shape.shape}, so it is ambiguous. Give a "
                    f"contour as (n_points, 2), or say that it is an image with image_shape."
                )
            yield from traced(shape[None], index, ink)
        else:
            raise ValueError(
                f"Shape {index} has dimensions {shape.shape}. X must be a sequence of grey images "
                f"or of (n_points, 2) contours; flattened images need image_shape."
            )


def _stacked(X: Any, image_shape: tuple[int, int] | None) -> Any:
    """X as an array, with flattened images folded. A list of images stays as it is."""
    if isinstance(X, list | tuple) and not all(np.ndim(shape) == 1 for shape in X):
        return X
    X = check_present("X", X)
    if image_shape is None or X.ndim != 2:
        return X
    if np.shape(image_shape) != (2,) or np.prod(image_shape) != X.shape[1]:
        raise ValueError(f"image_shape={image_shape} does not fit rows of {X.shape[1]}.")
    return X.reshape(-1, *image_shape)


def _could_be_points(shape: np.ndarray) -> bool:
    """Whether it may be a contour on its side, or one in a plane of three-dimensional space."""
    return shape.dtype != bool and any(
        len(side) == 2 or (len(side) == 3 and (side == side[:, :1]).all(axis=1).any())
        for side in (shape, shape.T)
    )


def _closed(points: np.ndarray, index: int) -> np.ndarray:
    if points.ndim > 1:
        points = np.ascontiguousarray(points, np.float64).view(complex).ravel()
    if not np.isfinite(points).all():
        raise ValueError(f"Contour {index} holds NaN or infinity.")
    if len(points) < 3 or (points == points[0]).all():
        raise ValueError(f"Contour {index} needs at least three points, not all the same.")
    return np.append(points, points[0]).astype(complex)
