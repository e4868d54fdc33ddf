"""Kernels: the window that each pattern spreads around itself.

Estimators take them by name, or as one of the objects here.

======================  ==========================================================
``"gaussian"``          exp(−d² / 2σ²)
``"exponential"``       exp(−d / b), with b = σ / √(p + 1)
``"tophat"``            1 within the radius R = σ √(p + 2)
``"epanechnikov"``      1 − d² / R², with R = σ √(p + 4)
``"biweight"``          (1 − d² / R²)², with R = σ √(p + 6)
======================  ==========================================================

Each named kernel integrates to 1 in p dimensions, with standard deviation σ along every axis.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_scalar

from parzen._core.knots import Knots, Profile
from parzen._data.parameters import check_count, check_option

__all__ = ["Sharpened", "Taylor"]

LOG2_E = 1 / math.log(2)
MAX_SQUARINGS = 4  # in a row, before a fresh exponential, since each doubles the error
TICKS = 2**42  # to an octave: rates that are a factor of 2 apart to within one count as doubled


class Kernel(BaseEstimator):
    """A profile of the engine's, and the constants that make it a density."""

    profile: Profile
    name: str
    sharpness = 1.0  # how many times narrower than sigma the kernel is

    def unit(self, p: int) -> float:
        """What a distance is multiplied by, at sigma = 1, before the profile takes it."""
        raise NotImplementedError

    def log_normaliser(self, p: int) -> float:
        """The logarithm of the kernel's height, at sigma = 1."""
        raise NotImplementedError

    def log_profile(self, u: np.ndarray) -> np.ndarray:
        """At squared distances that have been multiplied by the square of `unit`."""
        raise NotImplementedError

    def reach(self, p: int, tail: float) -> float:
        """How far along an axis the kernel extends, at sigma = 1, short of this share of it."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        """Random points from the kernel, at sigma = 1."""
        raise NotImplementedError

    def knots(self, narrowing: np.ndarray) -> tuple[Knots, np.ndarray]:
        """Knots for sigma divided by each factor, and each factor's place among them."""
        rates = narrowing if self.profile == Profile.EXPONENTIAL else narrowing**2
        if self.profile.is_compact or len(rates) == 1:
            return Knots([self.profile] * len(rates), rates.tolist()), np.arange(len(rates))
        return _ladders(self.profile, rates)

    def check(self) -> None:
        """Raise an error for a bad parameter."""

    def saved(self) -> Any:
        """The public form of this kernel, which `as_kernel` takes."""
        return next((name for name, kernel in NAMED.items() if kernel is self), self)


def _ladders(profile: Profile, rates: np.ndarray) -> tuple[Knots, np.ndarray]:
    """Chain rates that double: each term is then the square of the last, not an exponential."""
    octave, step = np.divmod(np.rint(np.log2(rates / rates.min()) * TICKS).astype(np.int64), TICKS)
    order = np.lexsort((octave, step))
    profiles, rung = [profile], 0
    for doubles in ((np.diff(step[order]) == 0) & (np.diff(octave[order]) == 1)).tolist():
        rung = rung + 1 if doubles and rung < MAX_SQUARINGS else 0
        profiles.append(Profile.SQUARED if rung else profile)
    return Knots(profiles, rates[order].tolist()), np.argsort(order)


def _directions(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    normal = rng.standard_normal((n, p))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


class Gaussian(Kernel):
    profile, name = Profile.GAUSSIAN, "f_1"

    def unit(self, p: int) -> float:
        return self.sharpness * math.sqrt(LOG2_E / 2)

    def log_normaliser(self, p: int) -> float:
        return p * math.log(self.sharpness / math.sqrt(2 * math.pi))

    def log_profile(self, u: np.ndarray) -> np.ndarray:
        return -u / LOG2_E

    def reach(self, p: int, tail: float) -> float:
        return math.sqrt(-2 * math.log(tail)) / self.sharpness

    def draw(self, rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        return rng.standard_normal((n, p)) / self.sharpness


class Exponential(Kernel):
    profile, name = Profile.EXPONENTIAL, "exponential"

    def unit(self, p: int) -> float:
        return math.sqrt(p + 1) * LOG2_E

    def log_normaliser(self, p: int) -> float:
        return p / 2 * math.log((p + 1) / math.pi) + math.lgamma(p / 2 + 1) - math.lgamma(p + 1)

    def log_profile(self, u: np.ndarray) -> np.ndarray:
        return -np.sqrt(u) / LOG2_E

    def reach(self, p: int, tail: float) -> float:
        return 1 - math.log(tail) / math.sqrt(2)

    def draw(self, rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        return _directions(rng, n, p) * rng.gamma(p, size=(n, 1)) / math.sqrt(p + 1)


class Compact(Kernel):
    """(1 − d² / R²) ** power, within the radius R."""

    def __init__(self, power: int) -> None:
        self.power = power
        self.profile = Profile(Profile.TOPHAT + power)
        self.name = self.profile.name.lower()

    def unit(self, p: int) -> float:
        return 1 / math.sqrt(p + 2 * self.power + 2)

    def log_normaliser(self, p: int) -> float:
        log_gammas = math.lgamma(p / 2 + self.power + 1) - math.lgamma(self.power + 1)
        return log_gammas + p * math.log(self.unit(p) / math.sqrt(math.pi))

    def log_profile(self, u: np.ndarray) -> np.ndarray:
        return np.where(u <= 1, self.power * np.log(np.maximum(1 - u, 1e-300)), -np.inf)

    def reach(self, p: int, tail: float) -> float:
        return 1 / self.unit(p)

    def draw(self, rng: np.random.Generator, n: int, p: int) -> np.ndarray:
        radii = np.sqrt(rng.beta(p / 2, self.power + 1, size=(n, 1)))
        return _directions(rng, n, p) * radii / self.unit(p)


class Sharpened(Gaussian):
    """Gorunescu's activation f_kn: the Gaussian with its exponent multiplied by ``k ** n``.

    This is the Gaussian at ``sigma / sqrt(k ** n)``. ``class_scores`` keeps the normaliser at
    sigma, as the paper prints it; densities are normalised to 1.

    Parameters
    ----------
    k : float, at least 1
    n : int, at least 0

    Examples
    --------
    >>> from parzen import PNNClassifier
    >>> model = PNNClassifier(1.0, kernel=Sharpened(3, 2)).fit([[0], [1]], ["a", "b"])
    >>> model.class_scores([[0]]).round(4)
    array([[0.3989, 0.0044]])
    """

    def __init__(self, k: float = 2, n: int = 1) -> None:
        self.k = k
        self.n = n

    @property
    def sharpness(self) -> float:  # type: ignore[override]
        return float(self.k) ** (self.n / 2)

    @property
    def name(self) -> str:  # type: ignore[override]
        short = self.k in range(10) and self.n < 10
        return f"f_{self.k:g}{'' if short else ','}{self.n}"

    def check(self) -> None:
        check_scalar(self.k, "k", Real, min_val=1)
        if not check_count("n", self.n, low=0) * math.log10(self.k) <= 100:
            raise ValueError(f"k ** n must be at most 1e100; got k={self.k}, n={self.n}.")


class Taylor(Kernel):
    """Gorunescu's activation f_Tr: the Gaussian with exp replaced by its Taylor polynomial.

    The polynomial goes negative or grows without bound far from the data. So a model with this
    kernel has no probabilities or densities, and its search counts errors. In a decision, a class
    whose sum is not positive counts as 0; if no sum is positive, each is divided by its class's
    prior and loss, and the least negative wins.

    Parameters
    ----------
    order : int, from 1 to 100
    constant : bool, default=True
        False leaves the leading 1 out of ``class_scores``, as the paper prints it. Decisions
        always use the full polynomial.

    Examples
    --------
    >>> from parzen import PNNClassifier
    >>> PNNClassifier(2.0, kernel=Taylor(8)).fit([[0], [1]], ["a", "b"]).predict([[0.9]])
    array(['b'], dtype='<U1')
    """

    profile = Profile.MOMENT

    def __init__(self, order: int = 8, constant: bool = True) -> None:
        self.order = order
        self.constant = constant

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"f_T{self.order}"

    def unit(self, p: int) -> float:
        return math.sqrt(0.5)

    def log_normaliser(self, p: int) -> float:
        return Gaussian().log_normaliser(p)

    def knots(self, narrowing: np.ndarray) -> tuple[Knots, np.ndarray]:
        """Moments of the squared distance, which serve every sigma."""
        profiles = [Profile.MOMENT] * (int(self.order) + 1)
        return Knots(profiles, [1.0] * len(profiles)), np.arange(len(narrowing))

    def check(self) -> None:
        check_count("order", self.order, high=100)
        check_scalar(self.constant, "constant", (bool, np.bool_))


NAMED = {
    "gaussian": Gaussian(),
    "exponential": Exponential(),
    "tophat": Compact(0),
    "epanechnikov": Compact(1),
    "biweight": Compact(2),
}


def as_kernel(kernel: Any, *, density: bool = False) -> Kernel:
    """The kernel that a parameter names, checked, and safe from later changes to the parameter."""
    if not isinstance(kernel, Kernel):
        check_option("kernel, unless it is a Sharpened or a Taylor,", kernel, NAMED)
        return NAMED[kernel]
    if kernel in NAMED.values():
        return kernel
    kernel.check()
    if density and isinstance(kernel, Taylor):
        raise ValueError("A Taylor kernel is not a density: it can only classify.")
    return clone(kernel)
