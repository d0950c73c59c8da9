import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import pyarrow as pa
import pytest

from echosql.analysis import audit, breakdown
from echosql.analysis.evaluate import per_class, summary
from echosql.display import charts
from echosql.display.report import Report
from tests.analysis.cases import outcome

ODD = ["</script><img src=x>", "<!--<script>", "$\\frac{$", "{{ 7 * 7 }}", '"a" & b', "図書館"]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def classes(self):
        return next(json.loads(text) for text in self.texts if text.startswith("[["))


@pytest.fixture(scope="module")
def report():
    truth, ranking = [[label] for label in ODD], [[label] for label in ODD[1:] + ODD[:1]]
    found = outcome(truth, ranking, scores=[[0.5]] * 6, edges=[(label, "x") for label in ODD])
    drawn = {
        "by_branch": charts.groups(breakdown.by_branch(found), "Branch"),
        "confusions": charts.confusions(audit.confusions(found)),
        "distributions": charts.distributions([(ODD[2], breakdown.class_scores(found, 0))], False),
    }
    return Report(ODD[0], "Six documents", summary(found), drawn, per_class(found))


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_and_nothing_is_fetched(report):
    page = Parsed(report.html())
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img")) == (2, 0)
    assert sorted(row[0] for row in page.classes) == sorted(ODD)
    assert all(f"{label}  (1)" in page.texts for label in ODD)
    links = [v for _, given in page.tags for k, v in given.items() if k.endswith(("src", "href"))]
    assert all(link.startswith("#") for link in links)


def test_a_notebook_gets_the_page_in_a_frame(report):
    ((tag, attributes),) = Parsed(report._repr_html_()).tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert len(Parsed(attributes["srcdoc"]).classes) == 6


def test_a_chart_is_well_formed_whatever_its_labels():
    found = outcome([["a\x00\x1b\n<b"]], [["c\uffff"]])
    drawn = ElementTree.fromstring(charts.confusions(audit.confusions(found))._repr_svg_())
    assert "a <b → c " in drawn.itertext()


def test_the_rarest_classes_are_left_out_to_stay_under_five_megabytes():
    labels = [f"{number:05}" + "図" * 150 for number in range(12_000)]
    found = outcome([[label] for label in labels + labels[-1:]], [[]] * 12_001)
    dots = pa.table({"score": range(600), "member": [True, False] * 300})
    drawn = {"distributions": charts.distributions([("A class", dots)] * 3, False)}
    page = Report("Large", "", summary(found), drawn, per_class(found)).html()
    rows = Parsed(page).classes
    assert len(page.encode()) < 5_000_000
    assert rows[0][0] == labels[-1]
    assert f"The {12_000 - len(rows):,} rarest are left out" in page
