"""How a measure is written for people."""


def spelled(name: str, value: float) -> str:
    """Rates in percent, and the other measures as what they are."""
    if name == "documents":
        return f"{value:,}"
    if name.startswith("threshold"):
        # A rounded score could accept other documents than those counted.
        return repr(value)
    return f"{value:.3f}" if name in ("ece", "tree_error") else f"{value:.1%}"
