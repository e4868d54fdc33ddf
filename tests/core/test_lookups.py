"""The compiled laws and curves against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interpn

from parzen._core import curves, laws


@given(st.integers(0, 1000), st.sampled_from([0, 1, 9]), st.sampled_from([1, 2]))
def test_a_law_is_the_mixture_of_its_two_parts_and_has_an_inverse(seed, n_fixed, n_threads):
    rng = np.random.default_rng(seed)
    values, errors = np.sort(rng.normal(size=n_fixed)), np.sort(rng.normal(size=7))
    values = np.sort(np.r_[values, values[:1]])  # an atom
    fixed, moving = (np.sort(rng.random((3, 4, len(own))), axis=2) for own in (values, errors))
    fixed[..., :1], moving[..., 0], moving[..., -1] = 0, 0, 1
    fixed, moving = fixed.astype(np.float32), moving.astype(np.float32)
    places = np.c_[rng.random((2, 4)) * [[2], [3]], [2, 3]]
    centres, scales, fades = rng.normal(size=5), rng.random(5) + 0.1, rng.random(5)

    def law(asked, is_inverse):
        own = fixed, values, moving, errors, places, centres, scales, fades
        return laws.evaluated(*own, asked, is_inverse, n_threads)

    def exact(i, x):
        second = interpn((range(3), range(4)), moving.astype(float), places[:, i])[0]
        second = np.interp(x, centres[i] + scales[i] * errors, second)
        if not n_fixed:
            return second
        first = fades[i] * interpn((range(3), range(4)), fixed.astype(float), places[:, i])[0]
        return np.interp(x, values[1:], first[1:], left=0) + (1 - first[-1]) * second

    asked, levels = np.r_[rng.normal(0, 2, 20), values, -1e9, 1e9], rng.random(6)
    np.testing.assert_allclose(law(asked, False), [exact(i, asked) for i in range(5)], atol=1e-6)
    for i, found in enumerate(law(levels, True)):
        assert (exact(i, found) >= levels - 1e-6).all()
        assert (exact(i, found - 1e-9) <= levels + 1e-6).all()


@given(st.integers(0, 1000), st.sampled_from([1, 2, 33]), st.sampled_from([1, 2]))
def test_curves_interpolate_and_flag_what_they_lack(seed, n_knots, n_threads):
    rng = np.random.default_rng(seed)
    numbers = np.sort(rng.normal(size=n_knots))
    knots, bounds = np.r_[numbers, 0, 0, 1, 2, np.nan], np.array([0, n_knots + 1, n_knots + 5])
    table = rng.normal(size=(len(knots), 3)).astype(np.float32)
    x = rng.choice(np.r_[numbers, rng.normal(size=30), np.nan, np.inf], 60)
    codes = rng.choice([0, 1, 2, 2, 2, 3, -1, np.nan], 60)
    own = np.array([1, 0]), bounds, np.array([0, 1], np.uint8), knots, table
    sums, is_odd = curves.summed(np.c_[codes, x], *own, n_threads)

    is_usual = np.isin(codes, [0, 1, 2]) & ~((x < numbers[0]) | (x > numbers[-1]))
    np.testing.assert_array_equal(is_odd, ~is_usual)
    exact = np.array([np.interp(x, numbers, column[:n_knots]) for column in table.T]).T
    exact[np.isnan(x)] = table[n_knots]
    exact = exact[is_usual] + table[n_knots + 1 + codes[is_usual].astype(int)]
    np.testing.assert_allclose(sums[is_usual], exact, atol=1e-5)
