"""A column on fine bins, as a cosine series: the form in which bandwidths are selected."""

import math

import numpy as np
from scipy import fft

from parzen._core import binning
from parzen._density.sample.tally import Tally

MAX_GAP = 8.0  # in units of the scale, and less for many rows; kernels on its two sides do not meet
LEAST_BINS, MAX_BINS = 2**10, 2**17
BINS_PER_BANDWIDTH = 24


class Spectrum:
    """Lengths here are in units of `scale`.

    Long gaps are shortened, so that an outlier costs no resolution. The cosine series reflects at
    both ends, which are therefore the mirrors, or else far from the data.
    """

    def __init__(self, column: Tally, mirrors: tuple[float, float], scale: float) -> None:
        self.size, self.scale, self._x = column.size, scale, column.x
        margin = MAX_GAP / 2 * min(1.0, 1.2 * self.size ** (-1 / 9))
        first = min(column.x[0] - mirrors[0], margin * scale) / scale
        last = min(mirrors[1] - column.x[-1], margin * scale) / scale
        gaps, longest = np.zeros(len(column.x)), 2 * margin * scale
        np.subtract(column.x[1:], column.x[:-1], out=gaps[1:])
        self._is_shortened = gaps.max() > longest
        if self._is_shortened:
            self._places = np.minimum(gaps, longest, out=gaps).cumsum() / scale + first
        else:
            self._places = np.subtract(column.x, column.x[0], out=gaps)
            self._places /= scale
            self._places += first
        self.length = float(self._places[-1] + last)
        wanted = self.length * self.size**0.2 * BINS_PER_BANDWIDTH
        n_bins = fft.next_fast_len(math.ceil(min(max(wanted, LEAST_BINS), MAX_BINS)), real=True)
        self.step = self.length / n_bins

        step = np.array([self.step])
        bins = binning.linear_bins(
            self._places[:, None], column.weights, step / 2, step, [n_bins], None, 1, 1
        )[0]
        self.coefficients = fft.dct(bins / (bins.sum() * self.step), norm="ortho")
        self._power = binning.Power(self.coefficients, math.pi / self.length)

    def psi(self, order: int, g: float) -> float:
        """|ψ_r(g)| = n⁻² |Σ_ij φ_g^(r)(X_i − X_j)|, with the terms i = j; r is even."""
        g = math.sqrt(max(g * g - self.step**2 / 3, g * g / 2))  # binning has smoothed by the rest
        return self._power.moment(order, g) * self.step + 1e-200

    @property
    def frequencies(self) -> np.ndarray:
        return np.arange(len(self.coefficients)) * (math.pi / self.length)

    def places(self, x: np.ndarray) -> np.ndarray:
        """Where values lie, in bins from the middle of the first."""
        if self._is_shortened:
            places = np.interp(x, self._x, self._places)
        else:
            places = (x - self._x[0]) / self.scale + self._places[0]
        return places / self.step - 0.5
