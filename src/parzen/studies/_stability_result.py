"""Summaries and pictures of models' errors or scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from parzen._display import plotting
from parzen._display.table import Table
from parzen.kde import KDE
from parzen.studies._study import Study

ERROR_RATE, SQUARED_ERROR = "Error rate", "Mean squared error"
ALIKE = 0.05  # test sets that differ in size by no more than this share are taken as equal
SHOWN = 0.002  # of the mass at each end is not drawn
FEW_VALUES = 5  # distinct error rates, up to which no curve is drawn


class Difference(NamedTuple):
    """One estimator's mean less another's, with a 95% interval and a two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, repr=False, eq=False)
class StabilityComparison(Study):
    """What `compare_stability` found.

    Attributes
    ----------
    errors : dict of ndarray
        By name, the error on each split or test set, in order: the share of wrong labels, or a
        regressor's mean squared error.
    scores : dict of ndarray, or None
        The same for `scoring`. If it was given, the summary, `compare` and the plot are of these.
    measure : str
        What those are of.
    disagreement : dict of float
        By name; NaN if it was not measured.
    test_sizes : ndarray
    overlap : float
        Test rows for each training row; 0 under ``test_sets``.
    """

    errors: dict[Any, np.ndarray]
    disagreement: dict[Any, float]
    test_sizes: np.ndarray
    overlap: float
    scores: dict[Any, np.ndarray] | None = None
    measure: str = ERROR_RATE

    @property
    def _values(self) -> dict[Any, np.ndarray]:
        return self.scores or self.errors

    def compare(self, first: Any, second: Any) -> Difference:
        """A paired t-test, with Nadeau and Bengio's allowance for overlapping training sets."""
        gaps = self._values[first] - self._values[second]
        mean, law = float(gaps.mean()), stats.t(len(gaps) - 1)
        error = float(np.sqrt((1 / len(gaps) + self.overlap) * gaps.var(ddof=1)))
        p_value = float(2 * law.sf(abs(mean) / error)) if error else float(mean == 0)
        margin = float(law.ppf(0.975)) * error
        return Difference(mean, mean - margin, mean + margin, p_value)

    def summary(self) -> Table:
        """A row for each estimator.

        ``mean``, ``variance``
            Of the error, or of the score.
        ``noise_variance``
            What test sets of these sizes would give a fixed classifier: mean (1 − mean) / size.
            Only an error rate has this column.
        ``disagreement``
            How often two fits give the same row different labels; or for regressors, the root
            mean square of the difference between their predictions.
        ``difference``, ``p_value``
            From `compare`, against the estimator with the best mean.
        """
        names, errors = list(self.errors), np.array(list(self._values.values()))
        means = errors.mean(axis=1)
        best = names[means.argmax() if self.scores else means.argmin()]
        differences = [self.compare(name, best) for name in names]
        noise = {"noise_variance": means * (1 - means) * np.mean(1 / self.test_sizes)}
        return Table(
            estimator=np.array([str(name) for name in names]),
            mean=means,
            variance=np.where(np.ptp(errors, axis=1) > 0, errors.var(axis=1, ddof=1), 0),
            **(noise if self.measure == ERROR_RATE else {}),
            disagreement=np.array(list(self.disagreement.values())),
            difference=np.array([difference.mean for difference in differences]),
            p_value=np.array([difference.p_value for difference in differences]),
        )

    @property
    def _caption(self) -> str:
        better = "higher" if self.scores else "lower"
        return f"{self.measure} on {len(self.test_sizes)} test sets; {better} is better."

    @property
    def _step(self) -> float:
        """One wrong row, as an error rate."""
        return 1 / int(np.median(self.test_sizes))

    def _on_lattice(self, name: Any) -> np.ndarray:
        """Folds differ by a row in size, which would split each count of errors into two values."""
        errors = self._values[name]
        if (
            self.measure != ERROR_RATE
            or np.ptp(self.test_sizes) > ALIKE * self.test_sizes.min() + 1
        ):
            return errors
        return np.minimum(np.rint(errors / self._step) * self._step, 1)

    @cached_property
    def densities(self) -> dict[Any, KDE]:
        """By name, the measure's density. An error rate's is on the log scale, as in the paper.

        The rule is `KDE`'s default, since the paper's own draws spikes that are not there. A
        logarithm cannot take an error of 0, so then ``boundary="auto"`` is used. Errors that are
        all the same get a kernel half a row wide.
        """
        found = {}
        for name in self.errors:
            errors = self._on_lattice(name)
            kde = KDE(support=(0, 1), boundary="log" if errors.all() else "auto")
            if self.measure != ERROR_RATE:
                best = 0 if self.measure.startswith("neg_") else 1  # of scikit-learn's scorers
                high = best if self.scores and errors.max() <= best else None
                support = (None, high) if self.scores else (0, None)
                kde = KDE("auto" if np.ptp(errors) else self._step / 2, support=support)
            elif not np.ptp(errors):
                kde.set_params(bandwidth=self._step / 2, boundary="reflect")
            found[name] = kde.fit(errors)
        return found

    def plot(self, ax: Any = None) -> Any:
        """Draw the densities together, and return the axes.

        An error rate that takes only a few values, or is mostly 0, gets a stem at each value, as
        high as a histogram's bar one wrong row wide would be. Any other measure that never
        varies is a vertical line.
        """
        ax, handles = plotting.axes(ax), []
        for k, (name, style) in enumerate(zip(self.errors, plotting.line_styles(), strict=False)):
            errors, kde, color = self._on_lattice(name), self.densities[name], f"C{k}"
            values, counts = np.unique_counts(errors)
            if self.measure != ERROR_RATE and len(values) == 1:
                handles.append(ax.axvline(values[0], color=color, **style))
            elif self.measure == ERROR_RATE and (
                len(values) <= FEW_VALUES or np.mean(errors == 0) > 0.5
            ):
                heights = counts / len(errors) / self._step
                ax.vlines(values, 0, heights, color=color, **style)
                marker = {"marker": plotting.MARKERS[k % len(plotting.MARKERS)], "markersize": 8}
                handles += ax.plot(values, heights, color=color, ls="", fillstyle="none", **marker)
            else:
                x = np.linspace(kde.ppf(SHOWN), kde.ppf(1 - SHOWN), 400)
                handles += ax.plot(x, kde.pdf(x), color=color, **style)
        ax.set_ylim(bottom=0)
        ax.locator_params(axis="x", nbins=6)
        plotting.as_typed(ax.set_xlabel(self.measure), ax.set_ylabel("Density"))
        plotting.legend(ax, handles, list(self.errors), handlelength=3.5, **plotting.BESIDE)
        return ax
