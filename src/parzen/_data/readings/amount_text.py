"""One text as an amount: its bound, its digits, its currency and its unit."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from parzen._data.readings.base import LONGEST, MONTHS, UNMARKED

LONGEST_UNIT = 16  # letters. More are a sentence that starts with a number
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
MILLI = re.compile(r"^\s*m(?=[WJVΩ]|Pa|Hz)")  # whose capital would be mega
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
