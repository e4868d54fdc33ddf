"""Closed polygons, as vectors of complex points, from images or contours."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def outlines(X: Any, image_shape: tuple[int, int] | None, ink: str) -> Iterator[np.ndarray]:
    if image_shape is not None and np.ndim(X) == 2:
        if np.shape(image_shape) != (2,) or np.prod(image_shape) != np.shape(X)[1]:
            raise ValueError(f"image_shape={image_shape} does not fit rows of {np.shape(X)[1]}.")
        X = np.asarray(X).reshape(-1, *image_shape)
    elif hasattr(X, "__array__"):
        X = np.asarray(X)
    if not len(X):
        raise ValueError("X holds no shapes.")
    if isinstance(X, np.ndarray) and X.ndim == 3 and X.shape[2] != 2:
        step = max(2**17 // max(X[0].size, 1), 1)
        for start in range(0, len(X), step):
            yield from _traced(X[start : start + step], start, ink)
        return
    for index, shape in enumerate(map(np.asarray, X)):
        if shape.shape[1:] in ((2,), (1, 2)) or (shape.ndim == 1 and shape.dtype.kind == "c"):
            yield _closed(shape, index)
        elif shape.ndim == 2:
            yield from _traced(shape[None], index, ink)
        else:
            raise ValueError(
                f"Shape {index} has dimensions {shape.shape}. X must be a sequence of grey images "
                f"or of (n_points, 2) contours; flattened images need image_shape."
            )


def _closed(points: np.ndarray, index: int) -> np.ndarray:
    if points.ndim > 1:
        points = np.ascontiguousarray(points, np.float64).view(complex).ravel()
    if not np.isfinite(points).all():
        raise ValueError(f"Contour {index} holds NaN or infinity.")
    if len(points) < 3 or (points == points[0]).all():
        raise ValueError(f"Contour {index} needs at least three points, not all the same.")
    return np.append(points, points[0]).astype(complex)


def _traced(images: np.ndarray, first: int, ink: str) -> Iterator[np.ndarray]:
    """The largest outline in each of a stack of images."""
    try:
        from skimage.measure import find_contours
    except ImportError:
        raise ImportError(
            "Images need scikit-image: install it, or parzen's extra 'image'."
        ) from None

    images = images.astype(np.float64)
    low, high = images.min((1, 2), initial=np.inf), images.max((1, 2), initial=-np.inf)
    if len(bad := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high) & (low < high)))):
        cause = "is blank" if low[bad[0]] >= high[bad[0]] else "holds NaN or infinity"
        raise ValueError(f"Image {first + bad[0]} {cause}, so it has no outline.")
    images -= low[:, None, None]
    images /= (high - low)[:, None, None]
    border = np.hstack((images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]))
    dark = (border > 0.5).mean(axis=1) >= {"auto": 0.75, "dark": 0, "light": 2}[ink]
    images[dark] = 1 - images[dark]

    # Only the box around the ink is traced, with a margin of ground that closes every outline.
    images = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    rows, columns = (images.max(axis=axis) >= 0.5 for axis in (2, 1))
    boxes = [inked[:, ::side].argmax(axis=1) - 1 for inked in (rows, columns) for side in (1, -1)]
    height, width = images.shape[1:]
    for image, (top, bottom, left, right) in zip(images, np.transpose(boxes).tolist(), strict=True):
        box = image[top : height - bottom, left : width - right]
        found = [line.view(complex)[:, 0] for line in find_contours(box, 0.5, "high")]
        yield found[0] if len(found) == 1 else max(found, key=_area)


def _area(polygon: np.ndarray) -> float:
    return abs(np.vdot(polygon[:-1], polygon[1:]).imag)
