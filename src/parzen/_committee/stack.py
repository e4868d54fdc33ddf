"""Learns a committee: cross-fits the members, and blends what they said of unseen rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from parzen._committee.basis import Plan
from parzen._committee.blend import Blend, Blends, HeldOut, gated, learn_blend
from parzen._committee.cross_fit import Advance, CrossFit
from parzen._committee.holdouts import (
    SCORED_ROWS,
    far_scale,
    near_scale,
    stranger_distance,
    untested,
)
from parzen._committee.members.parzen import learn_kernel, unlearned_kernel
from parzen._committee.nearby import Places
from parzen._committee.panel import FAR, GUIDE, MARGINAL, NEAR, Seat
from parzen._committee.repeats import choose_short_kernel
from parzen._committee.report import shown_windows, summary
from parzen._committee.settings import CommitteeSettings
from parzen._committee.table import MOST_ROWS, Source, Table, rows_for
from parzen._committee.tasks import Task, on_links, task_of
from parzen._committee.tasks.link import choose_links
from parzen._committee.trials import KNOWN, Trials, revisited
from parzen._core.crew import side_by_side
from parzen._data.holdout import (
    Together,
    column_order,
    merged,
    sampled,
    together,
    without_identifiers,
)
from parzen._data.rows import Rows
from parzen._model.settings import Settings
from parzen.smoothing import Smoothing, reordered

UNTESTED_DOUBT = 0.5  # if no class could be held out: so unsure, yet the likeliest class still wins


class Learned(NamedTuple):
    smoothing: Smoothing
    trials: dict[str, Trials]  # by kind
    losses: dict[str, float]  # near the rows: each member's, then the committee's


def learn(rows: Rows, settings: Settings, n_steps: int, advance: Advance) -> Learned:
    """The near blend says how much work the Parzen kernel deserves, which is then learned beside
    the far blend. Only a seat that has weight meets the other scale's folds."""
    coded, owners = settings.schema.coded, settings.schema.owners
    order = column_order(merged(without_identifiers(rows, coded), coded).rows, coded)
    found, settings = _found(rows, settings, order)
    links, y = choose_links(found, settings.schema), found.rows.y
    task, found = task_of(found.rows, links), found._replace(rows=on_links(found.rows, links))
    source = Source(found.rows, settings, unlearned_kernel(found, settings), task)
    plan = Plan.of(sampled(found.rows, MOST_ROWS), settings.schema)
    table = Table.of(source, found.rows, plan, rows_for(plan))

    singly = CrossFit(found, table, near_scale(found), True, n_steps, advance)

    def near_side() -> tuple[Blend, Smoothing, Places]:
        near = _blend(singly)
        kernel = learn_kernel(singly.whole, _pilot(singly), near.weights.get(MARGINAL, 0))
        advance(1)
        return near, kernel, _places(table, kernel)

    def far_side() -> tuple[Blend, CrossFit]:
        return _blend(clustered := _clustered(singly, advance)), clustered

    sides: list[Callable[[], Any]] = [near_side, far_side]
    (near, kernel, places), (far, clustered) = side_by_side(call, sides, settings.n_threads)
    held = _crossed(singly, clustered, [*near.weights, *far.weights], places)
    blends = gated(task, near, far, held)

    is_untested = untested(found.rows)
    scored, mixed = _at_new_places(task, blends, held[NEAR], found.rows, is_untested)
    short = choose_short_kernel(found, places, task, scored, mixed, settings.n_threads)
    used, every = {GUIDE, MARGINAL, *near.weights, *far.weights}, singly.learned | clustered.learned
    members = {seat: own[-1] for seat, own in every.items() if seat in used}
    doubt = UNTESTED_DOUBT * float(np.average(is_untested, weights=found.rows.weights))
    weights, losses = summary(task, blends, held[NEAR])
    learned = CommitteeSettings(
        order, links, plan, members, blends, short, doubt, True, rows_for(plan), n_steps
    )
    committee = learned.saved(settings.labels or list(range(len(task.mean))), weights)
    committee["corrections"] = shown_windows(learned, owners[order].tolist())
    smoothing = replace(reordered(kernel, np.argsort(order)), committee=committee)
    return Learned(smoothing, _trials(blends, (singly, clustered), y, places), losses)


def retried(
    rows: Rows, settings: Settings, smoothing: Smoothing, learned: CommitteeSettings
) -> dict[str, Trials]:
    """The trials of a committee with these settings. For the rows that it learned from, they are
    those that `learn` gave."""
    found, settings = _found(rows, settings, learned.order)
    task, blends, y = task_of(found.rows, learned.links), learned.blends, found.rows.y
    found = found._replace(rows=on_links(found.rows, learned.links))
    kernel = reordered(smoothing, learned.order)
    warps = replace(unlearned_kernel(found, settings), centre=kernel.centre, knee=kernel.knee)
    source = Source(found.rows, settings, warps, task)
    table = Table.of(source, found.rows, learned.plan, learned.most_rows)
    places = _places(table, kernel)
    singly = CrossFit(found, table, near_scale(found), learned.has_edges, learned.n_steps, _silent)
    clustered = _clustered(singly, _silent)
    _crossed(singly, clustered, [*blends.near.weights, *blends.far.weights], places)
    return _trials(blends, (singly, clustered), y, places)


def _silent(n_steps: int) -> None:
    pass


def _places(table: Table, kernel: Smoothing) -> Places:
    return Places.of(table.source._replace(smoothing=kernel).features(), table.distinct.X)


def _pilot(singly: CrossFit) -> Smoothing | None:
    """The Parzen kernel of the first fold, if there is one."""
    return singly.learned[MARGINAL][0].get("kernel")


def _clustered(singly: CrossFit, advance: Advance) -> CrossFit:
    """The folds of clusters, which are found by the first kernel that there is."""
    found, table = singly.found, singly.table
    kernel = _pilot(singly) or learn_kernel(singly.whole, None, 0)
    scale = far_scale(found, table, _places(table, kernel))
    return CrossFit(found, table, scale, singly.has_edges, singly.whole.n_steps, advance)


def _blend(fit: CrossFit) -> Blend:
    fit.ask(fit, fit.learned)
    n_rows = len(fit.found.places)
    n_kernels = {seat: seat.kind.n_kernels(own[0], n_rows) for seat, own in fit.learned.items()}
    return learn_blend(fit.table.task, fit.held, n_kernels)


def _crossed(
    singly: CrossFit, clustered: CrossFit, seats: list[Seat], places: Places
) -> dict[str, HeldOut]:
    """By scale, with the outputs of all these seats, and with distances."""
    n_threads = singly.table.n_threads

    def ask(fit: CrossFit) -> None:
        for owner in (singly, clustered):
            fit.ask(owner, [seat for seat in seats if seat in owner.learned])

    jobs: list[Callable[[], None]] = [
        partial(ask, singly),
        partial(ask, clustered),
        partial(singly.measure, places),
        lambda: clustered.measure(places, stranger_distance(singly.found, places, n_threads)),
    ]
    side_by_side(call, jobs, n_threads)
    return {NEAR: singly.held, FAR: clustered.held}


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


def _trials(
    blends: Blends, fits: tuple[CrossFit, CrossFit], y: np.ndarray, places: Places
) -> dict[str, Trials]:
    """`y` are the distinct rows' targets in the user's units."""
    trials, (found, table) = {}, (fits[0].found, fits[0].table)
    for fit in fits:
        answers = table.task.answers(blends.held_out(table.task, fit.held))
        rows = fit.held.rows._replace(groups=fit.scale.groups[fit.held.rows.ids])
        seen = 1 - 1 / fit.scale.n_folds
        trials[fit.scale.name] = Trials.of(rows, answers, fit.held.distances, seen)
    return trials | {KNOWN: revisited(trials[NEAR], found, y, places, table.n_threads)}
