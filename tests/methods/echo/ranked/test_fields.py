"""Fields as evidence."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

import echosql
from echosql.learning.fields import magnitudes
from tests import corpora


def records(n, seed=0, **makers):
    """Texts of noise in four classes, with a column from each maker of (class, generator)."""
    random = np.random.default_rng(seed)
    classes = random.integers(4, size=n).tolist()
    words = random.integers(500, size=(n, 8)).tolist()
    return pa.table(
        {
            "id": [f"{seed}-{row}" for row in range(n)],
            "text": [" ".join(map(corpora.word, row)) for row in words],
            "labels": [[f"c{it}"] for it in classes],
            **{name: [make(it, random) for it in classes] for name, make in makers.items()},
        }
    )


def train(folder, rows, **options):
    fields = rows.column_names[3:]
    return echosql.train(rows, folder / "m.duckdb", field_column=fields, lemmas="none", **options)


def desk(label, random):
    return f"desk {label if random.random() < 0.8 else random.integers(4)}"


KINDS = {
    "category": desk,
    "list": lambda label, random: [f"tag {random.integers(9)}", f"own {label}"],
    "number": lambda label, random: 1000 * (label + random.random()),
    "date": lambda label, random: (
        datetime.date(1960, 1, 1) + datetime.timedelta(int(4000 * (label + random.random())))
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_each_kind_of_field_tells_classes_apart(tmp_path, kind):
    model = train(tmp_path, records(240, it=KINDS[kind]))
    assert model.evaluate(records(200, 1, it=KINDS[kind]))["p@1"] > 0.75


@pytest.mark.slow
def test_a_document_does_not_vouch_for_itself_nor_for_its_copy(tmp_path):
    rows = records(200, serial=lambda _, r: f"s{r.random()}", coin=lambda _, r: r.random() < 0.5)
    copies = rows.set_column(0, "id", pa.array([f"copy {n}" for n in range(200)]))
    assert train(tmp_path, pa.concat_tables([rows, copies])).evaluate()["p@1"] < 0.36


def test_missing_and_unseen_values_say_nothing(tmp_path):
    model, text = train(tmp_path, records(200, desk=desk)), corpora.word(1)
    rows = pa.table({"text": [text] * 4, "desk": [None, "new", "DESK 2", "desk 2"]})
    missing, unseen, shouted, known = model.predict(rows)["scores"].to_pylist()
    assert missing == unseen == model.predict([text])["scores"][0].as_py()
    assert shouted == known
    assert missing[0] < 0.5 < known[0]


def test_explain_says_what_a_value_contributed(tmp_path):
    rows = records(200, desk=desk)
    labels = [it["labels"] for it in rows.to_pylist() if it["desk"] == "desk 1"]
    shown = str(train(tmp_path, rows).explain(pa.table({"text": ["x"], "desk": ["desk 1"]})))
    told = f"{labels.count(['c1'])} of the {len(labels)} training documents whose desk is 'desk 1'"
    assert told in " ".join(shown.split())


def test_only_a_field_that_gives_the_label_away_is_warned_of(tmp_path, caplog):
    train(tmp_path, records(100, desk=desk, queue=lambda label, _: f"q{label}"))
    warnings = [line for line in caplog.messages if "gives the label away" in line]
    assert len(warnings) == 1
    assert "'queue'" in warnings[0]


@pytest.mark.slow
def test_a_learned_value_counts_but_no_export_has_a_rare_one(tmp_path):
    def author(label, random):
        return f"{label}-{random.integers(40)}"

    model = train(tmp_path, records(200, author=author))
    new = {"text": ["one two", "three four"], "labels": ["c3"] * 2, "author": ["Newcomer"] * 2}
    assert not model.learn(pa.table(new))["refitted"]
    asked = pa.table({"text": ["zzz"] * 2, "author": ["Newcomer", "Nobody"]})
    assert model.predict(asked)["ranking"][0].as_py()[0] == "c3"
    model.export(tmp_path / "export.duckdb")
    rare, unseen = echosql.load(tmp_path / "export.duckdb").predict(asked)["scores"].to_pylist()
    assert rare == unseen


def test_a_field_that_is_empty_throughout_does_no_harm(tmp_path):
    rows = records(30).append_column("nothing", pa.nulls(30, pa.string()))
    assert len(train(tmp_path, rows).predict(rows)) == 30


def test_magnitudes():
    found = magnitudes(pa.array(["-1.5", "+2e3", "1970-01-02T10:00", "2020-13-45", "x", "1e999"]))
    np.testing.assert_array_equal(found, [-1.5, 2000, 86400, np.nan, np.nan, 1e17])
