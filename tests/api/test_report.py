import pytest

from echosql import SettingError
from echosql.formats.write import write_batches

CHARTS = ["reliability", "coverage", "by_size", "by_branch", "confusions", "distributions"]


def circles(chart):
    """How many other documents and members each class's panel draws."""
    return [[len(line.get_xdata()) for line in axes.lines] for axes in chart.axes]


@pytest.mark.slow
def test_the_page_has_the_measures_and_every_chart(trained, unseen, tmp_path):
    model = trained()
    report = model.report(unseen, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert report.measures == model.evaluate(unseen)
    assert list(report.charts) == CHARTS
    assert page.count("<svg") == len(CHARTS)
    assert f"<b>{report.measures['p@1']:.1%}</b>" in page


def test_distributions_are_the_models_own(trained):
    model = trained("classic")
    report = model.report(label=["c03", "c07"])
    counted = model.sql(
        "SELECT count(*) FILTER (NOT member) AS others, count(*) FILTER (member) AS members "
        "FROM distributions WHERE label IN ('c03', 'c07') GROUP BY label ORDER BY label"
    )
    assert circles(report.charts["distributions"]) == [
        list(row.values()) for row in counted.to_pylist()
    ]
    assert "reliability" not in report.charts


def test_a_method_without_distributions_shows_its_scores(trained, unseen):
    model = trained("link-nb")
    ranked = sum("c03" in row for row in model.predict(unseen, k=10)["ranking"].to_pylist())
    assert circles(model.report(unseen, label="c03").charts["distributions"]) == [[ranked - 5, 5]]


def test_bare_labels_give_the_charts_that_need_no_scores(trained, unseen):
    report = trained("classic").report(unseen, predictions=unseen.select(["id", "labels"]))
    assert list(report.charts) == ["by_size", "by_branch"]
    assert "<b>100.0%</b>" in report.html()


def test_only_a_page_is_overwritten(trained, unseen, tmp_path):
    model, documents, notes = trained("classic"), tmp_path / "dev.jsonl", tmp_path / "notes.txt"
    write_batches(unseen, documents)
    notes.write_text("Mine")
    for path in (documents, notes, model.path):
        before = path.read_bytes()
        with pytest.raises(SettingError):
            model.report(documents, path)
        assert path.read_bytes() == before


def test_mistakes_are_named(trained):
    with pytest.raises(SettingError, match="no class 'c3'"):
        trained("classic").report(label="c3")
    with pytest.raises(SettingError, match="output path"):
        trained("classic").report("report.html")
