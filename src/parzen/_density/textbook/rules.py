"""Bandwidth rules for one feature. Each gives a Gaussian kernel's standard deviation.

The plug-in rules solve h = (2 √π n ψ₄(g))^(−1/5), and differ in the pilot width g.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from parzen._density.sample.tally import Tally
from parzen._density.textbook.spectrum import Spectrum

ROOT_PI, ROOT_2PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)
MAX_ZOOMS = 12
LEAST_STEP, LSCV_STEP = 1.15, 1.1  # ratios between bandwidths tried, short of the gap between roots
OVERSMOOTHED = 1.144  # Terrell's bound on the best bandwidth, in deviations times n ** -0.2
RESOLVED, SLIGHT_ZOOM = 3, 0.7  # bins that a bandwidth must span; and a zoom not worth making


def normal_reference(size: float, n_features: int) -> float:
    """The best bandwidth for standard normal data."""
    return (4 / (n_features + 2) / size) ** (1 / (n_features + 4))


def _fixed_point(update: Callable[[float], float], start: float, low: float, high: float) -> float:
    """The first solution of h = update(h) met from `start`, or the bound that is met instead."""
    h = min(max(start, low), high)
    target = update(h)
    rising = target > h
    while True:
        # An update never passes a solution, since it grows with h. The least step may pass two.
        after = (
            min(max(target, LEAST_STEP * h), high)
            if rising
            else max(min(target, h / LEAST_STEP), low)
        )
        target = update(after)
        if (target > after) != rising:
            return brentq(lambda h: update(h) - h, h, after, xtol=1e-300, rtol=1e-9)
        if after in (low, high):
            return after
        h = after


class Selector:
    """The rules, for a column between two mirrors, never going below `floor`."""

    def __init__(self, column: Tally, mirrors: tuple[float, float], floor: float = 0.0) -> None:
        self.column, self.mirrors, self.floor, self.size = column, mirrors, floor, column.size

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum(self.column, self.mirrors, self.column.scale)

    def silverman(self) -> float:
        """R's bw.nrd0."""
        low, _, high = self.column.quartiles
        deviation = self.column.deviation
        return 0.9 * (min(deviation, (high - low) / 1.34) or deviation) * self.size**-0.2

    def scott(self) -> float:
        """SciPy's."""
        return self.column.deviation * self.size**-0.2

    def _plug_in(self, psi4: float) -> float:
        return (2 * ROOT_PI * self.size * psi4) ** -0.2

    def _limits(self, spectrum: Spectrum) -> tuple[float, float]:
        """From what the bins resolve, to twice what the smoothest density of this scale needs."""
        low = max(2 * spectrum.step, self.floor / spectrum.scale)
        return low, max(2 * OVERSMOOTHED * self.size**-0.2, low)

    def _zoom(self, rule: Callable[[Spectrum], float]) -> float:
        """Apply a rule, on ever finer bins for as long as they cannot resolve its answer."""
        for _ in range(MAX_ZOOMS):
            spectrum = self.spectrum
            h = rule(spectrum)
            scale = 4 * h * spectrum.scale * self.size**0.2
            if h > RESOLVED * spectrum.step or scale > SLIGHT_ZOOM * spectrum.scale:
                break
            self.spectrum = Spectrum(self.column, self.mirrors, scale)
        return h * spectrum.scale

    def iterative(self) -> float:
        """Ben Othman's: the roughness is that of the estimate itself, so g = √2 h."""

        def rule(spectrum: Spectrum) -> float:
            def update(h: float) -> float:
                return self._plug_in(spectrum.psi(4, math.sqrt(2) * h))

            return _fixed_point(update, normal_reference(self.size, 1), *self._limits(spectrum))

        return self._zoom(rule)

    def sj(self) -> float:
        """Sheather and Jones's solve-the-equation rule, as in R's bw.SJ."""
        spectrum, n = self.spectrum, self.size
        ratio = spectrum.psi(4, 1.24 * n ** (-1 / 7)) / spectrum.psi(6, 1.23 * n ** (-1 / 9))
        pilot, pairs = 1.357 * ratio ** (1 / 7), n / max(n - 1, 1)

        def update(h: float) -> float:
            return self._plug_in(pairs * spectrum.psi(4, pilot * h ** (5 / 7)))

        low, high = self._limits(spectrum)
        return _fixed_point(update, high / 2, low, high) * spectrum.scale

    def isj(self) -> float:
        """Botev's improved rule: each ψ's pilot comes from the next, and the last from h itself."""

        def rule(spectrum: Spectrum) -> float:
            def update(h: float) -> float:
                psi = spectrum.psi(14, math.sqrt(2) * h)
                for order, constant in _ISJ_STAGES:
                    variance = (constant / (self.size * psi)) ** (2 / (order + 3))
                    psi = spectrum.psi(order, math.sqrt(2 * variance))
                return self._plug_in(psi)

            low, high = self._limits(spectrum)
            h = _fixed_point(update, low, low, high) if update(low) > low else low
            return h if h < high else max(low, normal_reference(self.size, 1))

        return self._zoom(rule)

    def auto(self) -> float:
        """Sheather-Jones oversmooths fine structure, and the improved rule small samples."""
        return min(self.sj(), self.isj())

    def lscv(self) -> float:
        """The least cross-validated squared error. Of several local minima, the widest."""

        def rule(spectrum: Spectrum) -> float:
            n = self.size
            own = np.square(self.column.counts).sum() / n**2 if not self.floor else 1 / n

            def error(h: float) -> float:
                others = (spectrum.psi(0, h) - own / (ROOT_2PI * h)) / max(1 - own, 0.5)
                return spectrum.psi(0, math.sqrt(2) * h) - 2 * others

            low, high = self._limits(spectrum)
            h = high
            while h > low and error(h / LSCV_STEP) < error(h):
                h /= LSCV_STEP
            bounds = max(h / LSCV_STEP, low), max(min(h * LSCV_STEP, high), low)
            return minimize_scalar(error, bounds=bounds, options={"xatol": 1e-5 * h}).x

        return self._zoom(rule)


# For ψ of order 2s: 2 (1 + 2^−(s + ½)) / 3 × (2s − 1)!! / √(2π)
_ISJ_STAGES = [
    (2 * s, 2 * (1 + 2 ** -(s + 0.5)) / 3 * math.prod(range(1, 2 * s, 2)) / ROOT_2PI)
    for s in (6, 5, 4, 3, 2)
]
