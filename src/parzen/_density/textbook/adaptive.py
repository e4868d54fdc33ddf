"""Kernel widths that vary from row to row."""

import numpy as np
from scipy import fft

from parzen._density.sample.spikes import SPIKE
from parzen._density.textbook.spectrum import Spectrum

PILOT = 1.4  # times the fixed bandwidth
WINDOW = 6.0  # likewise
RANGE = 3.0  # widths stay within this factor of the pilot's
THIN_TAIL = 30.0  # the widest kernel there, in fixed bandwidths
POWER = 0.3  # theory has 1/5, but the window evens out what it is applied to
MOVE = 0.65  # theory has 1/2, but the pilot flattens the slopes
LEAST_VALUES = 10  # with no more, every value lies in a thin tail
SPIKE_SHARE = 0.1  # of the rows: the least that a spike holds


def adapt_line(spectrum: Spectrum, h: float, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For values on a line: how far to move each kernel, and its width in units of h.

    The best width at a point goes as (p / p″²)^(1/5). Both are taken from a pilot estimate p and
    averaged over a window, because p″ crosses zero. Moving each kernel uphill by ½ H² p′/p takes
    away the leading term of the bias.
    """
    h, squares = h / spectrum.scale, np.square(spectrum.frequencies)
    g = PILOT * h
    pilot = spectrum.coefficients * np.exp(np.maximum(-g * g / 2 * squares, -300))
    window = np.exp(np.maximum(-((WINDOW * h) ** 2) / 2 * squares, -300))
    p, bend, local_p = fft.idct(np.stack((pilot, pilot * squares, pilot * window)), norm="ortho")
    roughness = np.square(bend)
    local_roughness = fft.idct(fft.dct(roughness) * window)
    ratio = roughness.sum() * spectrum.step * abs(local_p) / (abs(local_roughness) + 1e-100)
    widths = g * (ratio**POWER).clip(1 / RANGE, RANGE)

    edged = np.concatenate((p[:1], p, p[-1:]))
    uphill = (edged[2:] - edged[:-2]) / (2 * spectrum.step) / (abs(p) + 1e-12 * p.max())
    moves = (MOVE * np.minimum(widths, g) ** 2 * uphill).clip(-g, g)
    places, bins = spectrum.places(x), np.arange(len(p))
    return np.interp(places, bins, moves * spectrum.scale), np.interp(places, bins, widths / h)


def correct_tails_and_spikes(
    x: np.ndarray, counts: np.ndarray, h: float, moves: np.ndarray, widths: np.ndarray
) -> None:
    """Correct, in place, for what the pilot cannot see in sorted values: far tails, and spikes."""
    if len(x) > LEAST_VALUES:  # a kernel in a thin tail reaches toward its second-nearest neighbour
        padded = np.concatenate(([-np.inf] * 2, x, [np.inf] * 2))
        gaps = [abs(padded[i : i + len(x)] - x) for i in (0, 1, 3, 4)]
        second = np.minimum(np.minimum(gaps[0], gaps[3]), np.maximum(gaps[1], gaps[2]))
        np.maximum(widths, np.minimum(second / (2 * h), THIN_TAIL), out=widths)
    if counts.max() > (heavy := max(SPIKE_SHARE * counts.sum(), SPIKE)):
        padded = np.pad(counts, 1)
        spikes = counts > np.maximum(SPIKE * np.maximum(padded[:-2], padded[2:]), heavy)
        moves[spikes], widths[spikes] = 0, PILOT / RANGE
