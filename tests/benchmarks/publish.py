"""Writes the tables and the chart of docs/benchmarks.md, between that page's markers."""

import re
from pathlib import Path

import numpy as np

from echosql.display.charts import Chart
from tests.benchmarks.sets import FOR_TIME, SETS

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
SYSTEMS = {
    "echosql": ("echosql", "#1f5fa8"),
    "echosql-bare": ("echosql without names or hierarchy", "#8db4e0"),
    "pecos": ("PECOS XR-Linear", "#d9730d"),
    "pecos-tokens": ("PECOS on echosql's tokens", "#f0bd8a"),
    "omikuji": ("Omikuji Bonsai", "#2f855a"),
    "fasttext": ("fastText", "#6b7280"),
    "svm": ("Linear SVM", "#805ad5"),
}
PEERS = ("pecos", "omikuji", "fasttext", "svm")
MEASURES = {"p@1": "P@1", "ndcg@5": "nDCG@5", "psp@5": "PSP@5", "macro_f1": "Macro-F1"}
TIMES = {
    "train_seconds": ("Train, s", "{:.1f}"),
    "train_vectorise": ("of it vectorising", "{:.1f}"),
    "predict_seconds": ("Predict, s", "{:.1f}"),
    "predict_vectorise": ("of it vectorising", "{:.1f}"),
    "one_call": ("One document, ms", "{:.2f}"),
    "train_megabytes": ("Peak memory in training, MB", "{:,.0f}"),
}
RATIOS = {"train_seconds": "Train", "predict_seconds": "Predict", "one_call": "One document"}


def table(header, rows, names=1):
    """Markdown, with the figures that follow the columns of names set to the right."""
    rule = ["---"] * names + ["--:"] * (len(header) - names)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def rows_of(results, name, having="p@1"):
    found = {system: results.get(f"{name} {system}", {}) for system in SYSTEMS}
    return {system: row for system, row in found.items() if having in row}


def lead(results):
    """echosql against whichever peer is best in each measure, and against PECOS's time."""
    rows = []
    for name in SETS + FOR_TIME:
        found = rows_of(results, name)
        peers = {SYSTEMS[system][0]: row for system, row in found.items() if system in PEERS}
        if "echosql" in found and peers:
            ours, pecos = found["echosql"], found.get("pecos", {})
            best = {key: max(peers, key=lambda peer: peers[peer][key]) for key in MEASURES}
            gains = [f"{ours[key] / peers[best[key]][key] - 1:+.1%}" for key in MEASURES]
            alike = ours.get("threads") == pecos.get("threads")
            ratios = [
                f"{ours[key] / pecos[key]:.2f}" if alike and key in ours and key in pecos else "–"
                for key in RATIOS
            ]
            compared = [", ".join(dict.fromkeys(best.values())), *gains]
            rows.append([name, *(["–"] * len(compared) if name in FOR_TIME else compared), *ratios])
    return table(["Set", "Best peers", *MEASURES.values(), *RATIOS.values()], rows, 2)


def accuracy(results):
    columns, rows = MEASURES | {"micro_f1": "Micro-F1"}, []
    for name in SETS:
        found = rows_of(results, name)
        best = [max((row[key] for row in found.values()), default=0) for key in columns]
        best = [f"{100 * figure:.1f}" for figure in best]
        for place, (system, row) in enumerate(found.items()):
            cells = [f"{100 * row[key]:.1f}" for key in columns]
            cells = [f"**{a}**" if a == b else a for a, b in zip(cells, best, strict=True)]
            rows.append(["" if place else name, SYSTEMS[system][0], *cells])
    return table(["Set", "System", *columns.values()], rows, 2)


def times(results):
    rows = []
    for name in SETS + FOR_TIME:
        for place, (system, row) in enumerate(rows_of(results, name, "threads").items()):
            cells = [
                form.format(row[key] * (1000 if key == "one_call" else 1)) if key in row else "–"
                for key, (_, form) in TIMES.items()
            ]
            rows.append(
                ["" if place else name, SYSTEMS[system][0], f"{row['threads']:.0f}", *cells]
            )
    return table(["Set", "System", "Threads", *(title for title, _ in TIMES.values())], rows, 2)


def forecast(results):
    rows = []
    for name in SETS:
        if "forecast_p@1" in (row := results.get(f"{name} echosql", {})):
            told, figures = 100 * row["forecast_p@1"], []
            for found in (100 * row["p@1"], 100 * row.get("new_p@1", row["p@1"])):
                figures += [f"{found:.1f}", f"{told - found:+.1f}"]
            rows.append([name, f"{told:.1f}", *figures, f"{row['ece']:.3f}"])
    compared = ["Dev P@1", "Difference", "Without copies", "Difference"]
    return table(["Set", "Forecast P@1", *compared, "Calibration error"], rows)


def chart(results):
    """Accuracy on every set, and the times that were taken."""
    panels = {"p@1": "P@1, %", "ndcg@5": "nDCG@5, %"}
    panels |= {"train_seconds": "Training, seconds", "predict_seconds": "Prediction, seconds"}
    panels = {
        key: title for key, title in panels.items() if any(key in r for r in results.values())
    }
    figure = Chart(figsize=(10, 0.6 + 2.2 * len(panels)), layout="constrained")
    legend = {}
    for place, (key, title) in enumerate(panels.items()):
        axes = figure.add_subplot(len(panels), 1, place + 1)
        for middle, name in enumerate(SETS):
            found = rows_of(results, name, key)
            places = middle + 0.125 * (np.arange(len(found)) - (len(found) - 1) / 2)
            for at, (system, row) in zip(places, found.items(), strict=True):
                height = row[key] * (100 if key in MEASURES else 1)
                legend[system] = axes.bar(at, height, 0.115, color=SYSTEMS[system][1])
                axes.bar_label(legend[system], fmt=f"%.{int(height < 10)}f", fontsize=7)
        axes.set_xticks(range(len(SETS)), SETS)
        axes.set(ylabel=title, xlim=(-0.5, len(SETS) - 0.5))
        axes.spines[["top", "right"]].set_visible(False)
    shown = [system for system in SYSTEMS if system in legend]
    bars, names = [legend[system] for system in shown], [SYSTEMS[system][0] for system in shown]
    figure.legend(bars, names, loc="outside upper center", ncols=4, frameon=False)
    return figure.svg()


def write(results):
    page = PAGE.read_text(encoding="utf-8")
    for part in (lead, accuracy, times, forecast):
        start, end = f"<!-- {part.__name__} -->", f"<!-- /{part.__name__} -->"
        page = re.sub(f"(?s){start}.*{end}", f"{start}\n{part(results)}\n{end}", page)
    PAGE.write_text(page, encoding="utf-8")
    PAGE.with_suffix(".svg").write_text(chart(results), encoding="utf-8")
