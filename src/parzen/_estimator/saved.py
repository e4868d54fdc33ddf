"""The saved formats: what a model is written as, and how older states are brought up to date.

A state holds plain arrays and public objects only, so that private code is free to move. These
class paths are in saved files, and must go on resolving: the public modules, `parzen.search._grid`,
`._gradient`, `._committee` and `._stochastic`, and `parzen.distributed._checked`.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from parzen._committee.model import CommitteeModel, seated
from parzen._condense.model import CondensedModel
from parzen._data.arguments import is_labelled
from parzen._data.rows import Rows, Store
from parzen._data.schema import Schema
from parzen._estimator.streams import Ledger, usual_values
from parzen._model.classes import Classes, binding
from parzen._model.fitted import Legacy, ParzenModel
from parzen._uncertainty.calibration import keep_calibration, load_calibration, saved_calibration
from parzen.kernels import as_kernel
from parzen.search import Search

FORMAT = 3
State = dict[str, Any]


def model_state(model: ParzenModel, n_threads: int | None) -> State:
    return {
        "rows": model.store.rows._asdict(),
        "schema": model.schema.saved(),
        "smoothing": model.smoothing,
        "kernel": model.kernel.saved(),
        "classes": model.classes and asdict(model.classes),
        "degree": model.degree,
        "committee": model.saved(n_threads) if isinstance(model, CommitteeModel) else None,
        "condensed": model.saved() if isinstance(model, CondensedModel) else None,
        "legacy": model.legacy and model.legacy[:-1],
        "calibration": saved_calibration(model, n_threads),
    }


def model_from(state: State, n_threads: int | None) -> ParzenModel:
    """A committee that was saved without its coefficients is fitted here, once."""
    store, kernel = Store(Rows(**state["rows"])), as_kernel(state["kernel"])
    schema, classes = Schema.load(state["schema"]), state["classes"] and Classes(**state["classes"])
    model = ParzenModel(store, schema, state["smoothing"], kernel, classes, state["degree"])
    calibration = None if state["calibration"] is None else load_calibration(state["calibration"])
    if state["legacy"]:
        model = replace(model, legacy=Legacy._make((*state["legacy"], calibration)))
    if state["condensed"]:
        model = CondensedModel.load(model, state["condensed"])
    model = seated(model)
    if isinstance(model, CommitteeModel) and state["committee"]:
        model.restore(state["committee"])
    if calibration is not None:
        keep_calibration(model, calibration)
    model.prepare(n_threads)
    return model


def upgraded(name: str, state: State) -> State:
    """A copy of an estimator's state, in the current format."""
    state = dict(state)
    if (found := state.pop("_format")) > FORMAT:
        raise ValueError(
            f"This {name} was saved in format {found}, but this version of parzen reads formats "
            f"up to {FORMAT}. Upgrade parzen to load it."
        )
    for migrate in MIGRATIONS[found - 1 :]:
        migrate(state)
    return state


def _from_format_1(state: State) -> None:
    """It spread the fitted model over the estimator's attributes."""
    if "n_features_in_" in state:
        state["_columns"] = list(state.get("feature_names_in_", ())) or None
    if "sigma" in state or "n_components" in state:
        state["categorical_features"] = "auto"
    if "components_" in state:
        state["_schema"], state["_encoding"] = Schema(state["n_features_in_"], {}).saved(), None
        state["_meanings"] = [(f, "") for f in range(state["n_features_in_"])]
    for derived in ("_shards", "_anchors"):
        state.pop(derived, None)
    if "boundary" in state:
        state |= {"period": None, "adjust": 1.0, "nan_policy": "raise"}
    if "_mixture" in state:
        members = [_mixture_of_format_1(**state.pop("_mixture"))]
        state["_answers"] = {"density": {"members": members, "shares": np.ones(1)}, "source": None}
        state["_has_rule"] = isinstance(state["bandwidth"], str)
    if "_store" in state:
        rows = state.pop("_store")
        state["_ledger"], state["_usual"] = _ledger_of_format_1(state, Rows(**rows)), None
        state["_model"] = {
            "rows": rows | {"keys": rows["ids"]},
            "schema": Schema(state["n_features_in_"], {}).saved(),
            "smoothing": state["smoothing_"],
            "kernel": state.pop("_kernel"),
            "classes": _classes_of_format_1(state) if "classes_" in state else None,
            "degree": state.pop("_degree", 0),
        }


def _mixture_of_format_1(
    smoothing: Any, kernel: Any, axes: np.ndarray, rows: Any, nodes: Any, **state: Any
) -> State:
    """A long column's kernels were kept on bins, with the rows that they were to be spread to."""
    if rows is not None:
        moves = np.interp(rows, nodes, state["centres"][:, 0] - nodes)
        state["centres"], state["weights"] = (rows + moves)[:, None], np.ones(len(rows))
        state["widths"] = np.interp(rows, nodes, state["widths"])
    if smoothing.correlation is not None:
        state["shapes"] = np.linalg.cholesky(smoothing.correlation)[None]
        state["parts"] = np.zeros(len(state["weights"]), np.intp)
    state["sigma"] = smoothing.sigma / as_kernel(kernel).sharpness
    return state | {
        "kernel": kernel if isinstance(kernel, str) else "gaussian",
        "axes": axes.tolist(),
    }


def _ledger_of_format_1(state: State, rows: Rows) -> np.ndarray | None:
    """Its rows are counted as if they had just been searched."""
    state.pop("_n_searched")
    if not isinstance(state["sigma"], str | Search):
        return None
    return np.array(Ledger.of(rows, usual_values(rows.X), len(state.get("classes_", ()))))


def _classes_of_format_1(state: State) -> State:
    labels, loss, bindings = state["classes_"], state.pop("_loss"), {}
    for name, in_force in (("priors", state["priors_"]), ("loss", loss)):
        given = state[name]
        if in_force is not None and np.ndim(given) and not is_labelled(given):
            numbers = np.array(given, np.float64)
            # Once a class was forgotten, the format no longer says which position was whose.
            bindings[name] = binding(numbers, labels if len(numbers) == len(labels) else labels[:0])
    return {
        "labels": labels,
        "declared": state.pop("_declared"),
        "totals": state.pop("_totals"),
        "priors": state["priors_"],
        "loss": loss,
        "has_priors": state["priors"] is not None,
        "bindings": bindings,
    }


def _from_format_2(state: State) -> None:
    """It saved no coefficients or errors. `seated` brings a committee's settings up to date."""
    if "sigma" in state and "_model" in state:
        state["_model"] = state["_model"] | dict.fromkeys(
            ["committee", "condensed", "calibration", "legacy"]
        )
    if "contamination" in state and "_rows" in state:  # its detector had the density alone
        state["_n_views"] = 1
    if "_answers" in state:  # its densities knew no counts, levels or dates
        state["_answers"] = state["_answers"] | {"counts": {}}
        schema = Schema(state["n_features_in_"], {}).saved()
        state["_layout"] = {"schema": schema, "leveled": [], "types": None}
    if "boundary" in state:
        state["categorical_features"] = "auto"


MIGRATIONS = [_from_format_1, _from_format_2]
