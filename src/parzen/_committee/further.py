"""Chooses the further readings of the default model, and learns the spelling of its text."""

from dataclasses import replace

import numpy as np

from parzen._committee.probe import Probe
from parzen._core.runtime import serial_blas
from parzen._data.columns import Column, Kind, looked_up
from parzen._data.fields import Field
from parzen._data.readings.base import Form, relevelled, tidied
from parzen._data.readings.calendar import CYCLES, READINGS
from parzen._data.readings.dates import Dates
from parzen._data.readings.spelling import Spelling
from parzen._data.readings.text import FOLDED, SPELLING, Text
from parzen._data.rows import Rows
from parzen._data.schema import Schema
from parzen._data.summaries import means_by

FEW_LEVELS = 30  # each of so few has rows enough to speak for itself, however it is spelled
PRIOR_ROWS = 1.0  # a text's own effect, which its spelling misses, is taken to be as large as noise
CHANCE = 0.01  # that noise gets a reading. An effect that falls short of this explains very little
CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # quantiles that bin a component. Its tails are families of texts


@serial_blas()
def read_further(schema: Schema, rows: Rows) -> tuple[Schema, Rows]:
    """The same rows with the further readings that they call for, in place of any others."""
    # A date that was saved in format 2 has no form, and is in UTC.
    forms: dict[int, Form] = dict.fromkeys(schema.main.positions(Kind.DATE), Dates())
    if not (forms := forms | schema.forms):
        return schema, rows
    counted = rows if rows.weights.all() else rows.take(rows.weights > 0)
    dated = {f: form for f, form in forms.items() if isinstance(form, Dates)}
    used = {
        f: schema.field(f).recoded(counted.X[:, f])[0]
        for f, form in forms.items()
        if isinstance(form, Text)
    }
    wordy = [f for f, field in used.items() if field.n_folded > FEW_LEVELS]
    spellings = {}
    if dated or wordy:
        probe = Probe.of(counted, schema, wordy)
        brief = probe.brief()
        forms |= {f: _with_cycles(form, schema, f, brief) for f, form in dated.items()}
        spellings = {f: _spelling(schema, f, probe, brief) for f in wordy}
    for f, field in used.items():
        forms[f] = _text(field, spellings.get(f), bool(np.isnan(counted.X[:, f]).any()))
    schema, X = schema.reformed(rows.X, forms)
    return schema, rows._replace(X=X)


def lacks_folding(schema: Schema) -> bool:
    """Whether levels have come that differ only in case or spaces, and no reading joins them."""
    return any(
        isinstance(form, Text)
        and FOLDED not in form.further
        and schema.field(f).n_folded < len(schema.field(f).levels)
        for f, form in schema.forms.items()
    )


def _with_cycles(form: Dates, schema: Schema, position: int, probe: Probe) -> Dates:
    local = form.local(schema.readings(probe.rows.X, position))
    further = [name for name in form.further if name not in READINGS]
    for cycle in CYCLES:
        if cycle.recurs_in(local) and probe.chance(cycle.binnings(local)) < CHANCE:
            further += cycle.readings
    return replace(form, further=tuple(further))


def _text(field: Field, spelling: Spelling | None, has_gaps: bool) -> Text:
    further = [FOLDED] if field.n_folded < len(field.levels) else []
    further += [f"{SPELLING} {i}" for i in range(spelling.numbers.shape[1] if spelling else 0)]
    return Text(further=tuple(further), is_lenient=True, spelling=spelling, has_gaps=has_gaps)


def _spelling(schema: Schema, position: int, probe: Probe, brief: Probe) -> Spelling | None:
    """It is judged on a brief table, so a long column of identifiers costs little."""
    texts = _texts(schema, position, brief.rows)
    if len(texts.levels) < 2:  # nearly every row has a gap
        return None
    spelling, axes = _learned(texts, brief.rows, [brief.targets, brief.residuals])
    if axes.size and len(brief.targets) < len(probe.targets):
        targets = np.hstack((probe.targets, probe.residuals)) @ axes
        spelling, axes = _learned(_texts(schema, position, probe.rows), probe.rows, [targets])

    # Spelling that has no scores is likely noise, so its components share one chance.
    kept, n_scores = list(range(axes.shape[1])), axes.shape[1]
    components = spelling(list(texts.levels))[:, n_scores:]
    for i, by_text in enumerate(components.T, n_scores):
        bins = np.digitize(by_text, np.quantile(by_text, CUTS)).astype(np.float64)
        chance = brief.chance([looked_up(bins, texts.cells)])
        if chance < CHANCE / (1 if n_scores else components.shape[1]):
            kept.append(i)
    return spelling.only(kept) if kept else None


def _texts(schema: Schema, position: int, rows: Rows) -> Column:
    """With a level for each text that these rows have, as `Spelling` takes it."""
    field, cells = schema.field(position).recoded(rows.X[:, position])
    return relevelled(Column(Kind.CATEGORY, cells), [tidied(level) for level in field.levels])


def _learned(texts: Column, rows: Rows, targets: list[np.ndarray]) -> tuple[Spelling, np.ndarray]:
    """A text weighs by its rows, but with less and less from each further one."""
    is_known = ~np.isnan(texts.cells)
    rows, codes = rows.take(is_known), texts.cells[is_known].astype(np.intp)
    counts = np.bincount(codes, rows.weights)
    weights = (1 + PRIOR_ROWS) * counts / (counts + PRIOR_ROWS)
    groups = np.arange(len(counts))
    if rows.groups is not None:  # a text goes with one of the groups that have it
        groups[codes] = rows.groups
    means = [means_by(codes, own[is_known], rows.weights) for own in targets]
    return Spelling.learned(list(texts.levels), means, weights, groups)
