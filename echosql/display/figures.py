"""How a measure is written for people."""

from collections.abc import Mapping

HEADLINES = ("p@1", "r@5", "f1@5", "ndcg@5", "accuracy", "micro_f1")
"""The measures that come with an interval, in the order shown."""


def spelled(name: str, value: float) -> str:
    """Rates in percent, and the other measures as what they are."""
    if isinstance(value, int):
        return f"{value:,}"
    if name.startswith("threshold"):
        # A rounded score could accept other documents than those counted.
        return repr(value)
    if "_difference" in name:
        return f"{100 * value:+.1f}"
    return f"{value:.3f}" if name in ("ece", "tree_error") else f"{value:.1%}"


def interval(name: str, measures: Mapping[str, float]) -> str:
    """A measure's interval, such as ``61.0% to 72.5%``; empty if it has none."""
    if measures.get(f"{name}_low") is None:
        return ""
    return " to ".join(spelled(name, measures[name + end]) for end in ("_low", "_high"))
