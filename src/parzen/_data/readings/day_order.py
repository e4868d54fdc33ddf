"""Which of a date's three numbers is the day, which the month and which the year."""

import re
from collections.abc import Iterable

THREE_NUMBERS = re.compile(r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)([T\s,].*)?")
ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}  # where year, month and day stand
SHORTEST_MONTH = 28

Numbers = tuple[str, ...]


def triples(texts: Iterable[str]) -> dict[Numbers, str]:
    """The three numbers of the texts that start with no year of four digits, each as written."""
    matches = (THREE_NUMBERS.fullmatch(text) for text in texts)
    return {m.group(1, 3, 4): m[0][: m.end(4)] for m in matches if m and len(m[1]) < 4}


def possible_orders(numbers: Numbers) -> set[str]:
    return {
        order
        for order, (year, month, day) in ORDERS.items()
        if len(numbers[year]) > 1
        and 1 <= int(numbers[month]) <= 12
        and 1 <= int(numbers[day]) <= 31
    }


def chosen_order(examples: dict[Numbers, str], name: str) -> str | None:
    """The one that suits every date, or None if day and month are always equal."""
    suited = {numbers: orders for numbers in examples if (orders := possible_orders(numbers))}
    orders = set(ORDERS).intersection(*suited.values())
    if suited and "ymd" in orders and len(orders) > 1:
        orders = _by_year(orders, [*suited], min(examples.values()), name)
    if len(orders) == 1:
        return orders.pop()
    if not (unsure := [examples[n] for n in suited if int(n[0]) != int(n[1])]):
        return None
    if orders:
        raise _ambiguous(
            name, f"no value tells whether {min(unsure)!r} has its day or its month first"
        )
    first, second = (
        min(examples[n] for n in suited if order not in suited[n]) for order in ("mdy", "dmy")
    )
    raise _ambiguous(name, f"{first!r} and {second!r} have their day and month in different places")


def _by_year(orders: set[str], dates: list[Numbers], example: str, name: str) -> set[str]:
    """Either end could be the year. By custom it is the last, unless that runs over a month's days
    while the first varies less. With hyphens, custom says too little."""
    first, last = (span([int(numbers[end]) for numbers in dates]) for end in (0, 2))
    if first < last and last + 1 >= SHORTEST_MONTH:
        return {"ymd"}
    if first < last and example[2] == "-":
        raise _ambiguous(name, f"no value tells whether {example!r} has its year first or last")
    return orders - {"ymd"}


def span(numbers: list[int]) -> int:
    return max(numbers, default=0) - min(numbers, default=0)


def _ambiguous(name: str, cause: str) -> ValueError:
    return ValueError(
        f"Column {name} is ambiguous: {cause}. Parse it, as pandas.to_datetime does with a "
        f"`format`, or list it in categorical_features."
    )
