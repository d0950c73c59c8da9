"""The report's charts, as Matplotlib figures. Each draws one table and computes nothing."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from echosql.display.figures import HEADLINES, spelled
from echosql.types import Array

BLUE, ORANGE, PALE, GREY = "#1f5fa8", "#d9730d", "#b9d2ee", "#6b7280"
WIDE = 10.0
DOTS = 300
MOST_SEGMENTS, MOST_CHANGED = 60, 10


class Chart(Figure):
    """A figure that shows itself in a notebook, without pyplot."""

    def svg(self) -> str:
        """An ``<svg>`` element. The viewer sets its text, so that every script has a font."""
        output = io.StringIO()
        settings = {"svg.fonttype": "none", "svg.hashsalt": "echosql"}
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            self.savefig(output, format="svg", metadata=metadata)
        document = output.getvalue()
        return document[document.index("<svg") :]

    def _repr_svg_(self) -> str:
        return self.svg()


def shortened(text: str, most: int) -> str:
    """On one line, without the characters that XML forbids."""
    text = re.sub(r"[\s\x00-\x1f\ufffe\uffff]+", " ", text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _panels(width: float, height: float, count: int = 1) -> tuple[Chart, Sequence[Axes]]:
    chart = Chart(figsize=(width, height), layout="constrained")
    panels = list(chart.subplots(count, 1, squeeze=False)[:, 0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e5e7eb")
        axes.set_axisbelow(True)
    return chart, panels


def _square(across: str, up: str) -> tuple[Chart, Axes]:
    chart, (axes,) = _panels(WIDE / 2, 4)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return chart, axes


def _rows(names: Sequence[str], height: float) -> tuple[Chart, Axes]:
    """A chart with a named row for each item, the first at the top."""
    chart, (axes,) = _panels(WIDE, 1.1 + height * len(names))
    # A dollar sign in a user's label is not the start of a formula.
    axes.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="y", visible=False)
    return chart, axes


def reliability(table: pa.Table) -> Chart:
    chart, axes = _square("Probability of the best class", "Share right")
    stated, sizes = table["probability"].to_numpy(), table["documents"].to_numpy()
    middles = np.minimum(stated * 10 // 1, 9) / 10 + 0.05
    axes.bar(middles, sizes / sizes.sum(), 0.09, color=PALE, label="Share of documents")
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Perfect")
    axes.plot(stated, table["right"].to_numpy(), "o-", color=BLUE, label="Observed", clip_on=False)
    axes.legend(frameon=False, loc="upper left")
    return chart


def coverage(table: pa.Table, measures: Mapping[str, float]) -> Chart:
    chart, axes = _square("Documents accepted", "Precision")
    shares, marker = table["coverage"].to_numpy(), "." if len(table) < 20 else ""
    for column, colour, label in (
        ("precision_of_all", PALE, "Every label above the threshold"),
        ("precision_of_best", BLUE, "Only the best label"),
    ):
        axes.plot(shares, table[column].to_numpy(), color=colour, marker=marker, label=label)
    for percent, shape in ((95, "D"), (90, "o")):
        if (name := f"threshold_{percent}") in measures:
            share = measures[f"coverage_{percent}"]
            label = f"{percent}% from a score of {spelled(name, measures[name])}"
            axes.plot(share, percent / 100, shape, color=ORANGE, label=label, clip_on=False)
    axes.legend(frameon=False, loc="lower left")
    return chart


def groups(table: pa.Table, kind: str) -> Chart:
    """Recall and precision for each row of a table of groups of classes."""
    names = [f"{shortened(row['group'], 40)}  ({row['labels']:,})" for row in table.to_pylist()]
    chart, axes = _rows(names, 0.3)
    places = np.arange(len(table))
    axes.barh(places, table["recall@5"].to_numpy(), 0.7, color=PALE, label="Among the best 5")
    axes.barh(places, table["recall"].to_numpy(), 0.7, color=BLUE, label="Predicted (recall)")
    precisions = table["precision"].to_numpy()
    axes.plot(precisions, places, "D", color=ORANGE, mec="white", label="Precision", clip_on=False)
    axes.set(xlim=(0, 1), xlabel=f"Classes by {kind}, with their true labels in brackets")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    chart.legend(frameon=False, loc="outside upper right", ncols=3)
    return chart


def confusions(table: pa.Table) -> Chart:
    rows = table.to_pylist()
    pairs = [
        (row.get("name") or row["label"], row.get("confused_with_name") or row["confused_with"])
        for row in rows
    ]
    chart, axes = _rows([" → ".join(shortened(name, 32) for name in pair) for pair in pairs], 0.28)
    bars = axes.barh(range(len(rows)), [row["documents"] for row in rows], 0.7, color=BLUE)
    axes.bar_label(bars, [f"{row['share']:.0%}" for row in rows], padding=3, color=GREY)
    axes.set_xlabel("Documents, and their share of the true class")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(x=0.1)
    return chart


def differences(measures: Mapping[str, float]) -> Chart:
    """Each headline measure less the other model's, in points, with its interval."""
    names = [name for name in HEADLINES if f"{name}_difference" in measures]
    headings = [f"{it}: {measures[f'{it}_other']:.1%} → {measures[it]:.1%}" for it in names]
    chart, axes = _rows(headings, 0.32)
    for place, name in enumerate(names):
        low, middle, high = (
            100 * measures[f"{name}_difference{end}"] for end in ("_low", "", "_high")
        )
        colour = BLUE if low > 0 else ORANGE if high < 0 else GREY
        axes.plot([low, high], [place, place], color=colour, linewidth=2)
        axes.plot(middle, place, "o", color=colour)
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("Points gained on the other model")
    return chart


def changed_classes(table: pa.Table) -> Chart:
    """The classes at both ends of a table that runs from the greatest gain to the greatest loss."""
    rows = table.to_pylist()
    del rows[MOST_CHANGED:-MOST_CHANGED]
    names = [
        f"{shortened(it.get('name') or it['label'], 40)}  ({it['documents']:,})" for it in rows
    ]
    chart, axes = _rows(names, 0.28)
    points = [100 * row["f1_difference"] for row in rows]
    axes.barh(range(len(rows)), points, 0.7, color=[BLUE if it > 0 else ORANGE for it in points])
    axes.axvline(0, color="black", linewidth=1)
    axes.set_xlabel("Points of F1 gained on the other model, with the documents in brackets")
    return chart


def segments(table: pa.Table, column: str) -> Chart:
    """P@1 with its interval, for the largest segments in their order, and any other model's."""
    largest = np.argsort(-table["documents"].to_numpy(), kind="stable")[:MOST_SEGMENTS]
    name = "p@1" if "p@1" in table.column_names else "accuracy"
    rows = [row for row in table.take(np.sort(largest)).to_pylist() if row[name] is not None]
    values = ["(blank)" if row["segment"] is None else str(row["segment"]) for row in rows]
    headings = [
        f"{shortened(it, 40)}  ({row['documents']:,})" for it, row in zip(values, rows, strict=True)
    ]
    chart, axes = _rows(headings, 0.28)
    places = range(len(rows))
    low, middle, high = ([row[name + end] for row in rows] for end in ("_low", "", "_high"))
    axes.hlines(places, low, high, PALE, linewidth=6, label="95% interval")
    axes.plot(middle, places, "o", color=BLUE, label=name, clip_on=False)
    if f"{name}_other" in table.column_names:
        others = [row[f"{name}_other"] for row in rows]
        axes.plot(others, places, "D", color=ORANGE, mec="white", label="The other model")
    shown = f"the {len(rows)} largest of {len(table):,}, " * (len(table) > MOST_SEGMENTS)
    title = f"By {shortened(column, 40)}, {shown}with the documents in brackets"
    axes.set_xlabel(title, parse_math=False, usetex=False)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    chart.legend(frameon=False, loc="outside upper right", ncols=3)
    return chart


def distributions(classes: Sequence[tuple[str, pa.Table]], logarithmic: bool) -> Chart:
    """Figure 2 of the ECHO paper: members are filled circles, and other documents hollow."""
    chart, panels = _panels(WIDE, 0.4 + 1.5 * len(classes), len(classes))
    for axes, (name, table) in zip(panels, classes, strict=True):
        scores, members = table["score"].to_numpy(), table["member"].to_numpy()
        names = [_dots(axes, scores[members == row], bool(row), logarithmic) for row in (0, 1)]
        if logarithmic and (scores > 0).any():
            axes.set_xscale("log")
        axes.set_yticks([0, 1], names)
        axes.set_ylim(-0.5, 1.5)
        axes.set_title(shortened(name, 80), loc="left", size=11, parse_math=False, usetex=False)
    for axes in panels[1:]:
        if axes.get_xscale() == panels[0].get_xscale():
            axes.sharex(panels[0])
            axes.autoscale(axis="x")
    panels[-1].set_xlabel("Echo" if logarithmic else "Score")
    return chart


def _dots(axes: Axes, scores: Array, members: bool, logarithmic: bool) -> str:
    """Draws one row, thinned evenly where it is crowded, and returns its heading."""
    drawn = np.sort(scores[scores > 0] if logarithmic else scores)
    zeros = f",\n{len(scores) - len(drawn):,} at 0" if len(drawn) < len(scores) else ""
    if len(drawn) > DOTS:
        drawn = drawn[((np.arange(DOTS) + 0.5) * len(drawn) / DOTS).astype(int)]
    heights = members + np.random.default_rng(0).uniform(-0.3, 0.3, len(drawn))
    colour, fill = (BLUE, BLUE) if members else (GREY, "none")
    axes.plot(drawn, heights, "o", markersize=4, color=colour, mfc=fill, alpha=0.7)
    return f"{'Members' if members else 'Others'} ({len(scores):,}{zeros})"
