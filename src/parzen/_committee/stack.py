"""Learns a committee: cross-fits the members, and blends what they said of unseen rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parzen._committee.basis import Plan
from parzen._committee.blend import Blends, HeldOut, learn_blends
from parzen._committee.cross_fit import Advance, CrossFit
from parzen._committee.holdouts import SCORED_ROWS, untested
from parzen._committee.members.parzen import learn_kernel
from parzen._committee.panel import FAR, GUIDE, MARGINAL, NEAR, Seat
from parzen._committee.repeats import choose_short_kernel
from parzen._committee.settings import CommitteeSettings
from parzen._committee.table import MOST_ROWS, Source
from parzen._committee.tasks import Task, on_links, task_of
from parzen._committee.tasks.link import choose_links
from parzen._data.holdout import Together, column_order, merged, together, without_identifiers
from parzen._data.rows import Rows
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing, reordered

UNTESTED_DOUBT = 0.5  # if no class could be held out: so unsure, yet the likeliest class still wins


class Trials(NamedTuple):
    """The committee's answers for rows that it had not seen, from which its errors are known."""

    ids: np.ndarray  # the rows' arrival numbers
    weights: np.ndarray
    answers: np.ndarray  # by (target, row), as `Task.answers` gives them
    distances: np.ndarray  # logarithms, to the nearest row that was not held out with it


class Learned(NamedTuple):
    smoothing: Smoothing
    trials: dict[str, Trials]  # by scale
    losses: dict[str, float]  # near the rows: each member's, then the committee's


def learn(rows: Rows, settings: Settings, n_steps: int, advance: Advance) -> Learned:
    coded = settings.schema.coded
    order = column_order(merged(without_identifiers(rows, coded), coded).rows, coded)
    found, settings = _found(rows, settings, order)
    links = choose_links(found, settings.schema)
    task, found = task_of(found.rows, links), found._replace(rows=on_links(found.rows, links))
    source = Source(found.rows, settings, learn_kernel(found, settings), task)
    advance(1)

    some = found.sampled(MOST_ROWS)
    plan = Plan.of(some.rows, settings.schema)
    fit = CrossFit(source, some, plan, True, n_steps, advance)
    blends, near = learn_blends(task, fit.held), fit.held[NEAR]
    is_untested = untested(some.rows)
    scored, mixed = _at_new_places(task, blends, near, some.rows, is_untested)
    short = choose_short_kernel(found, source.features(), task, scored, mixed, settings.n_threads)

    used = {GUIDE, MARGINAL, *blends.near.weights, *blends.far.weights}
    members = {seat: own for seat, own in fit.settings.items() if seat in used}
    doubt = UNTESTED_DOUBT * float(np.average(is_untested, weights=some.rows.weights))
    weights, losses = _summary(task, blends, near)
    learned = CommitteeSettings(order, links, plan, members, blends, short, doubt, True, n_steps)
    committee = learned.saved(settings.labels or list(range(len(task.mean))), weights)
    smoothing = replace(reordered(source.smoothing, np.argsort(order)), committee=committee)
    return Learned(smoothing, _trials(task, blends, fit.held), losses)


def retried(
    rows: Rows, settings: Settings, smoothing: Smoothing, learned: CommitteeSettings
) -> dict[str, Trials]:
    """The trials of a committee with these settings. For the rows that it learned from, they are
    those that `learn` gave."""
    found, settings = _found(rows, settings, learned.order)
    task = task_of(found.rows, learned.links)
    found = found._replace(rows=on_links(found.rows, learned.links))
    source = Source(found.rows, settings, reordered(smoothing, learned.order), task)
    some = found.sampled(MOST_ROWS)
    fit = CrossFit(source, some, learned.plan, learned.has_edges, learned.n_steps, lambda n: None)
    return _trials(task, learned.blends, fit.held)


def in_order(rows: Rows, settings: Settings, order: np.ndarray) -> tuple[Rows, Settings]:
    """With the columns in the committee's order."""
    schema = settings.schema.reordered(order)
    return rows._replace(X=rows.X.take(order, axis=1)), replace(settings, schema=schema)


def _found(rows: Rows, settings: Settings, order: np.ndarray) -> tuple[Together, Settings]:
    rows, settings = in_order(rows, settings, order)
    coded = settings.schema.coded
    return together(without_identifiers(rows, coded), coded, settings.n_threads), settings


def _at_new_places(
    task: Task, blends: Blends, near: HeldOut, rows: Rows, is_untested: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Some rows, in order, and the near blend's held-out answers. For a row that no fold could hold
    out, it is the answer that knows nothing."""
    others = np.flatnonzero(is_untested)[:SCORED_ROWS]
    blank = task.observed(np.zeros((len(task.mean), len(others))))
    mixed = np.hstack((blends.near.mixed(task, near.outputs, near.ends), blank))
    order = np.argsort(places := np.r_[np.asarray(near.rows.ids), others])
    return rows.take(places[order]), mixed[:, order]


def _mixed(task: Task, blends: Blends, held: HeldOut) -> np.ndarray:
    return blends(task, held.outputs, held.ends, blends.shares(held.distances))


def _trials(task: Task, blends: Blends, held: dict[str, HeldOut]) -> dict[str, Trials]:
    return {
        scale: Trials(
            np.asarray(own.rows.keys),
            own.rows.weights,
            task.answers(_mixed(task, blends, own)),
            own.distances,
        )
        for scale, own in held.items()
    }


def _summary(
    task: Task, blends: Blends, held: HeldOut
) -> tuple[dict[str, float], dict[str, float]]:
    """By name, each member's mean weight in the held-out answers, and its loss."""
    y, weights = held.rows.y, held.rows.weights / (held.rows.weights.sum() or 1)
    far = min(float(blends.gate(held.distances) @ weights), 1) if len(y) else 1.0
    shares, losses = {}, {}
    for seat, calibration in blends.near.calibrations.items():
        both = blends.near.weights.get(seat, 0), blends.far.weights.get(Seat(seat.name, FAR), 0)
        shares[seat.name] = (1 - far) * both[0] + far * both[1]
        calibrated = task.calibrated(held.outputs[seat], held.ends, calibration)
        losses[seat.name] = float(task.losses(calibrated, y) @ weights)
    return shares, losses | {
        "committee": float(task.losses(_mixed(task, blends, held), y) @ weights)
    }
