"""Gives each number, date and truth value one spelling, however a file or a locale writes it."""

import re
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from echosql.errors import InputError
from echosql.formats import cells
from echosql.formats.cells import example, matching, patched
from echosql.formats.tally import quoted

NUMBER = r"^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$"
GROUPED = (
    r"^[$€£]?-?\d[\d.,' \x{202f}]*[,' \x{202f}]\d[\d.]*(?: ?€)?$|^[$€£]-?[\d.]+$|^-?[\d.]+ ?€$"
)
"""What may be a number with a decimal comma, marks between its thousands, or a currency."""
AMBIGUOUS = r"^-?[1-9]\d{0,2},\d{3}$"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME = r"(?P<time>[ T]\d\d?:\d\d(?::\d\d)?)?$"
SLASHED = r"^(\d\d?)/(\d\d?)/\d{4}\b"
DATES = {
    "": (
        r"^(?P<year>\d{4})/(?P<month>\d\d?)/(?P<day>\d\d?)",
        r"^(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"^(?P<day>\d\d?)[ -](?P<month>[A-Za-z]{3,9})[ -](?P<year>\d{4})",
        r"^(?P<month>[A-Za-z]{3,9}) (?P<day>\d\d?), (?P<year>\d{4})",
    ),
    "day first": (r"^(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>\d{4})",),
    "month first": (r"^(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>\d{4})",),
}
"""Ways to write a date, by the order that a column must be known to have."""
PLAIN = {
    r"^(-?\d+)\.0+$": r"\1",
    r"^(\d{4}-\d\d-\d\d)[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:?00)?$": r"\1",
    r"^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.0+)?(Z|[-+][\d:]+|\.\d*[1-9].*)?$": r"\1T\2\3",
    r"^(?:True|TRUE)$": "true",
    r"^(?:False|FALSE)$": "false",
}


def spelled(values: pa.Array, name: str, source: str, learned: set[str]) -> pa.Array:
    """A field's values, trimmed and composed, with plain numbers and ISO dates.

    ``learned`` keeps the order of day and month, once some date has shown it.
    """
    encoded = pc.dictionary_encode(values)
    found = pc.utf8_trim(cells.composed(encoded.dictionary), cells.BLANKS)
    found = plain_numbers(pc.replace_substring(found, "\xa0", " "))
    doubtful = matching(found, AMBIGUOUS)
    if doubtful.any() and (doubtful | matching(found, f"{NUMBER}|^$")).all():
        raise InputError(
            f"In the field {quoted(name)} of {source}, the comma of "
            f"{quoted(example(found, doubtful))} may mark decimals or thousands. Write numbers "
            "with a decimal point and no other mark."
        )
    forms = [*DATES[""], *DATES[_order(found, name, source, learned)]]
    patterns = [re.compile(form + TIME) for form in forms]
    dated = matching(found, r"^(?:\d{4}/|\d\d?[./ -]\w+[./ -]\d{4}|[A-Za-z]+ \d\d?, \d{4})")
    found = patched(found, dated, lambda value: _iso(value, patterns))
    for pattern, spelling in PLAIN.items():
        found = pc.replace_substring_regex(found, pattern, spelling)
    return found.take(encoded.indices)


def plain_numbers(values: pa.Array) -> pa.Array:
    """1234.5 for 1,234.5 or 1 234,5. Other text stays, as does 1,234, which could be either."""
    return patched(values, matching(values, GROUPED) & ~matching(values, AMBIGUOUS), _plain_number)


def _plain_number(text: str) -> str:
    for marks, point in ((", '\u202f", "."), (". '\u202f", ",")):
        whole = rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|\d+"
        if found := re.fullmatch(rf"(-?(?:{whole}))(?:[{point}](\d+))?", text.strip("$€£ ")):
            return ".".join(filter(None, [re.sub(f"[{marks}]", "", found[1]), found[2]]))
    return text


def _order(values: pa.Array, name: str, source: str, learned: set[str]) -> str:
    """Whether the day or the month stands first in dates with slashes; empty if there are none."""
    if not (slashed := matching(values, SLASHED)).any():
        return ""
    over = r"(?:1[3-9]|2\d|3[01])"
    shown = {"day first": rf"^{over}/\d\d?/\d{{4}}", "month first": rf"^\d\d?/{over}/\d{{4}}"}
    orders = [order for order, sign in shown.items() if matching(values, sign).any()]
    orders = orders or [order for order in shown if f"{order}:{name}" in learned]
    if len(orders) != 1:
        raise InputError(
            f"In the field {quoted(name)} of {source}, {quoted(example(values, slashed))} may have "
            "the day or the month first. Write dates as in 2024-12-31."
        )
    learned.add(f"{orders[0]}:{name}")
    return orders[0]


def _iso(value: str, patterns: list[re.Pattern[str]]) -> str:
    for found in filter(None, (pattern.match(value) for pattern in patterns)):
        with suppress(ValueError):  # It only looks like a date.
            month = found["month"]
            number = int(month) if month.isdecimal() else MONTHS.index(month[:3].lower()) + 1
            clock = [*(found["time"] or " 0:0")[1:].split(":"), "0"][:3]
            day = date(int(found["year"]), number, int(found["day"]))
            return f"{day}T{':'.join(part.zfill(2) for part in clock)}"
    return value
