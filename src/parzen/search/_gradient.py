"""Smoothing learned by following the gradient of the leave-one-out score."""

import numpy as np

from parzen._core.runtime import serial_blas
from parzen._data.holdout import make_folds, without_identifiers
from parzen._data.parameters import check_count, check_numbers, check_option
from parzen._data.rows import Rows
from parzen._display.progress import progress
from parzen._gradient.search import KernelSearch
from parzen._model.settings import Settings
from parzen.kernels import Gaussian
from parzen.search._base import Results, Search, ranks
from parzen.smoothing import Smoothing


class Gradient(Search):
    """Learn the kernel's shape from the leave-one-out score, by L-BFGS.

    It starts from the best single sigma, and a ridge penalty holds it near there unless the rows
    give a reason to move. It uses no random numbers. The kernel must be Gaussian or `Sharpened`.

    Parameters
    ----------
    metric : {"auto", "scalar", "diagonal", "full"}, default="auto"
        One sigma, one for each feature, or a covariance matrix. "auto" is "full" up to 100
        features, fades to "diagonal" at 200, and turns on the next three options.
    per_class : bool or "auto", default="auto"
        Also learn a width and an offset for each class.
    pull : bool or "auto", default="auto"
        Also learn how far to move each kernel toward its class's mean.
    warp : bool or "auto", default="auto"
        Compress each feature's long tails with arcsinh, so that skew and outliers do no harm.
    max_iter : int, default=18
        Steps of L-BFGS.
    penalty : float, default=1.0
        A factor on the ridge penalty.
    max_rows : int, default=4096
        How many rows are scored, at most, against up to 32,768 others. With very many classes or
        features, as few as 1,024 are.
    criterion : {"brier", "log_loss"}, default="brier"
        For regression, "brier" (or "squared_error") is the squared error.
    scale : bool, default=True
        Whether to start from features divided by their spread.

    See Also
    --------
    parzen.Smoothing : What is learned.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from parzen import PNNClassifier
    >>> PNNClassifier(Gradient("diagonal")).fit(*load_iris(return_X_y=True)).sigma_.shape
    (4,)
    """

    def __init__(
        self,
        metric: str = "auto",
        *,
        per_class: bool | str = "auto",
        pull: bool | str = "auto",
        warp: bool | str = "auto",
        max_iter: int = 18,
        penalty: float = 1.0,
        max_rows: int = 4096,
        criterion: str = "brier",
        scale: bool = True,
    ) -> None:
        self.metric = metric
        self.per_class = per_class
        self.pull = pull
        self.warp = warp
        self.max_iter = max_iter
        self.penalty = penalty
        self.max_rows = max_rows
        self.criterion = criterion
        self.scale = scale

    def _wants(self, option: str) -> bool:
        value = getattr(self, option)
        check_option(option, value, ["auto", True, False])
        return self.metric == "auto" if value == "auto" else value

    def run(self, rows: Rows, settings: Settings) -> tuple[Smoothing, Results]:
        self._check(settings, ["brier", "log_loss"])
        check_option("metric", self.metric, ["auto", "scalar", "diagonal", "full"])
        check_count("max_iter", self.max_iter)
        check_count("max_rows", self.max_rows, low=10)
        if check_numbers("penalty", self.penalty).ndim or self.penalty < 0:
            raise ValueError(f"penalty must be a number, and not negative; got {self.penalty!r}.")
        if not isinstance(settings.kernel, Gaussian):
            raise ValueError(
                f"Gradient needs a Gaussian or Sharpened kernel, not {settings.kernel.name}. "
                f"Use Grid, or Genetic(per_feature=True)."
            )
        coded = settings.schema.coded
        options = {name: self._wants(name) for name in ("per_class", "pull", "warp")}
        search = KernelSearch(
            metric=self.metric,
            **options,
            max_iter=int(self.max_iter),
            penalty=self.penalty,
            max_rows=int(self.max_rows),
            criterion=self.criterion,
            scale=self.scale,
        )
        (whole,) = make_folds(without_identifiers(rows, coded), "loo", coded, settings.n_threads)
        with (
            serial_blas(),
            progress("Gradient", int(self.max_iter) + 1, settings.verbose) as advance,
        ):
            smoothing, scores = search.on_fold(whole, settings, advance)
        return smoothing, {"step": np.arange(len(scores)), "score": scores, "rank": ranks(scores)}
