"""Gathers what is odd about an input, so that each kind of oddity is reported once."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from echosql.notices import inform, warn

EXAMPLES = 3


def quoted(value: object, width: int = 60) -> str:
    """A user's value, short and without control characters, for a message."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


class Tally:
    """Counts the oddities of one stream, with a few examples of each kind."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._advice: dict[str, str] = {}
        self._said: set[str] = set()

    def add(self, kind: str, count: int, examples: Iterable[str] = (), advice: str = "") -> None:
        """``kind`` starts the notice, and ``advice`` is a sentence to end it."""
        if count:
            self._advice[kind] = advice
            self._counts[kind] += count
            known = self._examples.setdefault(kind, [])
            known.extend(islice(examples, EXAMPLES - len(known)))

    def absorb(self, other: Tally) -> None:
        """Adds another's counts to these."""
        for kind, count in other._counts.items():
            self.add(kind, count, other._examples[kind], other._advice[kind])

    def inform(self, name: str, choice: str) -> None:
        """Say how an input is read, unless an earlier one was read the same way."""
        if choice not in self._said:
            self._said.add(choice)
            inform(f"Reading {name} {choice}.")

    def report(self) -> None:
        """Gives one notice for each kind."""
        for kind, count in self._counts.items():
            examples = self._examples[kind]
            more = "; …" if count > len(examples) else ""
            shown = f" ({'; '.join(examples)}{more})" if examples else ""
            warn(f"{kind}: {count:,}{shown}. {self._advice[kind]}".rstrip())
