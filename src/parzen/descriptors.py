"""Fourier descriptors of shapes."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from parzen._data.parameters import check_count, check_option
from parzen._estimator.base import Estimator
from parzen._shapes.fourier import coefficients
from parzen._shapes.outlines import outlines


class FourierDescriptors(TransformerMixin, Estimator):
    """Describe shapes by numbers that ignore translation, rotation, scale and starting point.

    A shape is an image or a closed contour. From an image, grey or binary, one outline is taken,
    with scikit-image, halfway between its darkest and its lightest value:

    - the ink is dark if three quarters of the border are light, and otherwise light;
    - a shape that touches the border is closed along it;
    - of several outlines, the one that encloses most area is kept, so holes and specks are ignored;
    - specks far lighter or darker than all the rest have no say in the halfway level.

    The coefficients a_k are exact for the outline's polygon, traced counter-clockwise at constant
    speed. They are taken in the order k = −1, 2, −2, 3, −3...

    Parameters
    ----------
    n_descriptors : int, default=14
        Columns of the result, up to 10,000.
    kind : {"magnitude", "complete"}, default="magnitude"
        "magnitude" gives |a_k| / |a₁|, which ignores mirroring too. "complete" keeps the phases,
        as real and imaginary parts; it vanishes for shapes that a half turn leaves unchanged.
    ink : {"auto", "light", "dark"}, default="auto"
        Name it for tightly cropped shapes, whose border says nothing about the ground.
    image_shape : (height, width), optional
        Needed only if each image is flattened into a row.

    Examples
    --------
    >>> square = [[0, 0], [1, 0], [1, 1], [0, 1]]
    >>> FourierDescriptors(5).fit_transform([square]).round(3)
    array([[0.   , 0.   , 0.   , 0.   , 0.111]])
    """

    def __init__(
        self,
        n_descriptors: int = 14,
        *,
        kind: str = "magnitude",
        ink: str = "auto",
        image_shape: tuple[int, int] | None = None,
    ) -> None:
        self.n_descriptors = n_descriptors
        self.kind = kind
        self.ink = ink
        self.image_shape = image_shape

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        self._columns()
        return self

    def _columns(self) -> list[tuple[int, str]]:
        """Each column's harmonic, and which part of it."""
        check_option("kind", self.kind, ["magnitude", "complete"])
        check_option("ink", self.ink, ["auto", "light", "dark"])
        n = check_count("n_descriptors", self.n_descriptors, high=10_000)
        harmonics = [sign * k for k in range(1, n + 2) for sign in (1, -1)][1:]
        parts = ["abs"] if self.kind == "magnitude" else ["real", "imag"]
        # The phases are measured from those of a₁ and a₂, so a₂ has no imaginary part.
        return [(k, part) for k in harmonics for part in parts if (k, part) != (2, "imag")][:n]

    def transform(self, X: Any) -> np.ndarray:
        """Descriptors by (shape, column).

        X is a sequence of shapes: images of any sizes, or contours, each an array of shape
        (n_points, 2) or a vector of complex points.
        """
        columns = self._columns()
        top = max(2, *(abs(k) for k, _ in columns))
        a = coefficients(outlines(X, self.image_shape, self.ink), top)
        if len(flat := np.flatnonzero(abs(a[1]) < 1e-9 * abs(a).max(axis=0))):
            raise ValueError(f"Shape {flat[0]} has no first harmonic: its outline crosses itself.")
        k = np.array([k for k, _ in columns])[:, None]
        values = a[k[:, 0]] / abs(a[1])
        if self.kind == "magnitude":
            return abs(values).T
        phases = (k - 2) * np.angle(a[1]) + (1 - k) * np.angle(a[2])
        values *= np.exp(1j * phases) * np.sqrt(abs(a[2] / a[1]))
        return np.where([part == "real" for _, part in columns], values.real.T, values.imag.T)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as "abs_a-1" and "real_a2"."""
        return np.array([f"{part}_a{k}" for k, part in self._columns()], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
