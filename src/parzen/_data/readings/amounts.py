"""A column of numbers as text: whether it is one, and its decimal sign and its unit."""

import math
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from parzen._data.columns import Column, Kind, looked_up
from parzen._data.readings.amount_text import THOUSANDS, Written
from parzen._data.readings.base import (
    MAIN,
    UNMARKED,
    Form,
    Readings,
    are_most,
    if_most,
    marked,
)

OTHER_UNITS = "other units"  # the reading that holds the numbers which are not on the main scale
MOST_UNITS = 8  # with more, the words after the numbers are streets or names
MOST_BANDS = 8  # so few numbers beside a word, as in "2", "4" and "more", are levels
MOST_PADDED = 0.05  # of the runs of digits: so few with a leading zero are slips, and no codes
EXACT_DIGITS = 15  # that a float keeps. A longer run of digits is an identifier
# The currencies and units of places that write a decimal point.
POINTED = {"$", "£", "¥", "₹", "US$", "USD", "GBP", "JPY", "CNY", "INR", "Rs", "AUD", "CHF"}
POINTED |= {"mi", "mile", "yd", "ft", "feet", "sqft", "lb", "acre"}
LETTERED = re.compile(r"\d+[A-Z]")


def _hashed(scale: str) -> int:
    """So that a unit's word goes with the last row that has it."""
    return zlib.crc32(scale.encode(errors="replace"))


@dataclass(frozen=True, eq=False, kw_only=True)
class Amounts(Form):
    name = "amount"

    decimal: str = "."
    scales: tuple[int, ...] = (_hashed(UNMARKED),)  # the `Written.scale`s of the main reading
    bound: str = ""  # one that every amount had, and which so marks none

    @classmethod
    def chosen(cls, texts: list[str], name: str) -> Amounts | None:
        """If most of the texts are amounts, in units that recur."""
        found, numbers = if_most(Written.of, texts), defaultdict(set)
        for own in found.values():
            numbers[own.scale].add((own.sign, own.digits, own.power))
        counts = Counter(own.scale for own in found.values())
        scales = [scale for scale, _ in counts.most_common(MOST_UNITS)]
        scales = [scale for scale in scales if len(numbers[scale]) > 1 or len(texts) == 1]
        if not are_most(sum(counts[scale] for scale in scales), texts) or _are_codes(found):
            return None
        main = _main_scales(scales[0], found.values())
        if len(found) <= MOST_BANDS and sum(counts[scale] for scale in set(main)) < len(texts):
            return None
        bounds = {own.bound for own in found.values()}
        form = cls(
            decimal=_decimal(found, name),
            scales=tuple(map(_hashed, main)),
            bound=bounds.pop() if len(bounds) == 1 else "",
        )
        n_valid = sum(not math.isnan(own.value(form.decimal)) for own in found.values())
        return form if are_most(n_valid, texts) else None

    def read(self, column: Column, name: str) -> Readings:
        if not column.levels:
            return {MAIN: column}
        main, others = np.full((2, len(column.levels)), np.nan)
        marks: list[str | None] = [None] * len(main)
        for code, level in enumerate(column.levels):
            if isinstance(level, int | float) and abs(level) > sys.float_info.max:
                raise ValueError(
                    f"Column {name} holds infinity, or a number too large for a float."
                )
            amount = Written.of(level)
            if amount is None or math.isnan(value := amount.value(self.decimal)):
                continue
            is_main = _hashed(amount.scale) in self.scales or not value
            (main if is_main else others)[code] = value
            scale = UNMARKED if is_main else amount.scale
            bound = "" if amount.bound == self.bound else amount.bound
            marks[code] = scale + bound if bound == "+" else bound + scale
        found = marked(column, Kind.NUMBER, main, marks)
        if not np.isnan(others).all():
            found[OTHER_UNITS] = Column(Kind.NUMBER, looked_up(others, column.cells))
        return found

    def completed(self, found: Readings) -> Readings:
        gaps = Column(Kind.NUMBER, np.full(len(found[MAIN].cells), np.nan))
        return {OTHER_UNITS: gaps} | super().completed(found)


def _are_codes(found: dict[str, Written]) -> bool:
    """Digits as no one would write a number, as in postal codes; or with letters, as in seats."""
    runs = [text for text in found if text.isdigit()]
    if are_most(len(runs), found):
        n_odd = sum(len(run) > EXACT_DIGITS or (len(run) > 1 and run[0] == "0") for run in runs)
        return n_odd > (0 if len(set(map(len, runs))) == 1 else MOST_PADDED * len(runs))
    return len({own.unit for text, own in found.items() if LETTERED.fullmatch(text)} - {""}) > 1


def _main_scales(commonest: str, amounts: Iterable[Written]) -> tuple[str, ...]:
    """A bare number is on the main scale, unless it was seen beside a unit. So is a column's only
    currency, which people often leave out."""
    seen = {own.scale: own for own in amounts if own.digits.strip("0.,")}
    dressed = [own for scale, own in seen.items() if scale != UNMARKED]
    if len(dressed) == 1 and not dressed[0].unit:
        return dressed[0].scale, UNMARKED
    return (commonest,) if UNMARKED in seen else (commonest, UNMARKED)


def _decimal(found: dict[str, Written], name: str) -> str:
    """By the amounts that call for one. Failing that, by what a sign before three digits means."""
    votes = Counter(own.decimal for own in found.values())
    if votes["."] != votes[","]:
        return "." if votes["."] > votes[","] else ","
    unsure = {text: own for text, own in found.items() if THOUSANDS.fullmatch(own.digits)}
    if any(own.currency in POINTED or own.unit in POINTED for own in unsure.values()):
        return "."
    # A writer who drops the decimals of a whole number would drop a last zero too.
    has_whole = any(own.digits.isdigit() and int(own.digits) for own in found.values())
    is_grouped = has_whole and any(own.digits.endswith("0") for own in unsure.values())
    is_grouped |= any(own.bound == "+" for own in unsure.values())
    if not (commas := [text for text, own in unsure.items() if "," in own.digits]):
        # In a bare number a point is a decimal one, as it is to any reader of files.
        return "," if is_grouped and any(own.scale != UNMARKED for own in unsure.values()) else "."
    if is_grouped:
        return "."
    raise ValueError(
        f"Column {name} is ambiguous: no value tells whether the comma in {min(commas)!r} marks "
        f"decimals or thousands. Convert the column to numbers, as the `decimal` and `thousands` "
        f"options of pandas.read_csv do, or list it in categorical_features."
    )
