"""What the stack and its members need to know of the targets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from parzen._data.rows import Rows
from parzen._model.influence import KernelInfluence
from parzen._model.placement import Placement

# From shares by (member, row): minus the log likelihood of the mixture, and its slope in them.
Misfit = Callable[[np.ndarray], tuple[float, np.ndarray]]
KernelOutputs = Callable[[np.ndarray, int | None], np.ndarray]
# From some rows and the changes in their values: by (target, row), those in one query's outputs.
KernelMoves = Callable[[np.ndarray, np.ndarray], np.ndarray]
# A member's calibration is by (setting, target), with these settings. `BELOW` and `ABOVE` are the
# shares that are kept of an output's overshoot past the least and the greatest target. `PER_REACH`
# is 1 over the largest output that was tested, beyond which a gain takes no more away.
GAIN, BIAS, BELOW, ABOVE, PER_REACH = range(5)
UNCALIBRATED = np.array([1.0, 0, 1, 1, 0])
GAIN_SPREAD = 0.3  # the standard deviation of a gain's normal prior, which is centred on 1
LEAST_GAIN = 0.02  # so that a member never speaks against its own answer
TEMPER = 0.5  # of a held-out log likelihood, since folds share their training rows


@dataclass(frozen=True, eq=False)
class Task:
    """Classes or numbers. A *target* is one class, or one column of numbers.

    Members fit `values` and give *outputs*, in which 0 is the answer that knows nothing. Arrays
    are by (row, target) while a member is fitted, and by (target, row) once it answers.
    """

    mean: np.ndarray  # by target

    # Fitting

    @property
    def rank(self) -> int:
        """How many of the targets are free."""
        raise NotImplementedError

    @property
    def spread(self) -> np.ndarray:
        """The matrix that turns a least-squares fit of the free targets into outputs."""
        raise NotImplementedError

    def values(self, y: np.ndarray) -> np.ndarray:
        """Centred targets."""
        raise NotImplementedError

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        """The values that some outputs predict."""
        raise NotImplementedError

    def curvature(self, expected: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
        """By row, the loss's second derivative along steps in the outputs, or for a mean target."""
        raise NotImplementedError

    def noise(self, squares: float, freedom: float) -> float:
        """The variance that goes with that curvature, given a sum of squared residuals."""
        raise NotImplementedError

    @property
    def frequencies(self) -> np.ndarray:
        """Of the classes, and empty for numbers. It tells compiled code which loss to take."""
        raise NotImplementedError

    def corrigible(self, most: int) -> np.ndarray:
        """The targets whose outputs corrections move."""
        raise NotImplementedError

    def stakes(self, fits: np.ndarray) -> np.ndarray:
        """By row, how much an error beside these fits of the corrigible targets matters to the
        user, where 1 is usual."""
        return np.ones(len(fits))

    def kernel_outputs(
        self, placement: Placement, rows: Rows, ridge: float | None
    ) -> KernelOutputs:
        """What gives the outputs of a Parzen kernel on these rows."""
        raise NotImplementedError

    def outputs_of(self, answers: np.ndarray) -> np.ndarray:
        """From a kernel's log joint under the classes' frequencies, or from its means."""
        raise NotImplementedError

    # Blending

    def tempered(self, outputs: np.ndarray, variances: Any) -> np.ndarray:
        """Outputs that give the mean answer, when the true ones vary about these."""
        raise NotImplementedError

    def calibration(
        self, outputs: np.ndarray, ends: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """From held-out outputs, and the least and greatest values that each was fitted to."""
        raise NotImplementedError

    def calibrated(
        self, outputs: np.ndarray, ends: np.ndarray, calibration: np.ndarray
    ) -> np.ndarray:
        """In the form that `mixed` takes and gives."""
        raise NotImplementedError

    def poolable(self, y: np.ndarray) -> np.ndarray:
        """By (row, target), what is averaged over the rows at one place."""
        raise NotImplementedError

    def observed(self, means: np.ndarray) -> np.ndarray:
        """Such means, in the form that `mixed` takes."""
        raise NotImplementedError

    def mixed(self, calibrated: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """`calibrated` is by (member, target, row), and `shares` by (member, row)."""
        raise NotImplementedError

    def misfit(self, calibrated: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Misfit:
        raise NotImplementedError

    def correction(self, mixed: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By target, what `corrected` needs, from a held-out mixture."""
        raise NotImplementedError

    def corrected(self, mixed: np.ndarray, correction: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def losses(self, mixed: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By row."""
        raise NotImplementedError

    def answers(self, mixed: np.ndarray) -> np.ndarray:
        """Log probabilities under the classes' frequencies, or means in the user's units."""
        raise NotImplementedError

    def unanswered(self, answers: np.ndarray) -> np.ndarray:
        """Outputs that would give these answers."""
        raise NotImplementedError

    @property
    def prior(self) -> np.ndarray:
        """The answer to a query of which nothing is known."""
        raise NotImplementedError

    # Changing one row's target. Arrays are by (row, target), unless they are answers.

    @property
    def n_turns(self) -> int:
        """The ways in which a target is changed, over which a row's share is averaged."""
        return 1

    def changes(self, y: np.ndarray, turns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """In the `values`, and in what is `poolable`. With no turns, their mean over all."""
        raise NotImplementedError

    def shares(self, before: np.ndarray, after: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By row, from one query's answer, and its answers after each row's change."""
        raise NotImplementedError

    def curvatures(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The loss's, as one target's output rises and its rivals' fall; and the factor by which
        those rivals raise it. One column stands for targets that all have the same."""
        return np.ones((len(expected), 1)), np.ones(1)

    def drift(self, shifts: np.ndarray) -> np.ndarray:
        """How far the output that knows nothing moves, when `mean` does by these values."""
        return shifts

    def growth(self, y: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The share by which the unit of the outputs, and so a `correction`, then grows."""
        return np.zeros_like(shifts)

    def stretch(self, shifts: np.ndarray) -> np.ndarray | float:
        """Likewise, of `spread`."""
        return 0.0

    def kernel_moves(self, kernel: KernelInfluence, x: np.ndarray) -> KernelMoves:
        raise NotImplementedError
