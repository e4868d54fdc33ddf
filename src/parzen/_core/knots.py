"""What the engine is asked to sum: kernel profiles, each at a rate."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple


class Profile(IntEnum):
    """A function of the scaled squared distance u and a rate r. See profiles.pxd."""

    GAUSSIAN = 0  # 2 ** (-r u)
    EXPONENTIAL = 1  # 2 ** (-r sqrt(u))
    SQUARED = 2  # the square of the previous knot, whose rate is half of r
    TOPHAT = 3  # 1 where r u <= 1
    EPANECHNIKOV = 4  # 1 - r u, where positive
    BIWEIGHT = 5  # the square of that
    MOMENT = 6  # u ** k at the k-th knot, from 0
    MATERN = 7  # (1 + d) exp(-d), where d = r sqrt(u) ln 2

    @property
    def is_compact(self) -> bool:
        return Profile.TOPHAT <= self <= Profile.BIWEIGHT

    @property
    def decays(self) -> bool:
        """Whether it falls off without end, and so is summed relative to the nearest pattern."""
        return self <= Profile.SQUARED or self == Profile.MATERN

    @property
    def takes_root(self) -> bool:
        """Whether it decays with the distance, and not with its square."""
        return self in (Profile.EXPONENTIAL, Profile.MATERN)


class Knots(NamedTuple):
    """Profiles and rates to sum in one pass. The first profile names the family of them all."""

    profiles: Sequence[Profile]
    rates: Sequence[float]

    def take(self, places: Sequence[int]) -> Knots:
        """Some of them, in order. One that has lost the knot that it squares starts afresh."""
        profiles = [self.profiles[k if k - 1 in places else 0] for k in places]
        return Knots(profiles, [self.rates[k] for k in places])
