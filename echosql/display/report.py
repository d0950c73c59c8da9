"""One HTML page that needs nothing but itself."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import pyarrow as pa
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from echosql.display.charts import Chart, shortened
from echosql.display.figures import interval, spelled

CONTENT_BYTES = 4_900_000
"""What the charts and the table of classes may take of the page's 5 MB."""


@dataclass(frozen=True, repr=False)
class Report:
    """A page, and its parts for use one by one."""

    title: str
    subject: str
    """Which documents were scored."""
    measures: Mapping[str, float]
    charts: Mapping[str, Chart]
    per_class: pa.Table

    def html(self) -> str:
        """The whole page."""
        drawn = {name: Markup(chart.svg()) for name, chart in self.charts.items()}
        rows = _class_rows(self.per_class, CONTENT_BYTES - len("".join(drawn.values()).encode()))
        script = _asset("report.js")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        return environment.from_string(_asset("report.html")).render(
            title=shortened(self.title, 200),
            subject=self.subject,
            measures={name: spelled(name, value) for name, value in self.measures.items()},
            intervals={name: interval(name, self.measures) for name in self.measures},
            charts=drawn,
            named="name" in self.per_class.column_names,
            rows=Markup(",").join(rows),
            left_out=len(self.per_class) - len(rows),
            style=Markup(_asset("report.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def __repr__(self) -> str:
        return f"<Report with the charts {', '.join(self.charts)}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script out of the notebook.
        frame = '<iframe sandbox="allow-scripts" width="100%" height="700" srcdoc="{}"></iframe>'
        return Markup(frame).format(self.html())


def _asset(name: str) -> str:
    return (files("echosql.display") / name).read_text(encoding="utf-8")


def _class_rows(per_class: pa.Table, room: int) -> list[Markup]:
    """The commonest classes that fit, each as a JSON list of cells, with rates in percent."""
    rows: list[Markup] = []
    for batch in per_class.to_batches(1000):
        for found in batch.to_pylist():
            texts = [shortened(found[key] or "", 200) for key in ("label", "name") if key in found]
            counts = [found[key] for key in ("training_documents", "documents", "predicted")]
            rates = [round(100 * found[key]) for key in ("precision", "recall", "f1")]
            row = htmlsafe_json_dumps(texts + counts + rates, ensure_ascii=False, separators=",:")
            room -= len(row.encode()) + 1
            if room < 0:
                return rows
            rows.append(row)
    return rows
