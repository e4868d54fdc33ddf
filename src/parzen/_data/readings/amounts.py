"""Numbers that are written as text, with currencies, units, separators or censoring."""

import math
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from parzen._data.columns import Column, Kind, looked_up
from parzen._data.readings.base import (
    LONGEST,
    MAIN,
    MONTHS,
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
LONGEST_UNIT = 16  # letters. More are a sentence that starts with a number
MOST_PADDED = 0.05  # of the runs of digits: so few with a leading zero are slips, and no codes
EXACT_DIGITS = 15  # that a float keeps. A longer run of digits is an identifier
# ISO 4217's codes for the most traded currencies, and those that are written with letters.
_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY "
    "KES KRW MXN MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND "
    "ZAR Rs Rp RM kr zł Kč"
)
_CURRENCY = rf"(?:[A-Z]{{1,3}}\s?)?[$€£¥₹₩₽₺₪₫₦₱฿]|(?:{_CODES.replace(' ', '|')})\.?(?![^\W\d])"
AMOUNT = re.compile(
    rf"""(?P<bound>[<>≤≥~≈]?=?) \s* (?P<open>\(?)
    (?P<sign>[-+−–]?) \s* (?P<currency>{_CURRENCY})? \s* (?P<late_sign>[-−]?)
    (?P<digits>\d+(?:[.,]\d+|['’\s]\d{{3}}(?!\d))*(?:\.$)?|[.,]\d+)
    (?P<exponent>[eE][-+]?\d{{1,3}})? (?P<close>\)?) (?P<plus>\+?)
    (?P<words>\s*(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪₫₦₱฿/"'])(?:[^\d+]|[23]$)*)? (?P<late_plus>\+?)""",
    re.VERBOSE,
)
CURRENCY = re.compile(_CURRENCY)
ORDINALS = {"st", "nd", "rd", "th"}
POWERS = {"k": 3, "thousand": 3, "lakh": 5, "lac": 5, "m": 6, "mn": 6, "million": 6, "crore": 7}
POWERS |= {"cr": 7, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
# The currencies and units of places that write a decimal point.
POINTED = {"$", "£", "¥", "₹", "US$", "USD", "GBP", "JPY", "CNY", "INR", "Rs", "AUD", "CHF"}
POINTED |= {"mi", "mile", "yd", "ft", "feet", "sqft", "lb", "acre"}
MILLI = re.compile(r"^\s*m(?=[WJVΩ]|Pa|Hz)")  # whose capital would be mega
LETTERED = re.compile(r"\d+[A-Z]")
THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # or else three decimals


class Written(NamedTuple):
    """The parts of an amount."""

    bound: str  # as in "<1" or "10+"
    sign: str
    digits: str  # with their points and commas
    power: int  # of ten
    currency: str
    unit: str

    @classmethod
    def of(cls, level: Any) -> Written | None:
        if isinstance(level, float | np.floating):
            digits, _, exponent = f"{float(level):.17e}".partition("e")
            return cls("", "", digits, int(exponent), "", "") if exponent else None
        if len(text := str(level)) > LONGEST or not (found := AMOUNT.fullmatch(text.strip())):
            return None
        if len(found["open"]) != len(found["close"]):
            return None
        currency, words = found["currency"] or "", found["words"] or ""
        if late := CURRENCY.fullmatch(words.strip()):
            currency, words = currency or late[0], ""
        power, unit = _scaled(words, bool(currency))
        if len(unit) > LONGEST_UNIT or unit in MONTHS.split("|"):
            return None
        is_negative = found["open"] or found["late_sign"] or found["sign"] not in ("", "+")
        return cls(
            found["bound"].removeprefix("=") or found["plus"] or found["late_plus"],
            "-" if is_negative else "",
            re.sub(r"['’\s]|\.$", "", found["digits"]),
            power + int((found["exponent"] or "e0")[1:]),
            "".join(currency.split()).removesuffix("."),
            unit,
        )

    @property
    def scale(self) -> str:
        """The mark of an amount in its currency and unit."""
        return f"{self.currency}{UNMARKED} {self.unit}".strip()

    @property
    def decimal(self) -> str | None:
        """The decimal sign that its own digits call for, if they call for one."""
        signs = [c for c in self.digits if c in ".,"]
        if not signs or THOUSANDS.fullmatch(self.digits):
            return None
        return signs[-1] if signs.count(signs[-1]) == 1 else _other(signs[-1])

    def value(self, decimal: str) -> float:
        """NaN if its separators fit no number, as in 1.2.3."""
        decimal = self.decimal or decimal
        whole, _, fraction = self.digits.partition(decimal)
        groups = whole.split(_other(decimal))
        sizes = [len(group) for group in groups[1:]]  # India's are 2, but for the last
        if not f"{fraction}0".isdigit() or not {*sizes} <= {2, 3} or sizes[-1:] == [2]:
            return math.nan
        value = float(f"{self.sign}{''.join(groups)}.{fraction}e{self.power}")
        return value if math.isfinite(value) else math.nan


def _hashed(scale: str) -> int:
    """So that a unit's word goes with the last row that has it."""
    return zlib.crc32(scale.encode(errors="replace"))


def _other(sign: str) -> str:
    return "," if sign == "." else "."


def _scaled(words: str, is_money: bool) -> tuple[int, str]:
    """The power of ten that follows some digits, and their unit. Unless it is money, a lone letter
    counts only in 5k, 5K, 5M and 5B: 5m may be metres, and 5 K kelvins."""
    first, *rest = words.split() or [""]
    power = POWERS.get(_singular(first), 0)
    if len(first) == 1 and not is_money and (words[0] != first or first in "mb"):
        power = 0
    unit = _singular("".join(rest) if power else MILLI.sub("milli", words))
    return power, "" if unit in ORDINALS else unit


def _singular(words: str) -> str:
    unit = "".join(words.replace(".", "").split()).casefold()
    return unit.removesuffix("s") if len(unit) > 2 else unit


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
