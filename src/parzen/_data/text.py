"""Text that is not categories: truth values, dates or numbers that a file's reader left as text."""

import re

import numpy as np

from parzen._data.columns import Column, Kind, looked_up, read_values
from parzen._data.fields import text_among

_DIGITS = r"[-+−(]?(\d[\d.,'_\s]*|[.,]\d+)([eE][-+]?\d+)?\)?"
PLAIN_NUMBER = re.compile(rf"{_DIGITS}|[-+]?inf")
# As in <0.1, $5 or 3 kg.
DRESSED_NUMBER = re.compile(rf"[<>≤≥~=]*\s*[-+]?[$€£¥]?\s*{_DIGITS}\s*(\D{{1,8}})?")
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?"
ISO_DATE = re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_CLOCK})?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = [
    r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d\d(\d\d)?|(19|20)\d\d-(0\d|1[012])",
    rf"(\d\d?[-/ ]?)?{_MONTH}[-/ ]?(\d\d?,? )?\d\d(\d\d)?",
    r"-?\d+ days?,?(?= \+?\d)",
]
ANY_DATE = re.compile(rf"({'|'.join(_DAYS)})([T ]\+?{_CLOCK}.*)?|{_CLOCK}( ?[ap]m)?", re.IGNORECASE)
TRUTH = {"false": 0.0, "true": 1.0}
NO_VALUE = {"?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "unknown"}
CENSORING = "<>≤≥~= "
MAX_BANDS = 8  # "2", "4", "more" and "36 months" are ordinary levels, but not many like them
N_EXAMINED = 1000  # levels: enough to tell what most of them are


def interpreted(column: Column) -> Column:
    """Text as the booleans or ISO dates that it all is, if it is."""
    if column.kind != Kind.TEXT:
        return column
    texts = [str(level).strip() for level in column.levels]
    if all(text.lower() in TRUTH for text in texts):
        truths = np.array([TRUTH[text.lower()] for text in texts])
        return Column(Kind.BOOLEAN, looked_up(truths, column.cells))
    if all(map(ISO_DATE.fullmatch, texts)):
        try:
            moments = read_values(np.array(texts, "M8[us]"), as_levels=False).cells
        except ValueError:  # such as the 30th of February, which `refuse_lookalikes` will name
            return column
        return Column(Kind.DATE, looked_up(moments, column.cells))
    return column


def refuse_lookalikes(column: Column, name: str) -> None:
    """Refuse text that is mostly numbers or dates, which as categories would lose their order."""
    some = column.levels[:: len(column.levels) // N_EXAMINED + 1]
    texts = [text for level in some if (text := str(level).strip()).lower() not in NO_VALUE]
    numbers = [text for text in texts if DRESSED_NUMBER.fullmatch(text)]
    dates = [text for text in texts if ANY_DATE.fullmatch(text)]
    remedy = "or list the column in categorical_features"
    if len(dates) > len(texts) / 2:
        example = next((text for text in texts if not ISO_DATE.fullmatch(text)), dates[0])
        raise ValueError(
            f"Column {name} holds dates or times as text, such as {example!r}. "
            f"Parse them, {remedy}."
        )
    is_only_numbers = any(map(PLAIN_NUMBER.fullmatch, texts)) and all(
        PLAIN_NUMBER.fullmatch(text.lstrip(CENSORING)) for text in texts
    )
    if is_only_numbers or len(numbers) > max(len(texts) / 2, MAX_BANDS):
        example = text_among(column.levels)
        raise ValueError(
            f"Column {name} holds numbers as text, such as {example!r}. Convert it to numbers, "
            f"with NaN for gaps, {remedy}."
        )
